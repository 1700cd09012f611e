import os
import sys

import numpy as np
import pytest
import torch

from tests.harness.photos import stock_jpeg
from tests.sources.conftest import GRADER, assert_grades, in_its_library
from woodqc.errors import WoodqcError

os.environ["KERAS_BACKEND"] = "torch"
import keras

PAPER = GRADER | {"resize": "nearest", "normalise": "caffe"}
UNRECORDED = {"width": 70, "height": 40, "link": "logit", "min_distance": 0.35}


class CLM(keras.layers.Layer):
    """With the weights and settings of the paper's layer or, given `use_tau`, of ayrna's."""

    def __init__(self, **settings):
        super().__init__()
        self.settings = settings

    def build(self, shape):
        self.b, self.a = self.add_weight((1,), name="b_b_nnpom"), self.add_weight((2,), name="b_a_nnpom")
        self.scale = self.add_weight((1,), name="tau_nnpom" if "use_tau" in self.settings else "slope")

    def call(self, latent):
        thresholds = keras.ops.cumsum(keras.ops.concatenate([self.b, self.a**2 + 0.35]))
        if "use_tau" in self.settings:
            z = thresholds - latent / self.scale
        else:
            z = (thresholds - latent) * (self.scale if self.settings["use_slope"] else 1)
        return keras.ops.diff(keras.ops.concatenate([z[:, :1] * 0, keras.ops.sigmoid(z), z[:, :1] * 0 + 1], 1))

    def get_config(self):
        return self.settings | {"num_classes": 4, "link_function": "logit", "min_distance": 0.35}


def paper_model(nested=False, activation="relu", **settings):
    vgg = keras.applications.VGG16(include_top=False, weights=None, input_shape=(40, 70, 3))
    entry = keras.Input((40, 70, 3)) if nested else vgg.input
    layers = keras.layers
    top = [layers.Flatten(), layers.Dense(12, activation, name="fc1"), layers.Dropout(0.3)]
    top += [layers.Dense(12, "relu", name="fc2"), layers.Dense(1), layers.BatchNormalization(), CLM(**settings)]
    value = vgg(entry) if nested else vgg.output
    for layer in top:
        value = layer(value)
    model, rng = keras.Model(entry, value), np.random.default_rng(0)
    for weight in model.weights:
        noise = rng.standard_normal(weight.shape, np.float32)
        fixed = {"moving_variance": 400, "gamma": 1, "slope": 1.7, "tau_nnpom": 2.5, "b_b_nnpom": -0.7}
        spread = (2 / np.prod(weight.shape[:-1])) ** 0.5 if noise.ndim > 1 else 0.3
        weight.assign(fixed.get(weight.name, 0) + spread * noise)
    return model


@torch.no_grad()
def predicted(model, tmp_path):
    (tmp_path / "a.jpg").write_bytes(stock_jpeg())
    pixels = keras.utils.img_to_array(keras.utils.load_img(tmp_path / "a.jpg", target_size=(40, 70)))
    return model(keras.applications.vgg16.preprocess_input(pixels[None]))[0].numpy()


def test_each_format_gives_keras_s_probabilities_with_no_tensorflow(serve, tmp_path):
    model = paper_model(use_slope=True)
    expected = predicted(model, tmp_path)
    model.save(tmp_path / "m.keras")
    model.save(tmp_path / "m.h5")
    model.save_weights(tmp_path / "m.weights.h5")
    _, inspection = serve(tmp_path / "m.keras", PAPER)
    assert_grades(inspection, expected)
    assert inspection.pictures[inspection.result.grade.saliency]
    for name, facts in {"m.h5": {}, "m.weights.h5": UNRECORDED | {"slope": "learned"}}.items():
        np.testing.assert_allclose(in_its_library(tmp_path / name, PAPER | facts)["probabilities"], expected, atol=1e-4)
    assert "tensorflow" not in sys.modules

    with pytest.raises(WoodqcError, match=r"(?s)link:.*min_distance:.*slope:"):
        in_its_library(tmp_path / "m.weights.h5", PAPER)
    with pytest.raises(WoodqcError, match=r"another shape: 'layers/dense/kernel'"):
        in_its_library(tmp_path / "m.weights.h5", PAPER | UNRECORDED | {"slope": 1, "width": 470})


@pytest.mark.parametrize(("file", "settings"), [("m.h5", {"use_tau": 1}), ("m.keras", {"use_slope": False})])
def test_a_tau_and_an_unused_slope_in_a_nested_model(tmp_path, file, settings):
    model = paper_model(nested=True, **settings)
    model.save(tmp_path / file)
    found = in_its_library(tmp_path / file, PAPER)["probabilities"]
    np.testing.assert_allclose(found, predicted(model, tmp_path), atol=1e-4)
    assert sorted(found)[-2] > 0.02


def test_a_layer_unlike_the_paper_s_is_refused(tmp_path):
    paper_model(activation="tanh", use_slope=True).save(tmp_path / "m.h5")
    with pytest.raises(WoodqcError, match="'fc1' differs"):
        in_its_library(tmp_path / "m.h5", PAPER)
