import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_studio_sdk.converter import Converter
from label_studio_sdk.converter import brush as sdk
from label_studio_sdk.label_interface import LabelInterface
from PIL import Image, ImageDraw

from tasks.environment import ROOT
from tests.harness.photos import saved
from tests.loop.conftest import rows
from tests.models.conftest import RECIPES, recipe_for
from woodqc.service.revisions import apply_line, publish_starter
from woodqc_models.data.dataset import read_dataset
from woodqc_models.labels import brush
from woodqc_models.renderers.logs import render_log

SEGMENTER, SIZE = recipe_for("segment"), (120, 90)
IMPORT = "labels", "import", "export.json", "data", "--recipe", "segment.toml", "--recipe", "grade.toml"
TRIANGLE = [[10, 12], [91, 30], [40, 88]]
FRAME = {"original_width": SIZE[0], "original_height": SIZE[1], "to_name": "photo"}


@given(st.integers(0, 999), st.sampled_from([0, 0.02, 0.5, 1]))
def test_brush_masks_pass_between_the_sdk_s_codec_and_ours(seed, share):
    layer = np.random.default_rng(seed).random((9, 13)) < share
    np.testing.assert_array_equal(sdk.decode_rle(brush.encode(layer)).reshape(9, 13, 4)[..., 3], 255 * layer)
    np.testing.assert_array_equal(brush.decode(sdk.mask2rle(np.uint8(255) * layer), (13, 9)), layer)


def test_the_known_code_and_a_run_longer_than_a_block():
    known = [0, 0, 0, 24, 57, 27, 252, 96, 19, 255, 206, 1, 31, 248]
    assert brush.decode(known, (3, 2)).tolist() == [[False, True, True], [False, False, True]]
    (layer := np.zeros((200, 200), bool))[-1, -1] = True
    assert sdk.decode_rle(brush.encode(layer)).nonzero()[0].tolist() == list(range(159_996, 160_000))


@pytest.fixture
def data(tmp_path):
    """Two unlabelled photos in a sheet made by hand, and a recipe for each task."""
    (folder := tmp_path / "data").mkdir()
    for name, seed in {"a b.jpg": 1, "c.jpg": 2}.items():
        (folder / name).write_bytes(saved(render_log(seed, SIZE).photo))
    (folder / "labels.csv").write_text("image\na b.jpg\nc.jpg\n")
    for task, recipe in RECIPES.items():
        (tmp_path / f"{task}.toml").write_text(recipe)
    return folder


def polygon(label, points):
    return FRAME | {
        "type": "polygonlabels",
        "from_name": "polygon",
        "value": {"points": points, "polygonlabels": [label]},
    }


def annotation(by, *regions, **flags):
    return {"id": 1, "completed_by": by, "result": list(regions)} | flags


def grade(label):
    return {"type": "choices", "from_name": "grade", "to_name": "photo", "value": {"choices": [label]}}


def export(data, *annotations):
    task = {"id": 7, "data": {"image": "/data/upload/1/0123abcd-a%20b.jpg"}, "annotations": list(annotations)}
    (data.parent / "export.json").write_text(json.dumps([task]))
    return data.parent / "export.json"


def test_our_tasks_are_valid_for_the_sdk_and_come_back_as_the_model_s_masks(data, folder, woodqc, tmp_path):
    grader = publish_starter(folder, "stocks").grader
    apply_line(folder, publish_starter(folder, "logs").model_copy(update={"grader": grader}))
    assert "2 tasks" in woodqc("labels", "tasks", data, "--line", "logs", "--store", folder).out
    interface = LabelInterface((tmp_path / "label-studio/config.xml").read_text())
    interface.validate()
    tasks = json.loads((tmp_path / "label-studio/tasks.json").read_text())
    for task in tasks:
        (prediction,) = task["predictions"]
        assert interface.validate_prediction(prediction)
        assert Image.open(tmp_path / task["data"]["image"].removeprefix("/data/local-files/?d=")).size == SIZE
        task["annotations"] = [annotation(1, *prediction["result"])]
    assert not interface.validate_prediction({"result": [grade("no such grade") | {"id": "x"}]})

    (tmp_path / "export.json").write_text(json.dumps(tasks))
    assert "2 photos are labelled" in woodqc(*IMPORT).out
    model = ROOT / "shared/woodqc/starters/logs-segmenter.onnx"
    figures = json.loads(woodqc("labels", "agreement", data, model, "--json").out)["pairs"][0]["figures"]
    assert (figures["all_accuracy"], figures["iou Crosscut"]) == (1, 1)
    assert (
        rows(data / "labels.csv")["a b.jpg"]["grade"] == tasks[0]["predictions"][0]["result"][0]["value"]["choices"][0]
    )


def test_polygons_and_brushes_lie_where_the_sdk_s_converter_puts_them(data, woodqc, tmp_path):
    (stroke := np.zeros(SIZE[::-1], np.uint8))[30:40, :50] = 255
    rot = FRAME | {
        "type": "brushlabels",
        "from_name": "brush",
        "value": {"rle": sdk.mask2rle(stroke), "brushlabels": ["rot"]},
    }
    config = '<View><Image name="photo" value="$image"/><PolygonLabels name="polygon" toName="photo"><Label value="Crosscut"/></PolygonLabels></View>'  # noqa: E501
    outline = polygon("Crosscut", TRIANGLE)
    converter = Converter(config, None, download_resources=False)
    converter.convert_to_coco(str(export(data, annotation(1, outline))), str(tmp_path / "coco"), is_dir=False)
    (corners,) = json.loads((tmp_path / "coco/result.json").read_text())["annotations"][0]["segmentation"]
    ImageDraw.Draw(fine := Image.new("L", (SIZE[0] * 9, SIZE[1] * 9))).polygon([9 * value for value in corners], 1)
    expected = np.asarray(fine)[4::9, 4::9] * (1 + (stroke > 0))

    export(data, annotation(1, outline, rot), annotation(2, was_cancelled=True))
    woodqc(*IMPORT)
    (sample,) = read_dataset(data, SEGMENTER).samples
    assert (sample.answer(SEGMENTER) != expected).sum() < 25 < (expected == 2).sum()


def test_several_people_each_get_a_sheet_and_a_difference_is_never_settled_by_chance(data, woodqc):
    wood = polygon("Crosscut", TRIANGLE)
    one, other = annotation({"id": 1, "email": "one@example.com"}, wood, grade("2")), annotation(2, wood, grade("3-"))
    export(data, one, other)
    assert "labels that differ" in woodqc(*IMPORT).out
    assert (row := rows(data / "labels.csv")["a b.jpg"])["grade"] == "unlabelled" != row["mask"]
    sheets = data / "labels.by-one@example.com.csv", data / "labels.by-2.csv"
    assert (
        json.loads(woodqc("labels", "agreement", *sheets, "--recipe", "grade.toml", "--json").out)["pairs"][0][
            "figures"
        ]["mae"]
        == 2
    )
    woodqc(*IMPORT, "--prefer", "2")
    assert rows(data / "labels.csv")["a b.jpg"]["grade"] == "3-"
    export(data, one | {"ground_truth": True}, other)
    woodqc(*IMPORT, "--prefer", "2")
    assert rows(data / "labels.csv")["a b.jpg"]["grade"] == "2"


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        (polygon("Knot", TRIANGLE), "task 7: unknown class 'Knot'"),
        (polygon("Rot", TRIANGLE), "no 'Crosscut'"),
        (polygon("Crosscut", TRIANGLE) | {"original_width": 90, "original_height": 120}, "drawn on 90 x 120"),
        ({"type": "rectanglelabels"}, "brush or with polygons"),
        ({"type": "brushlabels", "value": {"rle": [255] * 9, "brushlabels": ["Rot"]}}, "not drawn on 120 x 90"),
        (grade("5"), "must hold one of the grades"),
        ({"value": {}}, "no Label Studio export"),
    ],
)
def test_a_fault_is_named_and_nothing_is_taken(data, woodqc, region, cause):
    export(data, annotation(1, region))
    assert cause in woodqc(*IMPORT, status=2).err
    assert [path.name for path in data.glob("*.csv")] == ["labels.csv"]
