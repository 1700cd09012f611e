"""A timm network or InternImage, cut off at a stride."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from woodqc.errors import WoodqcError
from woodqc_models.networks import internimage
from woodqc_models.networks.narrowing import narrow


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool | str, stride: int, widths: Sequence[int] = ()) -> None:
        super().__init__()
        self.strides = [each for each in (4, 8, 16, 32) if each <= stride]
        self.stages: Any
        self.channels: list[int]
        if name in internimage.SIZES:
            self.stages = internimage.create(name, pretrained, len(self.strides))
            self.channels, config = self.stages.channels, {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}
        else:
            self.stages = _from_timm(name, pretrained, self.strides)
            self.channels, config = self.stages.feature_info.channels(), self.stages.pretrained_cfg
        if widths:
            narrow(self.stages, widths)
            self.channels = list(widths)
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]))
        self.register_buffer("std", 255 * torch.tensor(config["std"]))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """From batch x height x width x RGB, 0 to 255, to the feature map at each stride."""
        # By whole rows, for onnxruntime is several times slower when it broadcasts over three values at a time.
        width = pixels.shape[2]
        rows = (pixels.flatten(2).float() - self.mean.repeat(width)) / self.std.repeat(width)
        return list(self.stages(rows.reshape(pixels.shape).permute(0, 3, 1, 2)))

    def freeze_to(self, stride: int) -> None:
        """Fix each weight that the map at this stride depends on."""
        stage = self.eval()(torch.zeros(1, 64, 64, 3))[self.strides.index(stride)]
        weights = list(self.parameters())
        for weight, gradient in zip(weights, torch.autograd.grad(stage.sum(), weights, allow_unused=True), strict=True):
            weight.requires_grad = gradient is None and stride < self.strides[-1]


def _from_timm(name: str, pretrained: bool | str, strides: list[int]) -> Any:
    try:
        with torch.device("meta"):
            whole: Any = timm.create_model(name, features_only=True)
        indices = [whole.feature_info.reduction().index(stride) for stride in strides]
    except (RuntimeError, ValueError) as error:
        raise WoodqcError(
            f"The encoder '{name}' is no timm model with feature maps at strides {strides} ({error}). "
            "Try 'resnet18.a1_in1k', 'resnet50.a1_in1k', 'mobilenetv3_large_100.ra_in1k' or 'internimage_t'."
        ) from error
    file = {"file": pretrained} if isinstance(pretrained, str) else None
    return timm.create_model(
        name, bool(pretrained), pretrained_cfg_overlay=file, features_only=True, out_indices=indices
    )
