"""A model file, loaded and verified."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from woodqc.documents import explain
from woodqc.errors import WoodqcError
from woodqc.inspection.manifest import FORMAT_VERSION, METADATA_KEY, Manifest
from woodqc.inspection.runtime import ANSWER, Graph

# Rounding moves an answer by far less than this share of its size, and overflowing INT8 sums by far more.
_TOLERANCE = 0.02


class ModelError(WoodqcError):
    """The model must not serve."""


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    version: str
    graph: Graph

    @property
    def reference(self) -> str:
        return f"{self.manifest.name}@{self.version}"


def version_of(data: bytes) -> str:
    """A version is the start of the file's SHA-256, so it can never name two files."""
    return hashlib.sha256(data).hexdigest()[:12]


def load_model(data: bytes, threads: int) -> Model:
    try:
        graph = Graph(data, threads)
        manifest = _manifest(graph)
        answer = graph.answer(manifest.view.size)
    except ModelError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise ModelError(f"The model file is damaged, or is not ONNX ({error}). Export it again.") from error
    for name in dict.fromkeys([ANSWER[manifest.task], "embedding", *answer]):
        if not _agree(answer.get(name, []), manifest.known_answer.get(name, [])):
            raise ModelError(
                f"The model '{manifest.name}' computes a wrong '{name}' for its test pattern on this machine. "
                "Export it again with `--precision fp32`, or serve it on another CPU."
            )
    return Model(manifest, version_of(data), graph)


def _manifest(graph: Graph) -> Manifest:
    if METADATA_KEY not in graph.metadata:
        raise ModelError("This ONNX file has no woodqc manifest. Make model files with `woodqc export`.")
    content = json.loads(graph.metadata[METADATA_KEY])
    if content["format_version"] > FORMAT_VERSION:
        raise ModelError(f"The model file has format {content['format_version']}, from a later woodqc. Upgrade woodqc.")
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise ModelError(f"The model's manifest is damaged. Export it again.\n{explain(error)}") from error


def _agree(answer: list[float], known: list[float]) -> bool:
    if not known or len(answer) != len(known):
        return False
    return bool(np.linalg.norm(np.subtract(answer, known)) <= _TOLERANCE * (np.linalg.norm(known) + 5))
