"""InternImage (Wang et al., 2023), in standard operators. Its weights have the names that its makers gave them."""

from collections import OrderedDict
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from timm.layers.mlp import Mlp
from torch import Tensor, nn
from torch.nn import functional

from woodqc.errors import WoodqcError
from woodqc_models.weights import load_exactly, read_weights, under_prefix_of

_POINTS = 9


class Size(NamedTuple):
    channels: int
    depths: tuple[int, ...]
    groups: int
    """In the first level. Each later one has twice the channels and twice the groups."""
    norms: Literal["before", "after", "both"]
    """Of each branch. With `both` come the other changes of size H."""
    offset_scale: float = 1.0


SIZES = {
    "internimage_t": Size(64, (4, 4, 18, 4), 4, "before"),
    "internimage_s": Size(80, (4, 4, 21, 4), 5, "after"),
    "internimage_b": Size(112, (4, 4, 21, 4), 7, "after"),
    "internimage_l": Size(160, (5, 5, 22, 5), 10, "after", 2.0),
    "internimage_xl": Size(192, (5, 5, 24, 5), 12, "after", 2.0),
    "internimage_h": Size(320, (6, 6, 32, 6), 10, "both"),
}


def create(name: str, pretrained: bool | str, level_count: int) -> "InternImage":
    if pretrained is True:
        raise WoodqcError(f"Set network.pretrained to the path of the {name} weights from its makers, or to false.")
    network = InternImage(SIZES[name], level_count)
    if pretrained:
        weights, _ = under_prefix_of(read_weights(Path(pretrained))[0], "patch_embed.conv1.weight")
        # Such a file also holds a head, and perhaps more levels than are kept.
        load_exactly(network, {key: weight for key, weight in weights.items() if key in network.state_dict()})
    return network


def deform(values: Tensor, offsets: Tensor, weights: Tensor, scale: float) -> Tensor:
    """DCNv3: each group of channels is a weighted sum of nine samples around each place, and zero off the map.

    All are batch x height x width x groups, and then channels; nine (x, y) offsets; and nine weights.
    The nine run down the columns of a 3 x 3 square.
    """
    batch, height, width, groups, channels = values.shape
    columns, rows, steps = (torch.arange(count, device=values.device) for count in (width, height, 3))
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None, None] + 0.5
    square = torch.stack(torch.meshgrid(steps, steps, indexing="ij"), -1).flatten(0, 1) - 1
    grid = (centres + scale * (square + offsets)) * values.new_tensor([2 / width, 2 / height]) - 1
    samples = functional.grid_sample(
        values.permute(0, 3, 4, 1, 2).flatten(0, 1),
        grid.movedim(3, 1).reshape(batch * groups, height * width, _POINTS, 2),
        align_corners=False,
    )
    sums = (samples * weights.movedim(3, 1).reshape(batch * groups, 1, height * width, _POINTS)).sum(3)
    return sums.reshape(batch, groups, channels, height, width).permute(0, 3, 4, 1, 2)


class _Move(nn.Module):
    def __init__(self, source: int, target: int) -> None:
        super().__init__()
        self._axes = source, target

    def forward(self, maps: Tensor) -> Tensor:
        return maps.movedim(*self._axes)


def _norm(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(channels, eps=1e-6))


def _norm_after_convolution(channels: int) -> nn.Sequential:
    return nn.Sequential(_Move(1, 3), *_norm(channels))


class _Deformable(nn.Module):
    def __init__(self, channels: int, groups: int, size: Size) -> None:
        super().__init__()
        self._groups, self._size, side = groups, size, 5 if size.norms == "both" else 3
        convolution = nn.Conv2d(channels, channels, side, padding=side // 2, groups=channels)
        self.dw_conv = nn.Sequential(convolution, _norm_after_convolution(channels), nn.GELU())
        self.offset, self.mask = nn.Linear(channels, groups * _POINTS * 2), nn.Linear(channels, groups * _POINTS)
        self.input_proj, self.output_proj = nn.Linear(channels, channels), nn.Linear(channels, channels)
        for weight in (*self.offset.parameters(), *self.mask.parameters()):  # It starts as a plain mean.
            nn.init.zeros_(weight)
        if size.norms == "both":
            self.center_feature_scale_proj_weight = nn.Parameter(torch.zeros(groups, channels))
            self.center_feature_scale_proj_bias = nn.Parameter(torch.zeros(groups))

    def forward(self, maps: Tensor) -> Tensor:
        values, context = self.input_proj(maps).unflatten(3, (self._groups, -1)), self.dw_conv(maps.movedim(3, 1))
        offsets = self.offset(context).unflatten(3, (self._groups, _POINTS, 2))
        weights = self.mask(context).unflatten(3, (self._groups, _POINTS)).softmax(4)
        sums = deform(values, offsets, weights, self._size.offset_scale)
        if self._size.norms == "both":
            centre = functional.linear(
                context, self.center_feature_scale_proj_weight, self.center_feature_scale_proj_bias
            )
            sums = sums + (values - sums) * centre.sigmoid()[..., None]
        projected: Tensor = self.output_proj(sums.flatten(3))
        return projected


class _Block(nn.Module):
    def __init__(self, channels: int, groups: int, size: Size) -> None:
        super().__init__()
        self._norms = size.norms
        self.norm1, self.dcn = _norm(channels), _Deformable(channels, groups, size)
        self.norm2, self.mlp = _norm(channels), Mlp(channels, 4 * channels)
        if size.norms == "both":
            self.res_post_norm1, self.res_post_norm2 = _norm(channels), _norm(channels)
        else:
            self.gamma1, self.gamma2 = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.ones(channels))

    def forward(self, maps: Tensor) -> Tensor:
        for number, (norm, branch) in enumerate([(self.norm1, self.dcn), (self.norm2, self.mlp)], start=1):
            change = norm(branch(maps)) if self._norms == "after" else branch(norm(maps))
            if self._norms == "both":
                maps = maps + self.get_submodule(f"res_post_norm{number}")(change)
            else:
                maps = maps + self.get_parameter(f"gamma{number}") * change
        return maps


class _Level(nn.Module):
    def __init__(self, size: Size, number: int, is_last: bool) -> None:
        super().__init__()
        channels, depth = size.channels << number, size.depths[number]
        self.blocks = nn.ModuleList(_Block(channels, size.groups << number, size) for _ in range(depth))
        # Size H's long third level has a norm after every sixth block.
        self.post_norms = nn.ModuleList(
            _norm(channels) for _ in range(depth // 6) if (size.norms, number) == ("both", 2)
        )
        self.norm = nn.Identity() if size.norms == "after" else _norm(channels)
        self.downsample = nn.Sequential()
        if not is_last:
            self.downsample.add_module("move", _Move(3, 1))
            self.downsample.add_module("conv", nn.Conv2d(channels, 2 * channels, 3, 2, 1, bias=False))
            self.downsample.add_module("norm", _norm_after_convolution(2 * channels))

    def forward(self, maps: Tensor) -> Tensor:
        for number, block in enumerate(self.blocks, start=1):
            maps = block(maps)
            if self.post_norms and number % 6 == 0:
                maps = self.post_norms[number // 6 - 1](maps)
        normed: Tensor = self.norm(maps)
        return normed


class InternImage(nn.Module):
    def __init__(self, size: Size, level_count: int) -> None:
        super().__init__()
        half = size.channels // 2
        self.channels = [size.channels << number for number in range(level_count)]
        stem = {
            "conv1": nn.Conv2d(3, half, 3, 2, 1),
            "norm1": _norm_after_convolution(half).append(_Move(3, 1)),
            "act": nn.GELU(),
            "conv2": nn.Conv2d(half, size.channels, 3, 2, 1),
            "norm2": _norm_after_convolution(size.channels),
        }
        self.patch_embed = nn.Sequential(OrderedDict(stem))
        self.levels = nn.ModuleList(_Level(size, n, is_last=n == level_count - 1) for n in range(level_count))

    def forward(self, photos: Tensor) -> list[Tensor]:
        maps, stages = self.patch_embed(photos), []
        for level in self.levels:
            maps = level(maps)
            stages.append(maps.movedim(3, 1))
            maps = level.get_submodule("downsample")(maps)
        return stages
