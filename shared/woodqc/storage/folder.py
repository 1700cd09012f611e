"""A store in a local folder, with a sub-folder for each container."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from woodqc.files import write_whole
from woodqc.storage.store import ABSENT, Blob, ConflictError, Entry, StoreError, check_path

_NOT_THERE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock = threading.Lock()  # Threads that met at the file lock would each sleep for 50 ms.

    def __str__(self) -> str:
        return str(self.root.absolute())

    def read(self, path: str, limit: int | None = None) -> Blob | None:
        with self._explained(path):
            try:
                with self._file(path).open("rb") as file:
                    entry = _entry(path, os.fstat(file.fileno()))
                    return Blob(entry, b"" if limit is not None and entry.size > limit else file.read(entry.size))
            except _NOT_THERE:
                return None

    def stat(self, path: str) -> Entry | None:
        with self._explained(path):
            try:
                status = self._file(path).stat()
            except _NOT_THERE:
                return None
        return _entry(path, status) if stat.S_ISREG(status.st_mode) else None

    def write(self, path: str, data: bytes, expected: str | None = None) -> str:
        etag = ABSENT

        @contextmanager
        def guard() -> Iterator[None]:
            """Makes check and rename one step. The system frees the lock of a process that dies."""
            nonlocal etag
            with self._lock, FileLock(self.root / ".lock"):
                if expected is not None and expected != self._etag(path):
                    raise ConflictError(f"{path} was changed by another writer. Try again.")
                yield
                etag = self._etag(path)

        with self._explained(path), write_whole(self._file(path), guard()) as file:
            file.write(data)
        return etag

    def delete(self, path: str) -> None:
        with self._explained(path):
            self._file(path).unlink(missing_ok=True)

    def entries(self, folder: str) -> Iterator[Entry]:
        for directory, _, names in os.walk(self._file(folder)):
            prefix = Path(directory).relative_to(self.root).as_posix()
            for name in names:
                try:
                    status = os.stat(f"{directory}/{name}")  # noqa: PTH116 - several times faster than a Path
                except OSError:  # It went away, or is a link to nowhere.
                    continue
                if stat.S_ISREG(status.st_mode) and not name.endswith(".tmp"):
                    yield _entry(f"{prefix}/{name}", status)

    def _file(self, path: str) -> Path:
        return self.root / check_path(path)

    def _etag(self, path: str) -> str:
        return entry.etag if (entry := self.stat(path)) else ABSENT

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot use {self.root / path}: {error.strerror}. Check the folder's permissions and free space."
            ) from error


def _entry(path: str, status: os.stat_result) -> Entry:
    etag = f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"
    return Entry(path, status.st_size, etag, datetime.fromtimestamp(status.st_mtime, UTC))
