"""The one training loop, for both tasks and every head."""

import copy
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from woodqc.errors import WoodqcError
from woodqc.terminal import notes
from woodqc_models.data.dataset import DataSet
from woodqc_models.data.examples import load_examples
from woodqc_models.data.splits import require_splits
from woodqc_models.evaluation import metrics
from woodqc_models.networks.build import Network
from woodqc_models.networks.grader import Grader
from woodqc_models.progress import track
from woodqc_models.recipe import Recipe
from woodqc_models.training.batches import FLIPS, Batch, Batches, ahead
from woodqc_models.training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from woodqc_models.training.features import FeatureBatches, frozen_features
from woodqc_models.training.start import first_network
from woodqc_models.training.teacher import taught
from woodqc_models.training.trainer import Trainer, on_best_device

_SAVE_SECONDS = 60
# A checkpoint of gigabytes is saved less often, so that saving takes at most this part of the time.
_SAVE_SHARE = 0.05


def train(recipe: Recipe, data: DataSet, run: Path, home: Path | None = None) -> Checkpoint:
    """Train into the folder `run`, or carry on from where it was stopped.

    The candidates of a search name its folder as their `home`, and share its frozen features and its neighbours.
    """
    require_splits(data.splits, ["train", "val", "calibration"])
    checkpoint, home = _open_run(recipe, data, run), home or run
    if checkpoint.finished:
        return checkpoint
    data = taught(data, recipe, home)
    network = on_best_device(first_network(checkpoint, data, home))
    batches, validation = _feed(network, recipe, data, home)
    training = recipe.training
    trainer = Trainer(network, recipe, training.epochs * batches.per_epoch)
    for name, state in (checkpoint.state or {}).items():
        trainer.parts[name].load_state_dict(state)

    next_save = time.monotonic() + _SAVE_SECONDS
    while not checkpoint.finished:
        epoch, losses = checkpoint.step // batches.per_epoch + 1, []
        trainer.begin_epoch()
        steps = track(range(checkpoint.step, epoch * batches.per_epoch), f"Epoch {epoch}")
        for batch in ahead(batches.__getitem__, steps):
            if (now := time.monotonic()) > next_save:
                checkpoint.state = {name: part.state_dict() for name, part in trainer.parts.items()}
                checkpoint.save(run)
                next_save = now + max(_SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)
            losses.append(trainer.step(checkpoint.step, batch))
            checkpoint.step += 1
        report = f"Epoch {epoch}/{training.epochs}: loss {np.mean(losses):.4f}"
        checkpoint.finished = epoch == training.epochs
        if epoch % training.validate_every == 0 or checkpoint.finished:
            figures = trainer.validate(_in_order(validation, training.batch_size))
            _keep_best(checkpoint, trainer.candidate, figures, epoch)
            headline = metrics.HEADLINE[recipe.task]
            report += f", val loss {figures['loss']:.4f}, {headline} {figures[headline]:.4f}"
        if home == run:
            notes.print(report)
    checkpoint.state = None
    checkpoint.save(run)
    return checkpoint


def _keep_best(checkpoint: Checkpoint, network: Network, figures: metrics.Figures, epoch: int) -> None:
    training, headline = checkpoint.recipe.training, metrics.HEADLINE[checkpoint.recipe.task]
    name, sign = ("loss", -1) if training.monitor == "loss" else (headline, 1)
    if checkpoint.best_figures is None or sign * figures[name] >= sign * checkpoint.best_figures[name]:
        checkpoint.best_weights = copy.deepcopy(network.state_dict())
        checkpoint.best_figures, checkpoint.best_epoch = figures, epoch
    elif training.patience and epoch - checkpoint.best_epoch >= training.patience:
        checkpoint.finished = True


def _open_run(recipe: Recipe, data: DataSet, run: Path) -> Checkpoint:
    if not (run / FILE_NAME).exists():
        run.mkdir(parents=True, exist_ok=True)
        return Checkpoint(recipe, data.digest, learned_from=tuple(sorted(data.marks("train"))))
    checkpoint = load_checkpoint(run)
    if checkpoint.recipe != recipe or checkpoint.data_digest != data.digest:
        changed = "another recipe" if checkpoint.recipe != recipe else "other photos or labels"
        raise WoodqcError(f"{run} holds a run with {changed}. Choose another --out, or delete that folder.")
    return checkpoint


def _feed(network: Network, recipe: Recipe, data: DataSet, home: Path) -> tuple[Batches | FeatureBatches, Batch]:
    if isinstance(network, Grader) and recipe.encoder_is_frozen:
        features = frozen_features(network, recipe, data["train"], FLIPS[recipe.training.flips], home)
        held_out = frozen_features(network, recipe, data["val"], FLIPS["none"], home)[0]
        return FeatureBatches(features, data["train"], recipe), Batch(
            held_out, np.array([s.truth for s in data["val"]])
        )
    examples = load_examples(data["val"], recipe, home)
    return Batches(load_examples(data["train"], recipe, home), recipe), Batch(examples.pixels, examples.truths)


def _in_order(whole: Batch, size: int) -> Iterator[Batch]:
    for start in track(range(0, len(whole.truths), size), "Validating"):
        yield Batch(whole.inputs[start : start + size], whole.truths[start : start + size])
