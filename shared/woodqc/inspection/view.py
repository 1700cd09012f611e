"""The part of a photo that a model looks at, and at what size."""

import math
import sys
from typing import Literal, Self

from pydantic import Field, model_validator

from woodqc.documents import Document

Size = tuple[int, int]
"""Width and height, in pixels."""
Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
Resize = Literal["fast", "nearest", "bilinear", "bicubic", "opencv"]
"""`fast` is bicubic, from a photo that was reduced while it was decoded. The others start from all its pixels."""

# A JPEG decodes at a half, a quarter or an eighth of its size. Just missing a step would mean four times the pixels.
_FILL = 0.92


class Crop(Document):
    """Edges as fractions of the upright photo, so that a crop outlives a change of resolution."""

    left: float = Field(0, ge=0, le=1)
    top: float = Field(0, ge=0, le=1)
    right: float = Field(1, ge=0, le=1)
    bottom: float = Field(1, ge=0, le=1)

    @model_validator(mode="after")
    def _keeps_something(self) -> Self:
        if self.left >= self.right or self.top >= self.bottom:
            raise ValueError("left must be less than right, and top less than bottom")
        return self

    def box(self, size: Size) -> Box:
        width, height = size
        return (
            math.floor(self.left * width),
            math.floor(self.top * height),
            math.ceil(self.right * width),
            math.ceil(self.bottom * height),
        )


class View(Document):
    width: int = Field(ge=32, le=4096)
    height: int = Field(ge=32, le=4096)
    crop: Crop = Crop()
    resize: Resize = "fast"

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def photo_size(self) -> Size:
        """The smallest whole photo that fills this view, all but a little."""
        if self.resize != "fast":
            return sys.maxsize, sys.maxsize
        return (
            math.ceil(_FILL * self.width / (self.crop.right - self.crop.left)),
            math.ceil(_FILL * self.height / (self.crop.bottom - self.crop.top)),
        )
