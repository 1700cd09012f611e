"""Bring one upload's result up to date. An event is only a hint: the blobs' current state decides."""

import json
import logging
import operator
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from woodqc.errors import InspectionError
from woodqc.inspection.formats import MAYBE_UNFINISHED
from woodqc.inspection.inspect import Inspection, inspect
from woodqc.inspection.line import LoadedLine
from woodqc.inspection.result import PhotoFacts, Result, photo_facts
from woodqc.records import inbox
from woodqc.records.uploads import Upload, kept_result, read_photo, read_result
from woodqc.service.events import announcements
from woodqc.service.lines import Lines
from woodqc.service.shadow import Shadows
from woodqc.stopwatch import Stopwatch
from woodqc.storage.access import overlapped
from woodqc.storage.store import ABSENT, RESULTS, ConflictError, Store

_ROUNDS = 5
_GAVE_UP = InspectionError(
    "gave_up",
    "Inspection failed several times, and was given up. Mend the cause that the service's log gives, "
    "and run `woodqc backfill`.",
)

log = logging.getLogger(__name__)


class UnfinishedError(Exception):
    """The file is not a whole photo, or not yet."""


class Handler:
    def __init__(self, store: Store, lines: Lines, copy_photos: bool = False) -> None:
        """Where the store keeps no versions, `copy_photos` saves a photo from a later one of the same name."""
        self.store, self.lines, self._copy_photos = store, lines, copy_photos
        self.shadows = Shadows(store, lines.clock)
        # More photos than cores at once would only take more memory.
        self._cores = threading.Semaphore(lines.threads)
        # An upload's request and its event arrive together. Taking turns spares the second the inference.
        self._turns = [threading.Lock() for _ in range(256)]

    def on_message(self, message: bytes) -> list[Result]:
        """Raises only where trying again may help."""
        results = (self.inspect(upload, revision) for upload, revision in announcements(message))
        return [result for result in results if result]

    def on_poison(self, message: bytes) -> list[Result]:
        return [result for upload, _ in announcements(message) if (result := self.give_up(upload))]

    def inspect(self, upload: Upload, revision: int = 0, patient: bool = False) -> Result | None:
        """The result that was written, or None where none was needed.

        `revision` is one that the sender knows of. If `patient`, a file that may still be growing raises
        UnfinishedError and gets no result yet.
        """
        if not upload.is_photo:
            return None
        with self._turn(upload):
            return self._update(upload, self.lines.soon(upload.line, revision), patient)

    def receive(self, upload: Upload, data: bytes) -> Result | None:
        """Store a photo and inspect it, without fetching it back."""
        upload.check_new()
        with self._turn(upload):
            return self._update(upload, self.lines.soon(upload.line), unstored=data)

    def give_up(self, upload: Upload) -> Result | None:
        """Record a failure. This loads no model and decodes nothing, for either may be what failed."""
        return self._update(upload, lambda: _GAVE_UP) if upload.is_photo else None

    def _turn(self, upload: Upload) -> threading.Lock:
        return self._turns[hash(upload) % len(self._turns)]

    def _update(
        self,
        upload: Upload,
        find_line: Callable[[], LoadedLine | InspectionError],
        patient: bool = False,
        unstored: bytes | None = None,
    ) -> Result | None:
        written = None
        for _ in range(_ROUNDS):
            watch = Stopwatch()
            # The result is read before the photo. So if our write holds, nobody has stored a newer photo's.
            stored, etag = read_result(self.store, upload)
            if not (photo := read_photo(self.store, upload) if unstored is None else self._put(upload, unstored)):
                return written
            (data, facts), unstored = photo, None
            watch.lap("read")
            loaded = find_line()
            watch.lap("load")
            # Revisions only rise, so a worker that has not yet seen the newest leaves its results alone.
            revision = loaded.revision if isinstance(loaded, LoadedLine) else None
            if stored and facts.is_same(stored.photo) and (stored.line_revision or 0) >= (revision or 0):
                return written

            if isinstance(loaded, InspectionError):
                inspection = Inspection(Result.failed(upload.line, facts, loaded))
            else:
                with self._cores:
                    watch.lap("wait")
                    inspection = inspect(data, facts, loaded, watch)
            if patient and (failure := inspection.result.error) and failure.code in MAYBE_UNFINISHED:
                raise UnfinishedError(upload.key)
            try:
                written = self._save(
                    upload, inspection.with_photo(data) if self._copy_photos else inspection, stored, etag
                )
            except ConflictError:
                continue
            watch.lap("write")
            _log(written, watch)
            if isinstance(loaded, LoadedLine):
                self.shadows.offer(loaded, data, written)
            # A photo put back meanwhile found its old result and left it. We have just replaced that.
            if etag == ABSENT or not (now := self.store.stat(upload.path)) or now.etag == facts.etag:
                return written
        raise ConflictError(f"{upload.path} keeps changing while it is inspected.")

    def _put(self, upload: Upload, data: bytes) -> tuple[bytes, PhotoFacts]:
        return data, photo_facts(upload.name, len(data), data, self.store.write(upload.path, data))

    def _save(self, upload: Upload, inspection: Inspection, stored: Result | None, etag: str) -> Result:
        photo, first = inspection.result.photo, stored
        if stored and not stored.photo.is_same(photo):
            if stored.photo.sha256:
                kept = upload.beside_result("result", stored.photo.sha256)
                self.store.write(kept, stored.model_dump_json(indent=2).encode())
            first = kept_result(self.store, upload, photo.sha256) if photo.sha256 else None
        # A photo that is judged again keeps its place in the history.
        inspection = inspection.stamped(datetime.now(UTC), first.received_at if first else None)
        *pictures, (_, document) = inspection.files()
        writes: list[Callable[[], object]] = [partial(self.store.write, f"{RESULTS}/{p}", data) for p, data in pictures]
        writes.append(partial(inbox.post, self.store, inspection.result, upload.result_path, etag))
        list(overlapped(operator.call, writes))
        self.store.write(upload.result_path, document, etag)
        return inspection.result


def _log(result: Result, watch: Stopwatch) -> None:
    record = {
        "event": "photo",
        "line": result.line,
        "revision": result.line_revision,
        "name": result.photo.name,
        "sha256": result.photo.sha256,
        "bytes": result.photo.bytes,
        "verdict": result.verdict,
        "error": result.error and result.error.code,
        "ms": watch.milliseconds,
    }
    log.info("%s", json.dumps(record))
