"""`woodqc labels`: work with label sets."""

import json
from pathlib import Path
from typing import Annotated

import typer

from woodqc.cli.display import show_table
from woodqc.cli.options import JsonOption, SplitName, training_extra
from woodqc.errors import WoodqcError, listed
from woodqc.inspection.model import load_model
from woodqc.inspection.subject import Subject
from woodqc.settings import read_settings
from woodqc.terminal import output

app = typer.Typer(help="Work with label sets.", no_args_is_help=True)


@app.command()
def agreement(
    raters: Annotated[list[Path], typer.Argument(exists=True, help="Data sets, their CSV files, and .onnx models.")],
    recipe: Annotated[Path | None, typer.Option(help="Names the classes. Default: those of the first model.")] = None,
    split: Annotated[SplitName | None, typer.Option(help="Of the first data set. Default: all photos.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare label sets and models with each other, on the photos that all sets label."""
    with training_extra():
        from woodqc_models.data.dataset import read_dataset
        from woodqc_models.evaluation.agreement import Rater, agreement
        from woodqc_models.evaluation.predictions import served
        from woodqc_models.recipe import Recipe

    if len(set(raters)) < 2:
        raise WoodqcError("There is nothing to compare. Name at least two label sets or models.")
    threads = read_settings().threads
    models = {path: load_model(path.read_bytes(), threads) for path in raters if path.suffix.lower() == ".onnx"}
    if not recipe and not models:
        raise WoodqcError("Nothing here names the classes. Add --recipe with the recipe of these photos.")
    subject: Subject = Recipe.read(recipe) if recipe else next(iter(models.values())).manifest
    found: dict[str, Rater] = {}
    for path in raters:
        if model := models.get(path):
            if (model.manifest.task, model.manifest.labels) != (subject.task, subject.labels):
                raise WoodqcError(f"{path} has other labels than {listed(subject.labels)}. Compare like with like.")
            found[str(path)] = served(model)
        else:
            data = read_dataset(path, subject)
            found[str(path)], split = data[split] if split else data.samples, None

    tallies = agreement(found, subject)
    pairs = {pair: tally.figures() for pair, tally in tallies.items()}
    photos = len(next(iter(tallies.values())).matrices)
    if as_json:
        rows = [{"baseline": one, "other": other, "figures": figures} for (one, other), figures in pairs.items()]
        typer.echo(json.dumps({"photos": photos, "pairs": rows}))
        return
    for title, columns in _tables(subject).items():
        output.print(f"\n{title}, on {photos} photos")
        cells = [(*pair, *(figures[name] for name in columns)) for pair, figures in pairs.items()]
        show_table(["Baseline", "Other", *columns.values()], cells)


def _tables(subject: Subject) -> dict[str, dict[str, str]]:
    """For each table, the heading of each figure."""
    if subject.task == "grade":
        return {"Grades": {"qwk": "QWK", "accuracy": "Same", "one_off": "1-off", "mae": "MAE", "bias": "Bias"}}
    return {
        f"Mean {title}": {f"photo_all_{name}": "All"} | {f"photo_{name} {label}": label for label in subject.labels}
        for name, title in (("kappa", "Cohen's kappa"), ("iou", "IoU"))
    }
