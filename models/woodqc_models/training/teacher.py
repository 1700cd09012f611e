"""Distillation: a teacher labels the photos that nobody has, and the light network learns from its answers."""

import functools
import hashlib
from dataclasses import replace
from pathlib import Path

from PIL import Image

from woodqc.errors import WoodqcError, listed
from woodqc.files import write_whole
from woodqc.inspection.model import load_model
from woodqc.inspection.subject import Subject
from woodqc.settings import read_settings
from woodqc_models.data.dataset import DataSet, Sample
from woodqc_models.evaluation.predictions import Predictor, served
from woodqc_models.progress import track
from woodqc_models.recipe import Recipe, Teacher
from woodqc_models.sources.recognise import is_model_file, open_source


def taught(data: DataSet, recipe: Recipe, run: Path) -> DataSet:
    """The answers are kept in the run's folder, so the teacher sees each photo once, and export needs no teacher."""
    if not (plan := recipe.teacher):
        return data
    folder = run / f"model-labelled-{hashlib.sha256(repr((plan, recipe.labels)).encode()).hexdigest()[:8]}"
    teacher = functools.cache(lambda: _open(plan, recipe))

    def labelled(sample: Sample) -> Sample:
        if sample.truth is not None:
            return sample
        path = folder / f"{sample.content}.{'txt' if recipe.task == 'grade' else 'png'}"
        if not path.exists():
            answer = teacher()(sample.photo.read_bytes()).answer
            with write_whole(path) as file:
                if answer.ndim:
                    Image.fromarray(answer).save(file, "PNG", compress_level=1)
                else:
                    file.write(b"%d" % answer)
        return replace(
            sample, truth=path if recipe.task == "segment" else int(path.read_text()), is_model_labelled=True
        )

    splits = {
        split: [labelled(s) for s in track(samples, "Asking the teacher")] for split, samples in data.splits.items()
    }
    return replace(data, splits=splits)


def _open(teacher: Teacher, recipe: Recipe) -> Predictor:
    subject: Subject
    if is_model_file(teacher.model):
        model = load_model(teacher.model.read_bytes(), read_settings().threads)
        subject, predict = model.manifest, served(model)
    else:
        source = open_source(teacher.model, teacher.describe)
        subject, predict = source.subject, source.predict
    if (subject.task, subject.labels) != (recipe.task, recipe.labels):
        raise WoodqcError(
            f"The teacher is made to {subject.task}, with {listed(subject.labels)}. Give the recipe the same."
        )
    if subject.source.rendered and not recipe.source.rendered:
        raise WoodqcError(
            "The teacher learned from rendered photos, and so will its pupil. Set source.rendered = true."
        )
    return predict
