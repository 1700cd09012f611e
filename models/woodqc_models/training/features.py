"""What a frozen encoder makes of each photo. It is computed once, and kept for all runs that share it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from woodqc.inspection.photo import decode
from woodqc_models.data.dataset import Sample
from woodqc_models.networks.grader import Grader
from woodqc_models.progress import track
from woodqc_models.recipe import Recipe
from woodqc_models.training.batches import Axes, Batch, Draws

Features = NDArray[np.float32]
"""Flips x photos x height x width x channels."""


@torch.no_grad()
def frozen_features(
    network: Grader, recipe: Recipe, samples: Sequence[Sample], flips: list[Axes], folder: Path
) -> Features:
    key = hashlib.sha256(repr([recipe.view, recipe.grader.pooling == "mean", flips]).encode())
    for weight in network.encoder.state_dict().values():
        key.update(weight.cpu().numpy().tobytes())
    key.update("".join(sample.digest for sample in samples).encode())
    path = folder / f"features-{key.hexdigest()[:16]}.npy"
    if not path.exists():
        unfinished, features = path.with_suffix(".part"), None
        network.eval()
        for index, sample in enumerate(track(samples, "Running the frozen encoder")):
            pixels = decode(sample.photo.read_bytes(), [recipe.view]).pixels(recipe.view)
            batch = torch.tensor(
                np.stack([np.flip(pixels, axes) for axes in flips]), device=network.encoder.mean.device
            )
            maps = network.features(batch).cpu().numpy()
            if features is None:
                shape = len(flips), len(samples), *maps.shape[1:]
                features = np.lib.format.open_memmap(unfinished, "w+", np.float32, shape)
            features[:, index] = maps
        del features  # Closes the file.
        unfinished.replace(path)
    loaded: Features = np.load(path, mmap_mode="r")
    return loaded


class FeatureBatches:
    def __init__(self, features: Features, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._features = features
        self._grades = np.array([sample.truth for sample in samples], np.uint8)
        self._draws = Draws(self._grades, recipe.training)
        self.per_epoch = self._draws.per_epoch

    def __getitem__(self, step: int) -> Batch:
        chosen, rng = self._draws[step]
        flips = rng.integers(len(self._features), size=len(chosen))
        return Batch(self._features[flips, chosen], self._grades[chosen])
