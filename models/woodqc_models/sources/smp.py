"""segmentation_models.pytorch: a folder from `save_pretrained`, or bare weights."""

from typing import Any

from torch import Tensor

from woodqc.errors import WoodqcError, listed
from woodqc_models.export.source import Source
from woodqc_models.sources.description import Description
from woodqc_models.sources.segmenting import Segmenting, both_classes
from woodqc_models.weights import Weights, load_exactly, under_prefix_of

_KIND = "a segmentation_models.pytorch model"
_LAST = "segmentation_head.0.weight"
_ACTIVATIONS = (None, "identity", "sigmoid", "softmax", "softmax2d", "logsoftmax", "tanh")


def convert(weights: Weights, config: dict[str, Any] | None, description: Description) -> Source:
    import segmentation_models_pytorch as smp

    needs = [] if config else ["architecture", "encoder"]
    plan = description.completed(_KIND, {"task": "segment"}, needs, ["weights", "leave_out"])
    weights, others = (weights, {}) if config else under_prefix_of(weights, _LAST)
    classes = config.get("classes", 1) if config else len(weights[_LAST])
    plan.check_count(max(classes, 2))

    settings = dict(
        config or {"_model_class": plan.facts.architecture, "encoder_name": plan.facts.encoder, "classes": classes}
    )
    if settings.get("in_channels", 3) != 3 or settings.get("activation") not in _ACTIVATIONS:
        raise WoodqcError(
            f"The model must take three colours, and end in one of {listed(_ACTIVATIONS)}. Export it as ONNX."
        )
    try:
        network = smp.create_model(settings.pop("_model_class"), **settings | {"encoder_weights": None})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WoodqcError(f"This version of segmentation_models.pytorch cannot build the model: {error}") from error
    load_exactly(network, weights | others)

    def scores_in(outputs: Tensor | tuple[Tensor, Tensor]) -> Tensor:
        return both_classes(
            outputs[0] if isinstance(outputs, tuple) else outputs, settings.get("activation") == "sigmoid"
        )

    return plan.source(Segmenting(network, plan.normalise, scores_in))
