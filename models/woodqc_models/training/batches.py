"""Training batches. Each depends on the seed and its step alone, so a resumed run sees the same ones."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from woodqc.inspection.photo import Pixels
from woodqc_models.data.examples import Examples
from woodqc_models.recipe import Patches, Recipe, Training

Axes = tuple[int, ...]

FLIPS: dict[str, list[Axes]] = {"none": [()], "horizontal": [(), (1,)], "both": [(), (1,), (0,), (0, 1)]}


class Batch(NamedTuple):
    inputs: NDArray[Any]
    """Photos, or their frozen features."""
    truths: Pixels
    tints: NDArray[np.float32] | None = None
    """For each photo, a factor for its contrast and one for each colour."""

    def on(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Photos travel as bytes, and are tinted where the network is."""
        inputs, truths = (torch.tensor(part, device=device) for part in (self.inputs, self.truths))
        if self.tints is not None:
            inputs, tints = inputs.float(), torch.tensor(self.tints, device=device)[:, None, None]
            inputs.lerp_(inputs.mean((1, 2, 3), keepdim=True), 1 - tints[..., :1]).mul_(tints[..., 1:]).clamp_(0, 255)
        return inputs, truths.long()


class Draws:
    """Which photos each step takes. An epoch has one draw for each photo."""

    def __init__(self, truths: Pixels, training: Training) -> None:
        self._truths, self._training = truths, training
        self._order = lru_cache(1)(self._epoch_order)
        self.per_epoch = math.ceil(len(truths) / training.batch_size)

    def __getitem__(self, step: int) -> tuple[NDArray[np.intp], np.random.Generator]:
        """The photos, and a source of chance for all else about this step."""
        size = self._training.batch_size
        epoch, batch = divmod(step, self.per_epoch)
        chosen = self._order(epoch).take(np.arange(size) + batch * size, mode="wrap")
        return chosen, np.random.default_rng([self._training.seed, 1, step])

    def _epoch_order(self, epoch: int) -> NDArray[np.intp]:
        rng = np.random.default_rng([self._training.seed, 0, epoch])
        order = rng.permutation(len(self._truths))
        if not self._training.balanced:
            return order
        grades = np.unique(self._truths)
        each = math.ceil(len(order) / len(grades))
        return rng.permutation(np.concatenate([np.resize(order[self._truths[order] == g], each) for g in grades]))


class Batches:
    """Photos or patches, flipped and with their colours varied."""

    def __init__(self, examples: Examples, recipe: Recipe) -> None:
        self._examples, self._training = examples, recipe.training
        self._draws = Draws(examples.truths, recipe.training)
        self._photos_with = _photos_by_defect(examples, recipe) if recipe.training.patches else {}
        self.per_epoch = self._draws.per_epoch

    def __getitem__(self, step: int) -> Batch:
        chosen, rng = self._draws[step]
        pixels, truths = zip(*(self._flip(*self._example(index, rng), rng) for index in chosen), strict=True)
        return Batch(np.stack(pixels), np.stack(truths), _tints(len(chosen), self._training.colour_jitter, rng))

    def _example(self, index: int, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        if self._training.patches:
            return self._patch(index, self._training.patches, rng)
        return self._examples.pixels[index], self._examples.truths[index]

    def _patch(self, index: int, patches: Patches, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        shape = np.array(self._examples.truths.shape[1:])
        centre = rng.integers(shape)
        if self._photos_with and rng.random() < patches.on_defects:
            # The square root favours rare defects, short of learning their few photos by heart.
            weights = np.sqrt([len(photos) for photos in self._photos_with.values()])
            defect = rng.choice(list(self._photos_with), p=weights / weights.sum())
            index = rng.choice(self._photos_with[defect])
            spot = rng.choice(np.flatnonzero(self._examples.truths[index] == defect))
            centre = np.array(divmod(spot, shape[1])) + rng.integers(-patches.size // 3, patches.size // 3, 2)
        stretch = patches.stretch ** rng.uniform(-1, 1, 2) if patches.stretch > 1 else 1
        sides = np.minimum(np.rint(patches.size * stretch).astype(int), shape)
        top, left = np.clip(centre - sides // 2, 0, shape - sides)
        window = index, slice(top, top + sides[0]), slice(left, left + sides[1])
        return (
            _squared(self._examples.pixels[window], patches.size, Image.Resampling.BICUBIC),
            _squared(self._examples.truths[window], patches.size, Image.Resampling.NEAREST),
        )

    def _flip(self, pixels: Pixels, truth: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        flips = FLIPS[self._training.flips]
        axes = flips[rng.integers(len(flips))]
        return np.flip(pixels, axes), np.flip(truth, axes) if truth.ndim else truth


def _squared(pixels: Pixels, side: int, resampling: Image.Resampling) -> Pixels:
    return np.asarray(Image.fromarray(pixels).resize((side, side), resampling))


def _photos_by_defect(examples: Examples, recipe: Recipe) -> dict[int, NDArray[np.intp]]:
    areas = np.array([np.bincount(mask.ravel(), minlength=256) for mask in examples.truths])
    return {defect: np.flatnonzero(areas[:, defect]) for defect in recipe.defect_ids if areas[:, defect].any()}


def _tints(count: int, strength: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Vary contrast, brightness and, by a third as much, colour balance."""
    contrast, brightness = rng.uniform(1 - strength, 1 + strength, (2, count, 1))
    balance = rng.uniform(1 - strength / 3, 1 + strength / 3, (count, 3))
    return np.hstack([contrast, brightness * balance]).astype(np.float32)


def ahead(fetch: Callable[[int], Batch], steps: Iterable[int]) -> Iterator[Batch]:
    """The next batch is cut while the network works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = (pool.submit(fetch, step) for step in steps)
        for batch, _ in itertools.pairwise(itertools.chain(coming, [Future[Batch]()])):
            yield batch.result()
