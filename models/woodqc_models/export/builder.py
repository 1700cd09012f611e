"""Adds operators to an ONNX graph."""

from typing import Any

import onnx
from numpy.typing import NDArray


class Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """The name of the new node's output. An array among the inputs becomes a constant."""
        name = f"woodqc_{operator}_{len(self._graph.node)}"
        names = [each if isinstance(each, str) else f"{name}_{index}" for index, each in enumerate(inputs)]
        for each, constant in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                self._graph.initializer.append(onnx.numpy_helper.from_array(each, constant))
        self._graph.node.append(onnx.helper.make_node(operator, names, [name], name, **attributes))
        return name

    def output(self, name: str, value: str, rank: int = 2) -> None:
        self._graph.node.append(onnx.helper.make_node("Identity", [value], [name], f"woodqc_{name}"))
        self._graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank))
