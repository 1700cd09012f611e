"""The timer's work: announce the uploads whose event never came, and bring the index up to date.

Blobs can be listed by name only, so nothing finds "the recent ones" directly. Two kinds of walk do it, each
for a fixed number of pages a run, from a cursor that is kept between runs:

- A line's tail stays at the end of its folder. Cameras count upwards, so that is where new names appear.
- The lap goes round the whole container, and so comes by every other name in the end.

Each pass looks up only the uploads of its own window of time, which begins where the last one's ended.
"""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ValidationError

from woodqc.records import drift
from woodqc.records.index import newest_rows
from woodqc.records.indexer import index_all
from woodqc.records.uploads import Upload, need
from woodqc.service.events import upload_event
from woodqc.service.revisions import list_lines
from woodqc.settings import QUEUE
from woodqc.storage.access import overlapped
from woodqc.storage.account import Account
from woodqc.storage.store import SWEEP_STATE, UPLOADS, Entry

_AT_WORK = timedelta(hours=12)
"""A line with no photo for this long stands still, and its drift raises no alert."""

log = logging.getLogger(__name__)


class _Walk(BaseModel):
    cursor: str | None = None
    since: datetime = datetime.min.replace(tzinfo=UTC)
    until: datetime | None = None
    """Set while a pass is under way."""


class _State(BaseModel):
    format_version: int = 1
    walks: dict[str, _Walk] = {}


@dataclass(frozen=True)
class Sweep:
    account: Account
    grace: timedelta = timedelta(minutes=2)
    """How long an upload is left to its own event."""
    pages: int = 10
    page_size: int = 1000

    def run(self, now: datetime) -> int:
        """Gives the number of uploads that it announced. Its record also feeds the backlog alert."""
        store, queue = self.account.store, self.account.queue(QUEUE)
        backlog, state, announced = queue.length(), _State(), 0
        if blob := store.read(SWEEP_STATE):
            with suppress(ValidationError):  # Starting afresh costs time, and loses nothing.
                state = _State.model_validate_json(blob.data)

        def announce(entry: Entry) -> bool:
            if missing := need(store, entry) == "missing":
                queue.send(upload_event(Upload.at(entry)))
            return missing

        lines = list_lines(store)
        tails = [f"{UPLOADS}/{line}" for line in lines]
        seen: set[Entry] = set()
        for folder in [*tails, UPLOADS]:
            recent = self._advance(folder, state.walks.setdefault(folder, _Walk()), now)
            announced += sum(overlapped(announce, recent - seen))
            seen |= recent
            store.write(SWEEP_STATE, state.model_dump_json().encode())
        notes = index_all(store)
        log.info(
            "%s",
            json.dumps(
                {"event": "sweep", "checked": len(seen), "announced": announced, "backlog": backlog, "indexed": notes}
            ),
        )
        for line in lines:
            notices = drift.line_notices(store, line)
            if notices and now - next(newest_rows(store, line)).received_at < _AT_WORK:
                log.warning("%s", json.dumps({"event": "drift", "line": line, "message": " ".join(notices)}))
        return announced

    def _advance(self, folder: str, walk: _Walk, now: datetime) -> set[Entry]:
        """Move the walk on, and give the uploads that it passed within its window."""
        is_tail, recent = folder != UPLOADS, set()
        until = walk.until = walk.until or now - self.grace
        return_to: list[str | None] = []
        for _ in range(self.pages):
            entries, following = self.account.store.page(folder, walk.cursor, self.page_size)
            recent |= {entry for entry in entries if walk.since <= entry.modified < until}
            if following is None or any(entry.modified >= until for entry in entries):
                return_to.append(walk.cursor)
            if following is None:
                walk.cursor, walk.since, walk.until = return_to[0] if is_tail else None, until, None
                break
            walk.cursor = following
        return recent
