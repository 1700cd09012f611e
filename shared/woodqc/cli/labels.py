"""`woodqc labels`: work with label sets."""

import json
from pathlib import Path
from typing import Annotated

import typer

from woodqc.cli import correcting
from woodqc.cli.display import show_fates, show_table
from woodqc.cli.options import DataArgument, JsonOption, LineOption, SplitName, StoreOption, open_line, training_extra
from woodqc.errors import WoodqcError, listed
from woodqc.inspection.model import load_model
from woodqc.inspection.subject import Subject, Task
from woodqc.records.picks import write_picks
from woodqc.settings import read_settings
from woodqc.terminal import output

app = typer.Typer(help="Grow a data set from a line's photos, and compare label sets.", no_args_is_help=True)
app.add_typer(correcting.app)


@app.command()
def pick(
    data: DataArgument,
    line: LineOption,
    store: StoreOption = None,
    count: Annotated[int, typer.Option(min=1, max=2000)] = 100,
    task: Annotated[
        Task | None, typer.Option(help="The model to pick for. Default: the grader, if there is one.")
    ] = None,
    at_random: Annotated[bool, typer.Option("--random", help="With no regard to the model.")] = False,
    seed: int = 0,
) -> None:
    """Choose the photos to label next, by doubt, novelty and variety. They wait under Label on the page."""
    with training_extra():
        from woodqc_models.labels import labelset, picking

    opened, loaded = open_line(store, line)
    if not (subjects := [model.manifest for model in loaded.models if task in (None, model.manifest.task)]):
        raise WoodqcError(f"'{line}' has no model that is made to {task}. Leave out --task.")
    picks = picking.pick(opened, loaded, labelset.LabelSet(data, subjects[0]), subjects[0].task, count, seed, at_random)
    write_picks(opened, line, picks)
    output.print(f"{len(picks)} photos wait under Label on the page, and for `woodqc labels tasks`.")


@app.command()
def collect(data: DataArgument, line: LineOption, store: StoreOption = None) -> None:
    """Take a line's reviewed photos into a new version of a data set. No photo ever changes its split."""
    with training_extra():
        from woodqc_models.labels import collect, labelset

    opened, loaded = open_line(store, line)
    labels = labelset.LabelSet(data, loaded.models[0].manifest)
    show_fates(collect.collect(opened, loaded.line, labels, loaded.segmenter.manifest if loaded.segmenter else None))
    output.print(labels.save())


@app.command()
def agreement(
    raters: Annotated[
        list[Path], typer.Argument(exists=True, help="Data sets, their CSV files, .onnx models and runs.")
    ],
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
        from woodqc_models.training.checkpoint import is_run, load_checkpoint

    if len(set(raters)) < 2:
        raise WoodqcError("There is nothing to compare. Name at least two label sets or models.")
    threads = read_settings().threads
    models: dict[Path, tuple[Subject, Rater]] = {}
    for path in raters:
        if path.suffix.lower() == ".onnx":
            models[path] = (loaded := load_model(path.read_bytes(), threads)).manifest, served(loaded)
        elif is_run(path):
            models[path] = (source := load_checkpoint(path).source()).subject, source.predict
    if not recipe and not models:
        raise WoodqcError("Nothing here names the classes. Add --recipe with the recipe of these photos.")
    subject: Subject = Recipe.read(recipe) if recipe else next(iter(models.values()))[0]
    found: dict[str, Rater] = {}
    for path in raters:
        if path in models:
            theirs, found[str(path)] = models[path]
            if (theirs.task, theirs.labels) != (subject.task, subject.labels):
                raise WoodqcError(f"{path} has other labels than {listed(subject.labels)}. Compare like with like.")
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
