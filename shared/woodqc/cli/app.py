"""The command's tree, and its exit statuses."""

import io
import logging
import sys

import typer

from woodqc.cli import demo, inspect, labels, line, model, operations, report, serve, training, upload
from woodqc.errors import WoodqcError
from woodqc.terminal import notes

WRONG_CALL = 2

app = typer.Typer(
    help="Grade wood and measure its defects, from photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo.demo, inspect.inspect, serve.serve, upload.upload, report.report):
    app.command()(command)
app.add_typer(operations.app)
app.add_typer(model.app, name="model")
app.add_typer(line.app, name="line")
app.add_typer(training.app)
app.add_typer(labels.app, name="labels")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold what this terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    try:
        app()
    except WoodqcError as error:
        notes.print(f"Error: {error}")
        sys.exit(WRONG_CALL)
    except OSError as error:
        notes.print(f"Error: {error}. Check the path, its permissions and the free space.")
        sys.exit(WRONG_CALL)
