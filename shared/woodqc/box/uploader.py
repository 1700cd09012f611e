"""Sends what lies in the camera's folder, and fetches the verdicts."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from woodqc.box.journal import Journal, LocalFile
from woodqc.box.sending import send_photo
from woodqc.errors import InspectionError, WoodqcError
from woodqc.files import absolute, find_photos, shared_folder
from woodqc.inspection.formats import MAYBE_UNFINISHED, check_size, digest
from woodqc.inspection.photo import decode
from woodqc.inspection.result import Result
from woodqc.inspection.view import View
from woodqc.names import is_passed_over
from woodqc.records.uploads import Upload, read_result
from woodqc.service.arrivals import Arrivals
from woodqc.service.lookout import Lookout
from woodqc.storage.access import overlapped
from woodqc.storage.store import DeniedError, Store, StoreError

_STALLED_SECONDS = 60
_RETRY_SECONDS = 3
_AT_ONCE = 16
_GLANCE = View(width=32, height=32)


@dataclass(frozen=True)
class Outcome:
    file: LocalFile
    upload: Upload | None = None
    """Where the photo is now. With neither this nor an error, an earlier run has sent it."""
    error: str | None = None
    will_retry: bool = False


class Uploader:
    def __init__(
        self,
        store: Store,
        line: str,
        paths: Sequence[Path],
        journal: Journal,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self._line, self._journal = store, line, journal
        self._paths = [absolute(path) for path in paths]
        folders = {path for path in self._paths if path.is_dir()}
        self._base, self._lookout = shared_folder(self._paths, folders), Lookout(folders, clock)
        self._arrivals: Arrivals[LocalFile] = Arrivals(clock)
        self._awaited: dict[Upload, str] = {}
        self.found = 0

    @property
    def is_idle(self) -> bool:
        return self._arrivals.is_idle

    def poll(self) -> Iterator[Outcome]:
        """Look once, and send what is complete. Raises DeniedError, for that does not pass by itself."""
        due = iter(sorted(self._due(), key=lambda file: file.modified_ns))
        while batch := list(islice(due, _AT_ONCE)):
            unsent = [file for file in batch if not self._journal.has(file)]
            known = [Outcome(file) for file in batch if file not in unsent]
            outcomes = [*known, *filter(None, overlapped(self._send, unsent))]
            for outcome in outcomes:
                if outcome.upload:
                    self._journal.add(outcome.file)
                if not outcome.will_retry:
                    self._arrivals.finish(outcome.file)
                yield outcome

    def verdicts(self) -> Iterator[Result]:
        """Of the photos sent so far, the results that have come. Raises DeniedError once if they may not be read."""
        for upload in list(islice(self._awaited, _AT_ONCE)):
            sha256, result = self._awaited.pop(upload), None
            try:
                result, _ = read_result(self._store, upload)
            except DeniedError:
                self._awaited.clear()
                raise
            except StoreError:
                self._awaited[upload] = sha256
                return
            if result and result.photo.sha256 == sha256:
                yield result
            else:
                self._awaited[upload] = sha256  # At the back, so that each gets its turn.

    def _due(self) -> list[LocalFile]:
        if self._lookout.wants_listing:
            files = list(_as_they_are(find_photos(self._paths)))
            self.found = len(files)
            self._lookout.listed(len(files))
            return self._arrivals.due(files)
        new = {path.relative_to(self._base).as_posix(): path for path in self._lookout.new_files() if path.is_file()}
        photos = {name: path for name, path in new.items() if not is_passed_over(name)}
        photos |= {file.name: file.path for file in self._arrivals.waiting}
        return self._arrivals.due(_as_they_are(photos), is_all=False)

    def _send(self, file: LocalFile) -> Outcome | None:
        """None for a file that is not complete yet."""
        age = max(self._arrivals.age(file), time.time() - file.modified_ns / 1e9)
        try:
            check_size(file.size)
            data = file.path.read_bytes()
            if len(data) != file.size or (age < _STALLED_SECONDS and not _is_whole(data)):
                self._arrivals.postpone(file, _RETRY_SECONDS)
                return None
            upload = send_photo(self._store, self._line, file.name, data)
        except DeniedError:
            raise
        except (StoreError, OSError) as error:  # Windows does not open a file that the camera still has open.
            self._arrivals.postpone(file, _RETRY_SECONDS)
            return Outcome(file, error=str(error), will_retry=True)
        except WoodqcError as error:
            return Outcome(file, error=str(error))
        self._awaited[upload] = digest(data)
        return Outcome(file, upload)


def _as_they_are(photos: Mapping[str, Path]) -> Iterator[LocalFile]:
    for name, path in photos.items():
        with suppress(FileNotFoundError):  # The camera has renamed it.
            status = path.stat()
            yield LocalFile(name, path, status.st_size, status.st_mtime_ns)


def _is_whole(data: bytes) -> bool:
    try:
        decode(data, [_GLANCE])
    except InspectionError as error:
        return error.code not in MAYBE_UNFINISHED
    return True
