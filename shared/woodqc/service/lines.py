"""The lines that this process serves with, kept loaded and up to date."""

import json
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from woodqc.errors import InspectionError, WoodqcError
from woodqc.inspection.line import LoadedLine, load_line
from woodqc.inspection.model import Model
from woodqc.service.models import fetch_model
from woodqc.service.revisions import read_revision, revision_numbers
from woodqc.storage.store import Store, StoreError

REFRESH_SECONDS = 15

log = logging.getLogger(__name__)


class Lines:
    def __init__(
        self,
        store: Store,
        threads: int,
        demonstration: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self.threads, self._demonstration, self.clock = store, threads, demonstration, clock
        self._loaded: dict[str, LoadedLine] = {}
        self._checked: dict[str, float] = {}
        self._lock, self._loader = threading.Lock(), ThreadPoolExecutor(1, "woodqc-loader")

    def find(self, name: str, revision: int = 0) -> LoadedLine | InspectionError:
        """The line, or why there is none."""
        try:
            return self.get(name, revision)
        except InspectionError as error:
            return error

    def soon(self, name: str, revision: int = 0) -> Callable[[], LoadedLine | InspectionError]:
        """`find`, to be called later. A line that is not loaded yet is loaded meanwhile."""
        find = partial(self.find, name, revision)
        return find if name in self._loaded else self._loader.submit(find).result

    def get(self, name: str, revision: int = 0) -> LoadedLine:
        """The store is asked at once for a line that is missing, or older than `revision`."""
        with self._lock:
            now, loaded = self.clock(), self._loaded.get(name)
            if not loaded or (loaded.revision or 0) < revision or now - self._checked[name] >= REFRESH_SECONDS:
                self._loaded[name] = self._newest_good(name)
                self._checked[name] = now
            return self._loaded[name]

    def _newest_good(self, name: str) -> LoadedLine:
        """Go back through the history, so that a new process also serves the last good revision."""
        serving = self._loaded.get(name)
        faults = []
        for number in reversed(revision_numbers(self._store, name)):
            if serving and serving.revision == number:
                return serving
            try:
                loaded = load_line(read_revision(self._store, name, number).line, self._model, number)
                return replace(loaded, demonstration=self._demonstration)
            except StoreError:
                raise  # Says nothing about the revision. The photo is tried again.
            except WoodqcError as error:
                record = {"event": "bad_revision", "line": name, "revision": number, "message": str(error)}
                log.error("%s", json.dumps(record))
                faults.append(error)
        if faults:
            raise InspectionError("model_unavailable", f"The line '{name}' has no model that works. {faults[0]}")
        raise InspectionError(
            "unknown_line",
            f"There is no line '{name}'. Upload to uploads/<line>/<name>, for a line that `woodqc line list` "
            "shows, or create this one with `woodqc line apply` and run `woodqc backfill`.",
        )

    def _model(self, reference: str) -> Model:
        in_use = {model.reference: model for loaded in self._loaded.values() for model in loaded.models}
        return in_use.get(reference) or fetch_model(self._store, reference, self.threads)
