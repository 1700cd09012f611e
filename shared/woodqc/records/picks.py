"""The photos of a line that are to be labelled next. Each leaves the list when it is reviewed."""

from collections.abc import Collection

from pydantic import BaseModel

from woodqc.storage.access import load, update
from woodqc.storage.store import OWN_FOLDER, Store


class Pick(BaseModel):
    name: str
    sha256: str
    why: str


class Picks(BaseModel):
    format_version: int = 1
    rows: list[Pick] = []


def read_picks(store: Store, line: str) -> Picks:
    return load(store, _path(line), Picks)[0]


def write_picks(store: Store, line: str, rows: list[Pick]) -> None:
    update(store, _path(line), Picks, lambda *_: Picks(rows=rows))


def strike(store: Store, line: str, done: Collection[str | None]) -> None:
    update(
        store, _path(line), Picks, lambda picks, _: Picks(rows=[row for row in picks.rows if row.sha256 not in done])
    )


def _path(line: str) -> str:
    return f"{OWN_FOLDER}/picks/{line}.json"
