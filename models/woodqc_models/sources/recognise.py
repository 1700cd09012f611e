"""Which kind of checkpoint a file or folder is, from what it holds."""

import json
import zipfile
from pathlib import Path

import onnx

from woodqc.documents import read_text
from woodqc.errors import WoodqcError
from woodqc.inspection.manifest import METADATA_KEY
from woodqc_models.export.source import Source
from woodqc_models.sources import any_onnx, dlordinal, hugging_face, keras, mmseg, smp
from woodqc_models.sources.description import Description
from woodqc_models.sources.keras_file import ARCHIVED_WEIGHTS
from woodqc_models.training.checkpoint import is_run, load_checkpoint
from woodqc_models.weights import read_weights

_KINDS = "docs/checkpoints.md lists the kinds that woodqc reads. Any other goes in as ONNX."


def is_model_file(path: Path) -> bool:
    return _is_onnx(path) and any(entry.key == METADATA_KEY for entry in _outline(path).metadata_props)


def open_source(path: Path, describe: Path | None) -> Source:
    if not path.exists():
        raise WoodqcError(f"There is no checkpoint at {path}. Check the path.")
    if is_run(path):
        return load_checkpoint(path).source()
    if is_model_file(path):
        raise WoodqcError(f"{path} is a woodqc model file already. Publish it, or export its checkpoint again.")
    description = Description.read(describe) if describe else Description()
    if _is_onnx(path):
        return any_onnx.convert(path, _outline(path), description)
    if path.is_dir():
        return _from_folder(path, description)
    if _is_keras(path):
        return keras.convert(path, description)
    weights, content = read_weights(path, description.weights, description.leave_out)
    if any(key.endswith("thresholds_b_") for key in weights):
        return dlordinal.convert(weights, description)
    if any(".dcn." in key for key in weights):
        return mmseg.convert(weights, content, description)
    if (path.parent / "config.json").exists() and path.stem in ("model", "pytorch_model"):
        return _from_folder(path.parent, description)
    if any("segmentation_head." in key for key in weights):
        return smp.convert(weights, None, description)
    raise WoodqcError(
        f"{path} holds a network of no known kind, with weights such as '{next(iter(weights), '')}'. {_KINDS}"
    )


def _from_folder(folder: Path, description: Description) -> Source:
    try:
        config = json.loads(read_text(folder / "config.json"))
    except (WoodqcError, ValueError) as error:
        raise WoodqcError(f"{folder} is no run's folder, and has no readable config.json. {_KINDS}") from error
    if "_model_class" in config:
        weights, _ = read_weights(folder / "model.safetensors", leave_out=description.leave_out)
        return smp.convert(weights, config, description)
    if config.get("model_type") in hugging_face.CLASSES:
        return hugging_face.convert(folder, config, description)
    raise WoodqcError(f"{folder} holds a model of the type '{config.get('model_type')}'. {_KINDS}")


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and path.is_file()


def _outline(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf", load_external_data=False)
    except Exception as error:  # protobuf's errors are not among our dependencies.
        raise WoodqcError(f"{path} is damaged, or is not ONNX. Export it again.") from error


def _is_keras(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, ARCHIVED_WEIGHTS).exists()
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"
