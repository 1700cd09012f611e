"""Faults of the lamp or the camera, which a technician can mend once they are named."""

from typing import NamedTuple

import numpy as np

from woodqc.documents import Document
from woodqc.inspection.photo import Pixels


class Exposure(NamedTuple):
    brightness: float
    """The mean level, 0 to 1."""
    glare: float
    """The share of pixels that are burnt out."""
    sharpness: float
    """The mean curvature between neighbouring pixels, over the mean level."""
    colour: float
    """The mean difference between channels, over the mean level."""


def measure_exposure(pixels: Pixels) -> Exposure:
    red, green, blue = pixels[1:-1:4].transpose(2, 0, 1).astype(np.int16, order="C")
    above, below = pixels[:-2:4, 1:-1, 1], pixels[2::4, 1:-1, 1]
    curvature = 4 * green[:, 1:-1] - green[:, :-2] - green[:, 2:] - above - below
    level = float(green.mean())
    return Exposure(
        brightness=level / 255,
        glare=float((green >= 250).mean()),
        sharpness=float(np.abs(curvature).mean()) / (level + 1),
        colour=float((np.abs(red - green) + np.abs(blue - green)).mean()) / (level + 1),
    )


class Conditions(Document):
    """The least, the median and the most of each measure among the training photos."""

    least: Exposure
    median: Exposure
    most: Exposure

    def fault(self, exposure: Exposure) -> str | None:
        """The margins are wide: this names gross faults, and leaves subtle ones to the familiarity check."""
        if exposure.brightness < self.least.brightness / 2:
            return "The photo is too dark. Check the lamp and the lens."
        if exposure.glare > self.most.glare + 0.1:
            return "The photo is overexposed. Check the lamp and the exposure time."
        if exposure.colour < self.least.colour / 5:
            return "The photo is grey, but the model learned from colour photos. Check the camera's mode."
        if exposure.sharpness < self.least.sharpness / 2:
            return "The photo is blurred. Check the focus, and that the piece lies still."
        return None
