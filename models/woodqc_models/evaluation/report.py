"""An evaluation as one HTML file, with its pictures inside."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike
from PIL import Image

from woodqc.inspection import pictures
from woodqc.inspection.photo import Pixels, decode
from woodqc.inspection.subject import Subject
from woodqc_models.data.dataset import Sample
from woodqc_models.data.masks import IGNORED
from woodqc_models.evaluation.metrics import MASK_MEASURES
from woodqc_models.evaluation.predictions import Predictor
from woodqc_models.evaluation.summary import Summary
from woodqc_models.evaluation.tally import Tally

_WORST = 12
_THUMBNAIL = (560, 560)
_TITLES = {
    "qwk": "QWK",
    "accuracy": "Accuracy",
    "top_2": "Top-2",
    "top_3": "Top-3",
    "min_sensitivity": "Minimum sensitivity",
    "one_off": "1-off",
    "mae": "MAE",
    "bias": "Mean signed error",
    "range_coverage": "Range coverage",
    "range_width": "Range width",
    "mean_iou": "Pooled mean IoU",
    "model_score": "ModelScore, pooled",
    "photo_model_score": "ModelScore, by photo",
    "unfamiliar": "Unfamiliar",
}
_MEASURES = {name: name.capitalize() for name in MASK_MEASURES} | {"iou": "IoU", "pixel_diff": "PixelDiff"}

_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


@dataclass(frozen=True)
class Histogram:
    title: str
    counts: list[int]
    ends: tuple[str, str]


@dataclass(frozen=True)
class Miss:
    name: str
    finding: str
    pictures: dict[str, str]
    """Data URLs, by caption."""


def report_html(summary: Summary, tally: Tally, samples: Sequence[Sample], predict: Predictor) -> str:
    subject = tally.subject
    if subject.task == "grade":
        errors = [int(matrix.sum(0).argmax() - matrix.sum(1).argmax()) for matrix in tally.matrices]
        histograms, badness = _grade_histograms(errors, tally), np.abs(errors)
    else:
        histograms, badness = _mask_histograms(tally), np.array(tally.by_photo["photo_all_pixel_diff"])
    worst = [index for index in np.argsort(-badness, kind="stable")[:_WORST] if badness[index]]
    return _templates.get_template("report.html").render(
        vars(summary),
        subject=subject,
        titles={name: title for name, title in _TITLES.items() if name in summary.figures},
        measures=_MEASURES,
        colours={
            subject.labels[i]: pictures.as_css(pictures.defect_colour(n)) for n, i in enumerate(subject.defect_ids)
        },
        histograms=histograms,
        misses=[_miss(samples[index], predict, subject, badness[index]) for index in worst],
    )


def _grade_histograms(errors: list[int], tally: Tally) -> list[Histogram]:
    def whole_numbers(title: str, values: ArrayLike, low: int, high: int) -> Histogram:
        counts = np.histogram(values, np.arange(low - 0.5, high + 1))[0]
        return Histogram(title, counts.tolist(), (str(low), str(high)))

    count = len(tally.subject.labels)
    histograms = [whole_numbers("Predicted minus true grade", errors, 1 - count, count - 1)]
    if widths := tally.by_photo.get("range_width"):
        histograms.append(whole_numbers("Grades in the range", widths, 1, count))
    return histograms


def _mask_histograms(tally: Tally) -> list[Histogram]:
    shown = {f"{title}, all classes": f"photo_all_{name}" for name, title in _MEASURES.items()}
    shown |= {f"IoU of {label}": f"photo_iou {label}" for label in tally.subject.labels}
    return [
        Histogram(title, np.histogram(np.clip(tally.by_photo[name], 0, 1), 20, (0, 1))[0].tolist(), ("0", "1"))
        for title, name in shown.items()
    ]


def _miss(sample: Sample, predict: Predictor, subject: Subject, badness: float) -> Miss:
    data = sample.photo.read_bytes()
    base, truth, prediction = pictures.preview(decode(data, [subject.view])), sample.answer(subject), predict(data)

    def overlay(ids: Pixels) -> Image.Image:
        return pictures.overlay(base, np.where(ids == IGNORED, np.uint8(subject.outside_id), ids), subject)

    shown = {"Photo": base}
    if subject.task == "grade":
        finding = f"labelled {subject.labels[truth]}, graded {subject.labels[prediction.answer]}"
    else:
        finding = f"PixelDiff {badness:.3f}"
        shown |= {"Label": overlay(truth), "Prediction": overlay(prediction.answer)}
    if prediction.saliency:
        shown["Saliency"] = Image.open(io.BytesIO(prediction.saliency))
    return Miss(sample.row["image"], finding, {caption: _data_url(picture) for caption, picture in shown.items()})


def _data_url(picture: Image.Image) -> str:
    picture.thumbnail(_THUMBNAIL)
    return "data:image/jpeg;base64," + base64.b64encode(pictures.jpeg(picture)).decode()
