"""A data set that grows. labels.csv is its newest version, and labels.v1.csv and so on keep every one.

Photos and masks are named for their content and never changed, so an old version stays whole.
"""

import csv
import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast, get_args

import numpy as np
from PIL import Image

from woodqc.errors import WoodqcError
from woodqc.files import write_whole
from woodqc.inspection.formats import digest, open_image
from woodqc.inspection.subject import Subject
from woodqc_models.data.dataset import sheet_rows
from woodqc_models.data.masks import Layer, letters
from woodqc_models.data.sheet import COLUMNS, UNLABELLED, Row, fold, read_rows
from woodqc_models.data.splits import Split, assign_splits, lasting_split

_VERSION = re.compile(r"labels\.v(\d+)\.csv")
_LEAST_HELD_OUT_FIRST: tuple[Split, ...] = get_args(Split)


class LabelSet:
    def __init__(self, folder: Path, subject: Subject) -> None:
        """A data set that was made by hand keeps the splits that `woodqc train` gave it."""
        self.folder, self._sheet = folder, folder / "labels.csv"
        self._as_read = self._sheet.read_bytes() if self._sheet.exists() else None
        rows = [row for _, row in sheet_rows(folder, self._sheet, subject, True)] if self._has(subject) else []
        # A sheet that we wrote has its splits for good, even while one of them is still empty.
        is_settled = all(row.get("sha256") and row["split"] for row in rows)
        rows = [self._with_hash(row) for row in rows]
        self._by_photo = {row["sha256"]: row for row in (rows if is_settled else _with_splits(rows))}
        self._first = [dict(row) for row in self.rows]
        self._by_group = defaultdict[str, list[str]](list)
        for row in self.rows:
            self._by_group[row["group"]].append(row["sha256"])
        earlier = [row for path in self._versions() for row in read_rows(path, ["image"]).values() if row.get("sha256")]
        self._splits = {
            row[key]: cast(Split, row["split"]) for row in earlier + self.rows for key in ("sha256", "group")
        }

    @property
    def rows(self) -> list[Row]:
        return list(self._by_photo.values())

    def __contains__(self, sha256: str) -> bool:
        return sha256 in self._by_photo

    def __getitem__(self, sha256: str) -> Row:
        return self._by_photo[sha256]

    def split_of(self, sha256: str, group: str) -> Split:
        return self._splits.get(sha256) or self._splits.get(group) or lasting_split(group)

    def add(self, data: bytes, name: str, group: str) -> Row:
        """The photo's row, which is new and unlabelled unless these bytes are here already."""
        if (sha256 := digest(data)) not in self:
            image = f"photos/{sha256[:16]}.{(open_image(data).format or '').lower()}"
            with write_whole(self.folder / image) as file:
                file.write(data)
            split = self._splits[group] = self.split_of(sha256, group)
            row = {"image": image, "grade": UNLABELLED, "mask": UNLABELLED, "group": group, "split": split}
            self._by_photo[sha256] = row | {"name": name, "sha256": sha256}
            self._by_group[group].append(sha256)
        return self[sha256]

    def unite(self, group: str, photos: Iterable[str]) -> None:
        """Photos that prove to be one item. Those in a less held-out split leave, for none may change its split."""
        members = [self[sha256] for sha256 in (*photos, *self._by_group[group]) if sha256 in self]
        if splits := {cast(Split, row["split"]) for row in members}:
            kept = self._splits[group] = max(splits, key=_LEAST_HELD_OUT_FIRST.index)
            for row in members:
                if row["split"] != kept:
                    self._by_photo.pop(row["sha256"], None)

    def admits(self, sha256: str, group: str) -> bool:
        return self._splits.get(group, self.split_of(sha256, group)) == self.split_of(sha256, group)

    def add_mask(self, layers: Mapping[str, Layer]) -> str:
        """Gives the cell for the column `mask`."""
        files = {}
        for label, layer in sorted(layers.items()):
            Image.fromarray(layer).save(file := io.BytesIO(), "PNG")
            files[f"{letters(label)}.png"] = file.getvalue()
        content = repr(
            [(label, layer.shape, digest(np.packbits(layer).tobytes())) for label, layer in sorted(layers.items())]
        )
        folder = f"masks/{hashlib.sha256(content.encode()).hexdigest()[:16]}"
        for name, data in files.items():
            with write_whole(self.folder / folder / name) as target:
                target.write(data)
        return folder

    def save(self) -> str:
        """Write a new version if anything has changed, and say so."""
        if self.rows == self._first:
            return f"{self._sheet} is unchanged."
        if self._as_read != (self._sheet.read_bytes() if self._sheet.exists() else None):
            raise WoodqcError(f"{self._sheet} was changed meanwhile, so nothing is saved. Repeat the command.")
        versions = self._versions()
        number = _number(versions[-1]) if versions else 0
        if self._first and (not versions or versions[-1].read_bytes() != self._as_read):  # As it was made by hand.
            self._write(f"labels.v{(number := number + 1)}.csv", self._as_read or sheet_bytes(self._first))
        self._as_read, self._first = sheet_bytes(self.rows), [dict(row) for row in self.rows]
        for name in (f"labels.v{number + 1}.csv", self._sheet.name):
            self._write(name, self._as_read)
        return f"{self._sheet} is at version {number + 1}, with {len(self.rows)} photos."

    def _has(self, subject: Subject) -> bool:
        return self._sheet.exists() or any((self.folder / grade).is_dir() for grade in subject.labels)

    def _with_hash(self, row: Row) -> Row:
        sha256 = row.get("sha256") or digest((self.folder / row["image"].replace("\\", "/")).read_bytes())
        labels = {column: row[column] or UNLABELLED for column in ("grade", "mask")}
        return row | labels | {"sha256": sha256, "group": fold(row["group"]) or sha256, "split": fold(row["split"])}

    def _versions(self) -> list[Path]:
        return sorted(
            (path for path in self.folder.glob("labels.v*.csv") if _VERSION.fullmatch(path.name)), key=_number
        )

    def _write(self, name: str, content: bytes) -> None:
        with write_whole(self.folder / name) as file:
            file.write(content)


def sheet_bytes(rows: list[Row]) -> bytes:
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)])))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue().encode("utf-8-sig")  # Excel takes a file with no mark for Windows-1252.


def _number(version: Path) -> int:
    return int(version.name.split(".")[1][1:])


def _with_splits(rows: list[Row]) -> list[Row]:
    stated = {row["group"]: cast(Split, row["split"]) for row in rows if row["split"]}
    if unknown := set(stated.values()) - set(_LEAST_HELD_OUT_FIRST):
        raise WoodqcError(f"labels.csv has the unknown split '{unknown.pop()}'. Mend it first.")
    splits = assign_splits((row["group"] for row in rows), stated)
    return [row | {"split": splits[row["group"]]} for row in rows]
