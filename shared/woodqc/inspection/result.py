"""result.json: what automation reads."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from woodqc.errors import InspectionError
from woodqc.inspection.formats import digest
from woodqc.names import as_text, result_folder

SCHEMA_VERSION = 1

Verdict = Literal["accept", "review", "reject"]


class _Part(BaseModel):
    """Unknown fields are ignored, so that a worker still reads what a newer one wrote."""

    model_config = ConfigDict(frozen=True)


class PhotoFacts(_Part):
    name: str
    bytes: int
    sha256: str | None = None
    """None for a file that was not read."""
    width: int | None = None
    height: int | None = None
    etag: str | None = None
    """Of the upload that was read."""
    file: str | None = None
    """A copy of the photo beside the result, in a store that keeps no versions."""

    def is_same(self, other: "PhotoFacts") -> bool:
        return (self.sha256, self.bytes) == (other.sha256, other.bytes)


class Grade(_Part):
    label: str
    range: tuple[str, str] | None
    """Here and below, None is what this model cannot give, or was not calibrated for."""
    probabilities: dict[str, float]
    percentile: float | None = None
    """Where the grade stands among those of the model's own photos, from 0 to 1."""
    latent: float | None
    saliency: str | None
    model: str
    unfamiliarity: float | None


class Defects(_Part):
    shares: dict[str, float]
    wood: float
    """The wood's share of what the model saw."""
    labels: tuple[str, ...]
    """By the mask's class id."""
    mask: str
    overlay: str
    saliency: str | None
    """Only on a line with no grader."""
    model: str
    unfamiliarity: float | None


class Failure(_Part):
    code: str
    message: str


class Result(_Part):
    schema_version: int = SCHEMA_VERSION
    line: str
    line_revision: int | None = None
    status: Literal["ok", "failed"]
    photo: PhotoFacts
    item: str | None = None
    grade: Grade | None = None
    defects: Defects | None = None
    unfamiliar: bool | None = None
    brightness: float | None = None
    """As a multiple of the median among the model's own photos."""
    verdict: Verdict | None = None
    reasons: tuple[str, ...] = ()
    doubt: float | None = None
    """For a verdict of `review`, from 0 to 1: how badly it needs a person."""
    error: Failure | None = None
    received_at: datetime | None = None
    """When this photo was first inspected."""
    inspected_at: datetime | None = None

    @classmethod
    def failed(
        cls, line: str, photo: PhotoFacts, error: InspectionError, revision: int | None = None, item: str | None = None
    ) -> Self:
        failure = Failure(code=error.code, message=as_text(str(error)))
        return cls(line=as_text(line), line_revision=revision, status="failed", photo=photo, item=item, error=failure)


def photo_facts(name: str, size: int, data: bytes, etag: str | None = None) -> PhotoFacts:
    """`data` is empty for a file that was not read."""
    sha256 = digest(data) if len(data) == size else None
    return PhotoFacts(name=as_text(name), bytes=size, sha256=sha256, etag=etag)


def result_path(line: str, name: str) -> str:
    """Within the `results` container."""
    return f"{result_folder(line, name)}/result.json"
