import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.harness.photos import log_jpeg, saved, stock_jpeg
from tests.loop.conftest import review, rows
from tests.models.conftest import recipe_for
from woodqc.errors import WoodqcError
from woodqc.inspection.formats import digest
from woodqc.starters import load_starter
from woodqc_models.data.dataset import read_dataset
from woodqc_models.labels.labelset import LabelSet
from woodqc_models.labels.picking import spread_out

GRADER = recipe_for("grade")


def dot(number):
    return saved(Image.new("RGB", (8, 8), (number, 0, 0)), "PNG")


def test_reviews_become_versions_and_an_item_keeps_to_one_split(site, woodqc, tmp_path):
    collect = "labels", "collect", "data", "--line", "stocks", "--store", site.store
    sent = {
        name: site.send(name, stock_jpeg(n))
        for n, name in enumerate(["=1+1_a.jpg", "=1+1_b.jpg", "c_a.jpg", "d_a.jpg"])
    }
    for name in ("=1+1_a.jpg", "=1+1_b.jpg"):
        review(site, sent[name], grade="2+")
    review(site, sent["c_a.jpg"], verdict="accept")
    site.send("=1+1_a.jpg", stock_jpeg(4))
    assert "2 photos are new or changed.\n1 photos gave neither" in woodqc(*collect).out
    one, other = (first := rows(tmp_path / "data/labels.csv")).values()
    assert (one["grade"], one["mask"], one["group"], one["split"]) == (
        "2+",
        "unlabelled",
        other["group"],
        other["split"],
    )
    assert (tmp_path / "data" / first["stocks/=1+1_a.jpg"]["image"]).read_bytes() == stock_jpeg(0)
    assert not any(cell.startswith("=") for cell in one.values())
    assert "is unchanged" in woodqc(*collect).out

    review(site, sent["=1+1_b.jpg"], grade="4")
    assert "at version 2" in woodqc(*collect).out
    assert rows(tmp_path / "data/labels.v1.csv") == first
    assert sorted(sample.truth for sample in read_dataset(tmp_path / "data", GRADER).samples) == [3, 8]


def test_a_mask_that_a_person_confirms_is_taken_and_credited_to_the_model(site, woodqc, tmp_path):
    confirmed, flagged = (site.send(f"{number}_a.jpg", log_jpeg(number), "logs") for number in (0, 1))
    review(site, confirmed, mask_is_wrong=False)
    review(site, flagged, mask_is_wrong=True)
    woodqc("labels", "collect", "data", "--line", "logs", "--store", site.store)
    subject = load_starter("logs", 1).segmenter.manifest
    (sample,) = read_dataset(tmp_path / "data", subject).samples
    stored = Image.open(site.store.root / "results" / confirmed["defects"]["mask"])
    np.testing.assert_array_equal(sample.answer(subject), stored)
    assert sample.row["mask by"].startswith("model logs-segmenter@")


def test_a_data_set_made_by_hand_keeps_its_splits_and_its_sheet(rendered, tmp_path):
    folder = shutil.copytree(rendered / "grade", tmp_path / "data")
    by_hand, before = (folder / "labels.csv").read_bytes(), read_dataset(folder, GRADER)
    labels = LabelSet(folder, GRADER)
    for number in range(40):
        labels.add(dot(number), f"line/{number}", f"item {number}")["grade"] = "2"
    assert "at version 2" in labels.save()
    after = read_dataset(folder, GRADER)
    assert all(before.marks(split) < after.marks(split) for split in before.splits)
    assert (folder / "labels.v1.csv").read_bytes() == by_hand


@given(st.lists(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 4)), max_size=5), max_size=4))
def test_however_items_are_regrouped_no_photo_changes_its_split_and_no_item_has_two(tmp_path_factory, rounds):
    folder, splits = tmp_path_factory.mktemp("set"), {}
    for arrivals in rounds:
        labels = LabelSet(folder, GRADER)
        for photo, item in arrivals:
            sha256, group = digest(dot(photo)), f"item {item}"
            labels.unite(group, [sha256])
            if labels.admits(sha256, group):
                labels.add(dot(photo), "name", group)
        labels.save()
        rows_now = LabelSet(folder, GRADER).rows
        assert all(splits.setdefault(row["sha256"], row["split"]) == row["split"] for row in rows_now)
        assert len({(row["group"], row["split"]) for row in rows_now}) == len({row["group"] for row in rows_now})


def test_a_sheet_that_was_edited_meanwhile_is_not_overwritten(tmp_path):
    one, other = LabelSet(tmp_path, GRADER), LabelSet(tmp_path, GRADER)
    for number, labels in enumerate((one, other)):
        labels.add(dot(number), "name", "item")
    one.save()
    with pytest.raises(WoodqcError, match="changed meanwhile"):
        other.save()


def test_picks_favour_worth_and_pass_over_near_copies():
    embeddings = [[0, 0], [0, 0.01], [5, 5], [5, 5.01], [0, 5]]
    assert spread_out(embeddings, np.array([1, 0.9, 0.3, 0.5, 0.1]), 3) == [0, 3, 4]


def test_picks_are_the_model_s_hard_photos_and_leave_the_list_once_reviewed(site, woodqc):
    sent = {f"{n}_a.jpg": site.send(f"{n}_a.jpg", stock_jpeg(n % 4) + bytes([n])) for n in range(12)}
    novel = [site.send(f"novel{n}_a.jpg", log_jpeg() + bytes([n]))["photo"]["name"] for n in range(4)]
    pick = "labels", "pick", "data", "--line", "stocks", "--store", site.store
    woodqc(*pick, "--count", 4)
    picks = site.get("lines/stocks/picks")["rows"]
    assert [row["why"] == "at random" for row in picks] == [False, False, False, True]
    assert sum(row["name"] in novel for row in picks[:3]) == 1
    review(site, sent[done := next(row["name"] for row in picks if row["name"] in sent)], grade="2")
    assert [row for row in picks if row["name"] != done] == site.get("lines/stocks/picks")["rows"]
    assert "15 photos wait" in woodqc(*pick).out
