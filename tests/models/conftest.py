import csv
import tomllib

import pytest

from woodqc_models.data.dataset import read_dataset
from woodqc_models.recipe import Recipe
from woodqc_models.training.loop import train

RECIPES = {
    "grade": """
        name = "tiny-grader"
        task = "grade"
        labels = [1, "2-", 2, "2+", "3-", 3, "3+", "4-", 4, "4+"]
        view = { width = 96, height = 48, crop = { left = 0.1, right = 0.9 } }
        network = { channels = 16 }
        training = { epochs = 4, batch_size = 8, learning_rate = 1e-2, encoder_rate = 0.05 }
    """,
    "segment": """
        name = "tiny-segmenter"
        task = "segment"
        labels = ["Background", "Crosscut", "Rot", "PressureWood", "Discoloration", "Ingrowth/Crack"]
        background = "Background"
        view = { width = 100, height = 70 }
        network = { channels = 16 }
        training = { epochs = 20, batch_size = 8, learning_rate = 1e-2, encoder_rate = 0.1, patches = { size = 48 } }
    """,
}


def recipe_for(task, **changes):
    content = tomllib.loads(RECIPES[task])
    return Recipe.model_validate(content | {key: content[key] | value for key, value in changes.items()})


def rewrite(folder, sheet, change):
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    changed = [row | change(index, row) for index, row in enumerate(rows)]
    with (folder / sheet).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(changed[0]))
        writer.writeheader()
        writer.writerows(changed)
    return folder / sheet


@pytest.fixture(scope="session", params=list(RECIPES))
def trained(request, rendered, tmp_path_factory):
    """A checkpoint, its data set, and the folders of both."""
    recipe, folder = recipe_for(request.param), rendered / request.param
    run = tmp_path_factory.getbasetemp() / f"run-{request.param}"  # Found again whenever pytest goes back to this task.
    data = read_dataset(folder, recipe)
    return train(recipe, data, run), data, run, folder
