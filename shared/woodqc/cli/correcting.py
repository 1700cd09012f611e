"""`woodqc labels tasks`, `import`, `unsure` and `duel`: labels that people draw or choose."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from woodqc.cli.display import show_fates
from woodqc.cli.options import DataArgument, LineOption, PortOption, StoreOption, open_line, training_extra
from woodqc.errors import WoodqcError
from woodqc.inspection.model import load_model
from woodqc.inspection.subject import Subject
from woodqc.records import picks
from woodqc.records.uploads import Upload, find_result
from woodqc.settings import read_settings
from woodqc.terminal import notes, output

if TYPE_CHECKING:
    from woodqc_models.labels.questions import Question

app = typer.Typer()

_Folder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The data set's folder.")]


@app.command()
def tasks(
    data: DataArgument,
    line: LineOption,
    store: StoreOption = None,
    out: Annotated[Path, typer.Option(file_okay=False)] = Path("label-studio"),
    prefix: Annotated[
        str | None, typer.Option(help="The URL of --out for Label Studio. Default: as one of its local files.")
    ] = None,
) -> None:
    """Write Label Studio tasks for the picked photos, and for those of the data set that lack a label."""
    with training_extra():
        from woodqc_models.data.sheet import UNLABELLED
        from woodqc_models.labels import collect, labelset, studio_tasks

    opened, loaded = open_line(store, line)
    labels = labelset.LabelSet(data, loaded.models[0].manifest)
    for pick in picks.read_picks(opened, line).rows:
        if result := find_result(opened, Upload(f"{line}/{pick.name}"), pick.sha256):
            collect.take(opened, loaded.line, result, labels)
    columns = [column for column, model in (("grade", loaded.grader), ("mask", loaded.segmenter)) if model]
    if not (rows := [row for row in labels.rows if any(row[column] == UNLABELLED for column in columns)]):
        raise WoodqcError("No photo waits for a label. Choose some with `woodqc labels pick`.")
    output.print(labels.save())
    studio_tasks.write_tasks(loaded, data, rows, out, prefix or f"{studio_tasks.LOCAL_FILES}{out.resolve().name}/")
    output.print(f"{out} has {len(rows)} tasks in tasks.json, their photos, and config.xml.")


@app.command("import")
def import_(
    export: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Label Studio's export, as JSON.")],
    data: _Folder,
    recipe: Annotated[list[Path], typer.Option(help="A grader's for grades, a segmenter's for masks, or one of each.")],
    prefer: Annotated[str | None, typer.Option(help="Whose labels hold where several people's differ.")] = None,
) -> None:
    """Take Label Studio's choices, polygons and brushes into a new version of a data set."""
    with training_extra():
        from woodqc_models.labels import labelset, studio_export
        from woodqc_models.recipe import Recipe

    subjects = [Recipe.read(path) for path in recipe]
    labels = labelset.LabelSet(data, subjects[0])
    show_fates(studio_export.take_export(export, labels, subjects, prefer))
    output.print(labels.save())


@app.command()
def unsure(
    data: _Folder,
    recipe: Annotated[Path, typer.Option(help="The segmenter's.")],
    unsure_class: Annotated[str, typer.Option("--class", help="The class that marks unsure areas.")] = "Rot(maybe)",
    defect: Annotated[str, typer.Option(help="What such an area is, if it is not sound.")] = "Rot",
    port: PortOption = 0,
) -> None:
    """Choose, on a page, whether each unsure area is rot or sound wood."""
    with training_extra():
        from woodqc_models.data.dataset import read_dataset
        from woodqc_models.labels import questions
        from woodqc_models.recipe import Recipe

    subject = _segmenter(Recipe.read(recipe))
    found = list(questions.unsure_areas(read_dataset(data, subject), subject, unsure_class, defect))
    _ask("What is the area in the frame?", found, data, subject, port)


@app.command()
def duel(
    data: _Folder,
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A segmenter's model file.")],
    port: PortOption = 0,
) -> None:
    """Choose, on a page and blind, between each stored mask and the model's. Largest disagreement first."""
    with training_extra():
        from woodqc_models.data.dataset import read_dataset
        from woodqc_models.labels import questions

    loaded = load_model(model.read_bytes(), read_settings().threads)
    subject = _segmenter(loaded.manifest)
    _ask(
        "Which mask fits the wood better?",
        questions.duels(read_dataset(data, subject), subject, loaded),
        data,
        subject,
        port,
    )


def _segmenter(subject: Subject) -> Subject:
    if subject.task != "segment":
        raise WoodqcError(f"'{subject.name}' grades, and has no masks to choose between. Name a segmenter.")
    return subject


def _ask(topic: str, questions: list["Question"], data: Path, subject: Subject, port: int) -> None:
    from woodqc.web.choosing import create_choosing_app
    from woodqc.web.server import hosting
    from woodqc_models.labels.labelset import LabelSet
    from woodqc_models.labels.sitting import Sitting

    if not questions:
        output.print("There is nothing to choose.")
        return
    sitting = Sitting(topic, questions, LabelSet(data, subject), subject)
    with hosting(create_choosing_app(sitting), "127.0.0.1", port) as address, suppress(KeyboardInterrupt):
        notes.print(f"The page is at {address}\nFinish there, or here with Ctrl+C.")
        while not sitting.finished.wait(0.2):  # Windows would not hear Ctrl+C during one long wait.
            pass
    output.print(sitting.finish())
