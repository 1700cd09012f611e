"""A line's reviews, taken into a data set."""

import io
from collections import Counter, defaultdict

import numpy as np
from PIL import Image

from woodqc.inspection.line import Line
from woodqc.inspection.result import Result
from woodqc.inspection.subject import Subject
from woodqc.records.index import newest_rows
from woodqc.records.indexer import index_all
from woodqc.records.reviews import Review
from woodqc.records.rows import Row
from woodqc.records.uploads import Upload, find_result, original
from woodqc.storage.store import RESULTS, Store
from woodqc_models.data.masks import Layer, layers_of
from woodqc_models.data.sheet import UNLABELLED, fold
from woodqc_models.labels.labelset import LabelSet
from woodqc_models.progress import track


def group_of(line: Line, name: str, sha256: str) -> str:
    """By the line's rule as it is now. A cell starts with a word of ours, so that it cannot start a formula."""
    item = line.item.item_of(name) if line.item else None
    return fold(f"item {line.name} {item}") if item else sha256


def collect(store: Store, line: Line, labels: LabelSet, segmenter: Subject | None) -> Counter[str]:
    """Gives how many photos met each fate."""
    index_all(store)
    reviewed = [row for row in newest_rows(store, line.name, having="reviewed") if row.review and row.sha256]
    items = defaultdict(list)
    for row in reviewed:
        items[group_of(line, row.name, row.sha256 or "")].append(row.sha256 or "")
    for group, photos in items.items():
        labels.unite(group, photos)

    # Oldest review first, so that the last word on the same bytes under two names holds.
    reviews = sorted(((row, row.review) for row in reviewed if row.review), key=lambda pair: pair[1].at)
    return Counter(_fate(store, line, labels, segmenter, *pair) for pair in track(reviews, "Collecting"))


def _fate(store: Store, line: Line, labels: LabelSet, segmenter: Subject | None, row: Row, review: Review) -> str:
    sha256, stamp = row.sha256 or "", f"review by {review.by}, {review.at:%Y-%m-%d %H:%M:%S.%f}"
    if not review.grade and review.mask_is_wrong is not False:
        return "gave neither a grade nor a sound mask"
    if not labels.admits(sha256, group_of(line, row.name, sha256)):
        return "are left out, for their item lies in another split"
    if sha256 in labels and labels[sha256].get("review") == stamp:
        return "were here already"
    result = find_result(store, Upload(f"{line.name}/{row.name}"), sha256)
    if not result or not (sha256 in labels or take(store, line, result, labels)):
        return "are gone from the store"

    cells = labels[sha256]
    cells["review"] = stamp
    if review.grade:
        cells |= {"grade": review.grade, "grade by": f"review by {review.by}"}
    # A mask made after the review is not the one that the person saw.
    is_confirmed = review.mask_is_wrong is False and row.inspected_at <= review.at
    if segmenter and result.defects and is_confirmed and cells["mask"] == UNLABELLED:
        credit = f"model {result.defects.model}, confirmed by {review.by}"
        if layers := _stored_layers(store, result, segmenter):
            cells |= {"mask": labels.add_mask(layers), "mask by": credit}
    return "are new or changed"


def take(store: Store, line: Line, result: Result, labels: LabelSet) -> bool:
    """Copy a result's photo into the data set, if it is still there."""
    name, sha256 = result.photo.name, result.photo.sha256 or ""
    group = group_of(line, name, sha256)
    if data := labels.admits(sha256, group) and original(store, result):
        labels.add(data, f"{line.name}/{name}", group)
    return bool(data)


def _stored_layers(store: Store, result: Result, subject: Subject) -> dict[str, Layer]:
    """Empty where the mask is gone, or is of other classes."""
    defects = result.defects
    if not (defects and defects.labels == subject.labels and (blob := store.read(f"{RESULTS}/{defects.mask}"))):
        return {}
    return layers_of(np.asarray(Image.open(io.BytesIO(blob.data))), subject.labels, subject)
