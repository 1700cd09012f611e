import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.models.conftest import RECIPES
from woodqc.inspection.model import load_model
from woodqc.inspection.photo import decode
from woodqc_models.evaluation.metrics import HEADLINE
from woodqc_models.export import gate, model_file
from woodqc_models.export.gate import compare
from woodqc_models.export.model_file import export


@pytest.fixture(scope="session")
def exact(trained):
    checkpoint, data, *_ = trained
    return load_model(export(checkpoint.source(), data, ["fp32"], threads=2), threads=2)


def test_the_fp32_file_scores_as_its_checkpoint(exact):
    figures, headline = exact.manifest.provenance.figures, HEADLINE[exact.manifest.task]
    assert figures["served"][headline] == pytest.approx(figures["checkpoint"][headline], abs=1e-3)


def test_the_file_s_saliency_is_grad_cam_by_autograd(trained, exact):
    checkpoint, data, *_ = trained
    network, recipe = checkpoint.best_network(), checkpoint.recipe
    peaks = []
    for sample in data["test"]:
        pixels = decode(sample.photo.read_bytes(), [recipe.view]).pixels(recipe.view)
        stages = network.encoder(torch.tensor(pixels[None]))
        if recipe.task == "grade":
            target = network.from_features((features := stages[-1]).permute(0, 2, 3, 1)).sum()
        else:
            scores = network.classifier(features := network.pyramid(stages))
            target = scores.softmax(1)[:, recipe.defect_ids].sum(1).mean()
        (gradient,) = torch.autograd.grad(target, features)
        expected = (gradient.mean((2, 3), keepdim=True) * features).sum(1).relu()[0].detach().numpy()
        np.testing.assert_allclose(exact.graph.run(pixels)["saliency"], expected, atol=2e-3 * expected.max() + 1e-9)
        peaks.append(expected.max())
    assert max(peaks) > 0


def test_the_gate_notices_a_file_that_is_not_its_checkpoint(trained, exact):
    checkpoint, data, *_ = trained
    name = "head.link.log_slope" if checkpoint.recipe.task == "grade" else "classifier.bias"
    weights = checkpoint.best_weights
    shift = 0.1 if name == "head.link.log_slope" else torch.arange(6) / 4
    other = replace(checkpoint, best_weights=weights | {name: weights[name] + shift})
    assert compare(exact, other.source().predict, data["val"]).fault


def test_the_gate_refuses_a_loss_of_more_than_a_hundredth(trained, exact, monkeypatch):
    checkpoint, data, *_ = trained
    headline = HEADLINE[checkpoint.recipe.task]
    reference = checkpoint.source().predict
    for loss in (0.009, 0.011):
        figures = iter([{headline: 0.5}, {headline: 0.5 - loss}])
        monkeypatch.setattr(gate.Tally, "figures", lambda _, figures=figures: next(figures))
        assert bool(compare(exact, reference, data["val"]).fault) == (loss > 0.01)


def test_a_spoilt_int8_file_gives_way_to_fp32_or_to_nothing(trained, woodqc, monkeypatch, tmp_path):
    *_, run, folder = trained
    quantise = model_file.int8_graph
    monkeypatch.setattr(model_file, "int8_graph", lambda graph, photos: quantise(graph, [p // 32 for p in photos]))
    assert "No file passed" in woodqc("export", run, folder, "--out", "m.onnx", "--precision", "int8", status=2).err
    assert list(tmp_path.iterdir()) == []
    assert "INT8 file fails the gate" in woodqc("export", run, folder, "--out", "m.onnx").err
    assert load_model((tmp_path / "m.onnx").read_bytes(), 1).manifest.precision == "fp32"


def test_other_data_cannot_calibrate_a_run(trained, woodqc, tmp_path):
    *_, run, folder = trained
    sheet = shutil.copytree(folder, tmp_path / "photos") / "labels.csv"
    sheet.write_text("\n".join(sheet.read_text().splitlines()[:-1]))
    assert "differ" in woodqc("export", run, sheet, status=2).err
    assert "Name the data set" in woodqc("export", run, status=2).err


def test_from_recipe_to_figures_by_the_commands(woodqc, rendered, tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "_INT8_LOSS", 0.05)  # On eight small photos, a few pixels move the mean by 0.01.
    (tmp_path / "recipe.toml").write_text(RECIPES["segment"].replace("epochs = 20", "epochs = 25, validate_every = 25"))
    folder, run = rendered / "segment", "runs/tiny-segmenter"
    woodqc("train", "recipe.toml", folder)
    assert "int8" in woodqc("export", run, folder).out
    served, reference = (
        json.loads(woodqc("evaluate", model, folder, "--json").out) for model in (f"{run}/tiny-segmenter.onnx", run)
    )
    assert (served["split"], served["photos"]) == ("test", 8)
    assert served["figures"]["mean_iou"] == pytest.approx(reference["figures"]["mean_iou"], abs=0.03)
    assert served["figures"]["iou Crosscut"] > 0.7
