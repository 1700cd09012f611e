"""`woodqc train`, `evaluate`, `export` and `render`. They load `woodqc_models` only when they run."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from woodqc.cli.display import show_table
from woodqc.cli.model import show_model
from woodqc.cli.options import JsonOption, SplitName, training_extra
from woodqc.errors import WoodqcError
from woodqc.files import write_whole
from woodqc.inspection.model import load_model
from woodqc.inspection.subject import Subject
from woodqc.settings import read_settings
from woodqc.terminal import notes

app = typer.Typer()

Data = Annotated[Path, typer.Argument(exists=True, help="A folder with a labels.csv, or another CSV file in it.")]


@app.command()
def train(
    recipe: Annotated[Path, typer.Argument(help="The recipe, as TOML.")],
    data: Data,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/<name>.")] = None,
    earlier: Annotated[Path | None, typer.Option("--from", exists=True, help="A run to carry on from.")] = None,
) -> None:
    """Train a model. The same command carries on with a run that was stopped."""
    from woodqc_models.recipe import Recipe

    plan = Recipe.read(recipe)
    if earlier:
        plan = plan.changed({"network.start_from": str(earlier.resolve())})
    run = out or Path("runs", plan.name)
    with training_extra():
        from woodqc_models.data.dataset import read_dataset
        from woodqc_models.training import loop, search

    checkpoint = (search.search if plan.search else loop.train)(plan, read_dataset(data, plan, bool(plan.teacher)), run)
    show_table(["On val", f"Epoch {checkpoint.best_epoch}"], (checkpoint.best_figures or {}).items())
    notes.print(f"\nNext: woodqc export {run} {data}")


@app.command()
def evaluate(
    model: Annotated[Path, typer.Argument(exists=True, help="An .onnx model file, or a run's folder.")],
    data: Data,
    split: SplitName = "test",
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Figures for each value of a column.")] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the JSON and the report go.")] = Path("evaluations"),
    as_json: JsonOption = False,
) -> None:
    """Score a model on one split, and write a report. A model file is scored through the serving code."""
    with training_extra():
        from woodqc_models.data.dataset import read_dataset
        from woodqc_models.evaluation import metrics, predictions, report, summary, tally

    subject: Subject
    if model.suffix.lower() == ".onnx":
        loaded = load_model(model.read_bytes(), read_settings().threads)
        name, subject, predict = loaded.reference, loaded.manifest, predictions.served(loaded)
        method = loaded.manifest.provenance.recipe
    else:
        from woodqc_models.training.checkpoint import load_checkpoint

        source = load_checkpoint(model).source()
        name, subject, predict, method = source.subject.name, source.subject, source.predict, source.method
    samples = read_dataset(data, subject, has_teacher="teacher" in method)[split]
    columns = {column: summary.column_values(samples, column) for column in by or []}
    scores = tally.evaluate(predict, subject, samples)
    found = summary.summarise(name, split, scores, samples, columns)
    files = {"json": found.model_dump_json(indent=2), "html": report.report_html(found, scores, samples, predict)}
    for extension, text in files.items():
        with write_whole(out / f"{name}-{split}.{extension}") as file:
            file.write(text.encode())
    if as_json:
        typer.echo(found.model_dump_json().encode())
    else:
        rows = [(key, value, *found.intervals[key]) for key, value in metrics.brief(found.figures, subject).items()]
        show_table([f"On {split}", f"{len(samples)} photos", "95% from", "to"], rows)
    notes.print(f"\nWrote {out / f'{name}-{split}'}.html and .json")


@app.command()
def export(
    checkpoint: Annotated[Path, typer.Argument(exists=True, help="A run's folder, or another library's checkpoint.")],
    data: Annotated[Path | None, typer.Argument(exists=True, help="Labelled photos, to calibrate with.")] = None,
    describe: Annotated[Path | None, typer.Option(help="TOML with what the checkpoint does not record.")] = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="Default: <name>.onnx, by the checkpoint.")] = None,
    precision: Annotated[Literal["auto", "int8", "fp32"], typer.Option(help="auto: INT8 if it passes.")] = "auto",
) -> None:
    """Write a model file, if it matches its checkpoint."""
    with training_extra():
        from woodqc_models.export import inputs, model_file
        from woodqc_models.sources.recognise import is_model_file

        source, dataset = inputs.open_inputs(checkpoint, describe, data)
    target = out or (checkpoint if checkpoint.is_dir() else checkpoint.parent) / f"{source.subject.name}.onnx"
    if target.exists() and not is_model_file(target):
        raise WoodqcError(f"{target} is no woodqc model file, and would be lost. Choose another --out.")
    threads = read_settings().threads
    content = model_file.export(source, dataset, ["int8", "fp32"] if precision == "auto" else [precision], threads)
    with write_whole(target) as file:
        file.write(content)
    show_model(load_model(content, threads))
    notes.print(f"\nNext: woodqc model publish {target} --store STORE")


@app.command()
def render(
    kind: Literal["stocks", "logs"],
    folder: Annotated[Path, typer.Argument(file_okay=False)],
    count: Annotated[int, typer.Option(min=1)] = 100,
) -> None:
    """Write rendered photos and their labels.csv, to try training with."""
    from woodqc_models.renderers.folders import render_dataset

    render_dataset(kind, folder, count)
