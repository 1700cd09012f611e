"""`woodqc line shadow`, `compare` and `promote`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from woodqc.cli.display import show_table
from woodqc.cli.options import JsonOption, StoreOption, open_line, open_store, training_extra
from woodqc.errors import WoodqcError
from woodqc.inspection.line import LoadedLine
from woodqc.service.models import fetch_model
from woodqc.service.revisions import apply_line, known_revisions
from woodqc.service.shadow import shadow_of, start_shadow, stop_shadow, with_candidate
from woodqc.settings import read_settings
from woodqc.storage.store import Store
from woodqc.terminal import output

if TYPE_CHECKING:
    from woodqc_models.evaluation.trial import Trial

app = typer.Typer()

_Data = Annotated[Path | None, typer.Option(exists=True, help="A data set whose held-out labels count too.")]


@app.command()
def shadow(
    name: str,
    model: Annotated[str | None, typer.Argument(help="A published name or name@version.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Run no candidate any more.")] = False,
    store: StoreOption = None,
) -> None:
    """Run a candidate model beside a line. It changes no result. With no model, show which one runs."""
    opened = open_store(store)
    known_revisions(opened, name)
    if model and stop:
        raise WoodqcError("Give either a model or --stop.")
    if stop:
        stop_shadow(opened, name)
    reference = start_shadow(opened, name, model) if model else shadow_of(opened, name)
    output.print(f"'{name}' runs {reference or 'no model'} in shadow.")


@app.command()
def compare(name: str, data: _Data = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Score the serving model and the candidate on the same reviewed photos, and show where they disagree."""
    _, trial = _try(*open_line(store, name), data)
    if as_json:
        typer.echo(trial.model_dump_json().encode())
    else:
        _show(trial)


@app.command()
def promote(
    name: str,
    data: _Data = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it is worse, or untried.")] = False,
    store: StoreOption = None,
) -> None:
    """Make the candidate the line's model. Exits with 2, and changes nothing, if it is measurably worse."""
    opened, loaded = open_line(store, name)
    promoted, trial = _try(opened, loaded, data)
    _show(trial)
    if trial.objection and not force:
        raise WoodqcError("The candidate is not promoted. To promote it all the same, add --force.")
    revision, _ = apply_line(opened, promoted.line)
    stop_shadow(opened, name)
    output.print(
        f"'{name}' serves {trial.candidate} at revision {revision.number}. To undo: woodqc line rollback {name}"
    )


def _try(store: Store, loaded: LoadedLine, data: Path | None) -> tuple[LoadedLine, "Trial"]:
    with training_extra():
        from woodqc_models.evaluation.trial import try_candidate

    name = loaded.line.name
    if not (reference := shadow_of(store, name)):
        raise WoodqcError(f"'{name}' has no candidate. Start one with `woodqc line shadow {name} MODEL`.")
    candidate = fetch_model(store, reference, read_settings().threads)
    return with_candidate(loaded, candidate), try_candidate(store, loaded, candidate, data)


def _show(trial: "Trial") -> None:
    def spread(value: float, ends: tuple[float, float], sign: str = "") -> str:
        return f"{value:{sign}.3f} ({ends[0]:{sign}.3f} to {ends[1]:{sign}.3f})"

    if trial.figures:
        rows = [
            (name, *(spread(*side) for side in (each.serving, each.candidate)), spread(*each.gain, "+"))
            for name, each in trial.figures.items()
        ]
        show_table([f"{trial.photos} photos, 95% intervals", trial.serving, trial.candidate, "Change"], rows)
    if trial.disagreements:
        output.print()
        rows_apart = [(each.name, each.label, each.serving, each.candidate) for each in trial.disagreements]
        show_table(["Where they differ most", "Label", "Serving", "Candidate"], rows_apart)
    if trial.live_verdicts:
        output.print()
        show_table(["Verdicts in shadow", "Photos"], sorted(trial.live_verdicts.items()))
    output.print(f"\n{trial.objection or 'The candidate is not measurably worse.'}")
