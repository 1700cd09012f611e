"""Editing an ONNX graph."""

import itertools
from typing import Any

import onnx
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common as passes

_LARGEST_REPEAT = 100_000


class Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """The name of the new node's output. An array among the inputs becomes a constant."""
        taken = {node.name for node in self._graph.node}
        name = next(free for n in itertools.count() if (free := f"woodqc_{operator}_{n}") not in taken)
        names = [each if isinstance(each, str) else f"{name}_{index}" for index, each in enumerate(inputs)]
        for each, constant in zip(inputs, names, strict=True):
            if not isinstance(each, str):
                self._graph.initializer.append(onnx.numpy_helper.from_array(each, constant))
        self._graph.node.append(onnx.helper.make_node(operator, names, [name], name, **attributes))
        return name

    def replaces(self, old: onnx.NodeProto) -> None:
        """The last node that was added takes over the old one's readers. The graph must be `tidied` afterwards."""
        new = self._graph.node[-1]
        new.output[0], old.output[0] = old.output[0], new.output[0]

    def output(self, name: str, value: str, rank: int = 2) -> None:
        self._graph.node.append(onnx.helper.make_node("Identity", [value], [name], f"woodqc_{name}"))
        self._graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank))


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its nodes in order, and none that is unused or repeats another."""
    tidy = ir.passes.Sequential(
        passes.TopologicalSortPass(),
        passes.RemoveUnusedNodesPass(),
        passes.DeduplicateInitializersPass(size_limit=_LARGEST_REPEAT),
        passes.CommonSubexpressionEliminationPass(),
    )
    result: onnx.ModelProto = ir.to_proto(tidy(ir.from_proto(model)).model)
    return result
