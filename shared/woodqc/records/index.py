"""The index: for each line a tree of JSON documents over time, from all time down to a quarter of an hour.

A leaf holds rows, and every other node its children's tallies. So a first page or a day's figures read a few
documents, however many results there are. A node's key is the start of a UTC time: `2027-03-09T1415`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from pydantic import BaseModel

from woodqc.records.rows import Row, Tally, add_up, tally_rows
from woodqc.storage.access import load, overlapped, update
from woodqc.storage.store import OWN_FOLDER, Store

ROOT = ""
_MONTH, _DAY, _LEAF = len("2027-03"), len("2027-03-09"), len("2027-03-09T1415")
_LEAF_MINUTES = 15  # Every time zone's hours begin on a quarter of a UTC hour.


class Child(BaseModel):
    version: int
    tally: Tally


class Node(BaseModel):
    format_version: int = 1
    version: int = 0
    """Rises with each change, so that a parent never takes an older tally for a newer."""
    children: dict[str, Child] = {}
    rows: list[Row] = []
    """In the order of a list: newest first."""


def read_node(store: Store, line: str, key: str) -> Node:
    return load(store, _node_path(line, key), Node)[0]


def item_rows(store: Store, line: str, item: str) -> list[Row]:
    return [row for row in load(store, _item_path(line, item), Node)[0].rows if row.item == item]


def newest_rows(store: Store, line: str, having: str = "photos", key: str = ROOT) -> Iterator[Row]:
    """Newest first, from the parts of the tree whose tallies count any `having`."""
    node = read_node(store, line, key)
    yield from node.rows
    for child_key, child in sorted(node.children.items(), reverse=True):
        if having in child.tally.counts:
            yield from newest_rows(store, line, having, child_key)


def span(key: str) -> tuple[datetime, datetime]:
    """A node's first moment, and the first after it."""
    start = datetime.fromisoformat(key + "-01T0000"[len(key) - _MONTH :] + "Z")
    if len(key) == _MONTH:
        return start, (start + timedelta(days=31)).replace(day=1)
    return start, start + (timedelta(days=1) if len(key) == _DAY else timedelta(minutes=_LEAF_MINUTES))


def insert(store: Store, line: str, rows: Iterable[Row]) -> None:
    """Any number of processes may insert the same rows, in any order and more than once."""
    leaves: dict[str, list[Row]] = defaultdict(list)
    items: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        time = row.received_at.astimezone(UTC)
        leaves[f"{time:%Y-%m-%dT%H}{time.minute - time.minute % _LEAF_MINUTES:02}"].append(row)
    for key, arriving in leaves.items():
        # A photo that a new rule gives to another item must leave its old one.
        earlier = {row.id: row for row in read_node(store, line, key).rows}
        for row in arriving:
            known = earlier.get(row.id, row)
            for item in filter(None, {row.item, known.item}):
                items[item].append(row.merged(known))
    list(overlapped(lambda item: update(store, _item_path(line, item), Node, partial(_with_rows, items[item])), items))

    level = {key: update(store, _node_path(line, key), Node, partial(_with_rows, leaves[key])) for key in leaves}
    for length in (_DAY, _MONTH, len(ROOT)):
        parents: dict[str, dict[str, Child]] = defaultdict(dict)
        for key, node in level.items():
            tally = tally_rows(node.rows) if len(key) == _LEAF else add_up(c.tally for c in node.children.values())
            parents[key[:length]][key] = Child(version=node.version, tally=tally)
        level = {
            key: update(store, _node_path(line, key), Node, partial(_with_children, parents[key])) for key in parents
        }


def clear(store: Store, line: str) -> None:
    for kind in ("index", "items"):
        list(overlapped(store.delete, [entry.path for entry in store.entries(f"{OWN_FOLDER}/{kind}/{line}")]))


def _with_rows(arriving: list[Row], node: Node, _: str) -> Node:
    rows = {row.id: row for row in node.rows}
    for row in arriving:
        rows[row.id] = row.merged(rows.get(row.id, row))
    merged = sorted(rows.values(), key=lambda row: (-row.received_at.timestamp(), row.id))
    return node if merged == node.rows else Node(version=node.version + 1, rows=merged)


def _with_children(arriving: dict[str, Child], node: Node, _: str) -> Node:
    known = node.children
    newer = {key: child for key, child in arriving.items() if key not in known or known[key].version < child.version}
    return Node(version=node.version + 1, children=known | newer) if newer else node


def _node_path(line: str, key: str) -> str:
    return f"{OWN_FOLDER}/index/{line}/{key.replace('T', '/') or 'all'}.json"


def _item_path(line: str, item: str) -> str:
    return f"{OWN_FOLDER}/items/{line}/{hashlib.sha256(item.encode()).hexdigest()[:32]}.json"
