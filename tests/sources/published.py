"""InternImage with UPerNet as its makers publish it: settings, weight names and shapes, and a direct forward pass.

The facts are from OpenGVLab/InternImage: segmentation/configs/ade20k, mmseg_custom/models/backbones and ops_dcnv3.
"""

import itertools
import math
from typing import NamedTuple

import torch
from torch.nn import functional


class Settings(NamedTuple):
    channels: int
    depths: list
    groups: list
    post_norm: bool
    offset_scale: float
    huge: bool = False
    """A 5 x 5 depthwise kernel, res_post_norm, center_feature_scale, no layer scale, and norms inside level 2."""


SETTINGS = {
    "t": Settings(64, [4, 4, 18, 4], [4, 8, 16, 32], False, 1.0),
    "s": Settings(80, [4, 4, 21, 4], [5, 10, 20, 40], True, 1.0),
    "b": Settings(112, [4, 4, 21, 4], [7, 14, 28, 56], True, 1.0),
    "l": Settings(160, [5, 5, 22, 5], [10, 20, 40, 80], True, 2.0),
    "xl": Settings(192, [5, 5, 24, 5], [12, 24, 48, 96], True, 2.0),
    "h": Settings(320, [6, 6, 32, 6], [10, 20, 40, 80], False, 1.0, huge=True),
}
MILLIONS = {"t": 59, "s": 80, "b": 128, "l": 256, "xl": 368, "h": 1120}
"""With 150 classes, and both heads."""
POST_NORM_BLOCKS = [5, 11, 17, 23, 29]


def shapes(settings, classes, head):
    found, widths = {}, [settings.channels * 2**level for level in range(4)]

    def layer(name, *shape, bias=True):
        found.update({f"{name}.weight": shape} | ({f"{name}.bias": shape[:1]} if bias else {}))

    def conv_module(name, outputs, inputs, side):
        layer(f"{name}.conv", outputs, inputs, side, side, bias=False)
        found.update({f"{name}.bn.{part}": (outputs,) for part in ("weight", "bias", "running_mean", "running_var")})

    for number, (outputs, inputs) in enumerate([(widths[0] // 2, 3), (widths[0], widths[0] // 2)], start=1):
        layer(f"backbone.patch_embed.conv{number}", outputs, inputs, 3, 3)
        layer(f"backbone.patch_embed.norm{number}.1", outputs)
    for level, (width, depth, groups) in enumerate(zip(widths, settings.depths, settings.groups, strict=True)):
        at = f"backbone.levels.{level}"
        for number in range(depth):
            block, side = f"{at}.blocks.{number}", 5 if settings.huge else 3
            for norm in ["norm1.0", "norm2.0", "dcn.dw_conv.1.1"] + [
                "res_post_norm1.0",
                "res_post_norm2.0",
            ] * settings.huge:
                layer(f"{block}.{norm}", width)
            layer(f"{block}.dcn.dw_conv.0", width, 1, side, side)
            for name, outputs in {
                "offset": groups * 18,
                "mask": groups * 9,
                "input_proj": width,
                "output_proj": width,
            }.items():
                layer(f"{block}.dcn.{name}", outputs, width)
            layer(f"{block}.mlp.fc1", 4 * width, width)
            layer(f"{block}.mlp.fc2", width, 4 * width)
            centre = {
                "dcn.center_feature_scale_proj_weight": (groups, width),
                "dcn.center_feature_scale_proj_bias": (groups,),
            }
            own = centre if settings.huge else {"gamma1": (width,), "gamma2": (width,)}
            found.update({f"{block}.{name}": shape for name, shape in own.items()})
            if settings.huge and level == 2 and number in POST_NORM_BLOCKS:
                layer(f"{at}.post_norms.{POST_NORM_BLOCKS.index(number)}.0", width)
        if not settings.post_norm:
            layer(f"{at}.norm.0", width)
        conv_module(f"decode_head.psp_modules.{level}.1", head, widths[3], 1)
        if level < 3:
            layer(f"{at}.downsample.conv", 2 * width, width, 3, 3, bias=False)
            layer(f"{at}.downsample.norm.1", 2 * width)
            conv_module(f"decode_head.lateral_convs.{level}", head, width, 1)
            conv_module(f"decode_head.fpn_convs.{level}", head, head, 3)
    conv_module("decode_head.bottleneck", head, widths[3] + 4 * head, 3)
    conv_module("decode_head.fpn_bottleneck", head, 4 * head, 3)
    layer("decode_head.conv_seg", classes, head, 1, 1)
    conv_module("auxiliary_head.convs.0", head // 2, widths[2], 3)
    layer("auxiliary_head.conv_seg", classes, head // 2, 1, 1)
    return found


def dcnv3(values, offsets, weights, groups, scale):
    """y(p) = sum over k of m_k x(p + scale (p_k + offset_k)) for each group, one sample at a time."""
    height, width, channels = values.shape
    values, offsets, weights = values.reshape(height, width, groups, -1).numpy(), offsets.tolist(), weights.tolist()
    result = values * 0
    for y, x, group, point in itertools.product(range(height), range(width), range(groups), range(9)):
        index = group * 9 + point
        across = x + scale * (point // 3 - 1 + offsets[y][x][2 * index])
        down = y + scale * (point % 3 - 1 + offsets[y][x][2 * index + 1])
        for row, column in itertools.product(*((math.floor(at), math.floor(at) + 1) for at in (down, across))):
            if 0 <= row < height and 0 <= column < width:
                share = (1 - abs(down - row)) * (1 - abs(across - column))
                result[y, x, group] += weights[y][x][index] * share * values[row, column, group]
    return torch.tensor(result).reshape(height, width, channels)


def backbone(state, settings, batch):
    """One photo's four maps, each height x width x channels."""

    def pair(name):
        return state[f"backbone.{name}.weight"], state.get(f"backbone.{name}.bias")

    def norm(x, name):
        return functional.layer_norm(x, x.shape[-1:], *pair(name), eps=1e-6)

    def conv(x, name, stride=2, groups=1):
        padding = pair(name)[0].shape[-1] // 2
        return functional.conv2d(x.permute(2, 0, 1), *pair(name), stride, padding, groups=groups).permute(1, 2, 0)

    def dcn(x, at, groups):
        context = functional.gelu(norm(conv(x, f"{at}.dw_conv.0", 1, x.shape[2]), f"{at}.dw_conv.1.1"))
        values, offsets = (
            functional.linear(x, *pair(f"{at}.input_proj")),
            functional.linear(context, *pair(f"{at}.offset")),
        )
        weights = functional.linear(context, *pair(f"{at}.mask")).unflatten(2, (groups, 9)).softmax(3).flatten(2)
        result = dcnv3(values, offsets, weights, groups, settings.offset_scale)
        if settings.huge:
            projection = (state[f"backbone.{at}.center_feature_scale_proj_{part}"] for part in ("weight", "bias"))
            centre = functional.linear(context, *projection).sigmoid().repeat_interleave(x.shape[2] // groups, 2)
            result = result * (1 - centre) + values * centre
        return functional.linear(result, *pair(f"{at}.output_proj"))

    def mlp(x, at, groups):
        return functional.linear(functional.gelu(functional.linear(x, *pair(f"{at}.fc1"))), *pair(f"{at}.fc2"))

    x = functional.gelu(norm(conv(batch[0].permute(1, 2, 0), "patch_embed.conv1"), "patch_embed.norm1.1"))
    x = norm(conv(x, "patch_embed.conv2"), "patch_embed.norm2.1")
    for level, (depth, groups) in enumerate(zip(settings.depths, settings.groups, strict=True)):
        for number, (n, branch) in itertools.product(range(depth), [(1, dcn), (2, mlp)]):
            at = f"levels.{level}.blocks.{number}"
            if settings.post_norm:
                change = norm(branch(x, f"{at}.{branch.__name__}", groups), f"{at}.norm{n}.0")
            else:
                change = branch(norm(x, f"{at}.norm{n}.0"), f"{at}.{branch.__name__}", groups)
            x = x + (
                norm(change, f"{at}.res_post_norm{n}.0") if settings.huge else state[f"backbone.{at}.gamma{n}"] * change
            )
            if settings.huge and (level, n) == (2, 2) and number in POST_NORM_BLOCKS:
                x = norm(x, f"levels.2.post_norms.{POST_NORM_BLOCKS.index(number)}.0")
        x = x if settings.post_norm else norm(x, f"levels.{level}.norm.0")
        yield x
        if level < 3:
            x = norm(conv(x, f"levels.{level}.downsample.conv"), f"levels.{level}.downsample.norm.1")
