"""Photo bytes to upright sRGB pixels. Training and serving both come through here."""

import functools
import io
import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from kornia_rs import imgproc
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms

from woodqc.errors import InspectionError
from woodqc.inspection import formats
from woodqc.inspection.view import Size, View

Pixels = NDArray[np.uint8]

Image.MAX_IMAGE_PIXELS = formats.MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `formats` refuses these by name.

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    size: Size
    """The upright photo's full size."""
    image: Image.Image
    """The upright photo in sRGB, reduced to little more than its views need."""

    def pixels(self, view: View) -> Pixels:
        """A model's input: height x width x RGB."""
        box = view.crop.box(self.image.size)
        part = self.image if box == (0, 0, *self.image.size) else self.image.crop(box)
        if view.resize == "fast":  # Pillow's bicubic, several times as fast.
            return np.asarray(imgproc.resize(np.asarray(part), (view.height, view.width), "bicubic"))
        if view.resize == "opencv":
            return _sampled(np.asarray(part), view.size)
        return np.asarray(part.resize(view.size, Image.Resampling[view.resize.upper()]))


def decode(data: bytes, views: Sequence[View]) -> Photo:
    """Decode once, at the lowest resolution that serves all of `views`."""
    needed = max(view.photo_size[0] for view in views), max(view.photo_size[1] for view in views)
    try:
        return _decode(formats.open_image(data), needed)
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise InspectionError(
            "damaged", f"The photo is cut off or damaged ({error}). Save or upload it again."
        ) from error


def _decode(image: Image.Image, needed: Size) -> Photo:
    if image.format == "TIFF":
        image.load()  # Pillow turns a TIFF upright as it loads, and drops the orientation tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    size = image.size
    if orientation in (5, 6, 7, 8):
        size, needed = size[::-1], needed[::-1]
    profile = image.info.get("icc_profile")

    if min(image.width // needed[0], image.height // needed[1]) > 1:
        image.draft(None, needed)
    image = _eight_bit(image)
    if (factor := min(image.width // needed[0], image.height // needed[1])) > 1:
        image = image.reduce(factor)
    image = _srgb(image, profile)
    return Photo(size, image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image)


def _sampled(pixels: NDArray[Any], size: Size) -> Pixels:
    """Bilinear between the four nearest pixels alone, as OpenCV has it. Pillow would average all that it skips."""
    for axis, length in enumerate(size[::-1]):
        last = pixels.shape[axis] - 1
        places = np.clip((np.arange(length) + 0.5) * (last + 1) / length - 0.5, 0, last)
        near, weight = places.astype(np.intp), np.float32(places % 1).reshape(-1, *[1] * (2 - axis))
        pixels = pixels.take(near, axis) * (1 - weight) + pixels.take(np.minimum(near + 1, last), axis) * weight
    return np.asarray(pixels + 0.5, np.uint8)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Opaque RGB, grey or CMYK. What is transparent shows white."""
    image.load()
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=8)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or is for another colour space: viewers ignore those too."""
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
