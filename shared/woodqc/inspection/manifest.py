"""What a model file says about itself. It lies in the ONNX metadata, as JSON."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from woodqc.documents import Document
from woodqc.inspection.conditions import Conditions
from woodqc.inspection.familiarity import Familiarity
from woodqc.inspection.subject import Subject

METADATA_KEY = "woodqc"
FORMAT_VERSION = 1

MARK_LENGTH = 10
"""A photo's mark is this much of its SHA-256."""

Precision = Literal["fp32", "int8"]


class Calibration(Document):
    """Measured through this very file."""

    photos: int
    """How many held-out photos set the range level and the familiarity limit."""
    range_level: float | None
    """A grader's range grows until its probability mass exceeds this. None where no labelled photos set it."""
    familiarity: Familiarity
    conditions: Conditions
    grade_counts: list[int] = Field(default=[])
    """How often a grader gave each grade to its own photos."""


class Provenance(Document):
    created: datetime
    woodqc: str
    recipe: dict[str, Any]
    """Or the description of a checkpoint that was converted."""
    data_digest: str | None
    photos: dict[str, int]
    """The size of each split."""
    figures: dict[str, dict[str, float]]
    """On the `val` split: of the checkpoint, and of this file through the serving code."""
    figures_are_against: Literal["labels", "teacher"] = "labels"
    learned_from: str = ""
    """The mark of each photo that trained or chose the weights, so that no comparison counts those."""


class Manifest(Subject):
    format_version: int = FORMAT_VERSION
    precision: Precision
    known_answer: dict[str, list[float]]
    calibration: Calibration | None
    provenance: Provenance

    @property
    def range_level(self) -> float | None:
        return self.calibration.range_level if self.calibration else None

    @property
    def caveat(self) -> str | None:
        """Why this model may neither accept nor reject."""
        if self.calibration is None or (self.task == "grade" and self.range_level is None):
            return "This line's model was exported without labelled photos, so its doubt is unknown."
        if self.source.rendered:
            return "This line's model learned from rendered photos, so it may not decide on real wood."
        return None
