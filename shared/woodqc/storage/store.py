"""The storage protocol. A path is `<container>/<blob name>`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from woodqc.errors import WoodqcError

UPLOADS, RESULTS, MODELS = CONTAINERS = "uploads", "results", "models"
DEAD_LETTERS = "dead-letters"
OWN_FOLDER = f"{RESULTS}/_woodqc"  # No line's name starts with an underscore.
SWEEP_STATE = f"{OWN_FOLDER}/sweep.json"

ABSENT = "absent"
"""As the expected ETag of a write: there must be no such blob yet."""


class StoreError(WoodqcError):
    """Storage failed. Trying again may help."""


class ConflictError(StoreError):
    """A conditional write lost to another writer."""


class DeniedError(StoreError):
    """The sign-in or the SAS does not allow this."""


class UnsafePathError(WoodqcError):
    """The path would reach outside its container."""


@dataclass(frozen=True)
class Entry:
    path: str
    size: int
    etag: str
    modified: datetime


@dataclass(frozen=True)
class Blob:
    entry: Entry
    data: bytes
    """Empty where the blob is larger than the reader's limit."""


class Store(Protocol):
    def read(self, path: str, limit: int | None = None) -> Blob | None: ...

    def stat(self, path: str) -> Entry | None: ...

    def write(self, path: str, data: bytes, expected: str | None = None) -> str:
        """Write all or nothing, and give the new ETag. Raises ConflictError unless the old one is as `expected`."""

    def delete(self, path: str) -> None:
        """Deleting what is not there is no error."""

    def entries(self, folder: str) -> Iterator[Entry]:
        """Every blob under a container, or under a folder in one, in no stated order."""


def is_safe(path: str) -> bool:
    """Both a URL and a file system resolve `..`, and take a backslash for a slash."""
    return path.partition("/")[0] in (*CONTAINERS, DEAD_LETTERS) and not re.search(r"[/\\]\.\.?([/\\]|$)|\0", path)


def check_path(path: str) -> str:
    if not is_safe(path):
        raise UnsafePathError(f"The name {path!r} reaches outside its container. Use no '.' or '..' folders.")
    return path
