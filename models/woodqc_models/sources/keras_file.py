"""The layers in a Keras file, read with h5py alone."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import torch

from woodqc.errors import WoodqcError
from woodqc_models.weights import Weights

ARCHIVED_WEIGHTS = "model.weights.h5"

_FOR_TRAINING = re.compile(r"^(optimizer|metrics)|seed_generator")
_NORM = ("gamma", "beta", "moving_mean", "moving_variance")


def read_layers(path: Path) -> tuple[dict[str, Weights], list[dict[str, Any]]]:
    """Each layer's weights by name, in the order of the layers' names; and the layers' settings, if they were saved."""

    def take(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not _FOR_TRAINING.search(name):
            layer, _, weight = name.rpartition("/")
            layers.setdefault(layer.removesuffix("/vars"), {})[weight.removesuffix(":0")] = torch.tensor(item[()])

    layers: dict[str, Weights] = {}
    try:
        archive = zipfile.ZipFile(path) if zipfile.is_zipfile(path) else None
        with h5py.File(io.BytesIO(archive.read(ARCHIVED_WEIGHTS)) if archive else path) as file:
            file.visititems(take)
            config = json.loads(archive.read("config.json") if archive else file.attrs.get("model_config", "{}"))
    except (OSError, KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise WoodqcError(f"{path} is damaged, or is no Keras model ({error}). Save it again.") from error
    named = {name: _named(name, layers[name]) for name in sorted(layers, key=_in_counting_order)}
    return named, list(_settings(config))


def _in_counting_order(name: str) -> list[str]:
    return [part.zfill(9) for part in re.split(r"(\d+)", name.rpartition("/")[2])]


def _named(layer: str, weights: Weights) -> Weights:
    """Keras 3 numbers a layer's weights. A CLM's third may be a slope or a tau, so that one stays unnamed."""
    if "0" not in weights:
        return weights
    names: tuple[str, ...] = ("b_b_nnpom", "b_a_nnpom") if len(weights) > 1 else ()
    if weights["0"].ndim > 1:
        names = ("kernel", "bias")
    elif "batch_normalization" in layer:
        names = _NORM
    return {dict(enumerate(names)).get(int(number), "scale"): weight for number, weight in weights.items()}


def _settings(layer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    config = layer.get("config", {})
    for inner in config.get("layers", []):
        yield from _settings(inner)
    if config and "layers" not in config:
        yield config | {"class_name": layer["class_name"]}
