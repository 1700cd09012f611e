import shutil

import pytest

from tasks.environment import ROOT
from tests.models.conftest import recipe_for, rewrite
from woodqc.errors import WoodqcError
from woodqc.inspection.runtime import Graph
from woodqc.starters import starter_model
from woodqc_models.data.dataset import read_dataset
from woodqc_models.export.calibration import calibrate
from woodqc_models.training.loop import train
from woodqc_models.training.teacher import taught

TEACHER = {"teacher.model": ROOT / "shared/woodqc/starters/stocks-grader.onnx", "source.rendered": True}
PUPIL = recipe_for("grade").changed(
    TEACHER | {"network.frozen_to": 16, "training.flips": "none", "training.epochs": 20}
)


def test_a_model_file_teaches_and_only_people_s_labels_are_held_out(rendered, tmp_path):
    photos = shutil.copytree(rendered / "grade", tmp_path / "photos")
    sheet = rewrite(photos, "few.csv", lambda index, row: {"grade": row["grade"] * (index < 60)})
    data = read_dataset(sheet, PUPIL, has_teacher=True)
    assert [sum(sample.truth is None for sample in data[split]) for split in ("train", "val", "test")] == [60, 0, 0]
    assert train(PUPIL, data, tmp_path / "run").best_figures["qwk"] > 0.5
    truths = {sample.content: sample.truth for sample in read_dataset(photos, PUPIL).samples}
    errors = [
        abs(s.truth - truths[s.content]) for s in taught(data, PUPIL, tmp_path / "run")["train"] if s.is_model_labelled
    ]
    assert (len(errors), 0 < sum(errors) < 150) == (60, True)
    with pytest.raises(WoodqcError, match="unknown grade ''"):
        read_dataset(sheet, PUPIL)


def test_a_teacher_s_labels_set_no_range(rendered, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for photo in sorted((rendered / "grade").glob("*.jpg"))[:10]:
        shutil.copy(photo, photos)
    data = read_dataset(photos, PUPIL, has_teacher=True)
    subject = PUPIL.changed({"view": {"width": 470, "height": 270}})
    assert (
        calibrate(Graph(starter_model("stocks-grader"), 1), subject, taught(data, PUPIL, tmp_path)).range_level is None
    )
    for changes, cause in [({"labels": [1, 2]}, "Give the recipe the same"), ({"source.rendered": False}, "rendered")]:
        with pytest.raises(WoodqcError, match=cause):
            taught(data, PUPIL.changed(changes), tmp_path / "other")
