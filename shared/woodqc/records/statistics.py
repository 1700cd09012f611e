"""Figures over time, from the index's tallies."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from pydantic import BaseModel, Field

from woodqc.errors import WoodqcError
from woodqc.records import drift
from woodqc.records.index import ROOT, read_node, span
from woodqc.records.rows import Tally, add_up, tally_rows
from woodqc.storage.access import overlapped
from woodqc.storage.store import Store

LONGEST = timedelta(days=367)
_LONGEST_BY_HOUR = timedelta(days=2, hours=1)


class Figures(BaseModel):
    start: datetime
    photos: int
    accept: int
    review: int
    reject: int
    failed: int
    pending: int = Field(description="Sent to review, and still waiting for a person.")
    reviewed: int
    agreed: int = Field(description="A person gave the model's grade and verdict, and found no fault with the mask.")
    corrected: int
    reject_rate: float | None = Field(description="Of the photos that did not fail.")
    review_rate: float | None
    agreement: float | None = Field(description="agreed / (agreed + corrected)")
    unfamiliar_rate: float | None
    brightness: float | None = Field(description="The mean, as a multiple of the median among the model's own photos.")
    grade_percentile: float | None = Field(description="The mean. For a grade mix like the model's own, it is 0.5.")
    grades: dict[str, int] = Field(description="The model's, in its order.")
    shares: dict[str, float] = Field(description="Each defect's mean share.")


class Statistics(BaseModel):
    line: str
    since: datetime
    until: datetime
    step: Literal["hour", "day"]
    total: Figures
    periods: list[Figures]
    drift: list[str] = Field(description="How the last photos before `until` have moved from the model's own.")


def statistics(
    store: Store, line: str, since: datetime | None, until: datetime | None, zone: tzinfo | None
) -> Statistics:
    """By the hour for up to two days, and else by the day. With no `zone`, in this machine's time."""
    until = _in_utc(until, zone) if until else datetime.now(UTC)
    since = _in_utc(since, zone) if since else until - timedelta(days=1)
    if not timedelta(0) < until - since <= LONGEST:
        raise WoodqcError("The end must come after the start, and by at most a year. Change `since` or `until`.")
    by_hour = until - since <= _LONGEST_BY_HOUR

    def period_of(time: datetime) -> datetime:
        local = time.astimezone(zone).replace(minute=0, second=0, microsecond=0)
        return (local if by_hour else local.replace(hour=0, fold=0, tzinfo=zone)).astimezone(UTC)

    tallies: dict[datetime, list[Tally]] = defaultdict(list)
    keys = [ROOT]
    while keys:
        nodes, keys = list(overlapped(lambda key: read_node(store, line, key), keys)), []
        for node in nodes:
            if rows := [row for row in node.rows if since <= row.received_at < until]:
                tallies[period_of(rows[0].received_at)].append(tally_rows(rows))
            for key, child in node.children.items():
                start, end = span(key)
                if end <= since or until <= start:
                    continue
                if since <= start and end <= until and period_of(start) == period_of(end - timedelta.resolution):
                    tallies[period_of(start)].append(child.tally)
                else:
                    keys.append(key)

    hours = (since + timedelta(hours=hour) for hour in range((until - since) // timedelta(hours=1) + 1))
    starts = sorted({period_of(time) for time in (*hours, until - timedelta.resolution) if time < until})
    sums = {start: add_up(tallies[start]) for start in starts}
    total = add_up(sums.values())
    return Statistics(
        line=line,
        since=since.astimezone(zone),
        until=until.astimezone(zone),
        step="hour" if by_hour else "day",
        total=_figures(since.astimezone(zone), total, total),
        periods=[_figures(start.astimezone(zone), tally, total) for start, tally in sums.items()],
        drift=drift.line_notices(store, line, until) if total.counts else [],
    )


def _in_utc(time: datetime, zone: tzinfo | None) -> datetime:
    if not 2000 <= time.year < 3000:
        raise WoodqcError(f"The year {time.year} is out of range. Change `since` or `until`.")
    return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)


def _figures(start: datetime, tally: Tally, total: Tally) -> Figures:
    """Every period has all the labels of `total`, so that periods line up as columns."""
    names = ("photos", "accept", "review", "reject", "failed", "pending", "reviewed", "agreed", "corrected")
    counts = {name: tally.counts.get(name, 0) for name in names}
    judged, compared = counts["photos"] - counts["failed"], counts["agreed"] + counts["corrected"]
    return Figures(
        start=start,
        **counts,
        reject_rate=counts["reject"] / judged if judged else None,
        review_rate=counts["review"] / judged if judged else None,
        agreement=counts["agreed"] / compared if compared else None,
        unfamiliar_rate=tally.mean("unfamiliar"),
        brightness=tally.mean("brightness"),
        grade_percentile=tally.mean("percentile"),
        grades={label: tally.grades.get(label, 0) for label in sorted(total.grades, key=total.ranks.__getitem__)},
        shares={label: tally.shares.get(label, 0) / tally.counts.get("measured", 1) for label in total.shares},
    )
