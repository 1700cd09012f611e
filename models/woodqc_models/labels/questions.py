"""The two kinds of choice in the rot paper: what an unsure area is (4.3), and which of two masks is better (4.4)."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from skimage import measure

from woodqc.errors import WoodqcError, listed
from woodqc.inspection.model import Model
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Box
from woodqc_models.data.dataset import DataSet, Sample
from woodqc_models.data.masks import IGNORED, read_drawn
from woodqc_models.evaluation.predictions import served
from woodqc_models.progress import track

Change = Callable[[Pixels], Pixels]
"""From a photo's mask, in drawn classes, to the mask that an option stands for."""


@dataclass(frozen=True)
class Option:
    caption: str
    """What the person sees."""
    meaning: str
    """What is recorded."""
    change: Change


@dataclass(frozen=True)
class Question:
    id: str
    """The same for as long as the photo's mask is, so that no question is asked twice."""
    sample: Sample
    options: tuple[Option, Option]
    focus: Box | None = None


def drawn_ids(sample: Sample, subject: Subject) -> Pixels:
    assert not isinstance(sample.truth, int | None)
    return read_drawn(sample.truth, subject, sample.size)


def unsure_areas(data: DataSet, subject: Subject, unsure: str, defect: str) -> Iterator[Question]:
    """One question for each connected area, a photo's largest first."""
    sound = subject.labels[subject.wood_ids[0]]
    if unknown := [name for name in (unsure, defect) if name not in subject.drawn]:
        raise WoodqcError(f"The recipe has no class {listed(unknown)}. Choose from {listed(subject.drawn)}.")

    @lru_cache(2)
    def areas(sample: Sample) -> Pixels:
        numbered: Pixels = measure.label(drawn_ids(sample, subject) == subject.drawn.index(unsure))
        return numbered

    def cast(sample: Sample, number: int, label: str, ids: Pixels) -> Pixels:
        return np.where(areas(sample) == number, np.uint8(subject.drawn.index(label)), ids)

    for sample in track(data.samples, "Finding the areas"):
        for area in sorted(measure.regionprops(areas(sample)), key=lambda area: -area.area):
            top, left, bottom, right = area.bbox
            one, other = (
                Option(label, f"{unsure} as {label}", partial(cast, sample, area.label, label))
                for label in (defect, sound)
            )
            yield Question(
                _id(sample, f"{unsure} {area.bbox} {area.area}"), sample, (one, other), (left, top, right, bottom)
            )


def duels(data: DataSet, subject: Subject, model: Model) -> list[Question]:
    """Largest disagreement first. Only training photos: a model's masks among the held-out would flatter it."""
    if model.manifest.labels != subject.labels or not set(subject.labels) <= set(subject.drawn):
        raise WoodqcError(f"The model's labels must be among the drawn classes, {listed(subject.drawn)}.")
    predict, as_drawn = served(model), np.array([subject.drawn.index(label) for label in subject.labels], np.uint8)

    def of_model(sample: Sample, ids: Pixels) -> Pixels:
        """Outside its crop the model has no opinion."""
        left, top, right, bottom = subject.view.crop.box(sample.size)
        window, changed = np.s_[top:bottom, left:right], ids.copy()
        changed[window] = as_drawn[predict(sample.photo.read_bytes()).answer[window]]
        return changed

    ranked = []
    for sample in track(data["train"], "Comparing the masks"):
        stored = drawn_ids(sample, subject)
        is_wood = sample.answer(subject) != (subject.outside_id if subject.background else IGNORED)
        if apart := (of_model(sample, stored) != stored).sum() / max(is_wood.sum(), 1):
            sides: dict[str, Change] = {"stored": np.copy, f"model {model.reference}": partial(of_model, sample)}
            one, other = [Option("This one", *side) for side in sides.items()][:: secrets.choice([1, -1])]
            ranked.append((apart, Question(_id(sample, model.reference), sample, (one, other))))
    return [question for _, question in sorted(ranked, key=lambda pair: -pair[0])]


def _id(sample: Sample, topic: str) -> str:
    return hashlib.sha256(f"{sample.content} {sample.row['mask']} {topic}".encode()).hexdigest()[:20]
