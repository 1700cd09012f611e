"""Finds what is new in large folders, without a look at every file."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_FEW_FILES = 2000
_SECONDS_A_FILE = 0.0003
# A folder's time moves in steps. A file that came within the same step would not move it.
_STEP_NS = 50_000_000


class Lookout:
    """A folder's own time shows that it has new names. Only a full listing shows that a file was written over.

    So few files are listed in full each time, and 100,000 every half minute.
    """

    def __init__(self, folders: Iterable[Path], clock: Callable[[], float]) -> None:
        self._clock, self._next_listing = clock, clock()
        self._seen: dict[str, tuple[int | None, set[str]]] = {str(folder): (None, set()) for folder in folders}

    @property
    def wants_listing(self) -> bool:
        return self._clock() >= self._next_listing

    def listed(self, file_count: int) -> None:
        self._next_listing = self._clock() + (file_count * _SECONDS_A_FILE if file_count > _FEW_FILES else 0)

    def new_files(self) -> list[Path]:
        return [file for folder in list(self._seen) for file in self._new_in(folder)]

    def _new_in(self, folder: str) -> Iterator[Path]:
        known_time, known = self._seen.get(folder, (None, set()))
        try:
            if (modified := Path(folder).stat().st_mtime_ns) == known_time:
                return
            is_settled = abs(time.time_ns() - modified) > _STEP_NS
            names = set(os.listdir(folder))  # noqa: PTH208 - many times faster than a Path for each
        except OSError:  # The next full listing reports it.
            return
        self._seen[folder] = modified if is_settled else None, names
        for path in (Path(folder, name) for name in names - known):
            if not path.is_dir():
                yield path
            elif not path.is_symlink():
                yield from self._new_in(str(path))
