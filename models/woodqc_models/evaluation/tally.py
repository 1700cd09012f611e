"""Figures over a set, gathered one photo at a time, and how far they can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc_models.data.dataset import Sample
from woodqc_models.evaluation import metrics
from woodqc_models.evaluation.predictions import Prediction, Predictor
from woodqc_models.progress import track

_RESAMPLES = 1000
_LEAST_GROUPS = 10

Intervals = dict[str, tuple[float, float]]


class Tally:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.matrices: list[metrics.Confusion] = []
        self.by_photo: dict[str, list[float]] = {}
        """The figures that are means over photos."""

    def add(self, truth: Pixels, prediction: Prediction) -> None:
        subject, answer = self.subject, prediction.answer
        if subject.task == "segment":
            left, top, right, bottom = subject.view.crop.box((answer.shape[1], answer.shape[0]))
            truth, answer = truth[top:bottom, left:right], answer[top:bottom, left:right]
        self.matrices.append(matrix := metrics.confusion(truth, answer, len(subject.labels)))
        own = metrics.photo_figures(matrix, subject) if subject.task == "segment" else _doubt(int(truth), prediction)
        if prediction.unfamiliar is not None:
            own["unfamiliar"] = prediction.unfamiliar
        for name, value in own.items():
            self.by_photo.setdefault(name, []).append(value)

    def figures(self, chosen: Sequence[bool] | None = None) -> metrics.Figures:
        """Of all photos, or of the chosen ones."""
        return self._weighted(np.ones(len(self.matrices), int) if chosen is None else np.array(chosen), *self._arrays())

    def intervals(self, groups: Sequence[str]) -> tuple[Intervals, str]:
        """95% bootstrap intervals, and what was drawn."""
        drawn, unit = self.resampled(groups)
        return {name: interval(values) for name, values in drawn.items()}, unit

    def resampled(self, groups: Sequence[str]) -> tuple[dict[str, NDArray[np.float64]], str]:
        """Each figure in draws of whole groups if there are enough, or else of photos. They are seeded."""
        names, units = np.unique(groups, return_inverse=True)
        if not (by_group := _LEAST_GROUPS <= len(names) < len(groups)):
            units = np.arange(len(groups))
        count, arrays, rng = units.max() + 1, self._arrays(), np.random.default_rng(0)
        weights = (np.bincount(rng.integers(count, size=count), minlength=count)[units] for _ in range(_RESAMPLES))
        draws = [self._weighted(each, *arrays) for each in weights]
        drawn = {name: np.array([draw.get(name, np.nan) for draw in draws]) for name in self.figures()}
        return drawn, "groups" if by_group else "photos"

    def _arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        values = np.array(list(self.by_photo.values()), float).reshape(-1, len(self.matrices))
        return np.array(self.matrices, float), values

    def _weighted(self, weights: NDArray[Any], matrices: NDArray[Any], values: NDArray[Any]) -> metrics.Figures:
        pooled = metrics.figures(np.tensordot(weights, matrices, 1).astype(np.int64), self.subject)
        return pooled | dict(zip(self.by_photo, (values @ weights / weights.sum()).tolist(), strict=True))


def interval(draws: NDArray[np.float64]) -> tuple[float, float]:
    """A class that a draw lacks has no figure in it."""
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    return low, high


def _doubt(truth: int, prediction: Prediction) -> metrics.Figures:
    found: metrics.Figures = {}
    if prediction.probabilities is not None:
        # A grade that ties with others counts as the last of them, so probabilities of 0 earn nothing.
        place = np.sum(prediction.probabilities >= prediction.probabilities[truth])
        found |= {"top_2": float(place <= 2), "top_3": float(place <= 3)}
    if prediction.range:
        low, high = prediction.range
        found |= {"range_coverage": low <= truth <= high, "range_width": high - low + 1}
    return found


def evaluate(predict: Predictor, subject: Subject, samples: Sequence[Sample]) -> Tally:
    tally = Tally(subject)
    for sample in track(samples, "Scoring"):
        tally.add(sample.answer(subject), predict(sample.photo.read_bytes()))
    return tally
