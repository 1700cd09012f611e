"""Measure a graph's doubt: the level of its grade ranges, and what photos are familiar to it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from woodqc.inspection.conditions import Conditions, Exposure, measure_exposure
from woodqc.inspection.familiarity import Familiarity, Floats
from woodqc.inspection.grade import COVERAGE, growing_ranges, median_grade
from woodqc.inspection.manifest import Calibration
from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.runtime import Graph
from woodqc.inspection.subject import Subject
from woodqc_models.data.dataset import DataSet, Sample
from woodqc_models.progress import track

_TRAINING_PHOTOS = 1000
_CONFIDENCE = 0.9
_AXES = 32
# Photos of later days lie a little further out than those of the groups at hand.
_FAMILIAR_QUANTILE, _FAMILIAR_MARGIN = 0.99, 1.25


def view_pixels(samples: Sequence[Sample], subject: Subject, description: str) -> Iterator[Pixels]:
    for sample in track(samples, description):
        yield decode(sample.photo.read_bytes(), [subject.view]).pixels(subject.view)


def calibrate(graph: Graph, subject: Subject, data: DataSet) -> Calibration:
    embeddings, exposures, grades = [], [], []
    for pixels in view_pixels(data["train"][:_TRAINING_PHOTOS], subject, "Learning what is familiar"):
        outputs = graph.run(pixels)
        embeddings.append(outputs["embedding"])
        if subject.task == "grade":
            grades.append(median_grade(outputs["probabilities"]))
        exposures.append(measure_exposure(pixels))

    held_out, scores = [], []
    samples = data["calibration"]
    for sample, pixels in zip(samples, view_pixels(samples, subject, "Calibrating"), strict=True):
        outputs = graph.run(pixels)
        held_out.append(outputs["embedding"])
        if isinstance(sample.truth, int) and not sample.is_model_labelled:
            scores.append(mass_before(outputs["probabilities"], sample.truth))

    least, median, most = (Exposure(*_rounded(row)) for row in np.quantile(exposures, [0, 0.5, 1], axis=0))
    return Calibration(
        photos=len(samples),
        range_level=range_level(scores) if scores else None,
        familiarity=fit_familiarity(np.array(embeddings), np.array(held_out)),
        conditions=Conditions(least=least, median=median, most=most),
        grade_counts=np.bincount(grades, minlength=len(subject.labels)).tolist() if grades else [],
    )


def mass_before(probabilities: Floats, truth: int) -> float:
    """The conformal score: a range holds the true grade exactly if its level is at least this."""
    return max((mass for low, high, mass in growing_ranges(probabilities) if not low <= truth <= high), default=0)


def range_level(scores: Sequence[float]) -> float:
    """Split conformal, conditional on the calibration set (Vovk, 2012).

    The plain quantile covers 90% on average over calibration sets, so every second model would fall short.
    This one covers 90% for nine calibration sets in ten. Under 22 photos cannot promise that, and their
    level gives the whole scale.
    """
    rank = int(stats.binom.ppf(_CONFIDENCE, len(scores), COVERAGE))
    return sorted(scores)[rank] if rank < len(scores) else 2.0


def fit_familiarity(training: Floats, held_out: Floats) -> Familiarity:
    mean, spread = training.mean(0), training.std(0)
    scale = spread + 0.1 * spread.mean() + 1e-6  # A channel that never stirred must not dominate once it does.
    _, singular, axes = np.linalg.svd((training - mean) / scale, full_matrices=False)
    variances = singular**2 / len(training)
    count = max(1, min(_AXES, len(training) // 4, len(mean) // 2))
    other = np.sqrt(variances[count:].sum() / (len(mean) - count)) + 1e-3
    gaussian = Familiarity(
        mean=_rounded(mean),
        scale=_rounded(scale),
        axes=[_rounded(axis) for axis in axes[:count]],
        axis_spreads=_rounded(np.sqrt(variances[:count]).clip(other)),
        other_spread=other,
        limit=1,
    )
    far = max(_far(sorted(map(gaussian.unfamiliarity, rows))) for rows in (training, held_out))
    return gaussian.model_copy(update={"limit": _FAMILIAR_MARGIN * far + 1e-6})


def _far(distances: list[float]) -> float:
    """Never beyond the second farthest, so that among few photos one stray cannot make all else familiar."""
    return min(float(np.quantile(distances, _FAMILIAR_QUANTILE)), distances[max(len(distances) - 2, 0)])


def _rounded(values: ArrayLike) -> list[float]:
    return [float(f"{value:.5g}") for value in np.ravel(values)]
