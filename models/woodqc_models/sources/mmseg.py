"""InternImage with UPerNet, as mmsegmentation saves it. It becomes one of our segmenters."""

import re
from collections.abc import Mapping
from typing import Any

from woodqc.errors import WoodqcError, listed
from woodqc_models.export.source import Source
from woodqc_models.networks.build import build_network
from woodqc_models.networks.internimage import SIZES
from woodqc_models.recipe import Recipe
from woodqc_models.sources.description import Description
from woodqc_models.weights import Weights, load_exactly, refuse_misfits, under_prefix_of

_KIND = "an InternImage with UPerNet from mmsegmentation"
_STEM, _CLASSIFIER = "backbone.patch_embed.conv2.weight", "decode_head.conv_seg.weight"
_THEIR_NAMES = {
    r"^encoder\.stages\.": "backbone.",
    r"^classifier\.": "decode_head.conv_seg.",
    r"^(pyramid\..*)\.0\.weight$": r"\1.conv.weight",
    r"^(pyramid\..*)\.1\.(\w+)$": r"\1.bn.\2",
    r"^pyramid\.grids\.(\d)\.": r"decode_head.psp_modules.\1.1.",
    r"^pyramid\.top\.": "decode_head.bottleneck.",
    r"^pyramid\.laterals\.": "decode_head.lateral_convs.",
    r"^pyramid\.blends\.": "decode_head.fpn_convs.",
    r"^pyramid\.fusion\.": "decode_head.fpn_bottleneck.",
}


def convert(weights: Weights, content: Mapping[str, Any], description: Description) -> Source:
    meta = content.get("meta") or {}
    config = str(meta.get("config") or meta.get("cfg") or "")  # Python source, so it is only searched.
    labels = meta.get("CLASSES") or (meta.get("dataset_meta") or {}).get("classes")
    recorded = {"task": "segment", "labels": labels, "resize": "opencv", "normalise": _normalisation(config)}
    plan = description.completed(_KIND, recorded, [], ["weights", "leave_out"])

    inside, others = under_prefix_of(weights, _STEM)
    weights = {
        key: weight for key, weight in inside.items() if not key.startswith("auxiliary_head.")
    }  # It only trains.
    refuse_misfits(missing=[] if _CLASSIFIER in weights else [_CLASSIFIER])
    class_count, channels = weights[_CLASSIFIER].shape[:2]
    plan.check_count(class_count)
    network_plan = {"encoder": _size(len(weights[_STEM]), config), "stride": 32, "channels": channels}
    recipe = Recipe.model_validate(
        plan.subject.model_dump() | {"network": network_plan, "segmenter": {"head": "upernet"}}
    )
    network = build_network(recipe, pretrained=False)
    ours = [key for key in network.state_dict() if key.startswith(("encoder.stages.", "pyramid.", "classifier."))]
    load_exactly(network, weights | others, {key: their_name(key) for key in ours})
    plan.normalise.build_into(network.encoder)
    return Source.of_network(network, plan.subject, plan.method | {"encoder": recipe.network.encoder})


def their_name(key: str) -> str:
    for pattern, replacement in _THEIR_NAMES.items():
        key = re.sub(pattern, replacement, key)
    return key


def _size(channels: int, config: str) -> str:
    name = next((name for name, size in SIZES.items() if size.channels == channels), None)
    if not name:
        raise WoodqcError(
            f"This InternImage has {channels} channels, unlike any of {listed(SIZES)}. Export it as ONNX."
        )
    # These change the output, but no weight.
    published = {"offset_scale": str(SIZES[name].offset_scale), "align_corners": "False"}
    for key, value in published.items():
        if found := [other for other in re.findall(rf"\b{key}=([\w.]+)", config) if value not in (other, f"{other}.0")]:
            raise WoodqcError(
                f"The checkpoint was trained with {key}={found[0]}, and woodqc builds {name} with {value}."
            )
    return name


def _normalisation(config: str) -> dict[str, Any] | None:
    patterns = r"\bmean=(\[[\d.,\s]+\])", r"\bstd=(\[[\d.,\s]+\])", r"\b(?:bgr_)?to_rgb=(True|False)"
    found = [{re.sub(r",?\s*\]", "]", "".join(text.split())) for text in re.findall(p, config)} for p in patterns]
    if any(len(values) != 1 for values in found):
        return None
    (mean,), (std,), (to_rgb,) = found
    colours = "rgb" if to_rgb == "True" else "bgr"
    return {
        "colours": colours,
        "values": "0-255",
        "mean": re.findall(r"[\d.]+", mean),
        "std": re.findall(r"[\d.]+", std),
    }
