import io
import subprocess
import sys
from pathlib import Path

import httpx2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tasks.environment import ROOT
from tests.harness.photos import saved
from tests.loop.conftest import rows
from woodqc.starters import load_starter
from woodqc.web.choosing import create_choosing_app
from woodqc.web.server import hosting
from woodqc_models.data.dataset import read_dataset
from woodqc_models.evaluation.predictions import served
from woodqc_models.labels import questions
from woodqc_models.labels.labelset import LabelSet
from woodqc_models.labels.sitting import Sitting
from woodqc_models.recipe import Recipe
from woodqc_models.renderers.logs import render_log

PAPER = ROOT / "models/recipes/papers/rot-upernet.toml"
SPLITS = ["train"] * 8 + ["val", "calibration", "test"]


def data_set(folder, masks):
    folder.mkdir()
    for number, mask_of in enumerate(masks):
        (folder / f"{number}.jpg").write_bytes(photo := saved(render_log(number, (160, 120)).photo))
        Image.fromarray(mask_of(photo)).save(folder / f"{number}.png")
    lines = (f"{number}.jpg,{number}.png,{split}" for number, split in zip(range(len(masks)), SPLITS, strict=False))
    (folder / "labels.csv").write_text("\n".join(["image,mask,split", *lines]))
    return folder


def test_each_unsure_area_is_cast_on_the_page_and_the_old_version_stays(page, tmp_path):
    ids = np.ones((120, 160), np.uint8)
    ids[10:40, 10:40], ids[60:80, 100:120], ids[100:110, 10:20] = 3, 3, 3
    folder = data_set(tmp_path / "data", [lambda _: ids])
    command = [Path(sys.executable).with_name("woodqc"), "labels", "unsure", folder, "--recipe", PAPER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stderr.readline().split()[-1])
            page.get_by_role("button", name="1: Rot").click()
            expect(page.get_by_text("2 of 3")).to_be_visible()
            page.reload()
            expect(page.get_by_text("2 of 3")).to_be_visible()
            expect(page.get_by_role("button", name="2: Crosscut")).to_be_enabled()
            page.keyboard.press("2")
            expect(page.get_by_text("3 of 3")).to_be_visible()
            page.get_by_role("button", name="Finish").click()
            expect(page.get_by_text("at version 2")).to_be_visible()
            assert process.wait(30) == 0
        finally:
            process.kill()
    subject = Recipe.read(PAPER)
    old, new = (
        questions.drawn_ids(read_dataset(folder / f"labels.v{n}.csv", subject).samples[0], subject) for n in (1, 2)
    )
    np.testing.assert_array_equal(old, ids)
    ids[10:40, 10:40], ids[60:80, 100:120] = 2, 1
    np.testing.assert_array_equal(new, ids)


@pytest.fixture(scope="module")
def model():
    return load_starter("logs", 1).segmenter


def test_a_duel_is_blind_shuffled_and_worst_first(model, tmp_path, monkeypatch):
    def spoilt(rows_wrong):
        def mask_of(photo):
            (ids := served(model)(photo).answer.copy())[:rows_wrong] = 2
            return ids

        return mask_of

    folder, subject = (
        data_set(tmp_path / "data", [spoilt(n) for n in (0, 1, 60, 1, 1, 1, 1, 1, 90, 90, 90)]),
        model.manifest,
    )
    sides = iter([1, -1] * 4)
    monkeypatch.setattr(questions.secrets, "choice", lambda _: next(sides))
    found = questions.duels(read_dataset(folder, subject), subject, model)
    assert (len(found), found[0].sample.photo.name) == (7, "2.jpg")
    assert {question.options[0].meaning for question in found} == {"stored", f"model {model.reference}"}

    sitting = Sitting("Which?", found, LabelSet(folder, subject), subject)
    with (
        hosting(create_choosing_app(sitting), "127.0.0.1", 0) as address,
        httpx2.Client(base_url=f"{address}/api/") as client,
    ):
        assert not {"stored", "model"} & set(client.get("sitting").text.replace('"', " ").split())
        top_rows = [
            np.asarray(Image.open(io.BytesIO(client.get(f"pairs/{found[0].id}/sides/{n}").content)))[:3] for n in (0, 1)
        ]
        models_side = [option.meaning == "stored" for option in found[0].options].index(False)
        bare = np.asarray(Image.open(folder / "2.jpg"))[:3].astype(int)
        assert abs(top_rows[models_side] - bare).mean() < abs(top_rows[1 - models_side] - bare).mean()
        client.post(f"pairs/{found[0].id}/sides/{models_side}").raise_for_status()
        client.post(
            f"pairs/{found[1].id}/sides/{[o.meaning for o in found[1].options].index('stored')}"
        ).raise_for_status()
        assert client.post("finish", headers={"Origin": "https://example.com"}).status_code == 403
        assert "at version 2" in client.post("finish").json()
    assert [name for name, row in rows(folder / "labels.csv").items() if "model logs" in row["mask by"]] == ["2.jpg"]
    monkeypatch.undo()
    again = questions.duels(read_dataset(folder, subject), subject, model)
    asked = Sitting("Which?", again, LabelSet(folder, subject), subject).overview().pairs
    assert sorted(pair.chosen is None for pair in asked) == [False] + [True] * 5
