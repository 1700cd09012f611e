"""`woodqc model`: publish, list, show."""

from pathlib import Path
from typing import Annotated

import typer

from woodqc.cli.display import show_table
from woodqc.cli.options import JsonOption, StoreOption, open_store
from woodqc.inspection.model import Model, load_model
from woodqc.service.models import fetch_model, list_models, pin, publish_model
from woodqc.terminal import output

app = typer.Typer(help="Publish model files, and see what is published.", no_args_is_help=True)


@app.command()
def publish(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], store: StoreOption = None) -> None:
    """Verify a model file and store it. Prints the name@version that a line refers to."""
    output.print(publish_model(open_store(store, must_exist=False), file.read_bytes()).reference)


@app.command("list")
def list_(store: StoreOption = None) -> None:
    """List the published models."""
    models = list_models(open_store(store))
    show_table(
        ["Model", "Size", "Published"],
        [(m.reference, f"{m.size / 1e6:.1f} MB", m.published_at) for m in models],
    )


@app.command()
def show(
    model: Annotated[str, typer.Argument(help="A published name or name@version, or an .onnx file.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a model is for, where it came from and what it scored."""
    if model.lower().endswith(".onnx"):
        loaded = load_model(Path(model).read_bytes(), threads=1)
    else:
        opened = open_store(store)
        loaded = fetch_model(opened, pin(opened, model), threads=1)
    if as_json:
        typer.echo(loaded.manifest.model_dump_json().encode())
    else:
        show_model(loaded)


def show_model(model: Model) -> None:
    manifest, provenance = model.manifest, model.manifest.provenance
    facts = [
        ("Task", manifest.task),
        ("Labels", ", ".join(manifest.labels)),
        ("Input", f"{manifest.view.width} x {manifest.view.height}"),
        ("Precision", manifest.precision),
        ("Created", provenance.created),
        ("Photos", ", ".join(f"{count} {split}" for split, count in sorted(provenance.photos.items()))),
        ("Credit", manifest.source.credit),
        ("Licence", manifest.source.licence),
        ("May decide", f"no. {manifest.caveat}" if manifest.caveat else "yes"),
    ]
    show_table(["Model", model.reference], facts)
    checkpoint, served = (provenance.figures.get(side, {}) for side in ("checkpoint", "served"))
    if served:
        output.print()
        rows = [(name, served[name], checkpoint.get(name)) for name in served]
        show_table([f"On val, against its {provenance.figures_are_against}", "Served", "Checkpoint"], rows)
