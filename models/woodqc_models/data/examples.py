"""Samples decoded once, as the network sees them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.subject import Subject
from woodqc.settings import usable_cores
from woodqc.storage.access import overlapped
from woodqc_models.data.dataset import Sample
from woodqc_models.data.masks import view_mask
from woodqc_models.progress import track


@dataclass(frozen=True)
class Examples:
    pixels: Pixels
    """Photos x height x width x RGB."""
    truths: Pixels
    """A grade index for each photo, or a mask."""

    def __len__(self) -> int:
        return len(self.pixels)


def load_examples(samples: Sequence[Sample], subject: Subject, scratch: Path) -> Examples:
    """The arrays are mapped from nameless files in `scratch`, so a data set may be larger than memory."""
    view = subject.view
    shape = len(samples), view.height, view.width
    pixels = _mapped((*shape, 3), scratch)
    truths = _mapped(shape if subject.task == "segment" else shape[:1], scratch)

    def load(index: int) -> None:
        pixels[index] = decode(samples[index].photo.read_bytes(), [view]).pixels(view)
        answer = samples[index].answer(subject)
        truths[index] = view_mask(answer, view) if answer.ndim else answer

    loading = overlapped(load, range(len(samples)), usable_cores())
    for _ in track(samples, "Decoding photos"):
        next(loading)
    return Examples(pixels, truths)


def _mapped(shape: tuple[int, ...], scratch: Path) -> Pixels:
    with tempfile.TemporaryFile(dir=scratch) as file:
        return np.memmap(file, np.uint8, "w+", shape=shape)
