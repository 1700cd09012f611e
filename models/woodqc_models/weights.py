"""PyTorch and safetensors weights, read without running anything that the file holds."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from woodqc.errors import WoodqcError, listed

Weights = dict[str, Tensor]

_SHOWN = 8
# What DataParallel and torch.compile put into names.
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")


class _Inert:
    """Stands in for each class and function that a checkpoint names, such as those of its logs and settings."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_weights(
    path: Path, entry: str | None = None, leave_out: Sequence[str] = ()
) -> tuple[Weights, Mapping[str, Any]]:
    """The weights, and the whole content. `entry` chooses among several sets of weights."""
    content = _content(path)
    sets = {"": content} if _is_weights(content) else {key: part for key, part in content.items() if _is_weights(part)}
    if not sets:
        raise WoodqcError(f"{path} holds no weights by name. Save the model's state_dict().")
    if entry not in sets and (entry or len(sets) > 1):
        raise WoodqcError(f"{path} holds the weights {listed(sets)}. Choose with `weights` in the description.")
    chosen = sets[entry] if entry else next(iter(sets.values()))
    named = {_WRAPPERS.sub("", key): weight for key, weight in chosen.items()}
    return {key: weight for key, weight in named.items() if not key.startswith(tuple(leave_out))}, content


def under_prefix_of(weights: Weights, anchor: str) -> tuple[Weights, Weights]:
    """The weights that share the prefix of `anchor`, without it; and all others."""
    prefixes = [key.removesuffix(anchor) for key in weights if f".{key}".endswith(f".{anchor}")]
    if not prefixes:
        raise WoodqcError(
            f"The checkpoint lacks the weight '{anchor}'. Check that it is the network that you describe."
        )
    prefix = min(prefixes, key=len)
    inside = {key.removeprefix(prefix): weight for key, weight in weights.items() if key.startswith(prefix)}
    return inside, {key: weight for key, weight in weights.items() if not key.startswith(prefix)}


def load_exactly(module: nn.Module, weights: Weights, names: Mapping[str, str] | None = None) -> None:
    """`names` gives the checkpoint's name for each weight that is to be loaded, where the module's own differ."""
    state = module.state_dict()
    names = {key: key for key in state} if names is None else names
    # Batch norm's count of steps changes no output, and older files lack it.
    wanted = {theirs: ours for ours, theirs in names.items() if not ours.endswith("num_batches_tracked")}
    refuse_misfits(
        missing=[key for key in wanted if key not in weights],
        unexpected=[key for key in weights if key not in wanted and not key.endswith("num_batches_tracked")],
        misshapen=[key for key in wanted if key in weights and weights[key].shape != state[wanted[key]].shape],
    )
    module.load_state_dict(state | {ours: weights[theirs] for theirs, ours in wanted.items()})


def refuse_misfits(missing: Sequence[str] = (), unexpected: Sequence[str] = (), misshapen: Sequence[str] = ()) -> None:
    kinds = {"missing": missing, "unexpected": unexpected, "of another shape": misshapen}
    faults = [
        f"  {kind}: {listed(keys[:_SHOWN])}" + (f" and {len(keys) - _SHOWN} more" if keys[_SHOWN:] else "")
        for kind, keys in kinds.items()
        if keys
    ]
    if faults:
        remedy = "Check the description's labels and network. Its `leave_out` drops weights that play no part."
        raise WoodqcError("\n".join(["The checkpoint's weights do not fit the network:", *faults, remedy]))


def _content(path: Path) -> Mapping[str, Any]:
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in names]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged file fails in any way at all.
        raise WoodqcError(
            f"{path} is damaged, is no checkpoint, or cannot be read without running its code. "
            "Save the model's state_dict() alone."
        ) from error
    if not isinstance(content, Mapping):
        raise WoodqcError(f"{path} holds a whole pickled model, which would run its code. Save its state_dict().")
    return content


def _is_weights(part: object) -> bool:
    return isinstance(part, Mapping) and bool(part) and all(isinstance(value, Tensor) for value in part.values())
