"""Two patterns of access that several parts of the product need."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from woodqc.storage.store import ABSENT, ConflictError, Store, StoreError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Stored = TypeVar("Stored", bound=BaseModel)

_REQUESTS = 8
_CHUNK = 1000
_ROUNDS = 20


def overlapped(request: Callable[[Item], Answer], items: Iterable[Item], at_once: int = _REQUESTS) -> Iterator[Answer]:
    """`map` with several requests in flight, holding only a chunk of the items at a time."""
    remaining = iter(items)
    with ThreadPoolExecutor(at_once) as pool:
        while chunk := list(islice(remaining, _CHUNK)):
            yield from pool.map(request, chunk)


def load(store: Store, path: str, kind: type[Stored]) -> tuple[Stored, str]:
    """A JSON document and its ETag. One that is not there is empty."""
    blob = store.read(path)
    try:
        return (kind.model_validate_json(blob.data), blob.entry.etag) if blob else (kind(), ABSENT)
    except ValidationError as error:
        raise StoreError(f"{path} is damaged. Restore it, or delete it and run `woodqc backfill --reindex`.") from error


def update(store: Store, path: str, kind: type[Stored], change: Callable[[Stored, str], Stored]) -> Stored:
    """Change a document, given it and its ETag, without losing what another writer does meanwhile."""
    for _ in range(_ROUNDS):
        before, etag = load(store, path, kind)
        after = change(before, etag)
        try:
            if after != before:
                store.write(path, after.model_dump_json(exclude_none=True).encode(), etag)
        except ConflictError:
            continue
        return after
    raise ConflictError(f"{path} is being changed by too many writers. Try again.")
