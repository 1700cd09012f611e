"""What `woodqc evaluate` finds, in the shape of its JSON."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from woodqc.errors import WoodqcError, listed
from woodqc_models.data.dataset import Sample
from woodqc_models.data.sheet import fold
from woodqc_models.evaluation.metrics import Figures
from woodqc_models.evaluation.tally import Intervals, Tally

_MOST_VALUES = 200


class Part(BaseModel):
    photos: int
    figures: Figures


class Summary(BaseModel):
    format_version: int = 1
    model: str
    split: str
    photos: int
    labels: tuple[str, ...]
    figures: Figures
    intervals: Intervals
    resampled: str
    confusion: list[list[int]]
    by: dict[str, dict[str, Part]]
    """For each column that was asked for, and each of its values."""


def column_values(samples: Sequence[Sample], column: str) -> list[str]:
    """Values that differ only in case or spaces are one, in its first spelling."""
    if fold(column) not in samples[0].row:
        raise WoodqcError(f"The labels have no column '{column}', or two. Choose from {listed(samples[0].row)}.")
    spellings: dict[str, str] = {}
    cells = [sample.row[fold(column)] or "(blank)" for sample in samples]
    values = [spellings.setdefault(fold(cell), cell) for cell in cells]
    if len(spellings) > _MOST_VALUES:
        raise WoodqcError(
            f"The column '{column}' has over {_MOST_VALUES} values. Choose one that sorts photos into kinds."
        )
    return values


def summarise(
    model: str, split: str, tally: Tally, samples: Sequence[Sample], columns: dict[str, list[str]]
) -> Summary:
    def parts(values: list[str]) -> dict[str, Part]:
        return {
            value: Part(photos=values.count(value), figures=tally.figures([each == value for each in values]))
            for value in sorted(set(values))
        }

    intervals, resampled = tally.intervals([sample.group for sample in samples])
    return Summary(
        model=model,
        split=split,
        photos=len(samples),
        labels=tally.subject.labels,
        figures=tally.figures(),
        intervals=intervals,
        resampled=resampled,
        confusion=np.sum(tally.matrices, 0).tolist(),
        by={column: parts(values) for column, values in columns.items()},
    )
