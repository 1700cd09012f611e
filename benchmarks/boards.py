"""The boards' test photos through Azurite, the queue and function_app.py, and then through `woodqc inspect`.

python -m benchmarks.boards BOARDS LEAVES

Both are folders with a labels.csv; docs/model-card.md names the data sets. Exits with 1 if a target is missed.
"""

import base64
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageEnhance

from tests.harness.azurite import Azurite, account_at
from tests.harness.host import run_host
from woodqc.inspection.inspect import Inspection
from woodqc.inspection.result import Result
from woodqc.records import drift
from woodqc.records.rows import row_of, tally_rows
from woodqc.records.uploads import Upload, read_result
from woodqc.service.events import upload_event
from woodqc.service.revisions import apply_line, publish_starter
from woodqc.settings import CONNECTION, QUEUE
from woodqc.starters import load_starter
from woodqc_models.data.dataset import read_dataset
from woodqc_models.evaluation.metrics import brief
from woodqc_models.evaluation.predictions import prediction_in
from woodqc_models.evaluation.tally import Tally


def through_function(photos, scratch):
    """Each photo's result and mask, as read back from the blobs."""
    with Azurite(scratch) as azurite:
        os.environ[CONNECTION] = address = azurite.new_address()
        account = account_at(address)
        store, queue = account.store, account.queue(QUEUE)
        apply_line(store, publish_starter(store, "boards"))
        uploads = {photo.name: Upload(f"boards/{photo.name}") for photo in photos}
        for photo in photos:
            store.write(uploads[photo.name].path, photo.read_bytes())
            queue.send(base64.b64encode(upload_event(uploads[photo.name]).encode()).decode())
        started = time.perf_counter()
        run_host(until_idle=True)
        print(f"Event to stored result: {1000 * (time.perf_counter() - started) / len(photos):.0f} ms a photo")
        del os.environ[CONNECTION]
        results = {name: read_result(store, upload)[0] for name, upload in uploads.items()}
        return {
            name: Inspection(result, {result.defects.mask: store.read(f"results/{result.defects.mask}").data})
            for name, result in results.items()
        }


def through_command(photos, out):
    command = [Path(sys.executable).with_name("woodqc"), "inspect", *photos, "--line", "boards", "--json", "--out", out]
    started = time.perf_counter()
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    print(f"woodqc inspect: {1000 * (time.perf_counter() - started) / len(lines):.0f} ms a photo")
    return [Result.model_validate_json(line) for line in lines]


def scored(inspections, samples, subject):
    tally = Tally(subject)
    for sample in samples:
        tally.add(sample.answer(subject), prediction_in(inspections[sample.photo.name], subject))
    figures = brief(tally.figures(), subject)
    print(f"{subject.name}: {', '.join(f'{name} {value:.3f}' for name, value in figures.items())}")
    return figures


def unfamiliar_share(results):
    return sum(result.unfamiliar and result.verdict == "review" for result in results) / len(results)


def first_notice(results):
    """After how many of these photos, taken in order, a drift notice first shows."""
    rows = [row_of(result, []) for result in results]
    windows = ((count, rows[max(count - drift.WINDOW, 0) : count]) for count in range(1, len(rows) + 1))
    return next((count for count, window in windows if drift.notices(tally_rows(window))), math.inf)


def darkened(photos, folder):
    folder.mkdir()
    for photo in photos:
        ImageEnhance.Brightness(Image.open(photo)).enhance(2 / 3).save(folder / photo.name, quality=95)
    return [folder]


def main(boards, leaves):
    subjects = [model.manifest for model in load_starter("boards", threads=1).models]
    samples = [read_dataset(boards, subject)["test"] for subject in subjects]
    photos = sorted(sample.photo for sample in samples[0])  # In the order in which they were taken.
    with tempfile.TemporaryDirectory() as folder:
        stored, out = through_function(photos, folder), Path(folder, "out")
        local = through_command(photos, out)
        same = sum(
            result.grade.label == (other := stored[result.photo.name]).result.grade.label
            and result.grade.range == other.result.grade.range
            and (out / result.defects.mask).read_bytes() == other.pictures[other.result.defects.mask]
            for result in local
        )
        dim = through_command(darkened(photos[: drift.WINDOW], Path(folder, "dim")), out)
        foreign = through_command([leaves / "images"], out)
    grades, masks = (scored(stored, *pair) for pair in zip(samples, subjects, strict=True))

    targets = [
        ("QWK", grades["qwk"], 0.89, 1),
        ("Pooled mean IoU, classes 1 to 8", masks["mean_iou"], 0.49, 1),
        ("Coverage of the 90% ranges", grades["range_coverage"], 0.87, 1),
        (f"Same grade and mask from `woodqc inspect`, of {len(photos)}", same / len(photos), 1, 1),
        (f"Leaves sent to review as unfamiliar, of {len(foreign)}", unfamiliar_share(foreign), 0.99, 1),
        (
            "Ordinary photos that pass with no drift notice",
            min(first_notice(local) - 1, len(local)),
            len(local),
            len(local),
        ),
        ("Darkened photos after them until one shows", first_notice(local + dim) - len(local), 1, 200),
        ("Boards sent to review as unfamiliar", unfamiliar_share(local), 0, 0.03),
    ]
    for name, value, least, most in targets:
        print(f"{'ok    ' if least <= value <= most else 'MISSED'} {name}: {value:.4f} (target {least} to {most})")
    return int(not all(least <= value <= most for _, value, least, most in targets))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else __doc__)
