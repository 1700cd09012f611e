"""`woodqc inspect`: photos from disk, results to a folder."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from woodqc.cli.display import show_result
from woodqc.cli.options import JsonOption, StoreOption
from woodqc.errors import InspectionError, WoodqcError
from woodqc.files import NO_PHOTOS, find_photos, write_whole
from woodqc.inspection import inspect as inspection
from woodqc.inspection.formats import MAX_BYTES
from woodqc.inspection.line import LoadedLine
from woodqc.inspection.result import PhotoFacts, Result, photo_facts
from woodqc.names import as_text
from woodqc.service.lines import Lines
from woodqc.service.revisions import known_revisions
from woodqc.settings import Settings, read_settings
from woodqc.starters import load_starter
from woodqc.storage.access import overlapped
from woodqc.storage.connect import connect
from woodqc.terminal import notes


def inspect(
    paths: Annotated[list[Path], typer.Argument(exists=True, readable=False, help="Photos, and folders of them.")],
    line: Annotated[str, typer.Option(help="A line of the store, or with no store: boards, stocks or logs.")],
    store: StoreOption = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where results and pictures go.")] = Path("woodqc-results"),
    as_json: JsonOption = False,
) -> None:
    """Inspect photos on this machine. Exits with 1 if any of them failed."""
    settings = read_settings(store)
    if any(path.resolve() == out.resolve() for path in paths):
        raise WoodqcError(f"{out} holds the photos, so the results cannot go there too. Choose another --out.")
    if not (photos := find_photos(paths, but_not=out)):
        raise WoodqcError(NO_PHOTOS)
    # A photo for each core is faster than all cores on each photo.
    workers = min(settings.threads, len(photos))
    loaded = _load(line, settings, threads=settings.threads // workers)
    outcomes: Counter[str] = Counter()
    for result in overlapped(lambda name: inspect_file(loaded, out, name, photos[name]), photos, workers):
        outcomes[result.verdict or "failed"] += 1
        if as_json:
            typer.echo(result.model_dump_json().encode())
        else:
            show_result(result)
    notes.print(
        f"{', '.join(f'{count} {outcome}' for outcome, count in sorted(outcomes.items()))}. Results are in {out}"
    )
    raise typer.Exit(1 if outcomes["failed"] else 0)


def _load(line: str, settings: Settings, threads: int) -> LoadedLine:
    if not settings.names_store:
        return load_starter(line, threads)
    store, _ = connect(settings, must_exist=True)
    known_revisions(store, line)
    return Lines(store, threads).get(line)


def inspect_file(loaded: LoadedLine, out: Path, name: str, file: Path) -> Result:
    try:
        too_large = (size := file.stat().st_size) > MAX_BYTES
        data = b"" if too_large else file.read_bytes()
    except OSError as error:
        cause = InspectionError("unreadable", f"The file cannot be read: {error.strerror}. Check its permissions.")
        found = inspection.Inspection(Result.failed(loaded.line.name, PhotoFacts(name=as_text(name), bytes=0), cause))
    else:
        found = inspection.inspect(data, photo_facts(name, size if too_large else len(data), data), loaded)
    found = found.stamped(datetime.now(UTC))
    for path, content in found.files():
        with write_whole(out / path, durable=False) as target:
            target.write(content)
    return found.result
