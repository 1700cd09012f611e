"""A ResNet with fewer channels, which begins with what the wide one has learned.

It keeps the channels from which the others are best predicted. Each convolution is then fitted again, by least squares,
to give what it gave before (after He et al., 2017).
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn import functional

from woodqc.errors import WoodqcError

# Where the photos say too little about a weight, it stays small.
_RIDGE = 1e-3


def narrow(resnet: Any, widths: Sequence[int]) -> None:
    """Give each stage its width. The weights mean nothing until they are inherited or loaded."""
    stages = _stages(resnet)
    if not (stages and all(map(_is_plain, stages)) and isinstance(resnet.conv1, nn.Conv2d)):
        raise WoodqcError("network.widths needs a plain ResNet-18 or ResNet-34. Remove it, or name such an encoder.")
    most = [stage[0].conv1.out_channels for stage in stages]
    if any(width > limit for width, limit in zip(widths, most, strict=True)):
        raise WoodqcError(f"network.widths can be at most {most}, the encoder's own.")
    _resize(resnet.conv1, resnet.bn1, 3, inputs := widths[0])
    for stage, width in zip(stages, widths, strict=True):
        for block in stage:
            _resize(block.conv1, block.bn1, inputs, width)
            _resize(block.conv2, block.bn2, width, width)
            if block.downsample:
                _resize(block.downsample[0], block.downsample[1], inputs, width)
            inputs = width


@torch.no_grad()
def inherit(narrower: nn.Module, wider: nn.Module, pixels: Tensor) -> None:
    """Two encoders, or two whole networks, that differ in their encoders' widths. `pixels` are typical photos."""
    twin = dict(zip(narrower.eval().modules(), wider.eval().modules(), strict=True))
    inputs: dict[nn.Module, Tensor] = {}
    convolutions = [layer for layer in twin if isinstance(layer, nn.Conv2d)]
    _run(wider, pixels, [twin[layer] for layer in convolutions], inputs.__setitem__)

    kept: dict[nn.Module, Tensor] = {}
    resnet: Any = next(module for module in twin if _stages(module))
    for stage in _stages(resnet):
        # All that is added along a stage's shortcut has to keep the same channels.
        shared = _most_telling(twin[stage[-1].conv1], inputs, stage[-1].conv1.in_channels)
        kept |= dict.fromkeys(stage[0].downsample or (resnet.conv1, resnet.bn1), shared)
        for block in stage:
            inner = _most_telling(twin[block.conv2], inputs, block.conv2.in_channels)
            kept |= {block.conv1: inner, block.bn1: inner, block.conv2: shared, block.bn2: shared}

    for layer, old in twin.items():
        for name, tensor in (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)):
            value = getattr(old, name)
            value = value[kept[layer]] if layer in kept and value.ndim else value
            tensor.copy_(value if value.shape == tensor.shape else torch.zeros(()))

    def refit(layer: Any, now: Tensor) -> None:
        old: Any = twin[layer]
        before = inputs.pop(old)
        if now.shape != before.shape:
            _fit(layer, now, before, old.weight[kept.get(layer, slice(None))])

    _run(narrower, pixels, convolutions, refit)


def _stages(resnet: Any) -> list[Any]:
    return [stage for name, stage in resnet.named_children() if re.fullmatch(r"layer\d", name)]


def _is_plain(stage: Any) -> bool:
    parts = nn.Sequential, BasicBlock, nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.Identity
    return all(type(module) in parts for module in stage.modules()) and len(stage) > 1


def _resize(convolution: nn.Conv2d, norm: nn.BatchNorm2d, inputs: int, outputs: int) -> None:
    convolution.in_channels, convolution.out_channels, norm.num_features = inputs, outputs, outputs
    convolution.weight = nn.Parameter(convolution.weight[:outputs, :inputs].clone())
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        assert tensor is not None
        tensor.data = tensor.data[:outputs].clone()


def _run(network: nn.Module, pixels: Tensor, layers: Iterable[nn.Module], see: Callable[[Any, Tensor], None]) -> None:
    """`see` gets each of these layers with its input, just before the layer runs."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(lambda layer, given: see(layer, given[0])))
        network(pixels)


def _most_telling(reader: Any, inputs: dict[nn.Module, Tensor], count: int) -> Tensor:
    """Of a convolution's input channels. Each pick explains the most of what is still unexplained."""
    rows, weights = inputs[reader].permute(0, 2, 3, 1).flatten(0, 2), reader.weight.transpose(0, 1).flatten(1)
    unexplained, worth = (rows.T @ rows / len(rows)).double(), (weights @ weights.T).double()
    picks: list[int] = []
    for _ in range(count):
        gains = ((unexplained @ worth) * unexplained).sum(1) / (unexplained.diag() + 1e-9)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        unexplained -= unexplained[pick].outer(unexplained[pick]) / (unexplained[pick, pick] + 1e-9)
    return torch.tensor(sorted(picks))


def _fit(layer: Any, now: Tensor, before: Tensor, old_weight: Tensor) -> None:
    """Find the weight that makes of `now` what the old one made of `before`."""
    size = layer.weight[0].numel()
    squares, products = now.new_zeros(size, size), now.new_zeros(size, layer.out_channels)
    for ours, theirs in zip(torch.split(now, 4), torch.split(before, 4), strict=True):
        patches = functional.unfold(ours, layer.kernel_size, 1, layer.padding, layer.stride).transpose(0, 1).flatten(1)
        wanted = functional.conv2d(theirs, old_weight, None, layer.stride, layer.padding).transpose(0, 1).flatten(1)
        squares += patches @ patches.T
        products += patches @ wanted.T
    squares.diagonal().add_(_RIDGE * squares.diag().mean() + 1e-9)
    layer.weight.copy_(torch.linalg.solve(squares.double(), products.double()).T.reshape(layer.weight.shape))
