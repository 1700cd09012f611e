"""The serving model against a candidate, on labelled photos that neither learned from."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from woodqc.errors import listed
from woodqc.inspection.line import LoadedLine
from woodqc.inspection.manifest import MARK_LENGTH
from woodqc.inspection.model import Model
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc.inspection.verdict import percent
from woodqc.records.index import newest_rows
from woodqc.records.indexer import index_all
from woodqc.records.uploads import Upload, find_result, original
from woodqc.service.shadow import Sighting, sightings_folder
from woodqc.storage.access import overlapped
from woodqc.storage.store import Store
from woodqc_models.data.dataset import read_dataset
from woodqc_models.evaluation.metrics import HEADLINE, brief
from woodqc_models.evaluation.predictions import served
from woodqc_models.evaluation.tally import Tally, interval
from woodqc_models.labels.collect import group_of

_FEWEST, _MOST = 30, 2000
_SHOWN = 10

Estimate = tuple[float, tuple[float, float]]
"""A figure, and its 95% interval."""


class Figure(BaseModel):
    serving: Estimate
    candidate: Estimate
    gain: Estimate
    """The candidate's less the serving model's, on the same draws of photos."""


class Disagreement(BaseModel):
    name: str
    label: str
    serving: str
    candidate: str


class Trial(BaseModel):
    serving: str
    candidate: str
    photos: int = 0
    figures: dict[str, Figure] = {}
    disagreements: list[Disagreement] = []
    live_verdicts: dict[str, int]
    """Among the newest photos that the candidate saw in shadow, reviewed or not."""
    objection: str | None = None


class _Case(NamedTuple):
    name: str
    group: str
    data: bytes
    truth: Pixels


def try_candidate(store: Store, loaded: LoadedLine, candidate: Model, dataset: Path | None) -> Trial:
    """Both models see each photo afresh, so a review from before the shadow began counts too."""
    serving = next((model for model in loaded.models if model.manifest.task == candidate.manifest.task), None)
    live = _live_verdicts(store, loaded.line.name, candidate)
    trial = Trial(serving=serving.reference if serving else "none", candidate=candidate.reference, live_verdicts=live)
    if not serving or serving.manifest.labels != candidate.manifest.labels:
        objection = f"The line has no model with the labels {listed(candidate.manifest.labels)} to compare with."
        return trial.model_copy(update={"objection": objection})

    subject = candidate.manifest.model_copy(update={"view": loaded.view(candidate)})
    seen = {mark for model in (serving, candidate) for mark in model.manifest.provenance.learned_from.split()}
    predictors = [served(model, loaded.line.crop) for model in (serving, candidate)]
    tallies, groups, apart = (Tally(subject), Tally(subject)), [], []
    for case in islice(_cases(store, loaded, subject, dataset, seen), _MOST):
        predictions = [predict(case.data) for predict in predictors]
        for tally, prediction in zip(tallies, predictions, strict=True):
            tally.add(case.truth, prediction)
        groups.append(case.group)
        one, other = (prediction.answer for prediction in predictions)
        if distance := float((one != other).mean() if one.ndim else abs(int(one) - int(other))):
            label, theirs, ours = (_in_words(answer, subject) for answer in (case.truth, one, other))
            apart.append((distance, Disagreement(name=case.name, label=label, serving=theirs, candidate=ours)))

    figures = _figures(tallies, groups) if groups else {}
    worst = [each for _, each in heapq.nlargest(_SHOWN, apart, key=lambda pair: pair[0])]
    found = {"photos": len(groups), "figures": figures, "disagreements": worst}
    return trial.model_copy(update=found | {"objection": _objection(len(groups), figures, subject)})


def _cases(store: Store, loaded: LoadedLine, subject: Subject, dataset: Path | None, seen: set[str]) -> Iterator[_Case]:
    """An item with a photo that either model learned from is left out whole."""
    line, taken = loaded.line, set(seen)
    splits = read_dataset(dataset, subject).splits if dataset else {}
    for sample in (sample for split, samples in splits.items() if split != "train" for sample in samples):
        if sample.content[:MARK_LENGTH] not in taken:
            taken.add(sample.content[:MARK_LENGTH])
            name = sample.row.get("name") or sample.row["image"]
            yield _Case(name, sample.group, sample.photo.read_bytes(), sample.answer(subject))
    if subject.task != "grade":
        return
    index_all(store)
    rows = [(row, row.sha256) for row in newest_rows(store, line.name, having="reviewed") if row.review and row.sha256]
    learned = {group_of(line, row.name, sha256) for row, sha256 in rows if sha256[:MARK_LENGTH] in seen}
    for row, sha256 in rows:
        group, grade = group_of(line, row.name, sha256), row.review and row.review.grade
        if grade in subject.labels and group not in learned and sha256[:MARK_LENGTH] not in taken:
            taken.add(sha256[:MARK_LENGTH])
            result = find_result(store, Upload(f"{line.name}/{row.name}"), sha256)
            if photo := result and original(store, result):
                yield _Case(row.name, group, photo, np.array(subject.labels.index(grade), np.uint8))


def _figures(tallies: tuple[Tally, Tally], groups: list[str]) -> dict[str, Figure]:
    (before, draws_before), (after, draws_after) = ((tally.figures(), tally.resampled(groups)[0]) for tally in tallies)
    return {
        name: Figure(
            serving=(before[name], interval(draws_before[name])),
            candidate=(after[name], interval(draws_after[name])),
            gain=(after[name] - before[name], interval(draws_after[name] - draws_before[name])),
        )
        for name in brief(before, tallies[0].subject)
        if name in after
    }


def _objection(photos: int, figures: dict[str, Figure], subject: Subject) -> str | None:
    if photos < _FEWEST:
        remedy = "Review more photos" if subject.task == "grade" else "Name a data set with masks, with --data"
        return f"Only {photos} labelled photos are new to both models, and {_FEWEST} are needed. {remedy}."
    headline = HEADLINE[subject.task]
    if figures[headline].gain[1][1] < 0 or ("mae" in figures and figures["mae"].gain[1][0] > 0):
        return "The candidate is measurably worse."
    return None


def _in_words(answer: Pixels, subject: Subject) -> str:
    return f"{percent(np.isin(answer, subject.defect_ids).mean())} defects" if answer.ndim else subject.labels[answer]


def _live_verdicts(store: Store, line: str, candidate: Model) -> Counter[str]:
    entries = heapq.nlargest(
        _MOST, store.entries(sightings_folder(line, candidate.reference)), key=lambda e: e.modified
    )
    blobs = filter(None, overlapped(store.read, [entry.path for entry in entries]))
    pairs = (
        (each.serving.outcome, each.candidate.outcome) for each in (Sighting.model_validate_json(b.data) for b in blobs)
    )
    return Counter(f"{one} stays" if one == other else f"{one} becomes {other}" for one, other in pairs)
