"""Export: INT8 where that passes the gate, FP32 otherwise, and nothing if neither does."""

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
from woodqc_models.export.gate import compare
from woodqc_models.export.graph import fp32_graph, int8_graph
from woodqc_models.recipe import Recipe
from woodqc_models.training.checkpoint import Checkpoint
from woodqc_models.training.predictor import network_predictor

_QUANTISING_PHOTOS = 128


def export(checkpoint: Checkpoint, data: DataSet, precisions: list[Precision], threads: int) -> bytes:
    """The model file, in the first of `precisions` that passes."""
    if data.digest != checkpoint.data_digest:
        raise WoodqcError(
            "These photos, labels or splits differ from those that the run trained on, so its training photos "
            "could end up in the calibration. Export with the same data set, or train again."
        )
    recipe, network = checkpoint.recipe, checkpoint.best_network()
    exact, reference = fp32_graph(network, recipe), network_predictor(network, recipe)
    for precision in precisions:
        graph = exact
        if precision == "int8":
            graph = int8_graph(exact, view_pixels(data["train"][:_QUANTISING_PHOTOS], recipe, "Quantising"))
        manifest = _describe(Graph(graph.SerializeToString(), threads), precision, recipe, data)
        comparison = compare(load_model(with_manifest(graph, manifest), threads), reference, data["val"])
        if not comparison.fault:
            figures = {"checkpoint": comparison.checkpoint, "served": comparison.served}
            provenance = manifest.provenance.model_copy(update={"figures": figures})
            return with_manifest(graph, manifest.model_copy(update={"provenance": provenance}))
        notes.print(f"The {precision.upper()} file fails the gate: {comparison.fault}.")
    remedy = "Try another encoder." if "fp32" in precisions else "Export with `--precision fp32`."
    raise WoodqcError(f"No file passed the gate, so none was written. {remedy}")


def with_manifest(graph: onnx.ModelProto, manifest: Manifest) -> bytes:
    onnx.helper.set_model_props(graph, {METADATA_KEY: manifest.model_dump_json()})
    data: bytes = graph.SerializeToString()
    return data


def _describe(graph: Graph, precision: Precision, recipe: Recipe, data: DataSet) -> Manifest:
    return Manifest(
        **{field: getattr(recipe, field) for field in Subject.model_fields},
        precision=precision,
        known_answer=graph.answer(recipe.view.size),
        calibration=calibrate(graph, recipe, data),
        provenance=Provenance(
            created=datetime.now(UTC),
            woodqc=version("woodqc"),
            recipe=recipe.method,
            data_digest=data.digest,
            photos={split: len(samples) for split, samples in data.splits.items()},
            figures={},
        ),
    )
