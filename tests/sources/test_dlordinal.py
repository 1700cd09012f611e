import argparse
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from dlordinal.output_layers import CLM
from PIL import Image
from torch import nn

from tests.sources.conftest import GRADER, assert_grades, imagenet_batch, in_its_library, randomised
from woodqc.errors import WoodqcError

FACTS = GRADER | {"width": 96, "height": 64, "resize": "bicubic", "normalise": "imagenet"}
TIMM = FACTS | {"encoder": "timm/test_resnet", "link": "probit", "min_distance": 0.3}
WRAPPERS = {
    "plain.pt": lambda state: state,
    "parallel.pth": lambda state: {"epoch": 3, "model": {f"module.{key}": value for key, value in state.items()}},
    "checkpoint.pt": lambda state: {"model_state_dict": {f"_orig_mod.{key}": value for key, value in state.items()}},
    "lightning.ckpt": lambda state: {
        "state_dict": {f"net.{key}": value for key, value in state.items()},
        "hyper_parameters": argparse.Namespace(rate=np.float32(0.1)),
        "optimizer_states": [{"state": {0: {"step": torch.tensor(1)}}}],
    },
}


@pytest.fixture(scope="module")
def model():
    parts = {"backbone": timm.create_model("test_resnet", num_classes=1), "clm": CLM(4, "probit", 0.3)}
    return randomised(nn.Sequential(OrderedDict(parts)))


@torch.no_grad()
def predicted(model):
    return model(imagenet_batch((96, 64), Image.Resampling.BICUBIC))[0].numpy()


def test_a_timm_classifier_serves_dlordinal_s_probabilities_and_its_grad_cam(model, serve, tmp_path):
    torch.save(model.state_dict(), tmp_path / "m.pt")
    outputs, inspection = serve(tmp_path / "m.pt", TIMM)
    assert_grades(inspection, predicted(model))
    features = model.backbone.forward_features(imagenet_batch((96, 64), Image.Resampling.BICUBIC))
    (gradient,) = torch.autograd.grad(model.backbone.forward_head(features).sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1).relu()[0].detach()
    np.testing.assert_allclose(outputs["saliency"], expected, atol=1e-4)
    assert expected.max() > 0.01


def test_a_torchvision_classifier_with_a_deeper_head(serve, tmp_path):
    model = torchvision.models.resnet18()
    model.fc = nn.Sequential(nn.Linear(512, 8), nn.ReLU(), nn.Linear(8, 1), nn.BatchNorm1d(1), CLM(4, "cloglog"))
    safetensors.torch.save_file(randomised(model).state_dict(), path := tmp_path / "m.safetensors")
    facts = FACTS | {"encoder": "torchvision/resnet18", "link": "cloglog", "min_distance": 0}
    with pytest.raises(WoodqcError, match=r"the layers 'fc\.0', 'fc\.2', 'fc\.3'"):
        in_its_library(path, facts)
    with pytest.raises(WoodqcError, match=r"unexpected: 'fc\.3\.bias'"):
        in_its_library(path, facts | {"head": ["fc.0", "relu", "fc.2"]})
    assert_grades(serve(path, facts | {"head": ["fc.0", "relu", "fc.2", "fc.3"]})[1], predicted(model))


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_usual_wrappers_and_prefixes(model, tmp_path, name):
    torch.save(WRAPPERS[name](model.state_dict()), tmp_path / name)
    np.testing.assert_allclose(in_its_library(tmp_path / name, TIMM)["probabilities"], predicted(model), atol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "facts", "cause"),
    [
        (lambda state: state.pop("backbone.bn1.bias"), {}, r"missing: 'bn1\.bias'"),
        (lambda state: state.update(temperature=torch.ones(1)), {}, "unexpected: 'temperature'"),
        (lambda state: None, {"labels": ["a", "b", "c"]}, "has 4 classes, but `labels` names 3"),
        (lambda state: None, {"encoder": "timm/resnet18"}, "missing: .layer1"),
        (lambda state: None, {"encoder": "hf-hub:a/b"}, "no encoder"),
        (lambda state: None, {"slope": 2}, "'slope' means nothing"),
    ],
)
def test_a_misfit_is_named(model, tmp_path, spoil, facts, cause):
    spoil(state := model.state_dict())
    torch.save(state, tmp_path / "m.pt")
    with pytest.raises(WoodqcError, match=cause):
        in_its_library(tmp_path / "m.pt", TIMM | facts)


def test_what_is_not_recorded_is_asked_for_all_at_once(model, woodqc, tmp_path):
    torch.save(model.state_dict(), tmp_path / "m.pt")
    asked = [line.split(":")[0].strip() for line in woodqc("export", "m.pt", status=2).err.splitlines()[1:]]
    assert set(asked) == set(TIMM)


def test_two_sets_of_weights_need_a_choice(model, tmp_path):
    zeros = {key: weight * 0 for key, weight in model.state_dict().items()}
    torch.save({"model": zeros, "ema": model.state_dict()}, path := tmp_path / "m.pt")
    with pytest.raises(WoodqcError, match="'model', 'ema'"):
        in_its_library(path, TIMM)
    np.testing.assert_allclose(
        in_its_library(path, TIMM | {"weights": "ema"})["probabilities"], predicted(model), atol=1e-5
    )


def test_no_code_in_a_checkpoint_runs(model, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": model.state_dict(), "log": Payload()}, path := tmp_path / "m.pt")
    assert in_its_library(path, TIMM)["probabilities"].sum() == pytest.approx(1)
    assert not (tmp_path / "ran").exists()
    torch.save(nn.Linear(1, 1), path)
    with pytest.raises(WoodqcError, match="state_dict"):
        in_its_library(path, TIMM)
