"""A network as an ONNX graph, in FP32 and in INT8."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from woodqc.inspection.photo import Pixels
from woodqc.inspection.runtime import INPUT
from woodqc.inspection.view import View
from woodqc_models.export.bias import correct_biases
from woodqc_models.export.builder import Builder
from woodqc_models.export.folding import fold_normalising, skip_rounding, whole_bytes
from woodqc_models.export.shortcuts import with_shortcuts

_OPSET = 18


class _Listed(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return list(self.module(pixels).values())


def fp32_graph(module: nn.Module, view: View) -> onnx.ModelProto:
    """Of a module that takes pixels, and gives the model file's outputs by name."""
    pixels = torch.zeros((1, view.height, view.width, 3), dtype=torch.uint8)
    with quiet(), torch.no_grad():
        program = torch.onnx.export(
            _Listed(module.cpu()).eval(),
            (pixels,),
            input_names=[INPUT],
            output_names=list(module(pixels)),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    return finished(program.model_proto)


def finished(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    if all(output.name != "embedding" for output in graph.output):
        _add_embedding(graph)
    # Exporters note each node's source file, which would publish the paths of the machine they ran on.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model


def _add_embedding(graph: onnx.GraphProto) -> None:
    """The means of three maps from the network's first half. With no convolution, the mean colour has to do."""
    add = Builder(graph)
    maps = [node.output[0] for node in graph.node if node.op_type == "Conv"]
    maps = maps or [add("Transpose", INPUT, perm=[0, 3, 1, 2])]
    rows = [
        add("Reshape", add("GlobalAveragePool", add("Cast", name, to=onnx.TensorProto.FLOAT)), np.array([1, -1]))
        for name in dict.fromkeys(maps[len(maps) * sixths // 6] for sixths in (1, 2, 3))
    ]
    add.output("embedding", add("Concat", *rows, axis=1))


def int8_graph(model: onnx.ModelProto, photos: Sequence[Pixels]) -> onnx.ModelProto:
    """Static QDQ quantisation of the convolutional part. The small heads keep their precision."""
    model = fold_normalising(model)
    with tempfile.TemporaryDirectory() as folder, quiet():
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(
            source,
            target,
            _Photos(iter(photos)),
            quant_format=quantization.QuantFormat.QDQ,
            nodes_to_quantize=_convolutional_nodes(model.graph),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # With full 8-bit weights, sums overflow on x86 CPUs that lack VNNI.
            extra_options={"TensorQuantOverrides": whole_bytes(model)},
        )
        quantised = onnx.load(target)
    correct_biases(quantised, model, photos)
    skip_rounding(quantised)
    return with_shortcuts(quantised)


class _Photos:
    def __init__(self, photos: Iterator[Pixels]) -> None:
        self._feeds = ({INPUT: pixels[None]} for pixels in photos)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def _convolutional_nodes(graph: onnx.GraphProto) -> list[str]:
    """The convolutions, and the sums, pools and activations that follow directly on them."""
    inside: set[str] = set()
    names = []
    for node in graph.node:
        if node.op_type == "Conv" or (
            node.op_type in ("Add", "Clip", "MaxPool", "Relu", "Resize") and node.input[0] in inside
        ):
            inside.update(node.output)
            names.append(node.name)
    return names


@contextmanager
def quiet() -> Iterator[None]:
    """Both tools give advice on their own internals, which a user cannot act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
