"""Hold a model file against its checkpoint, from the same photo bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from woodqc.inspection.model import Model
from woodqc.inspection.photo import decode
from woodqc.inspection.runtime import ANSWER
from woodqc_models.data.dataset import Sample
from woodqc_models.evaluation.metrics import HEADLINE, Figures, brief
from woodqc_models.evaluation.predictions import Prediction, Predictor, served
from woodqc_models.evaluation.tally import Tally
from woodqc_models.export.source import Source
from woodqc_models.progress import track
from woodqc_models.renderers.folders import RENDERERS, jpeg

_FP32_GAP = 1e-3
_INT8_LOSS = 0.01
# A figure alone would let a weak model's answers change at will.
_LEAST_AGREEMENT = {"fp32": 0.995, "int8": 0.8}


@dataclass(frozen=True)
class Comparison:
    checkpoint: Figures
    served: Figures
    fault: str | None
    """Why the file must not be written."""


def compare(model: Model, reference: Predictor, samples: Sequence[Sample]) -> Comparison:
    manifest, predict = model.manifest, served(model)
    expected, found = Tally(manifest), Tally(manifest)
    counts, gap = np.zeros(2, np.int64), 0.0
    for sample in track(samples, f"Checking the {manifest.precision.upper()} file"):
        data = sample.photo.read_bytes()
        theirs, ours = reference(data), predict(data)
        truth = sample.answer(manifest)
        expected.add(truth, theirs)
        found.add(truth, ours)
        counts += _differences(theirs, ours, manifest.defect_ids)
        if theirs.probabilities is not None and ours.probabilities is not None:
            gap = max(gap, float(np.abs(theirs.probabilities - ours.probabilities).max()))

    agreement = float(1 - counts[0] / max(counts[1], 1))
    before, after = brief(expected.figures(), manifest), brief(found.figures(), manifest) | {"agreement": agreement}
    headline, fault = HEADLINE[manifest.task], None
    if agreement < (least := _LEAST_AGREEMENT[manifest.precision]):
        fault = f"it agrees with the checkpoint on {agreement:.1%} of answers, and {least:.1%} are needed"
    elif manifest.precision == "fp32" and gap > _FP32_GAP:
        fault = f"a probability differs from the checkpoint's by {gap:.2g}"
    elif after[headline] < before[headline] - _INT8_LOSS:
        fault = f"its {headline} is {after[headline]:.4f}, and the checkpoint's {before[headline]:.4f}"
    return Comparison(before, after, fault)


def compare_unlabelled(model: Model, source: Source) -> str | None:
    """With no photos to go by, the outputs for rendered ones must match. Gives the fault, if they do not."""
    view, name = model.manifest.view, ANSWER[model.manifest.task]
    for render in RENDERERS.values():
        pixels = decode(jpeg(render(0, (640, 480))), [view]).pixels(view)
        theirs, ours = source.run(pixels)[name], model.graph.run(pixels)[name]
        if not (gap := np.abs(theirs - ours).max()) <= _FP32_GAP * max(np.abs(theirs).max(), 1):
            return f"its {name} differ from the checkpoint's by {gap:.2g}"
    return None


def _differences(one: Prediction, other: Prediction, defect_ids: list[int]) -> tuple[int, int]:
    """How many answers differ, out of how many. Pixels that both call sound would drown the rest."""
    differs = one.answer != other.answer
    counted = differs | np.isin(one.answer, defect_ids) if differs.ndim else True
    return int(np.sum(differs)), int(np.sum(counted))
