"""An upload, and how it stands with its stored result."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from woodqc.errors import WoodqcError
from woodqc.inspection.formats import MAX_BYTES
from woodqc.inspection.result import PhotoFacts, Result, photo_facts, result_path
from woodqc.names import is_passed_over, result_folder
from woodqc.storage.store import ABSENT, RESULTS, UPLOADS, Entry, Store, is_safe

Need = Literal["missing", "failed", "outdated"]


@dataclass(frozen=True)
class Upload:
    key: str
    """The blob's name in `uploads`: `<line>/<name>`."""

    @classmethod
    def at(cls, entry: Entry) -> "Upload":
        return cls(entry.path.removeprefix(f"{UPLOADS}/"))

    @classmethod
    def of(cls, result: Result) -> "Upload":
        return cls(f"{result.line}/{result.photo.name}")

    @property
    def line(self) -> str:
        """Empty for a photo outside any line's folder."""
        return self.key.partition("/")[0] if "/" in self.key else ""

    @property
    def name(self) -> str:
        return self.key.removeprefix(f"{self.line}/") if self.line else self.key

    @property
    def path(self) -> str:
        return f"{UPLOADS}/{self.key}"

    @property
    def result_path(self) -> str:
        return f"{RESULTS}/{result_path(self.line, self.name)}"

    def check_new(self) -> None:
        """Refuse a name under which an upload would fail, or be passed over."""
        parts = self.key.split("/")
        if not self.is_photo or "" in parts or "\\" in self.key or re.search(r"[\x00-\x1f\x7f]", self.key):
            raise WoodqcError(
                f"{self.name!r} cannot name a photo. Use no '.', '..' or empty folder, no backslash or control "
                "character, and no name of a temporary or system file."
            )
        if len(self.key) > 1024 or len(parts) > 254 or max(len(part.encode()) for part in parts) > 255:
            raise WoodqcError("The name is too long. Use at most 1,024 characters, and 255 bytes between slashes.")

    def beside_result(self, kind: str, sha256: str) -> str:
        """The path of a document that belongs to one photo of this name."""
        return f"{RESULTS}/{result_folder(self.line, self.name)}/{kind}-{sha256[:12]}.json"

    @property
    def is_photo(self) -> bool:
        """By its name alone."""
        return is_safe(self.path) and not is_passed_over(self.key)


def read_photo(store: Store, upload: Upload) -> tuple[bytes, PhotoFacts] | None:
    if blob := store.read(upload.path, limit=MAX_BYTES):
        return blob.data, photo_facts(upload.name, blob.entry.size, blob.data, blob.entry.etag)
    return None


def original(store: Store, result: Result) -> bytes | None:
    """The very photo that a result is about, unless it was replaced or deleted."""
    if result.photo.file and (copy := store.read(f"{RESULTS}/{result.photo.file}")):
        return copy.data
    photo = read_photo(store, Upload.of(result))
    return photo[0] if photo and photo[1].is_same(result.photo) else None


def read_result(store: Store, upload: Upload) -> tuple[Result | None, str]:
    """The result, and the ETag to replace it under. One that cannot be parsed counts as none."""
    blob = store.read(upload.result_path)
    if blob is None:
        return None, ABSENT
    try:
        return Result.model_validate_json(blob.data), blob.entry.etag
    except ValidationError:
        return None, blob.entry.etag


def find_result(store: Store, upload: Upload, sha256: str | None) -> Result | None:
    """The result of one photo of this name, whether it is the present one or was replaced."""
    current, _ = read_result(store, upload)
    if not sha256 or (current and current.photo.sha256 == sha256):
        return current
    return kept_result(store, upload, sha256)


def kept_result(store: Store, upload: Upload, sha256: str) -> Result | None:
    blob = store.read(upload.beside_result("result", sha256))
    return Result.model_validate_json(blob.data) if blob else None


def need(store: Store, entry: Entry, revision: int = 0) -> Need | None:
    """Why this upload should be inspected, if the line is at `revision`. It reads the photo only in doubt."""
    upload = Upload.at(entry)
    if not upload.is_photo:
        return None
    result, _ = read_result(store, upload)
    if result is None or result.photo.bytes != entry.size:
        return "missing"
    if result.photo.etag != entry.etag:  # Written again, but perhaps with the same bytes.
        photo = read_photo(store, upload)
        if photo and not photo[1].is_same(result.photo):
            return "missing"
    if result.line_revision is None:  # No line got to judge it, so the fault was not the photo's.
        return "failed"
    return "outdated" if result.status == "ok" and result.line_revision < revision else None
