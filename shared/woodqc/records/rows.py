"""A photo as the index holds it, and what a set of photos adds up to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from pydantic import BaseModel

from woodqc.inspection.result import Result, Verdict
from woodqc.records.reviews import Review


class Row(BaseModel):
    name: str
    sha256: str | None = None
    received_at: datetime
    inspected_at: datetime
    line_revision: int | None = None
    item: str | None = None
    verdict: Verdict | None = None
    """The model's. None for a photo that failed."""
    error: str | None = None
    doubt: float = 0
    grade: str | None = None
    grade_rank: int | None = None
    shares: dict[str, float] | None = None
    signs: dict[str, float] = {}
    """Of drift: `unfamiliar`, `brightness` and `percentile`, as far as the models give them."""
    review: Review | None = None
    review_count: int = 0

    @property
    def id(self) -> str:
        return f"{self.sha256}/{self.name}"

    @property
    def outcome(self) -> str:
        return self.verdict or "failed"

    @property
    def is_pending(self) -> bool:
        return self.verdict == "review" and not (self.review and self.review.verdict)

    def merged(self, other: "Row") -> "Row":
        """The newer result and the newer review of the two, so that the order of updates does not matter."""
        judged = max(self, other, key=lambda row: (row.line_revision or 0, row.inspected_at))
        reviewed = max(self, other, key=lambda row: row.review_count)
        return judged.model_copy(update={"review": reviewed.review, "review_count": reviewed.review_count})


def row_of(result: Result, reviews: list[Review]) -> Row:
    grade = result.grade
    signs = {"unfamiliar": result.unfamiliar, "brightness": result.brightness, "percentile": grade and grade.percentile}
    return Row(
        **result.model_dump(include={"received_at", "inspected_at", "line_revision", "item", "verdict"}),
        name=result.photo.name,
        sha256=result.photo.sha256,
        error=result.error.code if result.error else None,
        doubt=result.doubt or 0,
        grade=grade.label if grade else None,
        grade_rank=list(grade.probabilities).index(grade.label) if grade else None,
        shares={label: round(share, 7) for label, share in result.defects.shares.items()} if result.defects else None,
        signs={name: value for name, value in signs.items() if value is not None},
        review=reviews[-1] if reviews else None,
        review_count=len(reviews),
    )


class Tally(BaseModel):
    counts: dict[str, int] = {}
    """Photos by outcome, and how many are pending, reviewed, agreed, corrected and measured."""
    grades: dict[str, int] = {}
    ranks: dict[str, int] = {}
    """Each grade's place in the grader's order."""
    shares: dict[str, float] = {}
    """Summed over the measured photos."""
    signs: dict[str, float] = {}
    """Each summed over the photos that are counted as `with` it."""
    worst_doubt: float = 0
    """Among the pending."""

    def mean(self, sign: str) -> float | None:
        return self.signs[sign] / self.counts[f"with {sign}"] if sign in self.signs else None


def tally_rows(rows: Iterable[Row]) -> Tally:
    return add_up(
        Tally.model_construct(
            counts=dict.fromkeys(_counted_as(row), 1),
            grades={row.grade: 1} if row.grade else {},
            ranks={row.grade: row.grade_rank or 0} if row.grade else {},
            shares=row.shares or {},
            signs=row.signs,
            worst_doubt=row.doubt * row.is_pending,
        )
        for row in rows
    )


def add_up(tallies: Iterable[Tally]) -> Tally:
    counts: Counter[str] = Counter()
    grades: Counter[str] = Counter()
    total = Tally()
    for tally in tallies:
        counts.update(tally.counts)
        grades.update(tally.grades)
        total.ranks |= tally.ranks
        for sums, values in ((total.shares, tally.shares), (total.signs, tally.signs)):
            for name, value in values.items():
                sums[name] = sums.get(name, 0) + value
        total.worst_doubt = max(total.worst_doubt, tally.worst_doubt)
    return total.model_copy(update={"counts": dict(counts), "grades": dict(grades)})


def _counted_as(row: Row) -> Iterator[str]:
    yield from ("photos", row.outcome, *(f"with {sign}" for sign in row.signs))
    if row.is_pending:
        yield "pending"
    if row.shares is not None:
        yield "measured"
    if review := row.review:
        yield "reviewed"
        # A verdict of `review` takes no side, so only the grade and the mask can differ from a person there.
        pairs = [(review.grade, row.grade), (review.verdict, None if row.verdict == "review" else row.verdict)]
        same = [theirs == ours for theirs, ours in pairs if theirs and ours]
        if review.mask_is_wrong or same:
            yield "agreed" if all(same) and not review.mask_is_wrong else "corrected"
