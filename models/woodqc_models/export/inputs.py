"""What `woodqc export` was given, checked against each other."""

from dataclasses import replace
from pathlib import Path

from woodqc.errors import WoodqcError
from woodqc_models.data.dataset import DataSet, read_dataset
from woodqc_models.export.source import Source
from woodqc_models.sources.recognise import open_source
from woodqc_models.training.checkpoint import is_run, load_checkpoint
from woodqc_models.training.teacher import taught


def open_inputs(path: Path, describe: Path | None, photos: Path | None) -> tuple[Source, DataSet | None]:
    """No photo that the weights learned from may calibrate them."""
    if is_run(path):
        if describe or not photos:
            raise WoodqcError(
                "This is a run of `woodqc train`. Name the data set that it trained on, and no --describe."
            )
        checkpoint = load_checkpoint(path)
        data = read_dataset(photos, checkpoint.recipe, has_teacher=bool(checkpoint.recipe.teacher))
        if data.digest != checkpoint.data_digest:
            raise WoodqcError(
                "These photos, labels or splits differ from those that the run trained on, so its training photos "
                "could end up in the calibration. Export with the same data set, or train again."
            )
        source = replace(
            checkpoint.source(), learned_from=frozenset({*checkpoint.learned_from, *data.marks("train", "val")})
        )
        return source, taught(data, checkpoint.recipe, path if path.is_dir() else path.parent)
    source = open_source(path, describe)
    if not photos:
        return source, None
    data = read_dataset(photos, source.subject)
    if not all(sample.group in data.stated_held_out for sample in (*data["val"], *data["calibration"])):
        raise WoodqcError(
            "Only you know which photos the checkpoint never trained on. In the column `split`, mark some of those "
            "as `val`, and others as `calibration`."
        )
    return replace(source, learned_from=frozenset(data.marks("train"))), data
