"""Label masks as they were drawn, prepared into one class id a pixel (the rot paper, section 2)."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.morphology import remove_small_holes, remove_small_objects

from woodqc.errors import WoodqcError, listed
from woodqc.inspection.photo import Pixels
from woodqc.inspection.subject import Subject
from woodqc.inspection.view import Size, View
from woodqc.names import is_passed_over

IGNORED = 255
"""The id of a pixel that neither trains nor counts."""

Layer = NDArray[np.bool_]


def read_mask(path: Path, subject: Subject, size: Size) -> Pixels:
    """The ids of labels."""
    drawn, rules, ids = subject.drawn, subject.masks, read_drawn(path, subject, size)
    if drawn != subject.labels or rules.cast or rules.ignore:
        targets = [
            IGNORED if name in rules.ignore else subject.labels.index(rules.cast.get(name, name)) for name in drawn
        ]
        ids = np.array(targets, np.uint8)[ids]
    return _without_specks(ids, subject) if rules.smallest else ids


def read_drawn(path: Path, subject: Subject, size: Size) -> Pixels:
    """The ids of drawn classes, from a picture of them or from a folder with one picture for each class."""
    if path.is_dir():
        return _flattened(_layers(path, subject, size), subject, size)
    return _ids(path, len(subject.drawn), size)


def layers_of(ids: Pixels, names: Sequence[str], subject: Subject) -> dict[str, Layer]:
    """As a person would draw them: sound wood lies under the defects too."""
    sound = subject.labels[subject.wood_ids[0]]
    wood = ids != names.index(subject.background) if subject.background else np.ones(ids.shape, bool)
    present = (index for index in np.unique(ids).tolist() if names[index] not in (sound, subject.background))
    return {sound: wood} | {names[index]: ids == index for index in present}


def letters(name: str) -> str:
    """A class's name as a file's: `Ingrowth/Crack` and `ingrowth_crack` are one."""
    return "".join(filter(str.isalnum, name.casefold()))


def view_mask(ids: Pixels, view: View) -> Pixels:
    image = Image.fromarray(ids)
    return np.asarray(image.resize(view.size, Image.Resampling.NEAREST, view.crop.box(image.size)))


def _open(path: Path, size: Size) -> Image.Image:
    try:
        with Image.open(path) as image:
            if image.size != size:
                raise WoodqcError(
                    f"the mask {path.name} is {image.width} x {image.height}, but its upright photo is "
                    f"{size[0]} x {size[1]}. Save the mask at the photo's size."
                )
            if image.format == "JPEG":
                raise WoodqcError(f"the mask {path.name} does not hold class ids. Save it as a grey or palette PNG.")
            return image.copy()
    except (OSError, Image.DecompressionBombError) as error:
        raise WoodqcError(f"the mask {path.name} cannot be read ({error}). Save it again as PNG.") from error


def _ids(path: Path, class_count: int, size: Size) -> Pixels:
    """A palette mask is read as its indices, whatever its colours."""
    ids = np.asarray(_open(path, size))
    if ids.ndim > 2:
        raise WoodqcError(f"the mask {path.name} does not hold class ids. Save it as a grey or palette PNG.")
    if ids.max() >= class_count:
        raise WoodqcError(
            f"the mask {path.name} holds the class id {ids.max()}, but the labels name only 0 to {class_count - 1}."
        )
    return ids.astype(np.uint8)


def _layers(folder: Path, subject: Subject, size: Size) -> dict[str, Layer]:
    layers: dict[str, Layer] = {}
    for path in sorted(path for path in folder.iterdir() if not is_passed_over(path.name)):
        names = [name for name in subject.drawn if letters(name) == letters(path.stem)]
        if len(names) != 1 or names[0] in layers:
            raise WoodqcError(
                f"{folder.name}/{path.name} must be the one picture of one class. "
                f"Name it for one of {listed(subject.drawn)}."
            )
        layers[names[0]] = _marked(_open(path, size))
    if not layers:
        raise WoodqcError(f"the mask folder {folder.name} holds no picture. Add one for each class that is drawn.")
    return layers


def _marked(image: Image.Image) -> Layer:
    """What is painted on a clear ground, or else what is not black. A soft edge counts from half its strength."""
    if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() == 0:
        strength = alpha
    else:
        is_grey = len(image.getbands()) == 1 and image.mode != "P"
        strength = np.asarray(image) if is_grey else np.asarray(image.convert("RGB")).max(2)
    return np.asarray(strength > strength.max() / 2)


def _flattened(layers: dict[str, Layer], subject: Subject, size: Size) -> Pixels:
    """Ids of drawn classes. The hierarchy decides between defects, and none lies outside the wood."""
    drawn, hierarchy = subject.drawn, subject.masks.hierarchy
    sound = subject.labels[subject.wood_ids[0]]
    ids = np.full(size[::-1], drawn.index(subject.labels[subject.outside_id]), np.uint8)
    wood = layers.get(sound, np.zeros(ids.shape, bool)) if subject.background else np.ones(ids.shape, bool)
    defects = [name for name in layers if name not in (sound, subject.background)]
    if defects and not wood.any():
        raise WoodqcError(f"its mask has defects but no '{sound}' for them to lie in. Draw that too.")
    overlap = np.sum([layers[name] for name in defects], 0) > 1
    if unranked := [name for name in defects if name not in hierarchy and (layers[name] & overlap).any()]:
        raise WoodqcError(f"{listed(unranked)} overlap other defects. Rank them in the recipe's masks.hierarchy.")
    ids[wood] = drawn.index(sound)
    for name in _least_first(defects, hierarchy):
        ids[layers[name] & wood] = drawn.index(name)
    return ids


def _without_specks(ids: Pixels, subject: Subject) -> Pixels:
    """A speck of a defect becomes sound wood, and a hole takes the class around it."""

    def cleaned(layer: Layer) -> Layer:
        largest = subject.masks.smallest - 1
        whole = remove_small_holes(layer, max_size=largest)
        kept: Layer = remove_small_objects(whole, max_size=largest, connectivity=2)  # Cracks run aslant.
        return kept

    wood = cleaned(ids != subject.outside_id) if subject.background else np.ones(ids.shape, bool)
    result = np.where(wood, subject.wood_ids[0], subject.outside_id).astype(np.uint8)
    for name in _least_first((subject.labels[index] for index in subject.defect_ids), subject.masks.hierarchy):
        if (layer := ids == subject.labels.index(name)).any():
            result[cleaned(layer) & wood] = subject.labels.index(name)
    result[ids == IGNORED] = IGNORED
    return result


def _least_first(names: Iterable[str], hierarchy: tuple[str, ...]) -> list[str]:
    return sorted(names, key=lambda name: -hierarchy.index(name) if name in hierarchy else -len(hierarchy))
