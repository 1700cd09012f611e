"""woodqc's own times, through each interface, on one core and on two."""

import io
import math
import os
import statistics
import subprocess
import time
import uuid
from pathlib import Path

import torch
from PIL import Image

from benchmarks.page import served
from benchmarks.speed.bench import WOODQC, events, on_cores, photos, scenes, seconds, table, with_lines
from tests.harness.azurite import wait_until
from woodqc.cli.inspect import inspect_file
from woodqc.inspection.result import Result, photo_facts
from woodqc.starters import load_starter
from woodqc.storage.folder import FolderStore
from woodqc_models.data.examples import Examples
from woodqc_models.networks.build import build_network
from woodqc_models.recipe import Recipe
from woodqc_models.training.batches import Batches
from woodqc_models.training.trainer import Trainer, on_best_device

LINES = {"stocks": "a 0.5 MP grade", "logs": "a 5 MP mask", "boards": "a 0.5 MP grade and mask"}
FORMATS = [((640, 480), "JPEG"), ((2592, 1944), "PNG"), ((2592, 1944), "TIFF")]
FORMATS += [((8160, 6120), kind) for kind in ("JPEG", "PNG", "TIFF")]
FOLDER, CROWD = 48, 100_000


def woodqc(*arguments):
    return seconds(lambda: subprocess.run([WOODQC, *map(str, arguments)], check=True, capture_output=True))


def by_command(address, scratch):
    camera, store = scratch / "camera", with_lines(FolderStore(scratch / "store"))
    camera.mkdir()
    for photo in photos("logs", FOLDER):
        (file := camera / f"{uuid.uuid4()}.jpg").write_bytes(photo)
        os.utime(file, (0, 0))  # Long finished, so that the uploader need not check that.
        store.write(f"uploads/logs/{file.name}", photo)
    upload = "upload", camera, "--line", "logs", "--store", address, "--journal", scratch / "journal"
    whole = {
        "`inspect`": woodqc("inspect", camera, "--line", "logs", "--out", scratch / "out"),
        "`upload` to Azurite": woodqc(*upload),
        "`backfill` in a folder": woodqc("backfill", "--store", store),
    }
    return {f"{name}, {FOLDER} photos of 5 MP, with its start": total / FOLDER for name, total in whole.items()}


def by_format(scratch, cores):
    loaded, times = load_starter("logs", cores), {}
    for size, kind in FORMATS:
        if not (file := scratch / f"{size[0]}.{kind}").exists():
            scene = Image.open(io.BytesIO(scenes("logs")[0])).resize(size, Image.Resampling.BILINEAR)
            scene.save(file, kind, **({"compress_level": 1} if kind == "PNG" else {}))
        runs = [seconds(inspect_file, loaded, scratch / "formats", file.name, file) for _ in range(3)]
        times[f"one mask, {math.prod(size) / 1e6:.2g} MP {kind}"] = statistics.median(runs)
    return times


def in_a_crowd(store):
    """From a photo's last byte in the watched folder to its result, beside all that lies there already."""

    def delay(photo, patience=60):
        name = f"stocks/{uuid.uuid4()}.jpg"
        (store.root / "uploads" / name).write_bytes(photo)
        return seconds(wait_until, (store.root / "results" / name / "result.json").exists, patience, 0.005)

    with served(store):
        time.sleep(1)
        first, delays = delay(scenes("stocks")[0], patience=600), []
        for photo in photos("stocks", 15):
            time.sleep(0.3)
            delays.append(delay(photo))
    return first, statistics.median(delays)


def crowd(root):
    """Small files, each with the result that says it is done."""
    store = with_lines(FolderStore(root))
    (root / "uploads/stocks").mkdir(parents=True)
    for number in range(CROWD):
        (root / f"uploads/stocks/{number}.jpg").write_bytes(b"x")
        facts = photo_facts(f"{number}.jpg", 1, b"x", store.stat(f"uploads/stocks/{number}.jpg").etag)
        (folder := root / f"results/stocks/{number}.jpg").mkdir(parents=True)
        result = Result(line="stocks", line_revision=1, status="failed", photo=facts)
        (folder / "result.json").write_text(result.model_dump_json())
    os.sync()  # Or the kernel would write them out during the first measurement.
    return store


def training():
    """Seconds to cut a batch of whole photos, which a thread does beside the step, and for that step."""
    recipe = Recipe.read(Path("models/recipes/stocks-grader.toml"))
    pixels = torch.randint(256, (64, recipe.view.height, recipe.view.width, 3), dtype=torch.uint8).numpy()
    batches = Batches(Examples(pixels, pixels[:, 0, 0, 0] % 10), recipe)
    trainer = Trainer(on_best_device(build_network(recipe, pretrained=False)), recipe, 20)
    cutting = statistics.median(seconds(batches.__getitem__, step) for step in range(20))
    return cutting, statistics.median(seconds(trainer.step, step, batches[step]) for step in range(3))


def measure(address, scratch):
    columns, stages, crowded = [], {}, crowd(scratch / "crowd")
    for cores in (1, 2):
        (own := scratch / f"{cores}-cores").mkdir()
        with on_cores(cores):
            times = {}
            for line, work in LINES.items():
                found = events(address, line, 19)
                times[f"event to stored result, {work}"] = statistics.median(found["seconds"][1:])
                stages[work] = found["stages"][1:]
            times |= by_command(address, own) | by_format(scratch, cores)
            times["watched folder to result, a 0.5 MP grade"] = in_a_crowd(with_lines(FolderStore(own / "few")))[1]
            first, later = in_a_crowd(crowded)
            columns.append(
                times | {f"the same among {CROWD:,} photos": later, "the first after a restart there": first}
            )
    table(
        ["For each photo", "One core", "Two cores"],
        [(name, *(f"{1000 * c[name]:,.0f} ms" for c in columns)) for name in columns[0]],
    )

    names, rows = ["read", "decode", "grade", "segment", "pictures", "write"], []
    for work, records in stages.items():
        medians = [statistics.median(record.get(name, 0) for record in records) for name in names]
        rows.append((work, *(f"{median / sum(medians):.0%}" if median else "" for median in medians)))
    table(["Event on two cores", *names], rows)

    each = columns[0][f"event to stored result, {LINES['logs']}"]
    rows = [
        (
            f"{daily:,}",
            math.ceil(daily * each / 86_400),
            math.ceil(daily * each / 28_800),
            f"{math.ceil(30 * daily * each / 3600):,} h",
            f"{math.ceil(30 * daily / 3600):,} h",
        )
        for daily in (1_000, 100_000, 10_000_000)
    ]
    table(["5 MP photos a day", "Instances, all day", "Within 8 hours", "Busy a month", "At 1 s a photo"], rows)
    print("Training: {:.3f} s to cut a batch, and {:.2f} s for its step".format(*training()))
