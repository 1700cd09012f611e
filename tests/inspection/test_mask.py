import io

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from woodqc.inspection.mask import defect_shares, enlarged_argmax, full_mask
from woodqc.inspection.pictures import mask_file, mask_layer
from woodqc.inspection.subject import Subject

sides = st.integers(1, 12)


def subject(**more):
    return Subject(name="m", task="segment", labels=["a", "b", "c"], view={"width": 32, "height": 32}, **more)


@given(st.integers(0, 99), st.integers(2, 6), sides, sides, st.integers(1, 150), st.integers(1, 150))
def test_enlarging_only_the_edges_equals_enlarging_everything(seed, classes, rows, columns, width, height):
    scores = np.random.default_rng(seed).normal(size=(classes, rows, columns)).astype(np.float32)
    scores[0] += 1.5
    whole = torch.nn.functional.interpolate(torch.tensor(scores)[None], (height, width), mode="bilinear")[0].numpy()
    chosen = np.take_along_axis(whole, enlarged_argmax(scores, (width, height))[None], 0)[0]
    np.testing.assert_allclose(chosen, whole.max(0), atol=1e-4)


def test_shares_are_of_the_wood_where_there_is_a_background():
    logs, ids = subject(background="a"), np.array([[0, 0, 0, 0], [1, 1, 1, 2]], np.uint8)
    assert defect_shares(ids, (0, 0, 4, 2), logs) == ({"c": 0.25}, 0.5)


def test_shares_are_of_the_crop_where_there_is_no_background():
    boards, ids = subject(), np.array([[0, 0, 0, 0], [0, 1, 1, 2]], np.uint8)
    assert defect_shares(ids, (0, 0, 4, 2), boards) == ({"b": 0.25, "c": 0.125}, 1)
    assert defect_shares(ids, (2, 0, 4, 2), boards) == ({"b": 0.25, "c": 0.25}, 1)


def test_outside_the_crop_is_background_whatever_its_id():
    scores = np.array([0, 1, 0], np.float32).reshape(3, 1, 1)
    assert full_mask(scores, (3, 2), (1, 0, 3, 1), subject(background="c")).tolist() == [[2, 1, 1], [2, 2, 2]]


@given(st.integers(0, 99), st.integers(1, 400), st.integers(1, 400), st.booleans())
def test_a_mask_file_gives_back_its_ids_and_its_layer_shows_only_defects(seed, width, height, is_turned):
    ids = np.random.default_rng(seed).integers(3, size=(height, width), dtype=np.uint8)
    ids = ids.T if is_turned else ids
    file = mask_file(ids, subject(background="a"))
    Image.open(io.BytesIO(file)).verify()  # The checksums.
    mask, layer = (Image.open(io.BytesIO(each)) for each in (file, mask_layer(file, [2])))
    assert mask.mode == "P"
    np.testing.assert_array_equal(mask, ids)
    np.testing.assert_array_equal(mask.convert("RGB"), np.array([[0, 0, 0], [64, 64, 64], [0, 114, 178]])[ids])
    np.testing.assert_array_equal(np.asarray(layer.convert("RGBA"))[..., 3] > 0, ids == 2)
