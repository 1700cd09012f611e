"""Tasks for Label Studio, with our grades and masks ready drawn, and the config that shows them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from woodqc.files import write_whole
from woodqc.inspection.inspect import inspect
from woodqc.inspection.line import LoadedLine
from woodqc.inspection.photo import decode
from woodqc.inspection.pictures import as_css, defect_colour
from woodqc.inspection.result import photo_facts
from woodqc.inspection.view import View
from woodqc_models.data.masks import layers_of
from woodqc_models.data.sheet import Row
from woodqc_models.evaluation.predictions import prediction_in
from woodqc_models.labels import brush
from woodqc_models.progress import track

LOCAL_FILES = "/data/local-files/?d="

_EVERY_PIXEL = View(width=32, height=32, resize="nearest")
_SOUND_COLOUR = "#bbbbbb"


def write_tasks(loaded: LoadedLine, folder: Path, rows: Sequence[Row], out: Path, prefix: str) -> None:
    """Label Studio gets upright JPEGs, so that no browser turns a photo otherwise than its mask."""
    tasks = []
    for row in track(rows, "Drawing"):
        data, name = (folder / row["image"]).read_bytes(), f"photos/{row['sha256'][:16]}.jpg"
        with write_whole(out / name) as file:
            Image.fromarray(np.asarray(decode(data, [_EVERY_PIXEL]).image)).save(file, "JPEG", quality=95)
        prediction = {
            "model_version": " ".join(model.reference for model in loaded.models),
            "result": _drawn(loaded, data),
        }
        facts = {"image": prefix + quote(name), "name": row.get("name", ""), "sha256": row["sha256"]}
        tasks.append({"data": facts, "predictions": [prediction]})
    for name, content in {"tasks.json": json.dumps(tasks), "config.xml": config(loaded)}.items():
        with write_whole(out / name) as file:
            file.write(content.encode())


def config(loaded: LoadedLine) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="photo", value="$image", zoom="true", zoomControl="true")
    if loaded.grader:
        choices = ElementTree.SubElement(view, "Choices", name="grade", toName="photo", showInline="true")
        for grade in loaded.grader.manifest.labels:
            ElementTree.SubElement(choices, "Choice", value=grade)
    if loaded.segmenter:
        subject = loaded.segmenter.manifest
        sound = subject.labels[subject.wood_ids[0]]
        defects = [subject.labels[index] for index in subject.defect_ids]
        defects += [label for label in subject.drawn if label not in subject.labels]
        colours = {label: as_css(defect_colour(rank)) for rank, label in enumerate(defects) if label in subject.drawn}
        for tag, name in (("BrushLabels", "brush"), ("PolygonLabels", "polygon")):
            tool = ElementTree.SubElement(view, tag, name=name, toName="photo")
            for label, colour in (({sound: _SOUND_COLOUR} if subject.background else {}) | colours).items():
                ElementTree.SubElement(tool, "Label", value=label, background=colour)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


def _drawn(loaded: LoadedLine, data: bytes) -> list[dict[str, Any]]:
    inspection = inspect(data, photo_facts("photo", len(data), data), loaded)
    regions: list[dict[str, Any]] = []
    if grade := inspection.result.grade:
        regions.append({"from_name": "grade", "type": "choices", "value": {"choices": [grade.label]}})
    if loaded.segmenter:
        subject = loaded.segmenter.manifest
        ids = prediction_in(inspection, subject).answer
        frame = {"original_width": ids.shape[1], "original_height": ids.shape[0], "image_rotation": 0}
        for label, layer in layers_of(ids, subject.labels, subject).items():
            if layer.any() and (subject.background or label != subject.labels[subject.wood_ids[0]]):
                value = {"format": "rle", "rle": brush.encode(layer), "brushlabels": [label]}
                regions.append({"from_name": "brush", "type": "brushlabels", "value": value} | frame)
    return [region | {"id": f"region{number}", "to_name": "photo"} for number, region in enumerate(regions)]
