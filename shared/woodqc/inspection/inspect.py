"""One photo through one line: decode, grade, segment, decide. Every interface comes through here."""

import functools
import re
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from PIL import Image

from woodqc.errors import InspectionError
from woodqc.inspection import pictures
from woodqc.inspection.conditions import measure_exposure
from woodqc.inspection.familiarity import Floats
from woodqc.inspection.formats import check_size, digest
from woodqc.inspection.grade import grade_range, median_grade, percentile
from woodqc.inspection.helpers import aside
from woodqc.inspection.line import LoadedLine
from woodqc.inspection.manifest import Calibration
from woodqc.inspection.mask import defect_shares, full_mask
from woodqc.inspection.model import Model
from woodqc.inspection.photo import Photo, Pixels, decode
from woodqc.inspection.result import Defects, Grade, PhotoFacts, Result, result_path
from woodqc.inspection.runtime import Outputs
from woodqc.inspection.verdict import decide
from woodqc.inspection.view import Crop
from woodqc.names import result_folder
from woodqc.stopwatch import Stopwatch


@dataclass(frozen=True)
class Inspection:
    result: Result
    pictures: dict[str, bytes] = field(default_factory=dict)
    """By the paths that the result gives."""

    def stamped(self, now: datetime, received_at: datetime | None = None) -> "Inspection":
        return replace(
            self, result=self.result.model_copy(update={"inspected_at": now, "received_at": received_at or now})
        )

    def with_photo(self, data: bytes) -> "Inspection":
        """With a copy of the photo among the pictures."""
        photo = self.result.photo
        if not (data and photo.sha256):
            return self
        extension = match[0] if (match := re.search(r"\.[a-zA-Z]{3,4}$", photo.name)) else ""
        path = f"{result_folder(self.result.line, photo.name)}/photo-{photo.sha256[:12]}{extension}"
        result = self.result.model_copy(update={"photo": photo.model_copy(update={"file": path})})
        return Inspection(result, self.pictures | {path: data})

    def files(self) -> list[tuple[str, bytes]]:
        """Paths and contents, in the order to write them: whoever finds result.json finds its pictures."""
        path = result_path(self.result.line, self.result.photo.name)
        return [*self.pictures.items(), (path, self.result.model_dump_json(indent=2).encode())]


def inspect(data: bytes, facts: PhotoFacts, loaded: LoadedLine, watch: Stopwatch | None = None) -> Inspection:
    """A file that is no readable photo gives a failed result, and no exception."""
    watch = watch or Stopwatch()
    item = loaded.line.item.item_of(facts.name) if loaded.line.item else None
    try:
        check_size(facts.bytes)
        photo = decode(data, [loaded.view(model) for model in loaded.models])
    except InspectionError as error:
        return Inspection(Result.failed(loaded.line.name, facts, error, loaded.revision, item))
    finally:
        watch.lap("decode")

    readings, pixels_for = {}, functools.cache(photo.pixels)  # Two models often share a view.
    for model in loaded.models:
        readings[model.manifest.task] = _read(pixels_for(view := loaded.view(model)), model, view.crop)
        watch.lap(model.manifest.task)
    album = _Album(result_folder(loaded.line.name, facts.name), pictures.preview(photo))
    grade = _grade(readings["grade"], album) if loaded.grader else None
    defects = _defects(readings["segment"], photo, album, explain=not grade) if loaded.segmenter else None
    watch.lap("pictures")

    checks = [reading.checks.result() for reading in readings.values()]
    distances = [each.unfamiliarity for each in checks]
    unfamiliar = any((distance or 0) > 1 for distance in distances) or (None if None in distances else False)
    doubts = [each.fault for each in checks if each.fault]
    if unfamiliar:
        doubts.append("The photo is unfamiliar: it is unlike those that the model learned from.")
    verdict, reasons, doubt = decide(loaded, grade, defects, doubts)
    result = Result(
        line=loaded.line.name,
        line_revision=loaded.revision,
        status="ok",
        photo=facts.model_copy(update={"width": photo.size[0], "height": photo.size[1]}),
        item=item,
        grade=grade,
        defects=defects,
        unfamiliar=unfamiliar,
        brightness=next((each.brightness for each in checks if each.brightness is not None), None),
        verdict=verdict,
        reasons=reasons,
        doubt=doubt,
    )
    return Inspection(result, album.files)


class _Checks(NamedTuple):
    unfamiliarity: float | None = None
    brightness: float | None = None
    fault: str | None = None


class _Reading(NamedTuple):
    model: Model
    crop: Crop
    outputs: Outputs
    checks: Future[_Checks]


@dataclass(frozen=True)
class _Album:
    """Pictures are named for their content, so a result can never point at another attempt's picture."""

    folder: str
    base: Image.Image
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, kind: str, data: bytes, extension: str = "jpg") -> str:
        path = f"{self.folder}/{kind}-{digest(data)[:12]}.{extension}"
        self.files[path] = data
        return path

    def add_saliency(self, reading: _Reading) -> str | None:
        if (heat := reading.outputs.get("saliency")) is None:
            return None
        return self.add("saliency", pictures.jpeg(pictures.saliency(self.base, heat, reading.crop)))


def _read(pixels: Pixels, model: Model, crop: Crop) -> _Reading:
    outputs = model.graph.run(pixels)
    return _Reading(model, crop, outputs, aside(_check, pixels, outputs["embedding"], model.manifest.calibration))


def _check(pixels: Pixels, embedding: Floats, calibration: Calibration | None) -> _Checks:
    if calibration is None:
        return _Checks()
    exposure, usual = measure_exposure(pixels), calibration.conditions
    brightness = round(exposure.brightness / max(usual.median.brightness, 1 / 255), 3)
    return _Checks(round(calibration.familiarity.unfamiliarity(embedding), 4), brightness, usual.fault(exposure))


def _grade(reading: _Reading, album: _Album) -> Grade:
    manifest, probabilities = reading.model.manifest, reading.outputs["probabilities"]
    ends = None if manifest.range_level is None else grade_range(probabilities, manifest.range_level)
    grade, latent = median_grade(probabilities), reading.outputs.get("latent")
    return Grade(
        label=manifest.labels[grade],
        range=ends and (manifest.labels[ends[0]], manifest.labels[ends[1]]),
        probabilities={label: round(float(p), 8) for label, p in zip(manifest.labels, probabilities, strict=True)},
        percentile=percentile(grade, manifest.calibration.grade_counts) if manifest.calibration else None,
        latent=None if latent is None else round(float(latent), 5),
        saliency=album.add_saliency(reading),
        model=reading.model.reference,
        unfamiliarity=reading.checks.result().unfamiliarity,
    )


def _defects(reading: _Reading, photo: Photo, album: _Album, explain: bool) -> Defects:
    manifest, box = reading.model.manifest, reading.crop.box(photo.size)
    saliency = aside(album.add_saliency, reading) if explain else None
    ids = full_mask(reading.outputs["scores"], photo.size, box, manifest)
    counted, mask = aside(defect_shares, ids, box, manifest), aside(pictures.mask_file, ids, manifest)
    overlay = album.add("overlay", pictures.jpeg(pictures.overlay(album.base, ids, manifest)))
    shares, wood = counted.result()
    return Defects(
        shares=shares,
        wood=wood,
        labels=manifest.labels,
        mask=album.add("mask", mask.result(), "png"),
        overlay=overlay,
        saliency=saliency.result() if saliency else None,
        model=reading.model.reference,
        unfamiliarity=reading.checks.result().unfamiliarity,
    )
