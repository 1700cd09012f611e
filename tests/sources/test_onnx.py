"""Any ONNX model; and what holds for every converted checkpoint, shown on these because they export at once."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from tests.models.conftest import RECIPES, recipe_for, rewrite
from tests.sources.conftest import (
    GRADER,
    SEGMENTER,
    assert_grades,
    assert_masks,
    described,
    imagenet_batch,
    in_its_library,
    photo,
)
from woodqc.errors import WoodqcError
from woodqc.inspection.model import load_model
from woodqc_models.export import model_file

PLAIN = {"resize": "bilinear", "normalise": "imagenet", "gives": "logits"}
CLASSIFIER = GRADER | PLAIN | {"task": "grade"}
MASKER = SEGMENTER | PLAIN | {"task": "segment"}
MAPS = "c = Conv<strides=[2, 2]>(x, w1) r = Relu(c) maps = Conv(r, w2)"
POOLED = f"{MAPS} mean = GlobalAveragePool(maps) y = Flatten(mean)"


def saved(path, nodes, classes, opset=17, entry="float[N, 3, 48, 64] x", result="float[N, K] y"):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> net ({entry}) => ({result}) {{ {nodes} }}'
    )
    rng = np.random.default_rng(0)
    for name, shape in {"w1": (8, 3, 3, 3), "w2": (classes, 8, 1, 1)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(0.3 * rng.standard_normal(shape, np.float32), name))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, location=f"{path.name}.data")
    return path


def answer(path, batch):
    return torch.tensor(onnxruntime.InferenceSession(path).run(None, {"x": np.asarray(batch)})[0])


@pytest.mark.parametrize("opset", [9, 17])
def test_a_classifier_whose_outputs_are_sorted_as_text(serve, tmp_path, opset):
    path = saved(tmp_path / "m.onnx", POOLED, 4, opset)
    _, inspection = serve(path, CLASSIFIER | {"order": ["1", "10", "2", "2-"]})
    assert_grades(inspection, answer(path, imagenet_batch((64, 48))).softmax(1)[0, [0, 3, 2, 1]])


def test_without_photos_a_result_claims_no_range_no_familiarity_and_no_verdict(serve, tmp_path):
    result = serve(saved(tmp_path / "m.onnx", POOLED, 4), CLASSIFIER)[1].result
    grade = result.grade
    assert (grade.range, grade.unfamiliarity, grade.saliency, grade.latent, result.unfamiliar) == (None,) * 5
    assert (result.verdict, "without labelled photos" in result.reasons[0]) == ("review", True)


def test_a_segmenter_that_takes_bgr_bytes_with_channels_last(serve, tmp_path):
    nodes = (
        f"f = Cast<to=1>(b) s = Constant<value_float=0.01>() m = Mul(f, s) x = Transpose<perm=[0, 3, 1, 2]>(m) {MAPS}"
    )
    path = tmp_path / "m.onnx"
    saved(path, f"{nodes} y = Transpose<perm=[0, 2, 3, 1]>(maps)", 3, 17, "uint8[1, H, W, 3] b", "float[1, A, B, 3] y")
    as_they_are = {"colours": "bgr", "values": "0-255", "mean": [0, 0, 0], "std": [1, 1, 1]}
    served = serve(path, MASKER | {"width": 80, "height": 40, "resize": "nearest", "normalise": as_they_are})
    (scores,) = onnxruntime.InferenceSession(path).run(
        None, {"b": np.asarray(photo().resize((80, 40), 0))[None, ..., ::-1].copy()}
    )
    assert_masks(served, torch.tensor(scores).permute(0, 3, 1, 2))


def test_segmenters_that_give_ids_or_one_probability(serve, tmp_path):
    batch = imagenet_batch((64, 48))
    path = saved(
        tmp_path / "ids.onnx",
        f"{MAPS} n = MeanVarianceNormalization(maps) y = ArgMax<axis=1>(n)",
        3,
        result="int64[N, 1, A, B] y",
    )
    ids = serve(path, MASKER | {"gives": "ids"})[0]["scores"].argmax(0)
    assert (ids.tolist(), ids.std() > 0) == (answer(path, batch)[0, 0].tolist(), True)
    path = saved(tmp_path / "one.onnx", f"{MAPS} y = Sigmoid(maps)", 1, result="float[N, 1, A, B] y")
    served = serve(path, MASKER | {"gives": "probabilities", "labels": ["Crosscut", "Rot"], "background": ""})
    assert_masks(served, torch.cat([1 - answer(path, batch), answer(path, batch)], 1))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"gives": "probabilities"}, "do not look like probabilities"),
        ({"width": 100}, "fails on 100 x 48"),
        ({"output": "z"}, "Choose from 'y'"),
        ({"order": ["1", "1", "2", "10"]}, "each once"),
        (MASKER, "cannot segment"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(tmp_path, facts, cause):
    with pytest.raises(WoodqcError, match=cause):
        in_its_library(saved(tmp_path / "m.onnx", POOLED, 4), CLASSIFIER | facts)


def test_export_never_writes_over_the_checkpoint(woodqc, tmp_path):
    before = (path := saved(tmp_path / "theirs.onnx", POOLED, 4)).read_bytes()
    assert "would be lost" in woodqc("export", path, "--describe", described(path, CLASSIFIER), status=2).err
    assert path.read_bytes() == before


@pytest.mark.parametrize(("opset", "precision"), [(17, "int8"), (9, "int8"), (17, "fp32")])
def test_photos_that_it_never_saw_calibrate_it(serve, woodqc, rendered, tmp_path, monkeypatch, opset, precision):
    monkeypatch.setattr("woodqc_models.export.gate._INT8_LOSS", 1)  # Its figures are those of chance.
    if precision == "fp32":
        monkeypatch.setattr("onnxruntime.quantization.quantize_static", lambda *_, **__: 1 / 0)
    path, facts = saved(tmp_path / "m.onnx", POOLED, 10, opset), CLASSIFIER | {"labels": recipe_for("grade").labels}
    photos = shutil.copytree(rendered / "grade", tmp_path / "photos")
    assert "never trained on" in woodqc("export", path, photos, "--describe", described(path, facts), status=2).err
    result = serve(path, facts, rewrite(photos, "split.csv", lambda index, _: {"split": "val" * (index < 70)}))[
        1
    ].result
    assert (len(result.grade.range), result.unfamiliar, result.reasons) == (
        2,
        False,
        ("The line has no rule to decide by.",),
    )
    assert load_model((tmp_path / "served.onnx").read_bytes(), 1).manifest.precision == precision


def test_a_model_too_large_for_the_function_or_for_onnx_is_said_to_be(woodqc, tmp_path, monkeypatch):
    path = saved(tmp_path / "m.onnx", POOLED, 4)
    arguments = "export", path, "--describe", described(path, CLASSIFIER)
    assert "will not fit" not in woodqc(*arguments).err
    monkeypatch.setattr(model_file, "_WORKER_MB", 2048)
    assert "Deploy with memoryMB = 4096" in woodqc(*arguments).err
    with (tmp_path / "m.onnx.data").open("ab") as weights:
        weights.truncate(4_400_000_000)
    assert "4.4 GB, and an ONNX file holds 2" in woodqc(*arguments, status=2).err


def test_a_checkpoint_teaches_on_photos_that_nobody_labelled(woodqc, rendered, tmp_path):
    path = saved(tmp_path / "m.onnx", f"{MAPS} y = Identity(maps)", 6, result="float[N, 6, A, B] y")
    facts = MASKER | {"labels": recipe_for("segment").labels}
    teacher = f'teacher = {{ model = "m.onnx", describe = "{described(path, facts).name}" }}'
    (tmp_path / "recipe.toml").write_text(f"{RECIPES['segment'].replace('epochs = 20', 'epochs = 6')}\n{teacher}")
    shutil.copytree(rendered / "segment", "photos", ignore=shutil.ignore_patterns("*.png", "*.csv"))
    woodqc("train", "recipe.toml", "photos")
    path.unlink()
    shown = woodqc("export", "runs/tiny-segmenter", "photos", "--precision", "fp32").out
    figures = json.loads(woodqc("model", "show", "runs/tiny-segmenter/tiny-segmenter.onnx", "--json").out)["provenance"]
    assert ("against its teacher" in shown, max(figures["figures"]["served"].values()) > 0.5) == (True, True)
    assert "no label to be scored" in woodqc("evaluate", "runs/tiny-segmenter", "photos", status=2).err
