"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from woodqc.errors import WoodqcError
from woodqc.inspection.line import LoadedLine
from woodqc.service.lines import Lines
from woodqc.service.revisions import known_revisions
from woodqc.settings import CONNECTION, read_settings
from woodqc.storage.connect import connect
from woodqc.storage.store import Store

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="STORE",
        help=f"A folder, a connection string or https://<account>.blob.core.windows.net. Default: ${CONNECTION}.",
    ),
]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
TimeOption = Annotated[
    datetime | None,
    typer.Option(
        formats=["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"],
        metavar="TIME",
        help="Local, as 2027-03-09 or 2027-03-09T06:00.",
    ),
]
LineOption = Annotated[str, typer.Option("--line", help="A line of the store.")]
DataArgument = Annotated[Path, typer.Argument(file_okay=False, help="The data set's folder. It may be new.")]
SplitName = Literal["train", "val", "calibration", "test"]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]


def open_store(store: str | None, must_exist: bool = True) -> Store:
    return connect(read_settings(store), must_exist)[0]


def open_line(store: str | None, name: str) -> tuple[Store, LoadedLine]:
    opened = open_store(store)
    known_revisions(opened, name)
    return opened, Lines(opened, read_settings().threads).get(name)


@contextmanager
def training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        extra = "convert" if error.name in ("segmentation_models_pytorch", "transformers") else "train"
        raise WoodqcError(
            f'This command needs {error.name}. Install the `{extra}` extra: in a clone, pip install ".[{extra}]"'
        ) from error
