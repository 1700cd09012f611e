"""The grading paper's heads, links and formulations on both real sets, beside the default recipe.

python -m benchmarks.methods BOARDS LEAVES

Prints the table of docs/methods.md. Runs are kept in runs/, so a second call trains only what is missing.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from woodqc.inspection.grade import median_grade
from woodqc.inspection.model import load_model
from woodqc.settings import read_settings
from woodqc.starters import load_starter
from woodqc_models.data.dataset import read_dataset
from woodqc_models.evaluation.predictions import Prediction, served
from woodqc_models.evaluation.tally import Tally, evaluate
from woodqc_models.export.model_file import export
from woodqc_models.recipe import Recipe
from woodqc_models.training.features import frozen_features
from woodqc_models.training.loop import train
from woodqc_models.training.search import search

RECIPES, RUNS = Path("models/recipes"), Path("runs")
FIGURES = {"qwk": "QWK", "accuracy": "CCR", "min_sensitivity": "MS", "one_off": "1-off", "mae": "MAE"}
LINKS = ("logit", "probit", "cloglog")
# Formulation B's thresholds all lie between 0 and 1, so it needs steeper slopes.
SLOPES = {"A": [1], "B": [10, 30], "C": [3, 10]}
NARROW = {
    "network": {"frozen_to": 16},
    "training.flips": "none",
    "training.epochs": 30,
}
METHODS = {
    "nominal": {"head": "nominal"},
    **{f"binary decomposition, {loss.upper()}": {"head": "obd", "loss": loss} for loss in ("mse", "mae")},
    **{f"CLM {link}, {form}": {"link": link, "formulation": form} for form in SLOPES for link in LINKS},
    **{f"CLM logit, A, {kind} kappa loss": {"loss": f"{kind}-kappa"} for kind in ("linear", "quadratic")},
}


def narrow(paper, subject, method):
    """The paper's training, on the mean of a frozen ResNet-18's map and with one hidden layer."""
    grid = {"training.learning_rate": [1e-3, 1e-2]}
    if "formulation" in method:
        grid["grader.slope"] = SLOPES[method["formulation"]]
    grader = {"pooling": "mean", "dense": [64], "dropout": 0.3} | method
    same_photos = subject.model_dump(include={"name", "labels", "view", "source"})
    return paper.changed(NARROW | same_photos | {"grader": grader, "search": grid})


@torch.no_grad()
def on_frozen_features(checkpoint, samples, home):
    recipe, network = checkpoint.recipe, checkpoint.best_network()
    features = torch.tensor(frozen_features(network, recipe, samples, [()], home)[0])
    tally = Tally(recipe)
    for sample, p in zip(samples, network.head.probabilities(network.from_features(features)).numpy(), strict=True):
        tally.add(sample.answer(recipe), Prediction(np.array(median_grade(p)), p))
    return tally


def default_model(recipe, data):
    threads = read_settings().threads
    if recipe.name == "boards-grader":
        return load_starter("boards", threads).grader
    run = RUNS / recipe.name
    if not (file := run / f"{recipe.name}.onnx").exists():
        file.write_bytes(export(train(recipe, data, run).source(), data, ["int8", "fp32"], threads))
    return load_model(file.read_bytes(), threads)


def cells(tally, samples):
    figures, (intervals, _) = tally.figures(), tally.intervals([sample.group for sample in samples])
    low, high = intervals["qwk"]
    return [f"{figures['qwk']:.3f} ({low:.2f} to {high:.2f})", *(f"{figures[name]:.2f}" for name in list(FIGURES)[1:])]


def column(name, folder):
    default, paper = (Recipe.read(RECIPES / file) for file in (f"{name}-grader.toml", "papers/grading-vgg16.toml"))
    data, home = read_dataset(folder, default), RUNS / f"{name}-methods"
    test, tallies = data["test"], {}
    for title, method in METHODS.items():
        print(f"{name}: {title}", file=sys.stderr)
        best = search(narrow(paper, default, method), data, home / "-".join(method.values()), home)
        tallies[title] = on_frozen_features(best, test, home)
    if name == "leaves":
        run = RUNS / paper.name
        tallies["the paper's VGG-16: logit, C"] = on_frozen_features(train(paper, data, run), test, run)
    tallies["**default recipe, as served**"] = evaluate(served(default_model(default, data)), default, test)
    return {title: cells(tally, test) for title, tally in tallies.items()}


def main(boards, leaves):
    columns = {"boards": column("boards", boards), "leaves": column("leaves", leaves)}
    heads = [f"{name} QWK" if title == "QWK" else title for name in columns for title in FIGURES.values()]
    rows = [["Method", *heads], ["---"] * (len(heads) + 1)]
    for title in columns["leaves"]:
        rows.append([title, *(cell for found in columns.values() for cell in found.get(title, [""] * len(FIGURES)))])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else __doc__)
