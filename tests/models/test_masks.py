import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from tasks.environment import ROOT
from woodqc.errors import WoodqcError
from woodqc_models.data.masks import IGNORED, read_mask
from woodqc_models.recipe import Recipe

PAPER = Recipe.read(ROOT / "models/recipes/papers/rot-upernet.toml").changed({"masks.smallest": 0})
SIZE = (12, 1)
LAYERS = {
    "Crosscut.png": ".##########.",
    "rot.png": "##..........",
    "Discoloration.PNG": ".##.........",
    "Rot(maybe).png": "..###.......",
    "Ingrowth_Crack.png": "....##......",
    "Pressure Wood.png": ".....##....#",
}
SAVED = {
    "white on black": lambda marks: Image.fromarray(marks * np.uint8(255)),
    "ones": lambda marks: Image.fromarray(marks.astype(np.uint8)),
    "one bit": Image.fromarray,
    "red on black": lambda marks: Image.fromarray(marks[..., None] * np.uint8([200, 0, 0])),
    "black on clear": lambda marks: Image.fromarray(marks[..., None] * np.uint8([0, 0, 0, 128])),
    "opaque RGBA": lambda marks: Image.fromarray(marks * np.uint8(255)).convert("RGBA"),
    "palette": lambda marks: Image.fromarray(marks * np.uint8(255)).quantize(2),
}


def drawn(folder, layers=LAYERS, saved=SAVED["white on black"]):
    for name, row in layers.items():
        saved(np.array([[mark == "#" for mark in row]])).save(folder / name)
    return folder


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_the_hierarchy_decides_and_no_defect_lies_outside_the_crosscut(tmp_path, saved):
    (tmp_path / "Thumbs.db").touch()
    expected = [0, 2, 4, IGNORED, IGNORED, 5, 3, 1, 1, 1, 1, 0]
    assert read_mask(drawn(tmp_path, saved=saved), PAPER, SIZE).tolist() == [expected]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"masks.cast": {"Rot(maybe)": "Rot"}}, 2),
        ({"masks.cast": {"Rot(maybe)": "Crosscut"}}, 1),
        ({"labels": [*PAPER.labels, "Rot(maybe)"]}, 6),
    ],
)
def test_rot_maybe_can_be_cast_or_kept(tmp_path, changes, expected):
    Image.fromarray(np.uint8([[0, 3, 4, 6]])).save(tmp_path / "ids.png")
    recipe = PAPER.changed({"masks.ignore": []} | changes)
    assert read_mask(tmp_path / "ids.png", recipe, (4, 1)).tolist() == [[0, expected, 3, 5]]


def test_specks_and_holes_go_but_a_slanting_crack_stays(tmp_path):
    clean = np.zeros((30, 30), np.uint8)
    clean[3:27, 3:27], clean[5:12, 5:12], clean[20:22, 5:7] = 1, 2, 2
    clean[range(14, 24), range(14, 24)] = 6
    drawing = clean.copy()
    drawing[0, 0], drawing[15, 5], drawing[8, 8], drawing[5, 20:23] = 1, 0, 1, 2
    Image.fromarray(drawing).save(tmp_path / "ids.png")
    found = read_mask(tmp_path / "ids.png", PAPER.changed({"masks.smallest": 4}), (30, 30))
    np.testing.assert_array_equal(found, np.minimum(clean, 5))


@pytest.mark.parametrize(
    ("layers", "changes", "cause"),
    [
        (LAYERS, {"masks.hierarchy": []}, "Rank them"),
        ({"Rot.png": "##.........."}, {}, "no 'Crosscut'"),
        (LAYERS | {"Rott.png": "##.........."}, {}, "Rott.png must be"),
        (LAYERS | {"ROT.bmp": "##.........."}, {}, "the one picture"),
        ({}, {}, "holds no picture"),
    ],
)
def test_an_ambiguous_drawing_is_refused(tmp_path, layers, changes, cause):
    with pytest.raises(WoodqcError, match=cause):
        read_mask(drawn(tmp_path, layers), PAPER.changed(changes), SIZE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"masks.ignore": []}, "is no label"),
        ({"masks.cast": {"Rot(maybe)": "Rot"}}, "both cast and ignored"),
        ({"masks.hierarchy": ["Rott"]}, "not among the drawn"),
    ],
)
def test_every_drawn_class_needs_one_fate(changes, cause):
    with pytest.raises(ValidationError, match=cause):
        PAPER.changed(changes)
