"""A candidate model that sees a line's photos after their results are stored, and whose answers decide nothing."""

import json
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel

from woodqc.errors import WoodqcError
from woodqc.inspection.inspect import inspect
from woodqc.inspection.line import LoadedLine, load_line
from woodqc.inspection.model import Model
from woodqc.inspection.result import Result
from woodqc.records.inbox import is_listed
from woodqc.records.rows import Row, row_of
from woodqc.service.lines import REFRESH_SECONDS, Lines
from woodqc.service.models import fetch_model, list_models, pin
from woodqc.storage.access import load
from woodqc.storage.store import MODELS, OWN_FOLDER, Store

# It shares the worker's memory, and running out of that would fail the line's own photos.
_MOST_BYTES = 200_000_000
_MOST_WAITING = 4

log = logging.getLogger(__name__)


class _Shadow(BaseModel):
    """Kept apart from the line's revisions, so that starting one makes no result out of date."""

    format_version: int = 1
    model: str | None = None


class Sighting(BaseModel):
    format_version: int = 1
    serving: Row
    candidate: Row


def shadow_of(store: Store, line: str) -> str | None:
    return load(store, _path(line), _Shadow)[0].model


def start_shadow(store: Store, line: str, model: str) -> str:
    """Gives the candidate's `name@version`, once it is known to fit the line."""
    reference = pin(store, model)
    if next(each.size for each in list_models(store) if each.reference == reference) > _MOST_BYTES:
        raise WoodqcError(
            f"A model in shadow may have {_MOST_BYTES / 1e6:.0f} MB. Distil this one into a light network."
        )
    with_candidate(Lines(store, 1).get(line), fetch_model(store, reference, 1))
    store.write(_path(line), _Shadow(model=reference).model_dump_json().encode())
    return reference


def stop_shadow(store: Store, line: str) -> None:
    store.delete(_path(line))


def with_candidate(loaded: LoadedLine, candidate: Model) -> LoadedLine:
    role = "grader" if candidate.manifest.task == "grade" else "segmenter"
    models = {model.reference: model for model in (*loaded.models, candidate)}
    changed = load_line(loaded.line.model_copy(update={role: candidate.reference}), models.__getitem__)
    return replace(changed, demonstration=loaded.demonstration)


def sightings_folder(line: str, reference: str) -> str:
    return f"{OWN_FOLDER}/shadow/{line}/{reference}"


class Shadows:
    """Works in a thread of its own, and passes photos over when it falls behind."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._clock = store, clock
        self._thread, self._room = ThreadPoolExecutor(1), threading.Semaphore(_MOST_WAITING)
        self._candidates: dict[str, tuple[float, Model | None]] = {}

    def offer(self, loaded: LoadedLine, data: bytes, result: Result) -> None:
        if result.status == "ok" and is_listed(result) and self._room.acquire(blocking=False):
            self._thread.submit(self._follow, loaded, data, result)

    def wait(self) -> None:
        self._thread.submit(int).result()

    def _follow(self, loaded: LoadedLine, data: bytes, result: Result) -> None:
        try:
            if candidate := self._candidate(result.line):
                seen = inspect(data, result.photo, with_candidate(loaded, candidate)).stamped(datetime.now(UTC)).result
                sighting = Sighting(serving=row_of(result, []), candidate=row_of(seen, []))
                path = f"{sightings_folder(result.line, candidate.reference)}/{result.photo.sha256}.json"
                self._store.write(path, sighting.model_dump_json(exclude_none=True).encode())
        except Exception as error:  # Whatever goes wrong here is the candidate's affair alone.
            log.warning("%s", json.dumps({"event": "shadow_failed", "line": result.line, "message": str(error)}))
        finally:
            self._room.release()

    def _candidate(self, line: str) -> Model | None:
        due, model = self._candidates.get(line, (self._clock(), None))
        if self._clock() >= due:
            self._candidates[line] = (due := self._clock() + REFRESH_SECONDS), None  # If this fails, not for a while.
            if (reference := shadow_of(self._store, line)) != (model and model.reference):
                model = fetch_model(self._store, reference, threads=1) if reference else None
            self._candidates[line] = due, model
        return model


def _path(line: str) -> str:
    return f"{MODELS}/shadows/{line}.json"
