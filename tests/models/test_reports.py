"""`woodqc evaluate` and `woodqc labels agreement`."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from tasks.environment import ROOT
from tests.models.conftest import RECIPES, rewrite

STARTERS = ROOT / "shared/woodqc/starters"
SCRIPT = "<script>alert(1)</script>"


def test_the_report_stands_alone_and_splits_figures_by_a_column(trained, woodqc, tmp_path):
    checkpoint, _, run, folder = trained
    photos = shutil.copytree(folder, tmp_path / "photos")
    sheet = rewrite(photos, "series.csv", lambda index, _: {"Product series": [SCRIPT, "A 1", "a  1"][index % 3]})
    found = json.loads(woodqc("evaluate", run, sheet, "--by", "product series", "--split", "val", "--json").out)
    name = tmp_path / "evaluations" / f"{checkpoint.recipe.name}-val"
    assert json.loads(name.with_suffix(".json").read_text()) == found
    parts = found["by"]["product series"].values()
    mean = "mae" if checkpoint.recipe.task == "grade" else "photo_all_iou"
    assert len(parts) == 2
    assert sum(p["photos"] * p["figures"][mean] for p in parts) / found["photos"] == pytest.approx(
        found["figures"][mean]
    )
    assert found["intervals"][mean][0] < found["figures"][mean] < found["intervals"][mean][1]

    page = name.with_suffix(".html").read_text()
    assert "<script" not in page
    assert all(url.startswith("data:image/jpeg") for url in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count('alt="Saliency"') == page.count('alt="Photo"') > 0
    assert ('alt="Prediction"' in page) == (checkpoint.recipe.task == "segment")
    assert "no column 'serie'" in woodqc("evaluate", run, sheet, "--by", "serie", status=2).err


def test_agreement_of_two_label_sets_and_a_model(rendered, woodqc, tmp_path):
    photos = shutil.copytree(rendered / "segment", tmp_path / "photos")

    def without_rot(_, row):
        ids = np.array(Image.open(photos / row["mask"]))
        Image.fromarray(np.where(ids == 2, np.uint8(1), ids)).save(photos / f"b{row['mask']}")
        has_rot.append((ids == 2).any())
        return {"mask": f"b{row['mask']}"}

    has_rot = []
    sheet = rewrite(photos, "b.csv", without_rot)
    sheet.write_text("\n".join(sheet.read_text().splitlines()[:7]))
    raters = photos, sheet, STARTERS / "logs-segmenter.onnx"
    found = json.loads(woodqc("labels", "agreement", *raters, "--json").out)
    people, model, _ = (pair["figures"] for pair in found["pairs"])
    share = np.mean(has_rot[:6])
    assert (found["photos"], 0 < share < 1) == (6, True)
    assert (people["photo_iou Rot"], people["photo_kappa Rot"]) == pytest.approx((1 - share, 1 - 2 * share))
    assert people["photo_iou Background"] == 1 > model["photo_iou Background"] > 0.8

    (tmp_path / "recipe.toml").write_text(RECIPES["segment"])
    assert (
        "Mean Cohen's kappa, on 6 photos" in woodqc("labels", "agreement", *raters[:2], "--recipe", "recipe.toml").out
    )
    assert "--recipe" in woodqc("labels", "agreement", *raters[:2], status=2).err
    assert "other labels" in woodqc("labels", "agreement", *raters, STARTERS / "stocks-grader.onnx", status=2).err


def test_agreement_of_grades(rendered, woodqc, tmp_path):
    photos = shutil.copytree(rendered / "grade", tmp_path / "photos")
    one, other = (rewrite(photos, f"{grade}.csv", lambda *_, grade=grade: {"grade": grade}) for grade in ("2", "3-"))
    (tmp_path / "recipe.toml").write_text(RECIPES["grade"])
    found = json.loads(woodqc("labels", "agreement", one, other, "--recipe", "recipe.toml", "--json").out)
    assert found["pairs"][0]["figures"]["bias"] == 2
