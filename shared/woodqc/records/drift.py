"""Whether a line's latest photos have moved away from those that its models learned from."""

from datetime import datetime

from woodqc.records.index import ROOT, read_node, span
from woodqc.records.rows import Tally, add_up, tally_rows
from woodqc.storage.store import Store

WINDOW = 200
_FEWEST = 100
_MOST_UNFAMILIAR = 0.1
_MOST_BRIGHTNESS_FACTOR = 1.25
_MOST_PERCENTILE_SHIFT = 0.25


def line_notices(store: Store, line: str, until: datetime | None = None) -> list[str]:
    return notices(_latest(store, line, ROOT, until, WINDOW))


def notices(tally: Tally) -> list[str]:
    """The limits are wide, for one batch of wood differs from the next far more than chance would have it."""
    found = []
    unfamiliar, brightness, percentile = (
        tally.mean(name) if tally.counts.get(f"with {name}", 0) >= _FEWEST else None
        for name in ("unfamiliar", "brightness", "percentile")
    )
    last = f"The last {tally.counts.get('photos')} photos"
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


def _latest(store: Store, line: str, key: str, until: datetime | None, count: int) -> Tally:
    """Of a node's newest photos. A child that is wanted whole gives its tally, so few documents are read."""
    node = read_node(store, line, key)
    tallies = [tally_rows([row for row in node.rows if not until or row.received_at < until][:count])]
    for child_key, child in sorted(node.children.items(), reverse=True):
        start, end = span(child_key)
        if count > 0 and not (until and until <= start):
            is_whole = child.tally.counts["photos"] <= count and not (until and until < end)
            tallies.append(child.tally if is_whole else _latest(store, line, child_key, until, count))
            count -= tallies[-1].counts.get("photos", 0)
    return add_up(tallies)
