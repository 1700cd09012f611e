"""A line's rules: which grades pass, and how much of each defect."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer

from woodqc.documents import Document, Label

_PERCENT = re.compile(r"\s*(\d+(?:[.,]\d+)?|\.\d+)\s*%\s*")


def _parse_share(value: object) -> float:
    """Only a percentage is taken: a bare 0.5 could mean half, or half a percent."""
    if value == 0 and value is not False:
        return 0.0
    match = _PERCENT.fullmatch(value) if isinstance(value, str) else None
    if match and (percentage := float(match[1].replace(",", "."))) <= 100:
        return percentage / 100
    raise ValueError(f'{value!r} is no share. Write a percentage from "0%" to "100%" in quotes, as "5%" or "0.05%"')


def _spell_share(share: float) -> str:
    return f"{share * 100:.10f}".rstrip("0").rstrip(".") + "%"


Share = Annotated[float, BeforeValidator(_parse_share), PlainSerializer(_spell_share)]


class GradeRun(Document):
    """The accepted grades, in the grader's order, with both ends included."""

    lowest: Label
    highest: Label


class DefectLimit(Document):
    limit: Share
    band: Share = 0.0
    """A share this close to the limit, on either side, goes to review."""


class Rules(Document):
    grades: GradeRun | None = None
    defects: dict[str, DefectLimit] = Field(default={})
