"""Label Studio's JSON export, taken into a data set."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from urllib.parse import unquote

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from skimage import draw

from woodqc.documents import explain, read_text
from woodqc.errors import WoodqcError, listed
from woodqc.files import write_whole
from woodqc.inspection.photo import decode
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Size
from woodqc_models.data.masks import Layer, letters
from woodqc_models.data.sheet import UNLABELLED, Row, fold, read_rows
from woodqc_models.labels import brush
from woodqc_models.labels.labelset import LabelSet, sheet_bytes
from woodqc_models.progress import track

_UPLOAD_MARK = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts it before the name of an uploaded file.
_SHOWN_FAULTS = 20


class _Value(BaseModel):
    choices: list[str] = []
    brushlabels: list[str] = []
    polygonlabels: list[str] = []
    rle: list[Annotated[int, Field(ge=0, le=255)]] = []
    points: list[tuple[float, float]] = []


class _Region(BaseModel):
    type: str
    from_name: str = ""
    value: _Value = _Value()
    original_width: int | None = None
    original_height: int | None = None


class _Annotation(BaseModel):
    result: list[_Region]
    completed_by: int | str | dict[str, Any] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None

    @property
    def person(self) -> str:
        by = self.completed_by
        return str((by.get("email") or by.get("id")) if isinstance(by, dict) else by or "unknown")


class _Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    annotations: list[_Annotation]


def take_export(file: Path, labels: LabelSet, subjects: Sequence[Subject], prefer: str | None) -> Counter[str]:
    """Each person's labels also go into a sheet of their own. Gives how many photos met each fate."""
    tasks, fates, faults = _read(file), Counter[str](), []
    by_name = defaultdict(list)
    for row in labels.rows:
        for name in {
            PurePosixPath(row[column].replace("\\", "/")).name for column in ("image", "name") if row.get(column)
        }:
            by_name[name].append(row)

    work: dict[str, list[tuple[_Annotation, Row]]] = defaultdict(list)
    for number, task in enumerate(track(tasks, "Reading"), start=1):
        try:
            for annotation in (each for each in task.annotations if not each.was_cancelled):
                row = _row_of(task, labels, by_name)
                work[row["sha256"]].append((annotation, _cells(annotation, row, labels, subjects)))
        except WoodqcError as error:
            faults.append(f"  task {task.id or number}: {error}")
    if faults:
        raise WoodqcError("\n".join([f"{file} needs mending, in {len(faults)} tasks:", *faults[:_SHOWN_FAULTS]]))
    people = {annotation.person for done in work.values() for annotation, _ in done}
    if prefer and prefer not in people:
        raise WoodqcError(f"Nobody in this export is '{prefer}'. Choose from {listed(sorted(people))}.")

    own_sheets: dict[str, dict[str, Row]] = defaultdict(dict)
    for sha256, done in work.items():
        done.sort(key=lambda pair: pair[0].updated_at or "")
        latest = {annotation.person: (annotation, cells) for annotation, cells in done}
        for person, (_, cells) in latest.items():
            own_sheets[person][sha256] = labels[sha256] | dict.fromkeys(("grade", "mask"), UNLABELLED) | cells
        starred = [pair for pair in done if pair[0].ground_truth][-1:]
        preferred = [pair for person, pair in latest.items() if person == prefer]
        fates[_settle(labels[sha256], starred or preferred or list(latest.values()))] += 1
    for person, rows in own_sheets.items():
        path = labels.folder / f"labels.by-{re.sub(r'[^0-9A-Za-z@._-]', '_', person)[:100]}.csv"
        earlier = {row["sha256"]: row for row in read_rows(path, ["image", "sha256"]).values()} if path.exists() else {}
        with write_whole(path) as sheet:
            sheet.write(sheet_bytes(list((earlier | rows).values())))
    return fates


def _read(file: Path) -> list[_Task]:
    try:
        return TypeAdapter(list[_Task]).validate_json(read_text(file))
    except ValidationError as error:
        cause = explain(error).splitlines()[0].strip()
        raise WoodqcError(
            f"{file} is no Label Studio export ({cause}). Export as JSON, and not as JSON-MIN."
        ) from error


def _row_of(task: _Task, labels: LabelSet, by_name: dict[str, list[Row]]) -> Row:
    if isinstance(sha256 := task.data.get("sha256"), str) and sha256 in labels:
        return labels[sha256]
    names = [re.split(r"[/\\=]", unquote(value))[-1] for value in task.data.values() if isinstance(value, str)]
    for name in (*names, *(_UPLOAD_MARK.sub("", each) for each in names)):
        if len(rows := by_name.get(name, [])) > 1:
            raise WoodqcError(f"the data set has several photos named '{name}'. Give them different names.")
        if rows:
            return rows[0]
    raise WoodqcError(f"its photo, {listed(names[:1])}, is not in the data set. Add a row for it to labels.csv.")


def _cells(annotation: _Annotation, row: Row, labels: LabelSet, subjects: Sequence[Subject]) -> Row:
    cells = {}
    for subject in subjects:
        if subject.task == "segment":
            size = decode((labels.folder / row["image"].replace("\\", "/")).read_bytes(), [subject.view]).size
            cells["mask"] = labels.add_mask(_layers(annotation, subject, size))
        elif chosen := [choice for region in annotation.result for choice in region.value.choices]:
            # A config may ask other questions too.
            grades = {label for label in subject.labels if fold(label) in map(fold, chosen)}
            if len(grades) != 1:
                raise WoodqcError(f"its choices {listed(chosen)} must hold one of the grades {listed(subject.labels)}.")
            cells["grade"] = grades.pop()
    return cells


def _layers(annotation: _Annotation, subject: Subject, size: Size) -> dict[str, Layer]:
    sound, known = subject.labels[subject.wood_ids[0]], {letters(label): label for label in subject.drawn}
    layers = {sound: np.full(size[::-1], not subject.background)}
    for region in annotation.result:
        if region.type.endswith("labels") and region.type not in ("brushlabels", "polygonlabels"):
            raise WoodqcError(f"it has a region of the type '{region.type}'. Draw with the brush or with polygons.")
        for name in region.value.brushlabels + region.value.polygonlabels:
            if letters(name) not in known:
                raise WoodqcError(f"unknown class '{name}'; choose from {listed(subject.drawn)}.")
            label = known[letters(name)]
            layers[label] = layers.get(label, False) | _shape(region, size)
    if len(layers) > 1 and not layers[sound].any():
        raise WoodqcError(f"it has defects but no '{sound}' for them to lie in. Draw that too.")
    return layers


def _shape(region: _Region, size: Size) -> Layer:
    width, height = region.original_width or size[0], region.original_height or size[1]
    if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
        raise WoodqcError(
            f"it was drawn on {width} x {height} pixels, but its upright photo has {size[0]} x {size[1]}."
        )
    if region.type == "brushlabels":
        return brush.decode(region.value.rle, size)
    if len(region.value.points) < 3:
        return np.zeros(size[::-1], bool)
    corners = np.array(region.value.points) * size / 100 - 0.5  # A pixel counts if its centre lies inside.
    inside: Layer = draw.polygon2mask(size[::-1], corners[:, ::-1])
    return inside


def _settle(row: Row, done: list[tuple[_Annotation, Row]]) -> str:
    fate = "are labelled"
    for column in ("grade", "mask"):
        given = {annotation.person: cells[column] for annotation, cells in done if column in cells}
        if len(set(given.values())) > 1:
            fate = (
                "have labels that differ, which are left out: name a person with --prefer, or star one in Label Studio"
            )
        elif given:
            row |= {column: next(iter(given.values())), f"{column} by": f"Label Studio: {', '.join(sorted(given))}"}
    return fate
