"""Two ways to merge an encoder's maps into one at stride 4."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_GRIDS = (1, 2, 3, 6)


class LightPyramid(nn.Module):
    """A feature pyramid (Lin et al., 2017), of which only the finest level is kept."""

    def __init__(self, widths: list[int], channels: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(_block(width, channels, 1) for width in widths)
        self.blends = nn.ModuleList(_block(channels, channels, 3) for _ in widths[:-1])

    def forward(self, stages: list[Tensor]) -> Tensor:
        features: Tensor = self.laterals[-1](stages[-1])
        for level in reversed(range(len(self.blends))):
            finer = self.laterals[level](stages[level])
            features = self.blends[level](finer + functional.interpolate(features, finer.shape[2:]))
        return features


class UPerNet(nn.Module):
    """Xiao et al. (2018): context pooled over four grids tops a pyramid, and all its levels are fused."""

    def __init__(self, widths: list[int], channels: int) -> None:
        super().__init__()
        self.grids = nn.ModuleList(_block(widths[-1], channels, 1) for _ in _GRIDS)
        self.top = _block(widths[-1] + len(_GRIDS) * channels, channels, 3)
        self.laterals = nn.ModuleList(_block(width, channels, 1) for width in widths[:-1])
        self.blends = nn.ModuleList(_block(channels, channels, 3) for _ in widths[:-1])
        self.fusion = _block(len(widths) * channels, channels, 3)

    def forward(self, stages: list[Tensor]) -> Tensor:
        last = stages[-1]
        context = [
            enlarge(block(functional.adaptive_avg_pool2d(last, grid)), last.shape[2:])
            for block, grid in zip(self.grids, _GRIDS, strict=True)
        ]
        carried = self.top(torch.cat([last, *context], 1))
        levels = [carried]
        for level in reversed(range(len(self.blends))):
            carried = self.laterals[level](stages[level]) + enlarge(carried, stages[level].shape[2:])
            levels.insert(0, self.blends[level](carried))
        fused: Tensor = self.fusion(torch.cat([enlarge(level, carried.shape[2:]) for level in levels], 1))
        return fused


def enlarge(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(maps, size, mode="bilinear")


def _block(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )
