"""Rounded weights shift the mean of each channel. The bias can shift it back (Nagel et al., 2019)."""

import copy
from collections.abc import Sequence

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from woodqc.inspection.familiarity import Floats
from woodqc.inspection.photo import Pixels
from woodqc.inspection.runtime import Graph
from woodqc.settings import usable_cores
from woodqc_models.export.builder import Builder


def correct_biases(quantised: onnx.ModelProto, exact: onnx.ModelProto, photos: Sequence[Pixels]) -> None:
    constants = {tensor.name: tensor for model in (exact, quantised) for tensor in model.graph.initializer}
    stored = {
        node.output[0]: [constants[name] for name in node.input[:2]]
        for node in quantised.graph.node
        if node.op_type == "DequantizeLinear" and node.input[0] in constants
    }
    rounded = {node.name: node.input[1:] for node in quantised.graph.node if node.op_type == "Conv"}
    convolutions = [
        node for node in exact.graph.node if sum(name in stored for name in rounded.get(node.name, ())) == 2
    ]
    for node, means in zip(convolutions, _input_means(exact, convolutions, photos), strict=True):
        (steps, scales), (bias, bias_scales) = (stored[name] for name in rounded[node.name])
        weight = to_array(constants[node.input[1]])
        error = (weight.T - to_array(steps).T * to_array(scales)).T.reshape(*weight.shape[:2], -1).sum(2)
        groups = means.reshape(-1, weight.shape[1])
        shift = (error * groups.repeat(len(weight) // len(groups), 0)).sum(1)
        bias.CopyFrom(from_array(to_array(bias) + np.rint(shift / to_array(bias_scales)).astype(np.int32), bias.name))


def _input_means(model: onnx.ModelProto, convolutions: list[onnx.NodeProto], photos: Sequence[Pixels]) -> list[Floats]:
    probed = copy.deepcopy(model)
    add = Builder(probed.graph)
    names = [f"{node.name}:mean" for node in convolutions]
    for name, node in zip(names, convolutions, strict=True):
        add.output(name, add("Flatten", add("GlobalAveragePool", node.input[0])))
    graph = Graph(probed.SerializeToString(), usable_cores())
    found = [[outputs[name] for name in names] for outputs in map(graph.run, photos)]
    return [np.mean(means, 0) for means in zip(*found, strict=True)]
