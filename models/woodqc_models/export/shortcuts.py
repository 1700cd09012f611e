"""Steps of an INT8 graph that onnxruntime takes slowly, rewritten to give the very same numbers sooner."""

import copy
import math

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import to_array

from woodqc_models.export.builder import Builder, attributes, tidied

_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
_COLOURS, _GROUP, _STRIDE = 3, 4, 2
_COLUMNS = _GROUP // _STRIDE


def with_shortcuts(model: onnx.ModelProto) -> onnx.ModelProto:
    model = copy.deepcopy(model)
    steps = _Steps(model)
    for node in list(model.graph.node):
        shortcut = {"Conv": _fused, "Resize": _gathered}.get(node.op_type)
        if shortcut and steps.is_quantised(node) and shortcut(node, steps):
            steps.add.replaces(steps.reader(node))
    return tidied(model)


class _Steps:
    """In a QDQ graph, a node reads from DequantizeLinear nodes and writes to a QuantizeLinear."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = self._graph = model.graph
        self.add = Builder(graph)
        self.constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
        self.integers = {node.output[0]: node.input for node in graph.node if node.op_type == "DequantizeLinear"}
        """For each real value: its integers, their scale and their zero point."""
        self.shapes = {
            value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
            for value in onnx.shape_inference.infer_shapes(model).graph.value_info
        }

    def reader(self, node: onnx.NodeProto) -> onnx.NodeProto:
        return next((other for other in self._graph.node if node.output[0] in other.input), node)

    def is_quantised(self, node: onnx.NodeProto) -> bool:
        """And has maps of a known size at both ends."""
        shapes = (self.shapes.get(name, []) for name in (node.input[0], node.output[0]))
        is_sized = all(len(shape) == 4 and all(shape[1:]) for shape in shapes)
        return is_sized and node.input[0] in self.integers and self.reader(node).op_type == "QuantizeLinear"


def _fused(conv: onnx.NodeProto, steps: _Steps) -> str | None:
    """onnxruntime would make this node of five, each time that it loads the file."""
    if not all(name in steps.integers for name in conv.input):
        return None
    given = attributes(conv)
    stem = {"strides": [_STRIDE, _STRIDE], "dilations": [1, 1], "group": 1, "auto_pad": b"NOTSET"}
    is_stem = "strides" in given and all(given.get(key, value) == value for key, value in stem.items())
    if is_stem and steps.shapes[conv.input[0]][1] == _COLOURS:
        return _regrouped(conv, steps)
    maps, weights, *bias = (steps.integers[name] for name in conv.input)
    map_units = steps.reader(conv).input[1:]
    return steps.add("QLinearConv", *maps, *weights, *map_units, *(each[0] for each in bias), **given)


def _regrouped(conv: onnx.NodeProto, steps: _Steps) -> str:
    """The quick kernel needs a multiple of four channels, and a photo has three.

    Four pixels side by side have twelve, and lie so in memory already. At stride 2 they yield two columns.
    """
    add, (maps, weights, *bias) = steps.add, (steps.integers[name] for name in conv.input)
    (pixels, *pixel_units), (weight, *weight_units), map_units = maps, weights, steps.reader(conv).input[1:]
    (height, width), (channels, rows, columns) = steps.shapes[conv.input[0]][2:], steps.shapes[conv.output[0]][1:]
    top, left, bottom, _ = attributes(conv).get("pads", [0] * 4)
    kernel = _regrouped_kernel(steps.constants[weight], start=-left % _GROUP)
    groups, before = math.ceil(width / _GROUP), math.ceil(left / _GROUP)
    fitting = before + groups - kernel.shape[3] + 1
    after = max(0, math.ceil(columns / _COLUMNS) - fitting)

    value = add("Reshape", add("Transpose", pixels, perm=_CHANNELS_LAST), np.array([height, -1]))
    if missing := -width % _GROUP:
        value = add("Pad", value, np.array([0, 0, 0, missing * _COLOURS]), pixel_units[1])
    value = add("Transpose", add("Reshape", value, np.array([1, height, groups, -1])), perm=_CHANNELS_FIRST)
    by_channel = *weight_units, *(each[0] for each in bias)
    scales, zeros, *biases = (np.tile(steps.constants[name], _COLUMNS) for name in by_channel)
    reach = {"strides": [_STRIDE, 1], "pads": [top, before, bottom, after]}
    value = add("QLinearConv", value, *pixel_units, kernel, scales, zeros, *map_units, *biases, **reach)
    value = add("Reshape", add("Transpose", value, perm=_CHANNELS_LAST), np.array([1, rows, -1, channels]))
    if _COLUMNS * (fitting + after) > columns:
        value = add("Slice", value, np.array([0]), np.array([columns]), np.array([2]))
    return add("Transpose", value, perm=_CHANNELS_FIRST)


def _regrouped_kernel(weight: NDArray[np.int8], start: int) -> NDArray[np.int8]:
    """A copy for each column, among zeros. The first begins at the pixel `start` of its group."""
    channels, _, height, width = weight.shape
    groups = math.ceil((start + _GROUP - _STRIDE + width) / _GROUP)
    wide = np.zeros((_COLUMNS, channels, _COLOURS, height, groups * _GROUP), np.int8)
    for column in range(_COLUMNS):
        wide[column, ..., start + column * _STRIDE :][..., :width] = weight
    grouped = wide.reshape(-1, _COLOURS, height, groups, _GROUP).transpose(0, 4, 1, 2, 3)
    return grouped.reshape(_COLUMNS * channels, -1, height, groups)


def _gathered(resize: onnx.NodeProto, steps: _Steps) -> str | None:
    """Resize finds the nearest value for each channel in turn. Gather copies whole pixels, and then whole rows."""
    given, (value, *units) = attributes(resize), steps.integers[resize.input[0]]
    as_in_torch = {"mode": b"nearest", "nearest_mode": b"floor", "coordinate_transformation_mode": b"asymmetric"}
    has_sizes = len(resize.input) == 4
    if not (has_sizes and as_in_torch.items() <= given.items() and units == steps.reader(resize).input[1:]):
        return None
    value = steps.add("Transpose", value, perm=_CHANNELS_LAST)
    for axis in (2, 1):
        old, new = (steps.shapes[end[0]][1 + axis] for end in (resize.input, resize.output))
        nearest = np.arange(new, dtype=np.float32) / np.float32(new / old)  # Rounded as Resize rounds it.
        value = steps.add("Gather", value, nearest.astype(np.int64), axis=axis)
    return steps.add("Transpose", value, perm=_CHANNELS_FIRST)
