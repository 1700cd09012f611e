"""The grading paper's Keras model: VGG-16, dense layers, a batch norm and a CLM. It becomes one of our graders."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from woodqc.errors import WoodqcError, listed
from woodqc_models.export.source import Source
from woodqc_models.networks.build import build_network
from woodqc_models.networks.clm import CumulativeLink
from woodqc_models.recipe import Recipe
from woodqc_models.sources.description import Completed, Description
from woodqc_models.sources.keras_file import read_layers
from woodqc_models.weights import Weights, load_exactly, refuse_misfits

_KIND = "a Keras VGG-16 with a CLM head"
_PLAIN_LAYERS = ("InputLayer", "Conv2D", "MaxPooling2D", "Flatten", "Dense", "Dropout", "BatchNormalization")
_NORM = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}


def convert(path: Path, description: Description) -> Source:
    layers, settings = read_layers(path)
    clm = {key: weight for weights in layers.values() if _is_clm(weights) for key, weight in weights.items()}
    recorded = _recorded(settings) | ({"slope": "tau"} if "tau_nnpom" in clm else {})
    plan = description.completed(_KIND, recorded, ["link", "min_distance", "slope"], ["thresholds"])

    dense = [name for name, weights in layers.items() if _rank(weights) == 2]
    dense.sort(key=lambda name: layers[name]["kernel"].shape[1] == 1)  # The projection comes last, whatever its name.
    grader = {"pooling": "flatten", "dense": [layers[name]["kernel"].shape[1] for name in dense[:-1]]}
    shape = {"network": {"encoder": "vgg16", "stride": 32}, "grader": grader | {"link": plan.facts.link}}
    network: Any = build_network(Recipe.model_validate(plan.subject.model_dump() | shape), pretrained=False)

    convolutions = [name for name, weights in layers.items() if _rank(weights) == 4]
    norms = [name for name, weights in layers.items() if "moving_mean" in weights]
    theirs = {nn.Conv2d: iter(convolutions), nn.Linear: iter(dense), nn.BatchNorm1d: iter(norms)}
    names: dict[str, str] = {}
    for ours, module in network.named_modules():
        if type(module) in theirs:
            layer = next(theirs[type(module)], f"(a layer for {ours})")
            roles = _NORM if isinstance(module, nn.BatchNorm1d) else {"kernel": "weight", "bias": "bias"}
            names |= {f"{ours}.{role}": f"{layer}/{key}" for key, role in roles.items()}
    found = {
        f"{name}/{key}": _as_in_torch(weight)
        for name, weights in layers.items()
        for key, weight in weights.items()
        if not _is_clm(weights)
    }
    load_exactly(network, found, names)
    plan.normalise.build_into(network.encoder)
    _set_link(network.head.link, clm, plan)
    return Source.of_network(network, plan.subject, plan.method)


def _rank(weights: Weights) -> int:
    return weights["kernel"].ndim if "kernel" in weights else 0


def _is_clm(weights: Weights) -> bool:
    return weights.keys() <= {"b_b_nnpom", "b_a_nnpom", "slope", "tau_nnpom", "scale"}


def _scale(clm: Weights) -> Tensor | None:
    return next((clm[key] for key in ("slope", "tau_nnpom", "scale") if key in clm), None)


def _as_in_torch(weight: Tensor) -> Tensor:
    return weight.permute({1: (0,), 2: (1, 0), 4: (3, 2, 0, 1)}.get(weight.ndim, tuple(range(weight.ndim))))


def _recorded(settings: list[dict[str, Any]]) -> dict[str, Any]:
    """From the layers' settings, which a file of weights alone lacks."""
    recorded: dict[str, Any] = {"task": "grade"}
    for layer in settings:
        kind, activation = layer["class_name"], "linear" if layer.get("units") == 1 else "relu"
        if "link_function" in layer or "num_classes" in layer:
            # The paper's layer stores a slope of 100 even when it does not use it.
            slope = {"True": "learned", "False": 1}.get(str(layer.get("use_slope")), layer.get("use_slope"))
            recorded |= {"link": layer.get("link_function"), "min_distance": layer.get("min_distance")}
            recorded["slope"] = "tau" if layer.get("use_tau") else slope
        elif kind not in _PLAIN_LAYERS and layer is not settings[-1]:
            raise WoodqcError(
                f"The layer '{layer.get('name')}' is a {kind}. The paper's model has only {listed(_PLAIN_LAYERS)}."
            )
        elif layer.get("activation", activation) != activation or layer.get("epsilon", 1e-3) != 1e-3:
            raise WoodqcError(f"The layer '{layer.get('name')}' differs from the paper's. Export the model as ONNX.")
        elif shape := layer.get("batch_shape") or layer.get("batch_input_shape"):
            recorded = {"height": shape[1], "width": shape[2]} | recorded
    return recorded


def _set_link(link: CumulativeLink, clm: Weights, plan: Completed) -> None:
    facts, scale = plan.facts, _scale(clm)
    wanted = [] if facts.thresholds else ["b_b_nnpom", "b_a_nnpom"]
    lacks_scale = isinstance(facts.slope, str) and scale is None
    refuse_misfits(missing=[key for key in wanted if key not in clm] + ["slope or tau_nnpom"] * lacks_scale)
    if facts.thresholds:
        first, gaps = torch.tensor(facts.thresholds[:1]), torch.tensor(facts.thresholds).diff()
    else:
        first, gaps = clm["b_b_nnpom"], clm["b_a_nnpom"] ** 2 + (facts.min_distance or 0)
    plan.check_count(len(gaps) + 2)
    slope = facts.slope if isinstance(facts.slope, float) else float(scale if scale is not None else 1)
    if facts.slope == "tau":  # t - f / tau is (tau t - f) / tau. That layer keeps tau between 1 and 1,000.
        tau = min(max(slope, 1), 1000)
        first, gaps, slope = first * tau, gaps * tau, 1 / tau
    if slope <= 0 or (gaps < 0).any():
        raise WoodqcError("The slope is not positive, or the thresholds do not rise. Check the description.")
    link.place(first, gaps, slope)
