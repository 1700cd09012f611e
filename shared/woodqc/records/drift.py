"""Whether a line's latest photos have moved away from those that its models learned from."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from woodqc.records.index import newest_rows
from woodqc.records.rows import Row, tally_rows
from woodqc.storage.store import Store

WINDOW = 200
_FEWEST = 100
_MOST_UNFAMILIAR = 0.1
_MOST_BRIGHTNESS_FACTOR = 1.25
_MOST_PERCENTILE_SHIFT = 0.25


def latest_rows(store: Store, line: str, until: datetime | None = None) -> list[Row]:
    judged = (row for row in newest_rows(store, line, until, having=("accept", "review", "reject")) if row.verdict)
    return list(islice(judged, WINDOW))


def notices(rows: Sequence[Row]) -> list[str]:
    """The limits are wide, for one batch of wood differs from the next far more than chance would have it."""
    tally, found = tally_rows(rows), []
    unfamiliar, brightness, percentile = (
        tally.mean(name) if tally.counts.get(f"with {name}", 0) >= _FEWEST else None
        for name in ("unfamiliar", "brightness", "percentile")
    )
    last = f"The last {len(rows)} photos"
    if brightness is not None and not 1 / _MOST_BRIGHTNESS_FACTOR <= brightness <= _MOST_BRIGHTNESS_FACTOR:
        change = f"{abs(brightness - 1):.0%} {'brighter' if brightness > 1 else 'darker'}"
        found.append(f"{last} are {change} than the model's own. Check the lamp, the lens and the exposure.")
    if unfamiliar is not None and unfamiliar > _MOST_UNFAMILIAR:
        found.append(
            f"Of {last.lower()}, {unfamiliar:.0%} are unfamiliar. Check the camera, or label some and retrain."
        )
    if percentile is not None and abs(percentile - 0.5) > _MOST_PERCENTILE_SHIFT:
        side = "higher" if percentile > 0.5 else "lower"
        found.append(
            f"{last} get {side} grades than the model's own. Review a few: has the wood changed, or the camera?"
        )
    return found
