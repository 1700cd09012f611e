"""Figures of merit. All come from a confusion matrix: truth by rows, prediction by columns."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from woodqc.inspection.subject import Subject, Task

Confusion = NDArray[np.int64]
Figures = dict[str, float]

HEADLINE: dict[Task, str] = {"grade": "qwk", "segment": "mean_iou"}
"""The figure that chooses a checkpoint, and that an INT8 file must keep."""

_BEST_AND_WORST = {
    "accuracy": (1, 0),
    "precision": (1, 0),
    "recall": (1, 0),
    "f1": (1, 0),
    "iou": (1, 0),
    "kappa": (1, -1),
    "pixel_diff": (0, 1),
}
MASK_MEASURES = list(_BEST_AND_WORST)


def confusion(truth: ArrayLike, predicted: ArrayLike, count: int) -> Confusion:
    pairs = np.ravel(truth).astype(np.int64) * count + np.ravel(predicted)
    # The rows past the last class are those of ignored pixels.
    return np.bincount(pairs, minlength=count * count)[: count * count].reshape(count, count)


def figures(matrix: Confusion, subject: Subject) -> Figures:
    """Pooled over a set. A class in neither truth nor prediction has no figures."""
    if subject.task == "grade":
        return _grade_figures(matrix)
    occurring = np.flatnonzero(matrix.sum(0) + matrix.sum(1)).tolist()
    by_class = _by_class(matrix, subject)
    scored = [by_class["iou"][index] for index in subject.scored_ids if index in occurring]
    return {"mean_iou": float(np.mean(scored)) if scored else 0.0} | _named(by_class, occurring, matrix, subject)


def photo_figures(matrix: Confusion, subject: Subject) -> Figures:
    """One photo's, as the rot paper has them: a class in neither mask is perfect, and in one alone the worst."""
    masks_with = (matrix.sum(0) > 0).astype(int) + (matrix.sum(1) > 0)
    by_class = {
        name: np.choose(masks_with, [*_BEST_AND_WORST[name], values])
        for name, values in _by_class(matrix, subject).items()
    }
    named = _named(by_class, list(range(len(matrix))), matrix, subject)
    return {f"photo_{name}": value for name, value in named.items()}


def brief(found: Figures, subject: Subject) -> Figures:
    """Without the many figures of a segmenter that only a report has room for."""
    kept = ("mean_iou", "iou ", "unfamiliar", "loss")
    return {name: value for name, value in found.items() if subject.task == "grade" or name.startswith(kept)}


def _grade_figures(matrix: Confusion) -> Figures:
    observed, counts = matrix / matrix.sum(), matrix.sum(1)
    grades = np.arange(len(matrix))
    error = grades - grades[:, None]
    return {
        # With one grade alone in truth and prediction, kappa is 0 / 0: nothing was shown beyond chance.
        "qwk": _kappa(matrix, error**2, undefined=0),
        "accuracy": float(observed.trace()),
        "min_sensitivity": float((matrix.diagonal()[counts > 0] / counts[counts > 0]).min()),
        "one_off": float(observed[abs(error) <= 1].sum()),
        "mae": float((observed * abs(error)).sum()),
        "bias": float((observed * error).sum()),
    }


def _kappa(matrix: Confusion, costs: ArrayLike, undefined: float) -> float:
    observed = matrix / max(matrix.sum(), 1)
    by_chance = (np.outer(observed.sum(1), observed.sum(0)) * costs).sum()
    return float(1 - (observed * costs).sum() / by_chance) if by_chance else undefined


def _by_class(matrix: Confusion, subject: Subject) -> dict[str, NDArray[np.float64]]:
    """Each class against all others."""
    hits, true, predicted = (part.astype(float) for part in (matrix.diagonal(), matrix.sum(1), matrix.sum(0)))
    total, misses = true.sum(), true + predicted - 2 * hits
    misses_by_chance = (true * (total - predicted) + predicted * (total - true)) / max(total, 1)
    return {
        "accuracy": 1 - misses / max(total, 1),
        "precision": hits / predicted.clip(1),
        "recall": hits / true.clip(1),
        "f1": 2 * hits / (true + predicted).clip(1),
        "iou": hits / (hits + misses).clip(1),
        "kappa": 1 - misses / misses_by_chance.clip(1e-9),
        "pixel_diff": misses / max(true[subject.wood_ids].sum(), 1),
    }


def _named(by_class: dict[str, NDArray[np.float64]], ids: list[int], matrix: Confusion, subject: Subject) -> Figures:
    """Accuracy, kappa and PixelDiff of `all` are those of the whole mask. The others are means over the classes."""
    wrong = int(matrix.sum() - matrix.trace())
    overall = {name: float(values[ids].sum() / max(len(ids), 1)) for name, values in by_class.items()} | {
        "accuracy": 1 - wrong / max(int(matrix.sum()), 1),
        "kappa": _kappa(matrix, 1 - np.eye(len(matrix)), undefined=1),
        "pixel_diff": wrong / max(int(matrix[subject.wood_ids].sum()), 1),
    }
    weights = np.array([subject.severity_of(subject.labels[index]) for index in ids])
    return {
        "model_score": float((overall["f1"] + weights @ by_class["f1"][ids]) / (1 + weights.sum())),
        **{f"all_{name}": value for name, value in overall.items()},
        **{f"{name} {subject.labels[i]}": float(values[i]) for name, values in by_class.items() for i in ids},
    }
