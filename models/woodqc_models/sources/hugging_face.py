"""UPerNet and Mask2Former, as transformers saves them."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from woodqc.documents import read_text
from woodqc.errors import WoodqcError
from woodqc_models.export.source import Source
from woodqc_models.networks.pyramids import enlarge
from woodqc_models.sources.description import Description
from woodqc_models.sources.segmenting import Segmenting, both_classes
from woodqc_models.weights import refuse_misfits

CLASSES = {"upernet": "UperNetForSemanticSegmentation", "mask2former": "Mask2FormerForUniversalSegmentation"}

_RESIZES = {0: "nearest", 2: "bilinear", 3: "bicubic"}
_QUERY_MAPS = (384, 384)  # transformers brings each query's mask to this size, whatever the photo's.


def convert(folder: Path, config: dict[str, Any], description: Description) -> Source:
    import transformers

    name = CLASSES[config["model_type"]]
    labels = [label for _, label in sorted(config.get("id2label", {}).items(), key=lambda pair: int(pair[0]))]
    recorded = {"task": "segment", "labels": labels if labels[1:] and labels[0] != "LABEL_0" else None}
    plan = description.completed(f"a transformers {name}", recorded | _preprocessing(folder), [], ["leave_out"])
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network, report = getattr(transformers, name).from_pretrained(
            folder,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,  # So that the report names them.
            output_loading_info=True,
        )
    except Exception as error:  # transformers raises many kinds.
        raise WoodqcError(f"transformers cannot load {folder}: {error}") from error
    unexpected = [key for key in sorted(report["unexpected_keys"]) if not key.startswith(plan.facts.leave_out)]
    refuse_misfits(sorted(report["missing_keys"]), unexpected, sorted(key for key, *_ in report["mismatched_keys"]))
    plan.check_count(max(network.config.num_labels, 2))
    scores_in = _from_queries if config["model_type"] == "mask2former" else _from_logits
    return plan.source(Segmenting(network, plan.normalise, scores_in))


def _from_logits(outputs: Any) -> Tensor:
    return both_classes(outputs.logits, are_probabilities=False)


def _from_queries(outputs: Any) -> Tensor:
    """Each query's mask counts towards each class by its chance of being that class. The last is "no object"."""
    chances = outputs.class_queries_logits.softmax(2)[..., :-1]
    masks = enlarge(outputs.masks_queries_logits, _QUERY_MAPS).sigmoid()
    scores: Tensor = (chances.transpose(1, 2) @ masks.flatten(2)).reshape(1, -1, *_QUERY_MAPS)
    return scores


def _preprocessing(folder: Path) -> dict[str, Any]:
    """What the image processor records, if it was saved too. A size by the shorter side depends on the camera."""
    if not (path := folder / "preprocessor_config.json").exists():
        return {}
    try:
        saved = json.loads(read_text(path))
    except ValueError as error:
        raise WoodqcError(f"{path} is not JSON. Save the image processor again.") from error
    recorded: dict[str, Any] = {"resize": _RESIZES.get(saved.get("resample"))}
    size = saved.get("size") if saved.get("do_resize", True) else None
    if isinstance(size, dict) and {"width", "height"} <= size.keys():
        step = saved.get("size_divisor") or 1
        recorded |= {side: math.ceil(size[side] / step) * step for side in ("width", "height")}
    mean, std = (
        (saved.get("image_mean"), saved.get("image_std")) if saved.get("do_normalize", True) else ([0] * 3, [1] * 3)
    )
    if isinstance(mean, list) and isinstance(std, list):
        factor = saved.get("rescale_factor", 1 / 255) if saved.get("do_rescale", True) else 1
        in_bytes = {"mean": [value / factor for value in mean], "std": [value / factor for value in std]}
        recorded["normalise"] = {"colours": "rgb", "values": "0-255"} | in_bytes
    return recorded
