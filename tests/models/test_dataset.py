import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tasks.environment import ROOT
from tests.models.conftest import RECIPES, recipe_for
from woodqc.errors import WoodqcError
from woodqc.starters import load_starter
from woodqc_models.data.dataset import read_dataset
from woodqc_models.data.splits import assign_splits
from woodqc_models.recipe import Recipe

GRADES = ["1", "2-", "2+", "3", "4", "4+"]
SHEET = "image,grade,group,split\n" + "".join(
    f"in/{number}.png,{grade},g{number},{split}\n"
    for number, (grade, split) in enumerate(zip(GRADES, ["train"] * 3 + ["val", "val", "test"], strict=True))
)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(6):
        Image.new("RGB", (8, 4), (number, 0, 0)).save(tmp_path / f"in/{number}.png")

    def with_sheet(text, task="grade", encoding="utf-8"):
        (tmp_path / "labels.csv").write_text(text, encoding, newline="")
        return read_dataset(tmp_path, recipe_for(task))

    return with_sheet


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").replace("/", "\\"),
        lambda text: text.replace("image,grade", " Image , GRADE").replace("train", "Train"),
        lambda text: "Stocks, week 12,,\n,,,\n" + text.replace("\n", "\n,,,\n\n"),
        lambda text: "sep=;\n" + text.replace(",", ";").replace("\n", ";\n"),
        lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
        lambda text: "\n".join([text.splitlines()[0], *reversed(text.splitlines())]),
    ],
)
def test_a_sheet_as_a_spreadsheet_saves_it_is_the_same_data_set(read, as_saved):
    assert read(as_saved(SHEET)).splits == read(SHEET).splits


def test_a_folder_for_each_grade_is_the_same_data_set(read, tmp_path):
    expected = read("\n".join(row.rsplit(",", 2)[0] for row in SHEET.splitlines()))
    for number, grade in enumerate(GRADES):
        (tmp_path / "sorted" / grade).mkdir(parents=True)
        shutil.copy(tmp_path / f"in/{number}.png", tmp_path / "sorted" / grade)
    (tmp_path / "sorted/1/Thumbs.db").touch()
    assert read_dataset(tmp_path / "sorted", recipe_for("grade")).digest == expected.digest


def test_all_faults_are_listed_with_their_rows(read, tmp_path):
    (tmp_path / "in/5.png").write_text("text")
    with pytest.raises(WoodqcError) as raised:
        read(SHEET.replace(",2-,", ",5,").replace("2.png", "9.png").replace("g3", "g0").replace("g4,val", "g4,dev"))
    expected = ["row 3: unknown grade '5'; choose from '1', '2-'", "row 4: the image 'in/9.png' is missing"]
    expected += ["row 5: it is in 'val', but row 2", "row 6: unknown split 'dev'", "row 7: The file is not a photo"]
    for fault, start in zip(str(raised.value).splitlines()[1:], expected, strict=True):
        assert fault.strip().startswith(start)


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        (SHEET, "utf-16", "UTF-8"),
        (SHEET.replace("grade", "class"), "utf-8", "'image' and 'grade'"),
        (SHEET.replace("group", "groups"), "utf-8", "Name it 'group'"),
        (SHEET.replace("group", "grade"), "utf-8", "two 'grade' columns"),
        (SHEET.replace("5.png", "0.png"), "utf-8", "row 7: it is in 'test', but row 2"),
        (SHEET.replace("g1", ""), "utf-8", "row 3: it has no group"),
        (SHEET.replace("g5", "G0"), "utf-8", "row 7: it is in 'test', but row 2"),
        ("image,grade\n", "utf-8", "no labelled photos"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(read, text, encoding, named):
    with pytest.raises(WoodqcError, match=named):
        read(text, encoding=encoding)


def test_palette_masks_are_read_as_indices_and_wrong_masks_are_listed(read, tmp_path):
    grey = Image.fromarray(np.arange(32, dtype=np.uint8).reshape(4, 8) % 6)
    palette = grey.copy()
    palette.putpalette(range(200, 218))
    masks = {
        "grey": grey,
        "palette": palette,
        "small": grey.resize((4, 4)),
        "rgb": palette.convert("RGB"),
        "ids": palette.convert("L"),
    }
    for name, mask in masks.items():
        mask.save(tmp_path / f"{name}.png")

    def with_masks(*names):
        return read("image,mask\n" + "".join(f"in/{n}.png,{name}.png\n" for n, name in enumerate(names)), "segment")

    assert with_masks("palette").digest == with_masks("grey").digest
    with pytest.raises(WoodqcError, match=r"(?s)row 2.*is 4 x 4.*row 3.*palette PNG.*row 4.*only 0 to 5"):
        with_masks("small", "rgb", "ids")


@given(st.lists(st.integers(1, 60), min_size=4, max_size=40))
def test_four_groups_of_any_sizes_fill_every_split_in_any_order(sizes):
    groups = [f"g{number}" for number, size in enumerate(sizes) for _ in range(size)]
    splits = assign_splits(groups, {})
    assert set(splits.values()) == {"train", "val", "calibration", "test"}
    assert assign_splits(groups[::-1], {}) == splits


def test_unstated_splits_take_a_tenth_each_and_stated_ones_hold():
    groups = [str(number) for number in range(200)]
    drawn = list(assign_splits(groups, {}).values())
    assert [drawn.count(split) for split in ("train", "val", "calibration", "test")] == [136, 20, 24, 20]
    splits = assign_splits(groups, {"0": "test", "1": "val", "2": "val"})
    assert (splits.pop("0"), {splits.pop("1"), splits.pop("2")}) == ("test", {"val", "calibration"})
    assert set(splits.values()) == {"train"}


@pytest.mark.parametrize(
    ("typed", "mistyped", "named"),
    [
        ("epochs", "epoch", "choose from 'epochs', 'batch_size'"),
        ('"segment"', '"segmentation"', "'grade' or 'segment'"),
        ('background = "Background"', 'background = "BG"', "choose from 'Background', 'Crosscut'"),
        ('"Rot"', '"crosscut"', "must differ"),
        ("size = 48", "size = 80", "at most 70"),
    ],
)
def test_a_faulty_recipe_lists_the_choices(tmp_path, typed, mistyped, named):
    (tmp_path / "recipe.toml").write_text(RECIPES["segment"].replace(typed, mistyped))
    with pytest.raises(WoodqcError, match=named):
        Recipe.read(tmp_path / "recipe.toml")


@pytest.mark.parametrize("line", ["boards", "stocks", "logs"])
def test_each_starter_was_made_by_its_recipe(line):
    for model in load_starter(line, 1).models:
        made_by = model.manifest.model_dump(include=set(Recipe.model_fields)) | model.manifest.provenance.recipe
        assert Recipe.model_validate(made_by) == Recipe.read(ROOT / f"models/recipes/{model.manifest.name}.toml")
