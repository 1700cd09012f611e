import numpy as np
import pytest
import torch
from pydantic import ValidationError

from tests.models.conftest import recipe_for
from woodqc.errors import WoodqcError
from woodqc_models.data.dataset import read_dataset
from woodqc_models.data.examples import Examples
from woodqc_models.networks.build import build_network
from woodqc_models.networks.narrowing import inherit
from woodqc_models.training.batches import Batches
from woodqc_models.training.loop import train

WIDTHS = [16, 24, 32]


def network(**plan):
    return build_network(recipe_for("segment", network=plan), pretrained=False).eval()


@pytest.mark.parametrize("stride", [16, 32])
def test_nothing_is_lost_where_the_other_channels_are_dead_or_copies(stride, monkeypatch):
    monkeypatch.setattr("woodqc_models.networks.narrowing._RIDGE", 1e-6)
    torch.manual_seed(0)
    widths = [*WIDTHS, 16][: 3 + (stride == 32)]
    wide, narrow = network(stride=stride), network(stride=stride, widths=widths)
    resnet = wide.encoder.stages
    for number, width in enumerate(widths, 1):
        stage = getattr(resnet, f"layer{number}")
        shortcut = [stage[0].downsample or (resnet.conv1, resnet.bn1), *((b.conv2, b.bn2) for b in stage)]
        for layers in (shortcut, *([(block.conv1, block.bn1)] for block in stage)):
            copied = torch.randperm(stage[0].conv1.out_channels) % (width + 1)
            for convolution, norm in layers:
                convolution.weight.data = (convolution.weight - convolution.weight.mean((2, 3), True) / 1.1)[copied]
                norm.weight.data, norm.bias.data = 0.3 * (copied < width), 1.0 * (copied < width)
    pixels = torch.randint(256, (40, 96, 96, 3))
    inherit(narrow, wide, pixels[2:])
    with torch.no_grad():
        expected = wide(pixels[:2])
        assert (narrow(pixels[:2]) - expected).norm() < 0.01 * (expected - expected.mean((0, 2, 3), True)).norm()


def test_a_narrowed_run_keeps_what_its_forerunner_learned_and_cannot_be_widened(trained):
    donor, data, run, _ = trained
    changes = {"network.start_from": run.name, "network.widths": [32, 48, 64]}
    if donor.recipe.task == "segment":  # Its head is inherited too, so it need not learn at all.
        changes |= {"training.learning_rate": 1e-9, "training.epochs": 1}
    checkpoint = train(donor.recipe.changed(changes), data, narrowed := run.with_name(f"narrow-{run.name}"))
    headline = {"grade": "qwk", "segment": "mean_iou"}[donor.recipe.task]
    assert checkpoint.best_figures[headline] > 0.8 * donor.best_figures[headline]
    assert checkpoint.best_network().encoder.channels == [32, 48, 64]
    with pytest.raises(WoodqcError, match=r"widths = \[32, 48, 64\]. Name the same"):
        train(donor.recipe.changed({"network.start_from": narrowed.name}), data, run.with_name(f"wide-{run.name}"))


def test_pretrained_weights_are_narrowed(rendered, tmp_path):
    recipe = recipe_for("grade", network={"widths": [32, 48, 64], "frozen_to": 16}, training={"epochs": 20})
    assert train(recipe, read_dataset(rendered / "grade", recipe), tmp_path).best_figures["qwk"] > 0.6


@pytest.mark.parametrize("encoder", ["resnet50", "resnet18d", "resnetblur18", "mobilenetv3_small_050", "internimage_t"])
def test_other_encoders_are_refused(encoder):
    with pytest.raises(WoodqcError, match="plain ResNet"):
        network(encoder=encoder, widths=WIDTHS)


def test_widths_must_fit_the_encoder():
    with pytest.raises(WoodqcError, match=r"at most \[64, 128, 256\]"):
        network(widths=[65, 8, 8])
    with pytest.raises(ValidationError, match="needs 4 numbers"):
        network(widths=WIDTHS, stride=32)


def test_a_stretched_patch_stays_in_step_with_its_mask():
    truths = np.zeros((8, 70, 100), np.uint8)
    truths[:, 25:45, 40:60] = 2
    recipe = recipe_for("segment", training={"patches": {"size": 64, "on_defects": 1, "stretch": 1.5}})
    batch = Batches(Examples(100 * truths[..., None].repeat(3, 3), truths), recipe)[0]
    assert np.mean((batch.inputs[..., 0] > 100) != (batch.truths == 2)) < 0.003
    assert set(batch.truths.flat) == {0, 2}
    assert len(set(batch.truths.sum((1, 2)))) > 4
