"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Literal

import typer

from woodqc.errors import WoodqcError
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
SplitName = Literal["train", "val", "calibration", "test"]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]


def open_store(store: str | None, must_exist: bool = True) -> Store:
    return connect(read_settings(store), must_exist)[0]


@contextmanager
def training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise WoodqcError(
            f'This command needs {error.name}. Install the `train` extra: in a clone, pip install ".[train]"'
        ) from error
