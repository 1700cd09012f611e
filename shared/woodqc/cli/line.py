"""`woodqc line`: apply, list, show, history, rollback."""

from pathlib import Path
from typing import Annotated

import tomli_w
import typer

from woodqc.cli import rollout
from woodqc.cli.display import show_table
from woodqc.cli.options import StoreOption, open_store
from woodqc.errors import WoodqcError
from woodqc.inspection.line import Line
from woodqc.service.revisions import (
    apply_line,
    known_revisions,
    list_lines,
    publish_starter,
    read_revision,
    roll_back,
)
from woodqc.storage.store import Store
from woodqc.terminal import output

app = typer.Typer(help="Set each inspection station's models and rules.", no_args_is_help=True)
app.add_typer(rollout.app)

_COLUMNS = ["Line", "Revision", "Applied", "Grader", "Segmenter", "Note"]


@app.command()
def apply(
    file: Annotated[Path | None, typer.Argument(help="The line, as TOML.")] = None,
    starter: Annotated[str | None, typer.Option(help="In place of a file: boards, stocks or logs.")] = None,
    store: StoreOption = None,
) -> None:
    """Check a line against its models, and make it the one that serves."""
    opened = open_store(store, must_exist=False)
    if file and not starter:
        line = Line.read(file)
    elif starter and not file:
        line = publish_starter(opened, starter)
    else:
        raise WoodqcError("Give either a line's TOML file or --starter.")
    revision, is_new = apply_line(opened, line)
    output.print(f"'{line.name}' {'is now' if is_new else 'is unchanged,'} at revision {revision.number}.")


@app.command("list")
def list_(store: StoreOption = None) -> None:
    """List the lines, each at its newest revision."""
    opened = open_store(store)
    show_table(_COLUMNS, [_row(opened, name, known_revisions(opened, name)[-1]) for name in list_lines(opened)])


@app.command()
def show(
    name: str,
    revision: Annotated[int | None, typer.Option(help="Default: the newest.")] = None,
    store: StoreOption = None,
) -> None:
    """Print a line as TOML, to edit and apply again."""
    opened = open_store(store)
    line = read_revision(opened, name, revision or known_revisions(opened, name)[-1]).line
    typer.echo(tomli_w.dumps(line.model_dump(mode="json", exclude_defaults=True)).encode(), nl=False)


@app.command()
def history(name: str, store: StoreOption = None) -> None:
    """List a line's revisions, newest first."""
    opened = open_store(store)
    show_table(_COLUMNS, [_row(opened, name, number) for number in reversed(known_revisions(opened, name))])


@app.command()
def rollback(
    name: str,
    to: Annotated[int | None, typer.Option(help="Default: the one before.")] = None,
    store: StoreOption = None,
) -> None:
    """Restore an earlier revision, as a new one."""
    revision = roll_back(open_store(store), name, to)
    output.print(f"'{name}' is now at revision {revision.number}, which restores revision {revision.restores}.")


def _row(store: Store, name: str, number: int) -> list[object]:
    try:
        revision = read_revision(store, name, number)
    except WoodqcError as error:
        return [name, number, None, None, None, error]
    note = revision.restores and f"restores {revision.restores}"
    return [name, number, revision.applied_at, revision.line.grader, revision.line.segmenter, note]
