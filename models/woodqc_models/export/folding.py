"""An encoder's normalising, folded into its first convolution, which in INT8 then reads the photo's own bytes."""

import copy
from typing import Any

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from woodqc.inspection.photo import Pixels
from woodqc.inspection.runtime import INPUT
from woodqc_models.export.builder import Builder, attributes, tidied

_AS_IN_ENCODER = ["Reshape", "Cast", "Sub", "Div", "Reshape", "Transpose", "Conv"]
_PIXELS = "woodqc_pixels"


def fold_normalising(model: onnx.ModelProto) -> onnx.ModelProto:
    """A graph that starts in another way is returned as it is."""
    folded = copy.deepcopy(model)
    graph, add = folded.graph, Builder(folded.graph)
    steps = _first_steps(graph)
    if [node.op_type for node in steps] != _AS_IN_ENCODER:
        return model
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    (_, _, subtract, divide, _, _, conv), given = steps, attributes(steps[-1])
    mean, std = (constants[node.input[1]].ravel()[:3] for node in (subtract, divide))
    weight, *bias = (constants[name] for name in conv.input[1:])
    weight = weight / std[:, None, None]

    # The convolution padded with zeros, and a zero stood for the mean colour.
    pixels = _framed(graph, given.pop("pads", [0] * 4), np.rint(mean).astype(np.uint8))
    graph.node.append(onnx.helper.make_node("Cast", [pixels], [_PIXELS], _PIXELS, to=onnx.TensorProto.FLOAT))
    add("Conv", _PIXELS, weight, sum(bias) - weight.sum((2, 3)) @ mean, **given)
    add.replaces(conv)
    return tidied(folded)


def whole_bytes(folded: onnx.ModelProto) -> dict[str, Any]:
    """The pixels' units, for the quantiser. It would go by the darkest and the brightest that it is shown."""
    units = {"scale": np.array(1, np.float32), "zero_point": np.array(0, np.uint8)}
    return {node.name: [units] for node in folded.graph.node if node.name == _PIXELS}


def skip_rounding(quantised: onnx.ModelProto) -> None:
    """In those units, quantising gives back the bytes that were cast."""
    nodes = quantised.graph.node
    for cast in (node for node in nodes if node.name == _PIXELS):
        rounding = next(node for node in nodes if _PIXELS in node.input)
        rounding.CopyFrom(onnx.helper.make_node("Identity", cast.input, rounding.output, rounding.name))


def _first_steps(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    steps: list[onnx.NodeProto] = []
    for node in graph.node:
        if node.input[:1] == (steps[-1].output[:1] if steps else [INPUT]):
            steps.append(node)
    return steps[: len(_AS_IN_ENCODER)]


def _framed(graph: onnx.GraphProto, pads: list[int], colour: Pixels) -> str:
    """The pixels within a border, channels first. Joining whole rows is quicker than joining pixels."""
    add, (top, left, bottom, right) = Builder(graph), pads
    _, height, width, _ = (side.dim_value for side in graph.input[0].type.tensor_type.shape.dim)
    rows = add("Reshape", INPUT, np.array([height, -1]))
    rows = add("Concat", np.tile(colour, (height, left)), rows, np.tile(colour, (height, right)), axis=1)
    width += left + right
    rows = add("Concat", np.tile(colour, (top, width)), rows, np.tile(colour, (bottom, width)), axis=0)
    return add("Transpose", add("Reshape", rows, np.array([1, -1, width, 3])), perm=[0, 3, 1, 2])
