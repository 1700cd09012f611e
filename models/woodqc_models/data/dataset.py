"""A folder of labelled photos, checked whole before any work starts."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast, get_args

import numpy as np

from woodqc.errors import WoodqcError, listed
from woodqc.files import find_photos
from woodqc.inspection.formats import check_size
from woodqc.inspection.manifest import MARK_LENGTH
from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.subject import Masks, Subject
from woodqc.inspection.view import Size
from woodqc_models.data.masks import read_mask
from woodqc_models.data.sheet import COLUMNS, UNLABELLED, Row, fold, read_rows
from woodqc_models.data.splits import Split, assign_splits, require_splits
from woodqc_models.progress import track


@dataclass(frozen=True)
class Sample:
    photo: Path
    truth: int | Path | None
    """The index of the photo's grade, or its mask file. None until a teacher has given one."""
    group: str
    digest: str
    """Of the photo and its truth."""
    content: str
    """The hash of the photo alone."""
    size: Size
    row: Row = field(compare=False)
    is_model_labelled: bool = False

    def answer(self, subject: Subject) -> Pixels:
        """The grade's index, or the prepared mask."""
        if self.truth is None:
            raise WoodqcError(f"{self.row['image']} has no label to be scored against. Label some photos first.")
        if isinstance(self.truth, int):
            return np.array(self.truth, np.uint8)
        if self.is_model_labelled:  # Its ids are the labels' already.
            subject = subject.model_copy(update={"masks": Masks()})
        return read_mask(self.truth, subject, self.size)


@dataclass(frozen=True)
class DataSet:
    splits: dict[Split, list[Sample]]
    stated_held_out: frozenset[str] = frozenset()
    """The groups that the sheet itself keeps from training."""

    def __getitem__(self, split: Split) -> list[Sample]:
        require_splits(self.splits, [split])
        return self.splits[split]

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.splits.values() for sample in samples]

    def marks(self, *splits: Split) -> set[str]:
        return {sample.content[:MARK_LENGTH] for split in splits for sample in self.splits.get(split, [])}

    @property
    def digest(self) -> str:
        """Changes with any photo, label or split, but not with file names or the order of rows."""
        entries = sorted(split + sample.digest for split, samples in self.splits.items() for sample in samples)
        return hashlib.sha256("".join(entries).encode()).hexdigest()


def read_dataset(source: Path, subject: Subject, has_teacher: bool = False) -> DataSet:
    """`source` is the folder, or a CSV file in it that stands in for labels.csv. A teacher allows blank labels."""
    folder, sheet = (source.parent, source) if source.is_file() else (source, source / "labels.csv")
    samples: list[Sample] = []
    stated: dict[str, tuple[Split, str]] = {}
    faults = []
    rows = dict(sheet_rows(folder, sheet, subject, has_teacher))
    has_groups = any(row["group"] for row in rows.values())
    for place, row in track(list(rows.items()), "Checking photos"):
        try:
            if has_groups and not row["group"]:  # As merged cells are saved.
                raise WoodqcError("it has no group, but other rows have. Fill in every row's group.")
            if row[_column(subject)].casefold() == UNLABELLED:
                if not has_teacher:
                    continue
                row = row | {_column(subject): ""}
            sample = _sample(folder, row, subject, has_teacher)
            if row["split"]:
                _state_split(stated, sample.group, row["split"], place)
                _state_split(stated, sample.content, row["split"], place)
            samples.append(sample)
        except WoodqcError as error:
            faults.append(f"  {place}: {error}")
    if faults:
        raise WoodqcError("\n".join([f"The data set in {source} needs mending:", *faults]))
    if not samples:
        raise WoodqcError(f"The data set in {source} has no labelled photos. Add a row to {sheet.name} for each.")
    return _split_up(samples, {group: split for group, (split, _) in stated.items()})


def _split_up(samples: list[Sample], stated: dict[str, Split]) -> DataSet:
    """Where any photo has a label, those with none only train, and never beside a held-out photo of their group."""
    labelled = [sample for sample in samples if sample.truth is not None]
    assigned = stated | assign_splits((sample.group for sample in labelled or samples), stated)
    splits: dict[Split, list[Sample]] = {}
    for sample in sorted(samples, key=lambda sample: sample.digest):
        if (split := assigned.get(sample.group, "train")) == "train" or sample.truth is not None or not labelled:
            splits.setdefault(split, []).append(sample)
    return DataSet(splits, frozenset(group for group, split in stated.items() if split != "train"))


def sheet_rows(folder: Path, sheet: Path, subject: Subject, has_teacher: bool) -> Iterator[tuple[str, Row]]:
    """From the sheet. With none, from one sub-folder for each grade or, for a teacher, from all that is there."""
    by_grade = subject.task == "grade" and any((folder / grade).is_dir() for grade in subject.labels)
    if sheet.exists() or not (by_grade or has_teacher):
        for number, row in read_rows(sheet, ["image"] if has_teacher else ["image", _column(subject)]).items():
            yield f"row {number}", row
        return
    for name in find_photos([folder]):
        if "/" in name or not by_grade:
            yield name, dict.fromkeys(COLUMNS, "") | {"image": name, "grade": name.split("/")[0] * by_grade}


def _column(subject: Subject) -> str:
    return "grade" if subject.task == "grade" else "mask"


def _sample(folder: Path, row: Row, subject: Subject, has_teacher: bool) -> Sample:
    photo = _file(folder, row, "image")
    check_size(photo.stat().st_size)
    data = photo.read_bytes()
    size = decode(data, [subject.view]).size
    content = hashlib.sha256(data).hexdigest()
    truth: int | Path | None
    if has_teacher and not row[_column(subject)]:
        truth, label = None, b""
    elif subject.task == "grade":
        truth = _grade(row["grade"], subject)
        label = bytes([truth])
    else:
        truth = _file(folder, row, "mask")
        label = read_mask(truth, subject, size).tobytes()
    # With no group stated, copies of one photo still stay together.
    group = fold(row["group"]) or content
    return Sample(photo, truth, group, hashlib.sha256(content.encode() + label).hexdigest(), content, size, row)


def _file(folder: Path, row: Row, column: str) -> Path:
    path = folder / row[column].replace("\\", "/")
    if not (path.is_file() or (column == "mask" and row[column] and path.is_dir())):
        raise WoodqcError(f"the {column} '{row[column]}' is missing. Give its path from {folder}.")
    return path


def _grade(text: str, subject: Subject) -> int:
    labels = [label.casefold() for label in subject.labels]
    if text.casefold() not in labels:
        raise WoodqcError(f"unknown grade '{text}'; choose from {listed(subject.labels)}.")
    return labels.index(text.casefold())


def _state_split(stated: dict[str, tuple[Split, str]], group: str, text: str, place: str) -> None:
    if text.casefold() not in get_args(Split):
        raise WoodqcError(f"unknown split '{text}'; choose from {listed(get_args(Split))}.")
    split = cast(Split, text.casefold())
    earlier, earlier_place = stated.setdefault(group, (split, place))
    if earlier != split:
        raise WoodqcError(
            f"it is in '{split}', but {earlier_place} has the same group or photo in '{earlier}'. "
            "Keep a group in one split."
        )
