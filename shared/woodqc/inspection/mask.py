"""From a segmenter's coarse class scores to a mask of the photo's size, and its shares."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from woodqc.inspection.familiarity import Floats
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Box, Size

_CHUNK_PIXELS = 1 << 16


def full_mask(scores: Floats, size: Size, box: Box, subject: Subject) -> Pixels:
    """Class ids for the whole photo, from the scores for the part within `box`."""
    left, top, right, bottom = box
    ids = enlarged_argmax(scores, (right - left, bottom - top))
    if box == (0, 0, *size):
        return ids
    return np.pad(ids, ((top, size[1] - bottom), (left, size[0] - right)), constant_values=subject.outside_id)


def defect_shares(ids: Pixels, box: Box, subject: Subject) -> tuple[dict[str, float], float]:
    """Each defect's share of the wood, and the wood's share of what the model saw."""
    left, top, right, bottom = box
    counts = Image.fromarray(ids[top:bottom, left:right]).histogram()
    wood = sum(counts[index] for index in subject.wood_ids)
    shares = {subject.labels[index]: counts[index] / max(wood, 1) for index in subject.defect_ids}
    return shares, wood / sum(counts)


def enlarged_argmax(scores: Floats, size: Size) -> Pixels:
    """The argmax of bilinearly enlarged scores, without enlarging them all.

    A cell lies between four neighbouring scores. A class that wins at all four corners wins at every blend
    of them, so only the few cells that an edge runs through are interpolated.
    """
    scores = np.pad(scores, ((0, 0), (0, 1), (0, 1)), mode="edge")
    winners = _argmax(scores)
    corner = winners[:-1, :-1]
    row_counts, rows, row_weights = _cells(corner.shape[0], size[1])
    column_counts, columns, column_weights = _cells(corner.shape[1], size[0])
    ids: Pixels = corner.repeat(column_counts, 1).repeat(row_counts, 0)

    mixed = (corner != winners[1:, :-1]) | (corner != winners[:-1, 1:]) | (corner != winners[1:, 1:])
    cells = np.argwhere(mixed & np.outer(row_counts > 0, column_counts > 0))
    step = max(1, _CHUNK_PIXELS // (rows.shape[1] * columns.shape[1]))
    for start in range(0, len(cells), step):
        y, x = cells[start : start + step].T
        corners = scores[:, y[:, None, None] + [[0], [1]], x[:, None, None] + [0, 1]]
        blended = row_weights[y] @ corners @ column_weights[x].transpose(0, 2, 1).copy()
        ids.put(rows[y][:, :, None] * size[0] + columns[x][:, None, :], _argmax(blended))
    return ids


def _argmax(planes: Floats) -> Pixels:
    """Along the first axis, where NumPy's own would copy everything and go through it a few values at a time."""
    best, ids = planes.max(0), np.zeros(planes.shape[1:], np.uint8)
    is_open = np.ones(ids.shape, bool)
    for plane in planes[:-1]:
        is_open &= plane < best
        ids += is_open
    return ids


def _cells(cell_count: int, length: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Along one axis: each cell's number of pixels, those pixels, and their weights for its two ends.

    A cell with fewer pixels than the widest repeats its last one, so that all have the same shape.
    """
    position = np.clip((np.arange(length) + 0.5) * cell_count / length - 0.5, 0, cell_count - 1)
    counts = np.bincount(position.astype(np.intp), minlength=cell_count)
    ends = counts.cumsum()[:, None]
    pixels = np.minimum(ends - counts[:, None] + np.arange(counts.max()), ends - 1)
    far = position[pixels] % 1
    return counts, pixels, np.stack([1 - far, far], -1).astype(np.float32)
