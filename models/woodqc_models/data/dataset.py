"""A folder of labelled photos, checked whole before any work starts."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast, get_args

import numpy as np

from woodqc.errors import WoodqcError, listed
from woodqc.inspection.formats import check_size
from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Size
from woodqc.names import is_passed_over
from woodqc_models.data.masks import read_mask
from woodqc_models.data.sheet import COLUMNS, Row, fold, read_rows
from woodqc_models.data.splits import Split, assign_splits, require_splits
from woodqc_models.progress import track


@dataclass(frozen=True)
class Sample:
    photo: Path
    truth: int | Path
    """The index of the photo's grade, or its mask file."""
    group: str
    digest: str
    """Of the photo and its truth."""
    content: str
    """The hash of the photo alone."""
    size: Size
    row: Row = field(compare=False)

    def answer(self, subject: Subject) -> Pixels:
        """The grade's index, or the prepared mask."""
        return (
            np.array(self.truth, np.uint8) if isinstance(self.truth, int) else read_mask(self.truth, subject, self.size)
        )


@dataclass(frozen=True)
class DataSet:
    splits: dict[Split, list[Sample]]

    def __getitem__(self, split: Split) -> list[Sample]:
        require_splits(self.splits, [split])
        return self.splits[split]

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.splits.values() for sample in samples]

    @property
    def digest(self) -> str:
        """Changes with any photo, label or split, but not with file names or the order of rows."""
        entries = sorted(split + sample.digest for split, samples in self.splits.items() for sample in samples)
        return hashlib.sha256("".join(entries).encode()).hexdigest()


def read_dataset(source: Path, subject: Subject) -> DataSet:
    """`source` is the folder, or a CSV file in it that stands in for labels.csv."""
    folder, sheet = (source.parent, source) if source.is_file() else (source, source / "labels.csv")
    samples: list[Sample] = []
    stated: dict[str, tuple[Split, str]] = {}
    faults = []
    rows = dict(_rows(folder, sheet, subject))
    has_groups = any(row["group"] for row in rows.values())
    for place, row in track(list(rows.items()), "Checking photos"):
        try:
            if has_groups and not row["group"]:  # As merged cells are saved.
                raise WoodqcError("it has no group, but other rows have. Fill in every row's group.")
            sample = _sample(folder, row, subject)
            if row["split"]:
                _state_split(stated, sample.group, row["split"], place)
                _state_split(stated, sample.content, row["split"], place)
            samples.append(sample)
        except WoodqcError as error:
            faults.append(f"  {place}: {error}")
    if faults:
        raise WoodqcError("\n".join([f"The data set in {source} needs mending:", *faults]))
    if not samples:
        raise WoodqcError(f"The data set in {source} has no photos. Add a row to {sheet.name} for each.")

    assigned = assign_splits(
        (sample.group for sample in samples), {group: split for group, (split, _) in stated.items()}
    )
    splits: dict[Split, list[Sample]] = {}
    for sample in sorted(samples, key=lambda sample: sample.digest):
        splits.setdefault(assigned[sample.group], []).append(sample)
    return DataSet(splits)


def _rows(folder: Path, sheet: Path, subject: Subject) -> Iterator[tuple[str, Row]]:
    """From labels.csv or, where a grader's folder has none, from one sub-folder for each grade."""
    if subject.task == "grade" and not sheet.exists() and any((folder / g).is_dir() for g in subject.labels):
        for path in sorted(folder.glob("*/**/*")):
            name = path.relative_to(folder)
            if path.is_file() and not is_passed_over(name.as_posix()):
                yield str(name), dict.fromkeys(COLUMNS, "") | {"image": str(name), "grade": name.parts[0]}
    else:
        for number, row in read_rows(sheet, "grade" if subject.task == "grade" else "mask").items():
            yield f"row {number}", row


def _sample(folder: Path, row: Row, subject: Subject) -> Sample:
    photo = _file(folder, row, "image")
    check_size(photo.stat().st_size)
    data = photo.read_bytes()
    size = decode(data, [subject.view]).size
    content = hashlib.sha256(data).hexdigest()
    truth: int | Path
    if subject.task == "grade":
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
