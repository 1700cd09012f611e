"""The correction loop, played with the product's own commands: train, serve, pick, review, retrain, shadow, promote.

python -m benchmarks.loop BOARDS

The photos' stored grades stand in for a reviewer. Exits with 1 unless test QWK rises with the picked photos.
"""

import contextlib
import io
import json
import random
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx2
import tomli_w

from woodqc.cli.app import app
from woodqc.errors import WoodqcError
from woodqc.files import write_whole
from woodqc.service.handler import Handler
from woodqc.service.lines import Lines
from woodqc.settings import read_settings
from woodqc.storage.folder import FolderStore
from woodqc.web.server import running
from woodqc_models.data.dataset import read_dataset
from woodqc_models.labels.labelset import sheet_bytes
from woodqc_models.recipe import Recipe

SEEDS = (0, 1, 2)
# At half the size, and with most of the encoder frozen, so that nine trainings fit into twenty minutes on one core.
SMALL = {
    "view": {"width": 306, "height": 112},
    "network.start_from": None,
    "network.frozen_to": 8,
    "training.epochs": 5,
}


@dataclass(frozen=True)
class Sizes:
    first: int = 300
    held_out: int = 60
    """Of `val`, and of `calibration`."""
    served: int = 700
    picked: int = 200
    in_shadow: int = 60


def woodqc(*arguments):
    with contextlib.redirect_stdout(printed := io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)):
        app(list(map(str, arguments)), standalone_mode=False)
    return printed.buffer.getvalue().decode().strip()


@contextlib.contextmanager
def api(store):
    opened = FolderStore(store)
    handler = Handler(opened, Lines(opened, read_settings().threads))
    with running(handler, "127.0.0.1", 0) as address, httpx2.Client(base_url=f"{address}/api/lines/mill/") as client:
        yield client
    handler.shadows.wait()


def send(client, samples):
    for sample in samples:
        client.post("photos", params={"name": sample.photo.name}, content=sample.photo.read_bytes()).raise_for_status()


def review(client, samples):
    for sample in samples:
        photo = {"name": sample.photo.name, "sha256": sample.content}
        client.post("reviews", params=photo, json={"grade": sample.row["grade"]}).raise_for_status()


def model_from(mill, run, *options):
    """Train, export and publish. Gives the model file and its reference."""
    woodqc("train", mill / "recipe.toml", mill / "data", "--out", mill / run, *options)
    woodqc("export", mill / run, mill / "data", "--out", file := mill / f"{run}.onnx")
    return file, woodqc("model", "publish", file, "--store", mill / "store")


def play(recipe, folder, sizes, seed, scratch, arms=("picked", "random")):
    """Test QWK of the first model and after each arm's retraining, and whether each arm's model was promoted."""

    def on_test(file):
        return json.loads(woodqc("evaluate", file, folder, "--json", "--out", scratch / "reports"))["figures"]["qwk"]

    data, rng, mill = read_dataset(folder, recipe), random.Random(seed), scratch / "first"
    pool = rng.sample(data["train"], sizes.first + sizes.served + sizes.in_shadow)
    first, served, later = pool[: sizes.first], pool[sizes.first : -sizes.in_shadow], pool[-sizes.in_shadow :]
    # Three of the test photos too, or the data set would draw a test split from the first ones.
    chosen = {"train": first, "test": data["test"][:3]} | {s: data[s][: sizes.held_out] for s in ("val", "calibration")}
    rows = [
        {"image": str(s.photo.resolve()), "grade": s.row["grade"], "split": k}
        for k, part in chosen.items()
        for s in part
    ]
    with write_whole(mill / "data/labels.csv") as sheet:
        sheet.write(sheet_bytes(rows))
    settings = recipe.changed({"training.seed": seed}).model_dump(mode="json", exclude_none=True)
    (mill / "recipe.toml").write_text(tomli_w.dumps(settings))

    file, reference = model_from(mill, "one")
    figures, promoted = {"first": on_test(file)}, {}
    (mill / "line.toml").write_text(tomli_w.dumps({"name": "mill", "grader": reference}))
    woodqc("line", "apply", mill / "line.toml", "--store", mill / "store")
    with api(mill / "store") as client:
        send(client, served)

    for arm in arms:
        own = shutil.copytree(mill, scratch / arm)
        store = "--store", own / "store"
        how = "--count", sizes.picked, "--seed", seed, *(["--random"] if arm == "random" else [])
        woodqc("labels", "pick", own / "data", "--line", "mill", *store, *how)
        with api(own / "store") as client:
            names = {row["name"] for row in client.get("picks").json()["rows"]}
            review(client, [sample for sample in served if sample.photo.name in names])
        woodqc("labels", "collect", own / "data", "--line", "mill", *store)
        file, reference = model_from(own, "two", "--from", own / "one")
        figures[arm] = on_test(file)
        woodqc("line", "shadow", "mill", reference, *store)
        with api(own / "store") as client:
            send(client, later)
            review(client, later)
        with contextlib.suppress(WoodqcError):
            woodqc("line", "promote", "mill", *store)
        promoted[arm] = reference in woodqc("line", "show", "mill", *store)
    return figures, promoted


def main(boards):
    recipe, found = Recipe.read(Path("models/recipes/boards-grader.toml")).changed(SMALL), []
    print("| Seed | First model | With picked photos | With random ones |\n| --- | --- | --- | --- |")
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            figures, promoted = play(recipe, boards, Sizes(), seed, Path(scratch))
        found.append(figures)
        cells = (f"{qwk:.3f}{'' if promoted.get(arm, True) else ', refused'}" for arm, qwk in figures.items())
        print(f"| {seed} | {' | '.join(cells)} |", flush=True)
    means = {arm: statistics.mean(figures[arm] for figures in found) for arm in found[0]}
    print(f"| mean | {' | '.join(f'{qwk:.3f}' for qwk in means.values())} |")
    return int(means["picked"] <= means["first"])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
