"""A run's one file: the best weights so far, and all that is needed to carry on."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from woodqc.errors import WoodqcError
from woodqc.files import write_whole
from woodqc_models.evaluation.metrics import Figures
from woodqc_models.export.source import Source
from woodqc_models.networks.build import Network, build_network
from woodqc_models.recipe import Recipe

FILE_NAME = "checkpoint.pt"
FORMAT_VERSION = 1


@dataclass
class Checkpoint:
    recipe: Recipe
    data_digest: str
    step: int = 0
    finished: bool = False
    state: dict[str, Any] | None = None
    """Of the network, the optimiser and the schedule, after `step` steps."""
    best_weights: dict[str, Tensor] | None = None
    best_figures: Figures | None = None
    best_epoch: int = 0
    learned_from: tuple[str, ...] = ()
    """The marks of the photos that trained this run, and the runs that it started from."""

    def best_network(self) -> Network:
        if self.best_weights is None:
            raise WoodqcError("This run has not been validated yet. Repeat its `woodqc train` to carry on.")
        network = build_network(self.recipe, pretrained=False)
        network.load_state_dict(self.best_weights)
        return network.eval()

    def source(self) -> Source:
        return Source.of_network(self.best_network(), self.recipe, self.recipe.method)

    def save(self, run: Path) -> None:
        content = vars(self) | {"format_version": FORMAT_VERSION, "recipe": self.recipe.model_dump_json()}
        with write_whole(run / FILE_NAME) as file:
            torch.save(content, file)


def is_run(path: Path) -> bool:
    """Other training scripts choose our file's name too, so its content decides."""
    if path.is_dir():
        return (path / FILE_NAME).exists()
    try:
        return "data_digest" in torch.load(path, map_location="meta", weights_only=True, mmap=True)
    except Exception:  # Whatever else it is, it is not ours.
        return False


def load_checkpoint(run: Path) -> Checkpoint:
    """`run` is a run's folder, or the checkpoint in it."""
    path = run / FILE_NAME if run.is_dir() else run
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise WoodqcError(f"There is no checkpoint at {path}. Make one with `woodqc train`.") from error
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, pickle.UnpicklingError) as error:
        raise WoodqcError(f"{path} is damaged, or is no checkpoint. Make one with `woodqc train`.") from error
    version = content.pop("format_version", None) if isinstance(content, dict) else None
    if version is None:
        raise WoodqcError(f"{path} was not written by `woodqc train`. Name the folder of a run.")
    if version != FORMAT_VERSION:
        raise WoodqcError(f"{path} has checkpoint format {version}, from a later woodqc. Upgrade woodqc.")
    return Checkpoint(**content | {"recipe": Recipe.model_validate_json(content["recipe"])})
