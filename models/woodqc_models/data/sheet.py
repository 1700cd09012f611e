"""The rows of a labels.csv, as a spreadsheet saves it."""

import csv
import io
from difflib import get_close_matches
from pathlib import Path

from woodqc.documents import read_text
from woodqc.errors import WoodqcError, listed

COLUMNS = ("image", "grade", "mask", "group", "split")
UNLABELLED = "unlabelled"
"""In place of a grade or a mask. A blank there is more often a slip, and is refused."""

Row = dict[str, str]


def fold(text: str) -> str:
    """One spelling for all that differ only in case and spaces."""
    return " ".join(text.casefold().split())


def read_rows(path: Path, needed: list[str]) -> dict[int, Row]:
    """The rows below the header that hold anything, by the number that a spreadsheet shows."""
    text = read_text(path)
    for delimiter in ",;\t|":
        try:
            table = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise WoodqcError(f"{path} cannot be read as CSV ({error}). Check its quotes.") from error
        for number, cells in enumerate(table, start=1):
            header = [fold(cell) for cell in cells]
            if set(needed) <= set(header):
                _check_header(path, header)
                return _rows(header, table[number:], first=number + 1)
    raise WoodqcError(
        f"{path} has no header row with the columns {' and '.join(map(repr, needed))}. "
        f"The columns that woodqc reads are {listed(COLUMNS)}."
    )


def _check_header(path: Path, header: list[str]) -> None:
    for column in COLUMNS:
        if header.count(column) > 1:
            raise WoodqcError(f"{path} has two '{column}' columns. Remove one.")
    # Other columns are welcome, but a misspelt `group` or `split` would silently leak test photos.
    for column in ("group", "split"):
        if column not in header and (near := get_close_matches(column, header, cutoff=0.8)):
            raise WoodqcError(f"{path} has a column '{near[0]}'. Name it '{column}', or something unlike it.")


def _rows(header: list[str], table: list[list[str]], first: int) -> dict[int, Row]:
    rows, columns = {}, [*COLUMNS, *(name for name in header if name and header.count(name) == 1)]
    for number, raw in enumerate(table, start=first):
        cells = [cell.strip() for cell in raw]
        if any(cells) and [fold(cell) for cell in cells] != header:
            named = dict(zip(header, cells, strict=False))
            rows[number] = {column: named.get(column, "") for column in columns}
    return rows
