"""Files on this machine: finding photos, and writing so that nobody ever reads half a file."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from woodqc.errors import WoodqcError
from woodqc.names import is_passed_over

NO_PHOTOS = "There are no photos in what was given. Name photos, or folders that hold some."


@contextmanager
def write_whole(
    path: Path, guard: AbstractContextManager[None] | None = None, durable: bool = True
) -> Iterator[BinaryIO]:
    """The file takes its name, inside `guard`, once it is complete. Until then the old one stays.

    If `durable`, it is on the disk by then, so that a power cut cannot leave the name with no content.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with guard or nullcontext():
            draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def find_photos(paths: Sequence[Path], but_not: Path | None = None) -> dict[str, Path]:
    """Each photo by its path from the folder that all of `paths` share, so that no two have one name."""
    paths = [absolute(path) for path in paths]
    # Asked once: a folder that vanished half-way would otherwise shift every name.
    folders = {path for path in paths if path.is_dir()}
    base = shared_folder(paths, folders)
    skipped, found = but_not.resolve() if but_not else None, dict[str, Path]()
    for path in paths:
        name = path.relative_to(base).as_posix()
        found.update(_walk(path, f"{name}/".removeprefix("./"), skipped) if path in folders else [(name, path)])
    return {name: file for name, file in found.items() if not is_passed_over(name)}


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name


def shared_folder(paths: Sequence[Path], folders: set[Path]) -> str:
    try:
        return os.path.commonpath([path if path in folders else path.parent for path in paths])
    except ValueError as error:
        raise WoodqcError("The photos lie on different drives. Give one drive's at a time.") from error


def _walk(folder: Path, prefix: str, skipped: Path | None) -> Iterator[tuple[str, Path]]:
    """Pipes and devices are left out. A link to nowhere is not, so that it is reported."""
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            if path.resolve() != skipped:
                yield from _walk(path, f"{prefix}{entry.name}/", skipped)
        elif entry.is_file() or not path.exists():
            yield prefix + entry.name, path
