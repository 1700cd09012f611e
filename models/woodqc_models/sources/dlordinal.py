"""A timm or torchvision classifier that ends in dlordinal's CLM layer."""

from collections.abc import Callable

import timm
import torch
import torchvision
from torch import Tensor, nn

from woodqc.errors import WoodqcError, listed
from woodqc_models.export.source import Source
from woodqc_models.networks.clm import CumulativeLink
from woodqc_models.sources.description import Completed, Description
from woodqc_models.weights import Weights, load_exactly, refuse_misfits, under_prefix_of

_KIND = "a PyTorch classifier with dlordinal's CLM"
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "hardswish": nn.Hardswish,
    "tanh": nn.Tanh,
}


def convert(weights: Weights, description: Description) -> Source:
    needs, may_have = ["encoder", "link", "min_distance"], ["head", "weights", "leave_out"]
    plan = description.completed(_KIND, {"task": "grade"}, needs, may_have)
    encoder = _encoder(plan.facts.encoder or "")
    anchor = next(iter(encoder.state_dict()))
    inside, _ = under_prefix_of(weights, anchor)
    own = {key: weight for key, weight in inside.items() if key in encoder.state_dict()}
    load_exactly(encoder, own)
    rest = {key: weight for key, weight in weights.items() if not any(weight is taken for taken in own.values())}

    first, steps = ([rest.pop(key) for key in list(rest) if key.endswith(name)] for name in ("_b_", "thresholds_a_"))
    refuse_misfits(missing=[] if steps else ["thresholds_a_"])
    plan.check_count(len(steps[0]) + 2)
    link = CumulativeLink(len(plan.subject.labels), plan.facts.link or "logit")
    link.place(first[0], steps[0] ** 2 + (plan.facts.min_distance or 0))
    return plan.source(_Classifier(encoder, _head(rest, plan), link, plan))


class _Classifier(nn.Module):
    """Saliency is a class activation map (Zhou et al., 2016): the head's answer to each place alone."""

    def __init__(self, encoder: nn.Module, head: nn.Module, link: CumulativeLink, plan: Completed) -> None:
        super().__init__()
        self.encoder, self.head, self.link, self._normalise = encoder.eval(), head.eval(), link, plan.normalise
        self._map_size: tuple[int, ...] = ()
        pools = [module for module in encoder.modules() if isinstance(module, nn.AdaptiveAvgPool2d)]
        if pools and pools[-1].output_size in (1, (1, 1)):
            pools[-1].register_forward_pre_hook(self._with_places)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        latents = self.head(self.encoder(self._normalise(pixels)))[:, 0]
        outputs = {"probabilities": self.link.probabilities(latents[:1]), "latent": latents[:1]}
        if self._map_size:
            outputs["saliency"] = (latents[2:] - latents[1]).relu().reshape(1, *self._map_size)
        return outputs

    def _with_places(self, pool: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        """The rest of the network gets a batch: the photo's mean, nothing at all, and each place."""
        self._map_size = tuple(inputs[0].shape[2:])
        places = inputs[0][0].flatten(1).T
        mean = places.mean(0, keepdim=True)
        return torch.cat([mean, torch.zeros_like(mean), places])[:, :, None, None]


def _encoder(name: str) -> nn.Module:
    """Without its last linear layer, which is where the head begins."""
    library, _, model = name.partition("/")
    if library == "timm" and timm.is_model(model):
        return timm.create_model(model, num_classes=0)
    if library == "torchvision" and model in torchvision.models.list_models(torchvision.models):
        encoder: nn.Module = torchvision.models.get_model(model)
        if last := [key for key, module in encoder.named_modules() if isinstance(module, nn.Linear)]:
            encoder.set_submodule(last[-1], nn.Identity())
            return encoder
    raise WoodqcError(
        f"'{name}' is no encoder that woodqc can build. Name it like 'timm/resnet18' or 'torchvision/resnet18'."
    )


def _head(weights: Weights, plan: Completed) -> nn.Module:
    """One linear layer, and a norm of its one output, speak for themselves. What lies between others does not."""
    layers = {key.removesuffix(".weight"): weight for key, weight in weights.items() if key.endswith(".weight")}
    order = plan.facts.head
    if order is None:
        order = tuple(sorted(layers, key=lambda name: -layers[name].ndim))
        if [layers[name].shape[0] for name in order] not in ([1], [1, 1]):
            raise WoodqcError(
                f"After the encoder the checkpoint has the layers {listed(layers)}. Check `encoder`, and list them in "
                f'order with their activations, like head = ["fc.0", "relu", "fc.2"].'
            )
    head, names = nn.Sequential(), dict[str, str]()
    for index, name in enumerate(order):
        if name in layers and layers[name].ndim == 2:
            outputs, inputs = layers[name].shape
            head.append(nn.Linear(inputs, outputs, bias=f"{name}.bias" in weights))
        elif name in layers:
            head.append((nn.BatchNorm1d if f"{name}.running_mean" in weights else nn.LayerNorm)(len(layers[name])))
        elif name in _ACTIVATIONS:
            head.append(_ACTIVATIONS[name]())
        else:
            raise WoodqcError(f"The head has no '{name}'. Choose from {listed([*layers, *_ACTIVATIONS])}.")
        names |= {f"{index}.{key}": f"{name}.{key}" for key in head[index].state_dict()}
    load_exactly(head, weights, names)
    return head
