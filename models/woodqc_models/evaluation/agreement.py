"""How far label sets and models agree with each other, on the photos that they share."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from woodqc.errors import WoodqcError
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc_models.data.dataset import Sample
from woodqc_models.data.masks import IGNORED
from woodqc_models.evaluation.predictions import Prediction, Predictor
from woodqc_models.evaluation.tally import Tally
from woodqc_models.progress import track

Rater = Sequence[Sample] | Predictor


def agreement(raters: Mapping[str, Rater], subject: Subject) -> dict[tuple[str, str], Tally]:
    """For each pair, the earlier rater stands for the truth. Photos are matched by content, whatever their names."""
    sets = {name: {s.content: s for s in rater} for name, rater in raters.items() if not callable(rater)}
    if not sets:
        raise WoodqcError("Models need photos to be compared on. Name a data set too.")
    first, *others = sets.values()
    shared = [sample for content, sample in first.items() if all(content in other for other in others)]
    if not shared:
        raise WoodqcError("The label sets have no photo in common. Each must label the same photo files.")

    def answer(name: str, sample: Sample) -> Pixels:
        if callable(rater := raters[name]):
            return rater(sample.photo.read_bytes()).answer
        return sets[name][sample.content].answer(subject)

    tallies = {pair: Tally(subject) for pair in itertools.combinations(raters, 2)}
    for sample in track(shared, "Comparing"):
        answers = {name: answer(name, sample) for name in raters}
        for (one, other), tally in tallies.items():
            is_known = answers[other] != IGNORED
            tally.add(np.where(is_known, answers[one], np.uint8(IGNORED)), Prediction(answers[other] * is_known))
    return tallies
