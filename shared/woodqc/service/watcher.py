"""Finds uploads by listing the store, where no Event Grid announces them: in a folder, and in Azurite."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator

from woodqc.inspection.result import Result
from woodqc.records.uploads import Upload, need
from woodqc.service.arrivals import Arrivals
from woodqc.service.handler import Handler, UnfinishedError
from woodqc.service.lookout import Lookout
from woodqc.settings import RETRY_SECONDS, TRIES
from woodqc.storage.access import overlapped
from woodqc.storage.folder import FolderStore
from woodqc.storage.store import UPLOADS, Entry, StoreError, is_safe

_STALLED_SECONDS = 10
_OLD_AT_ONCE = 100

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, handler: Handler, clock: Callable[[], float] = time.monotonic) -> None:
        self._handler = handler
        self._arrivals: Arrivals[Entry] = Arrivals(clock)
        self._old: list[Entry] | None = None
        """What was there at the start and is yet to be checked, oldest first."""
        self._crashes: Counter[Entry] = Counter()
        self._root = handler.store.root if isinstance(handler.store, FolderStore) else None
        self._lookout = Lookout([self._root / UPLOADS] if self._root else [], clock)

    @property
    def is_idle(self) -> bool:
        return self._arrivals.is_idle and not self._old

    def poll(self) -> Iterator[Result]:
        """Look once, and inspect what has not changed since it was last seen: a photo on each core."""
        due = sorted(self._due(), key=lambda entry: entry.modified)
        return filter(None, overlapped(self._attempt, due, self._handler.lines.threads))

    def _due(self) -> list[Entry]:
        store = self._handler.store
        if not self._root or self._lookout.wants_listing:
            self._lookout.new_files()  # The listing has them all, and the lookout should not report them again.
            entries = list(store.entries(UPLOADS))
            self._lookout.listed(len(entries))
            if self._old is None:
                self._old = sorted(entries, key=lambda entry: entry.modified)
                self._arrivals.pass_over(self._old)
            self._some_old()
            return self._arrivals.due(entries)
        paths = {file.relative_to(self._root).as_posix() for file in self._lookout.new_files()}
        paths |= {entry.path for entry in (*self._some_old(), *self._arrivals.waiting)}
        return self._arrivals.due(filter(None, map(store.stat, filter(is_safe, paths))), is_all=False)

    def _some_old(self) -> list[Entry]:
        """A few at each look, newest first, so that a new photo does not wait for them all."""
        some = [self._old.pop() for _ in self._old[-_OLD_AT_ONCE:]] if self._old else []
        self._arrivals.take_up(some)
        return some

    def _attempt(self, entry: Entry) -> Result | None:
        try:
            result = self._take(entry)
        except UnfinishedError:
            self._arrivals.postpone(entry, _STALLED_SECONDS)
        except Exception as error:  # One photo must not stop the others.
            is_ours = not isinstance(error, StoreError)  # A full disk is no reason to give a photo up.
            log.error("%r will be tried again: %s", entry.path, error, exc_info=is_ours)
            self._crashes[entry] += is_ours
            self._arrivals.postpone(entry, RETRY_SECONDS)
        else:
            self._arrivals.finish(entry)
            self._crashes.pop(entry, None)
            return result
        return None

    def _take(self, entry: Entry) -> Result | None:
        # Only `woodqc backfill` judges old photos again, and not a restart after a change to the line.
        if need(self._handler.store, entry) != "missing":
            return None
        if self._crashes[entry] >= TRIES:
            return self._handler.give_up(Upload.at(entry))
        # A camera may pause in mid-file. So a photo counts as cut off only once it has long stayed so.
        return self._handler.inspect(Upload.at(entry), patient=self._arrivals.age(entry) < _STALLED_SECONDS)
