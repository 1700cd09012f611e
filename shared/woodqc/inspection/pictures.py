"""The three pictures of a result: mask, overlay and saliency."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from woodqc.inspection.familiarity import Floats
from woodqc.inspection.photo import Photo, Pixels
from woodqc.inspection.png import indexed_png
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Crop

_PREVIEW_SIDE = 1280
_SALIENCY_SIDE = 640
# Okabe and Ito's colours, which colour-blind people can tell apart, and then three of Paul Tol's.
_DEFECT_COLOURS = [
    (0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233),
    (240, 228, 66), (230, 159, 0), (51, 34, 136), (136, 34, 85), (17, 119, 51),
]  # fmt: skip
_TINT, _LAYER_OPACITY = 90, 130
_HEAT = (0, 90, 255)
_HEAT_OPACITY = 190


def defect_colour(rank: int) -> tuple[int, int, int]:
    return _DEFECT_COLOURS[rank % len(_DEFECT_COLOURS)]


def as_css(colour: Sequence[int]) -> str:
    return "#" + bytes(colour).hex()


def preview(photo: Photo) -> Image.Image:
    factor = math.ceil(max(photo.image.size) / _PREVIEW_SIDE)
    return photo.image.reduce(factor) if factor > 1 else photo.image


def mask_file(ids: Pixels, subject: Subject) -> bytes:
    return indexed_png(ids, _palette(subject))


def overlay(base: Image.Image, ids: Pixels, subject: Subject) -> Image.Image:
    """Defects tinted lightly, so that the wood still shows, and outlined."""
    small = Image.fromarray(ids).resize(base.size, Image.Resampling.NEAREST)
    ids, opacity = np.asarray(small), np.asarray(small.point(_marks(subject.defect_ids, _TINT)))
    edge = np.zeros(ids.shape, bool)
    edge[1:-1] = ids[:-2] != ids[2:]
    edge[:, 1:-1] |= ids[:, :-2] != ids[:, 2:]
    small.putpalette(_palette(subject))
    picture = base.copy()
    picture.paste(small.convert("RGB"), mask=Image.fromarray(opacity | (edge & (opacity > 0)) * np.uint8(255)))
    return picture


def mask_layer(mask: bytes, defect_ids: list[int]) -> bytes:
    """A stored mask, with all but its defects transparent, to lay over the full-size photo."""
    image = Image.open(io.BytesIO(mask))
    return indexed_png(np.asarray(image), bytes(image.getpalette() or ()), _marks(defect_ids, _LAYER_OPACITY))


def saliency(base: Image.Image, heat: Floats, crop: Crop) -> Image.Image:
    """The map in blue, which wood never is, scaled to its own peak. It is coarse, so a small picture shows it all."""
    picture = base.reduce(max(1, round(max(base.size) / _SALIENCY_SIDE)))
    left, top, right, bottom = box = crop.box(picture.size)
    opacity = Image.fromarray((heat * (_HEAT_OPACITY / max(float(heat.max()), 1e-20))).astype(np.uint8))
    opacity = opacity.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    picture.paste(Image.new("RGB", opacity.size, _HEAT), box, opacity)  # Faster than pasting the colour itself.
    return picture


def jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85, comment=b"")
    return file.getvalue()


def _palette(subject: Subject) -> bytes:
    """Background is black, sound wood grey, and each defect has its colour."""
    palette = np.zeros((256, 3), np.uint8)
    palette[subject.wood_ids[0]] = 64
    palette[subject.defect_ids] = [defect_colour(rank) for rank in range(len(subject.defect_ids))]
    return palette.tobytes()


def _marks(ids: list[int], value: int) -> bytes:
    marks = np.zeros(256, np.uint8)
    marks[ids] = value
    return marks.tobytes()
