"""A network as an ONNX graph, in FP32 and in INT8."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from woodqc.inspection.photo import Pixels
from woodqc.inspection.runtime import INPUT, OUTPUTS
from woodqc.inspection.subject import Subject
from woodqc_models.networks.build import Network
from woodqc_models.networks.poolings import mean_over_places

_OPSET = 18


class _Served(nn.Module):
    def __init__(self, network: Network, outputs: list[str]) -> None:
        super().__init__()
        self.network, self._outputs = network, outputs

    def forward(self, pixels: Tensor) -> list[Tensor]:
        stages = self.network.encoder(pixels)
        # Early stages describe texture and colour, which tell other material apart best.
        embedding = torch.cat([mean_over_places(stage.permute(0, 2, 3, 1)) for stage in stages], 1)
        outputs = self.network.explain(stages) | {"embedding": embedding}
        return [outputs[name] for name in self._outputs]


def fp32_graph(network: Network, subject: Subject) -> onnx.ModelProto:
    pixels = torch.zeros((1, subject.view.height, subject.view.width, 3), dtype=torch.uint8)
    outputs = OUTPUTS[subject.task]
    with quiet():
        program = torch.onnx.export(
            _Served(network, outputs).eval(),
            (pixels,),
            input_names=[INPUT],
            output_names=outputs,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's source file, which would publish the paths of the machine it ran on.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return model


def int8_graph(model: onnx.ModelProto, photos: Iterable[Pixels]) -> onnx.ModelProto:
    """Static QDQ quantisation of the convolutional part. The small heads keep their precision."""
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
        )
        return onnx.load(target)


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
