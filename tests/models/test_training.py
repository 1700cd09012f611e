import pytest
import torch

from tests.models.conftest import recipe_for
from woodqc.errors import WoodqcError
from woodqc_models.data.dataset import DataSet, read_dataset
from woodqc_models.evaluation.metrics import HEADLINE
from woodqc_models.renderers.folders import RENDERERS
from woodqc_models.training import loop
from woodqc_models.training.batches import Batches
from woodqc_models.training.checkpoint import load_checkpoint


def test_training_learns(trained):
    checkpoint, *_ = trained
    task = checkpoint.recipe.task
    assert checkpoint.best_figures[HEADLINE[task]] > {"grade": 0.6, "segment": 0.2}[task]


@pytest.mark.parametrize("task", ["grade", "segment"])
def test_a_run_stopped_in_mid_epoch_ends_with_the_same_weights(task, rendered, tmp_path, monkeypatch):
    recipe = recipe_for(
        task, training={"epochs": 2, "averaging": 0.9}, network={"encoder": "test_resnet", "pretrained": False}
    )
    recipe = recipe.changed({"grader": {"dense": [8], "dropout": 0.5}} if task == "grade" else {})
    data = read_dataset(rendered / task, recipe)
    whole = loop.train(recipe, data, tmp_path / "whole")

    def stop_at_step_12(batches, step, fetch=Batches.__getitem__):
        if step == 12:
            raise KeyboardInterrupt
        return fetch(batches, step)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SAVE_SECONDS", 0)
        patch.setattr(loop, "_SAVE_SHARE", float("inf"))
        patch.setattr(Batches, "__getitem__", stop_at_step_12)
        with pytest.raises(KeyboardInterrupt):
            loop.train(recipe, data, tmp_path / "stopped")
    assert load_checkpoint(tmp_path / "stopped").step == 11  # It saves before each step.
    resumed = loop.train(recipe, data, tmp_path / "stopped")
    torch.testing.assert_close(resumed.best_weights, whole.best_weights, rtol=0, atol=0)


def test_a_run_is_never_overwritten_by_another(trained):
    checkpoint, data, run, _ = trained
    with pytest.raises(WoodqcError, match="another recipe"):
        loop.train(recipe_for(checkpoint.recipe.task, training={"seed": 1}), data, run)
    with pytest.raises(WoodqcError, match="other photos"):
        loop.train(checkpoint.recipe, DataSet(data.splits | {"train": data["train"][1:]}), run)


def test_a_run_can_start_from_another_run_s_encoder(trained, rendered):
    donor, _, run, _ = trained
    recipe = recipe_for("grade", network={"start_from": run.name}, training={"epochs": 1, "encoder_rate": 1e-9})
    checkpoint = loop.train(recipe, read_dataset(rendered / "grade", recipe), run.with_name(f"after-{run.name}"))
    torch.testing.assert_close(
        checkpoint.best_network().encoder.state_dict(), donor.best_network().encoder.state_dict()
    )


def test_a_run_of_the_same_kind_takes_the_head_too_and_leaves_frozen_stages_alone(trained):
    donor, data, run, _ = trained
    changes = {"network.start_from": run.name, "network.frozen_to": 4, "training.learning_rate": 1e-4}
    recipe = donor.recipe.changed(changes | {"training.epochs": 1})
    weights = loop.train(recipe, data, run.with_name(f"more-{run.name}")).best_weights
    moved = {name: (weights[name] - old).abs().max() for name, old in donor.best_weights.items()}
    assert {bool(step) for name, step in moved.items() if "layer1" in name} == {False}
    assert all(0 < step < 1e-3 for name, step in moved.items() if name.endswith(("layer2.0.conv1.weight", "r.bias")))


def test_no_run_holds_out_a_photo_that_its_forerunner_trained_on(trained):
    donor, data, run, _ = trained
    swapped = DataSet(data.splits | {"train": data["test"], "test": data["train"]})
    with pytest.raises(WoodqcError, match=f"trained on {len(data['train'])} photos that are now held out"):
        loop.train(donor.recipe.changed({"network.start_from": run.name}), swapped, run.with_name(f"leak-{run.name}"))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"format_version": 1, "recipe": Payload()}, tmp_path / "checkpoint.pt")
    with pytest.raises(WoodqcError, match="no checkpoint"):
        load_checkpoint(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("render", RENDERERS.values())
def test_a_seed_gives_its_own_rendering(render):
    first, again, other = (render(seed, (160, 100)) for seed in (1, 1, 2))
    assert first == again != other
