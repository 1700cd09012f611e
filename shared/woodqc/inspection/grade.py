"""From a grader's probabilities to one grade and a range."""

from collections.abc import Iterator

import numpy as np

from woodqc.inspection.familiarity import Floats

COVERAGE = 0.9


def median_grade(probabilities: Floats) -> int:
    """The likeliest grade can skip a narrow one for ever. The median cannot, and has the least mean error."""
    return int(np.searchsorted(np.cumsum(probabilities), 0.5))


def growing_ranges(probabilities: Floats) -> Iterator[tuple[int, int, float]]:
    """Lowest grade, highest grade and mass: from the median outwards, by the likelier neighbour."""
    low = high = median_grade(probabilities)
    last = len(probabilities) - 1
    while True:
        yield low, high, float(probabilities[low : high + 1].sum(dtype=np.float64))
        if low > 0 and (high == last or probabilities[low - 1] >= probabilities[high + 1]):
            low -= 1
        elif high < last:
            high += 1
        else:
            return


def grade_range(probabilities: Floats, level: float) -> tuple[int, int]:
    """The first range whose mass exceeds the calibrated level."""
    ranges = ((low, high) for low, high, mass in growing_ranges(probabilities) if mass > level)
    return next(ranges, (0, len(probabilities) - 1))


def percentile(grade: int, counts: list[int]) -> float | None:
    """The middle of the grade's share of `counts`. Over photos like those counted, its mean is one half."""
    return round((sum(counts[:grade]) + counts[grade] / 2) / sum(counts), 4) if counts else None
