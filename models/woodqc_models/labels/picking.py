"""Which of a line's photos to label next: the doubtful and the novel, and no two alike."""

import random
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from woodqc.inspection.line import LoadedLine
from woodqc.inspection.photo import decode
from woodqc.inspection.result import Result
from woodqc.inspection.subject import Task
from woodqc.records.index import newest_rows
from woodqc.records.indexer import index_all
from woodqc.records.picks import Pick
from woodqc.records.rows import Row
from woodqc.records.uploads import Upload, find_result, original
from woodqc.storage.access import overlapped
from woodqc.storage.store import Store
from woodqc_models.data.sheet import UNLABELLED
from woodqc_models.labels.collect import group_of
from woodqc_models.labels.labelset import LabelSet
from woodqc_models.progress import track

_NEWEST = 5000
_SHORTLIST = 3
# Hard photos teach most, but would make a poor yardstick. So those that will be held out are drawn at random.
_HELD_OUT_SHARE = 0.25
_NOVELTY_WEIGHT = 0.5


def pick(
    store: Store, loaded: LoadedLine, labels: LabelSet, task: Task, count: int, seed: int, at_random: bool
) -> list[Pick]:
    line, rng = loaded.line, random.Random(seed)
    index_all(store)
    rows = [row for row in islice(newest_rows(store, line.name), _NEWEST) if _lacks_label(row, labels, task)]
    rng.shuffle(rows := sorted(rows, key=lambda row: row.id))
    by_item = {group_of(line, row.name, row.sha256 or ""): row for row in {row.sha256: row for row in rows}.values()}
    training = [row for group, row in by_item.items() if labels.split_of(row.sha256 or "", group) == "train"]
    trains = {row.id for row in training}
    held_out = [row for row in by_item.values() if row.id not in trains]
    held_out = held_out[: max(round(count * _HELD_OUT_SHARE), count - len(training))]
    picks = [Pick(name=row.name, sha256=row.sha256, why="at random") for row in held_out]
    wanted = count - len(picks)
    if at_random or wanted >= len(training):
        return picks + [Pick(name=row.name, sha256=row.sha256, why="at random") for row in training[:wanted]]
    return _most_telling(store, loaded, training, task, wanted) + picks


def _lacks_label(row: Row, labels: LabelSet, task: Task) -> bool:
    is_graded = task == "grade" and row.review and row.review.grade
    in_set = (
        row.sha256 and row.sha256 in labels and labels[row.sha256]["grade" if task == "grade" else "mask"] != UNLABELLED
    )
    return bool(row.verdict and not is_graded and not in_set)


def _most_telling(store: Store, loaded: LoadedLine, rows: list[Row], task: Task, count: int) -> list[Pick]:
    found = overlapped(lambda row: find_result(store, Upload(f"{loaded.line.name}/{row.name}"), row.sha256), rows)
    pairs = [(row, result) for row, result in zip(rows, found, strict=True) if result]
    doubt = _ranks([_doubt(row, result, task) for row, result in pairs])
    novelty = _ranks([_novelty(result, task) for _, result in pairs])
    worth = doubt + _NOVELTY_WEIGHT * novelty

    model = next(model for model in loaded.models if model.manifest.task == task)
    view, shortlist, embeddings = loaded.view(model), [], []
    for index in track(np.argsort(-worth, kind="stable")[: _SHORTLIST * count].tolist(), "Looking for variety"):
        if data := original(store, pairs[index][1]):
            shortlist.append(index)
            embeddings.append(model.graph.run(decode(data, [view]).pixels(view))["embedding"])
    chosen = [shortlist[place] for place in spread_out(embeddings, worth[shortlist], count)]
    return [
        Pick(name=pairs[i][0].name, sha256=pairs[i][0].sha256, why="doubtful" if doubt[i] >= novelty[i] else "novel")
        for i in chosen
    ]


def spread_out(embeddings: Sequence[ArrayLike], worth: NDArray[np.float64], count: int) -> list[int]:
    """Each next one has the most worth times distance from the nearest that is chosen already."""
    if not embeddings:
        return []
    points = np.array(embeddings, float)
    points /= points.std(0) + 0.1 * points.std(0).mean() + 1e-9
    nearest, chosen = np.full(len(points), 1e9), list[int]()
    for _ in range(min(count, len(points))):
        merit = worth * nearest
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen


def _doubt(row: Row, result: Result, task: Task) -> float:
    """A grade's expected error. For a mask: a person's flag, and then how near a share lies to its limit."""
    if task == "segment" or not result.grade:
        return row.doubt + 2 * bool(row.review and row.review.mask_is_wrong)
    return sum(p * abs(rank - (row.grade_rank or 0)) for rank, p in enumerate(result.grade.probabilities.values()))


def _novelty(result: Result, task: Task) -> float:
    part = result.grade if task == "grade" else result.defects
    return (part and part.unfamiliarity) or 0


def _ranks(values: list[float]) -> NDArray[np.float64]:
    ranks: NDArray[np.float64] = stats.rankdata(values) / max(len(values), 1)
    return ranks
