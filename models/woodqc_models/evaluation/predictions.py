"""A model's answer for one photo. A model file's comes through the serving code itself."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from woodqc.errors import WoodqcError
from woodqc.inspection.familiarity import Floats
from woodqc.inspection.inspect import Inspection, inspect
from woodqc.inspection.line import Line, LoadedLine
from woodqc.inspection.model import Model
from woodqc.inspection.photo import Pixels
from woodqc.inspection.result import photo_facts
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Crop


@dataclass(frozen=True)
class Prediction:
    answer: Pixels
    """A grade index, or a full-size mask."""
    probabilities: Floats | None = None
    range: tuple[int, int] | None = None
    unfamiliar: bool | None = None
    saliency: bytes | None = None
    """A JPEG."""


Predictor = Callable[[bytes], Prediction]


def served(model: Model, crop: Crop | None = None) -> Predictor:
    if model.manifest.task == "grade":
        loaded = LoadedLine(Line(name="evaluation", grader=model.reference, crop=crop), model, None)
    else:
        loaded = LoadedLine(Line(name="evaluation", segmenter=model.reference, crop=crop), None, model)
    return lambda data: prediction_in(inspect(data, photo_facts("photo", len(data), data), loaded), model.manifest)


def prediction_in(inspection: Inspection, subject: Subject) -> Prediction:
    result, pictures = inspection.result, inspection.pictures
    if subject.task == "grade" and (grade := result.grade):
        rank = subject.labels.index
        return Prediction(
            np.array(rank(grade.label), np.uint8),
            np.array(list(grade.probabilities.values()), np.float32),
            grade.range and (rank(grade.range[0]), rank(grade.range[1])),
            _is_unfamiliar(grade.unfamiliarity),
            pictures.get(grade.saliency or ""),
        )
    if subject.task == "segment" and (defects := result.defects):
        mask = np.asarray(Image.open(io.BytesIO(pictures[defects.mask])))
        return Prediction(
            mask, unfamiliar=_is_unfamiliar(defects.unfamiliarity), saliency=pictures.get(defects.saliency or "")
        )
    raise WoodqcError(f"{result.photo.name} has no result to score: {result.error and result.error.message}")


def _is_unfamiliar(distance: float | None) -> bool | None:
    return None if distance is None else distance > 1
