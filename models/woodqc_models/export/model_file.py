"""Export: INT8 where that passes the gate, FP32 otherwise, and nothing if neither does."""

import math
from datetime import UTC, datetime
from importlib.metadata import version

import onnx

from woodqc.errors import WoodqcError
from woodqc.inspection.manifest import METADATA_KEY, Manifest, Precision, Provenance
from woodqc.inspection.model import load_model
from woodqc.inspection.runtime import Graph
from woodqc.inspection.subject import Subject
from woodqc.terminal import notes
from woodqc_models.data.dataset import DataSet
from woodqc_models.export.calibration import calibrate, view_pixels
from woodqc_models.export.gate import compare, compare_unlabelled
from woodqc_models.export.graph import int8_graph
from woodqc_models.export.source import Source

_QUANTISING_PHOTOS = 128
_INSTANCES_MB = (2048, 4096)
_WORKER_MB = 250
_DISTIL = "Name it as the teacher of a light network instead: see docs/checkpoints.md."


def export(source: Source, data: DataSet | None, precisions: list[Precision], threads: int) -> bytes:
    """The model file, in the first of `precisions` that passes. With no `data` it is FP32, and not calibrated."""
    if source.weight_bytes > 0.98 * onnx.checker.MAXIMUM_PROTOBUF:
        raise WoodqcError(f"The weights have {source.weight_bytes / 1e9:.1f} GB, and an ONNX file holds 2. {_DISTIL}")
    if data is None and "fp32" not in precisions:
        raise WoodqcError("INT8 can be checked only on labelled photos. Name a data set, or leave out --precision.")
    exact = source.graph()
    for precision in (each for each in precisions if data or each == "fp32"):
        try:
            graph = _quantised(exact, source.subject, data) if data and precision == "int8" else exact
            content = _through_gate(graph, precision, source, data, threads)
        except _RefusedError as fault:
            notes.print(f"The {precision.upper()} file fails the gate: {fault}.")
        else:
            _mention_memory(len(content), exact)
            return content
    remedy = "Try another encoder." if "fp32" in precisions else "Export with `--precision fp32`."
    raise WoodqcError(f"No file passed the gate, so none was written. {remedy}")


def with_manifest(graph: onnx.ModelProto, manifest: Manifest) -> bytes:
    onnx.helper.set_model_props(graph, {METADATA_KEY: manifest.model_dump_json()})
    data: bytes = graph.SerializeToString()
    return data


class _RefusedError(Exception):
    pass


def _quantised(graph: onnx.ModelProto, subject: Subject, data: DataSet) -> onnx.ModelProto:
    photos = list(view_pixels(data["train"][:_QUANTISING_PHOTOS], subject, "Quantising"))
    try:
        return int8_graph(graph, photos)
    except Exception as error:  # Other libraries' graphs trip the quantiser in many ways.
        raise _RefusedError(f"it cannot be quantised ({error})") from error


def _through_gate(
    graph: onnx.ModelProto, precision: Precision, source: Source, data: DataSet | None, threads: int
) -> bytes:
    manifest = _describe(graph, precision, source, data, threads)
    model = load_model(with_manifest(graph, manifest), threads)
    if data is None:
        fault, figures = compare_unlabelled(model, source), {}
    else:
        comparison = compare(model, source.predict, data["val"])
        fault, figures = comparison.fault, {"checkpoint": comparison.checkpoint, "served": comparison.served}
    if fault:
        raise _RefusedError(fault)
    provenance = manifest.provenance.model_copy(update={"figures": figures})
    return with_manifest(graph, manifest.model_copy(update={"provenance": provenance}))


def _describe(
    graph: onnx.ModelProto, precision: Precision, source: Source, data: DataSet | None, threads: int
) -> Manifest:
    subject = source.subject
    try:
        running = Graph(graph.SerializeToString(), threads)
        answer = running.answer(subject.view.size)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise _RefusedError(f"onnxruntime cannot run it ({error})") from error
    if not all(math.isfinite(value) for values in answer.values() for value in values):
        raise _RefusedError("its outputs are not numbers")
    return Manifest(
        **{field: getattr(subject, field) for field in Subject.model_fields},
        precision=precision,
        known_answer=answer,
        calibration=calibrate(running, subject, data) if data else None,
        provenance=Provenance(
            created=datetime.now(UTC),
            woodqc=version("woodqc"),
            recipe=source.method,
            data_digest=data.digest if data else None,
            photos={split: len(samples) for split, samples in data.splits.items()} if data else {},
            figures={},
            learned_from=" ".join(sorted(source.learned_from)),
            figures_are_against="teacher" if data and data["val"][0].is_model_labelled else "labels",
        ),
    )


def _mention_memory(file_bytes: int, graph: onnx.ModelProto) -> None:
    """While a file loads, it is in memory up to four times. A run holds about three of its largest maps."""
    shapes = ([side.dim_value for side in value.type.tensor_type.shape.dim] for value in graph.graph.value_info)
    largest = max((math.prod(shape) for shape in shapes if len(shape) > 2), default=0)
    needed = _WORKER_MB + (4 * file_bytes + 3 * 4 * largest) / 2**20
    if needed > _INSTANCES_MB[0]:
        remedy = f"Deploy with memoryMB = {_INSTANCES_MB[1]}." if needed <= _INSTANCES_MB[1] else "No size has that."
        notes.print(
            f"This model needs about {needed:,.0f} MB, and will not fit the function's {_INSTANCES_MB[0]}. "
            f"{remedy} {_DISTIL}"
        )
