"""A grid search: every candidate trains, and the one with the best figure on `val` becomes the run."""

import hashlib
from pathlib import Path

from woodqc.errors import WoodqcError
from woodqc.terminal import notes
from woodqc_models.data.dataset import DataSet
from woodqc_models.evaluation.metrics import HEADLINE
from woodqc_models.recipe import Recipe
from woodqc_models.training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from woodqc_models.training.loop import train
from woodqc_models.training.trainer import DivergedError


def search(recipe: Recipe, data: DataSet, run: Path, home: Path | None = None) -> Checkpoint:
    """Finished candidates are kept, so a stopped or widened search trains only what is new."""
    if (run / FILE_NAME).exists() and not _folder(run, load_checkpoint(run).recipe).exists():
        raise WoodqcError(f"{run} holds a run with another recipe. Choose another --out, or delete that folder.")
    headline, scores = HEADLINE[recipe.task], {}
    for point in recipe.grid():
        candidate = recipe.changed(point | {"search": {}})
        folder, settings = _folder(run, candidate), ", ".join(f"{key} = {value}" for key, value in point.items())
        try:
            scores[folder] = (train(candidate, data, folder, home or run).best_figures or {})[headline]
            notes.print(f"{settings}: val {headline} {scores[folder]:.4f}")
        except DivergedError:
            notes.print(f"{settings}: diverged")
    if not scores:
        raise WoodqcError("Every candidate diverged. Try lower values of training.learning_rate.")
    best = load_checkpoint(max(scores, key=scores.__getitem__))
    best.save(run)
    return best


def _folder(run: Path, candidate: Recipe) -> Path:
    return run / "candidates" / hashlib.sha256(candidate.model_dump_json().encode()).hexdigest()[:12]
