"""The papers' variants: each learns, and each kind of graph exports and serves."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tasks.environment import ROOT
from tests.models.conftest import recipe_for
from woodqc.errors import WoodqcError
from woodqc.inspection.model import load_model
from woodqc.inspection.photo import decode
from woodqc_models.data.dataset import read_dataset
from woodqc_models.data.masks import IGNORED
from woodqc_models.export.model_file import export
from woodqc_models.networks.build import build_network
from woodqc_models.recipe import Recipe, Training
from woodqc_models.training import loop
from woodqc_models.training.batches import Draws
from woodqc_models.training.checkpoint import load_checkpoint
from woodqc_models.training.search import search

RECIPES = ROOT / "models/recipes"
FROZEN = recipe_for("grade").changed(
    {"network.frozen_to": 16, "training.epochs": 8, "training.flips": "horizontal", "training.learning_rate": 3e-3}
)
DENSE = {"dense": [16, 8], "dropout": 0.1}
GRADERS = {
    "nominal": {"head": "nominal", "pooling": "mean", **DENSE},
    "obd": {"head": "obd", "loss": "mse", "pooling": "flatten", "dense": [4]},
    "probit, B": {"link": "probit", "formulation": "B", "slope": 8, **DENSE},
    "cloglog, C": {"link": "cloglog", "formulation": "C", "slope": 2, "pooling": "flatten", **DENSE},
    "obd, mae": {"head": "obd", "loss": "mae"},
    "linear kappa": {"loss": "linear-kappa", "pooling": "flatten"},
    "quadratic kappa": {"loss": "quadratic-kappa", "pooling": "flatten"},
}


@pytest.fixture(scope="module")
def data(rendered):
    return read_dataset(rendered / "grade", FROZEN)


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    home = tmp_path_factory.mktemp("methods")
    recipe = FROZEN.changed({"training.epochs": 40, "training.balanced": True})  # Or the seed would decide.
    return lambda name: loop.train(recipe.changed({"grader": GRADERS[name]}), data, home / name, home)


@pytest.mark.parametrize("name", GRADERS)
def test_each_grader_learns(run, name):
    assert run(name).best_figures["qwk"] > 0.4


@pytest.mark.parametrize("name", list(GRADERS)[:4])
def test_each_head_serves_its_training_probabilities_and_true_grad_cam(run, data, name):
    checkpoint = run(name)
    network, model = checkpoint.best_network(), load_model(export(checkpoint.source(), data, ["fp32"], 1), 1)
    peaks = []
    for sample in data["test"]:
        pixels = decode(sample.photo.read_bytes(), [FROZEN.view]).pixels(FROZEN.view)
        features, served = network.encoder(torch.tensor(pixels[None]))[-1].permute(0, 2, 3, 1), model.graph.run(pixels)
        scores = network.from_features(features)
        (gradient,) = torch.autograd.grad(network.head.latent(scores).sum(), features)
        expected = (gradient.mean((1, 2), keepdim=True) * features).sum(3).relu()[0].detach()
        np.testing.assert_allclose(served["saliency"], expected, atol=1e-4)
        np.testing.assert_allclose(
            served["probabilities"], network.head.log_probabilities(scores)[0].detach().exp(), atol=1e-4
        )
        peaks.append(expected.max())
    assert max(peaks) > 1e-3


def test_a_formulation_fixes_what_it_says(run, data):
    a, b, c = (run(name).best_network().head.link for name in ("linear kappa", "probit, B", "cloglog, C"))
    priors = np.bincount([sample.truth for sample in data["train"]], minlength=10) / len(data["train"])
    assert b.thresholds.tolist() == pytest.approx(priors.cumsum()[:-1], abs=1e-6)
    assert [link.log_slope.exp().item() for link in (b, c)] == pytest.approx([8, 2])
    assert a.log_slope != 0
    assert len(set(c.steps.tolist())) > 1


def test_the_paper_s_vgg_16_has_its_57_344_features():
    recipe = Recipe.read(RECIPES / "papers/grading-vgg16.toml").changed({"grader.dense": [2]})
    network = build_network(recipe, pretrained=False)
    assert network.pooling.width == 57_344
    assert sum(weight.numel() for weight in network.encoder.parameters()) == 14_714_688


def test_upernet_learns_and_serves(rendered, tmp_path):
    changes = {"segmenter.head": "upernet", "network.stride": 32, "network.frozen_to": 32, "training.epochs": 10}
    recipe = recipe_for("segment").changed(changes | {"training.patches": None})
    data = read_dataset(rendered / "segment", recipe)
    model = load_model(export(loop.train(recipe, data, tmp_path).source(), data, ["fp32"], 1), 1)
    assert model.manifest.provenance.figures["served"]["iou Crosscut"] > 0.7


def test_ignored_pixels_do_not_train_and_an_absent_class_s_false_alarm_does():
    def gradient(memory):
        network = build_network(recipe_for("segment").changed({"segmenter.dice_memory": memory}), pretrained=False)
        network.loss(torch.eye(6)[2].view(1, 6, 1, 1) * 9, torch.full((1, 1, 1), 2).repeat(1, 8, 8))
        scores = torch.zeros(1, 6, 1, 2, requires_grad=True)
        network.loss(scores, torch.tensor([[[1, IGNORED]]])).backward()
        return scores.grad[0, :, 0]

    forgetful, mindful = gradient(0), gradient(0.9)
    assert not mindful[:, 1].any()
    assert forgetful[2, 0] == forgetful[3, 0]
    assert mindful[2, 0] > mindful[3, 0]


def test_balanced_draws_take_each_grade_equally_often():
    grades = np.repeat([0, 2, 3], [100, 17, 3])
    draws = Draws(grades, Training(balanced=True, batch_size=8))
    drawn = np.concatenate([draws[step][0] for step in range(draws.per_epoch)])
    assert np.bincount(grades[drawn]).tolist() == [40, 0, 40, 40]


def test_early_stopping_keeps_the_epoch_of_least_loss(data, tmp_path, capsys):
    changes = {"grader.pooling": "flatten", "training.epochs": 50, "training.monitor": "loss", "training.patience": 2}
    checkpoint = loop.train(FROZEN.changed(changes | {"training.schedule": "constant"}), data, tmp_path)
    losses = [float(line.split("val loss ")[1].split(",")[0]) for line in capsys.readouterr().err.splitlines()]
    assert np.argmin(losses) + 1 == checkpoint.best_epoch == len(losses) - 2 < 48


def test_a_search_keeps_the_best_candidate_and_outlives_one_that_diverges(data, tmp_path):
    recipe = FROZEN.changed({"search": {"training": {"learning_rate": [1e-9, 1e-2, 1e30]}}})
    assert search(recipe, data, tmp_path).recipe.training.learning_rate == 1e-2
    assert load_checkpoint(tmp_path).recipe == FROZEN.changed({"training.learning_rate": 1e-2})
    assert len(list(tmp_path.glob("features-*"))) == 2


def test_a_search_never_overwrites_a_plain_run(trained):
    _, data, run, _ = trained
    with pytest.raises(WoodqcError, match="another recipe"):
        search(FROZEN.changed({"search": {"training.seed": [1]}}), data, run)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"search": {"training.learning_rat": [1]}}, "unknown key 'learning_rat'"),
        ({"search": {"view.width": [64]}}, "name it like"),
        ({"search": {"training.seed": list(range(1001))}}, "over the limit"),
        ({"grader": {"head": "nominal", "link": "probit"}}, "belong to head"),
        ({"grader.loss": "mse"}, "belongs to head"),
        ({"segmenter.head": "upernet"}, "remove"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(changes, cause):
    with pytest.raises(ValidationError, match=cause):
        FROZEN.changed(changes)


def test_leaves_and_boards_share_one_recipe():
    boards, leaves = (Recipe.read(RECIPES / f"{name}-grader.toml") for name in ("boards", "leaves"))
    assert (
        boards.changed({"network.start_from": None, "training.epochs": leaves.training.epochs}).method == leaves.method
    )


def test_a_sound_bias_lowers_the_defects_scores_only_once_trained():
    plain, biased = (
        build_network(recipe_for("segment").changed({"segmenter.sound_bias": bias}), pretrained=False)
        for bias in (0, 2)
    )
    biased.load_state_dict(plain.state_dict())
    pixels = 255 * torch.rand(2, 32, 32, 3)
    assert torch.equal(plain(pixels), biased(pixels))
    assert (plain.eval()(pixels) - biased.eval()(pixels))[0, :, 0, 0].tolist() == pytest.approx(
        [0, 0, 2, 2, 2, 2], abs=1e-4
    )
