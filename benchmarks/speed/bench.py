"""What all measurements share: photos, stores, timing, and tables."""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.harness.azurite import account_at
from tests.harness.photos import UNSEEN
from woodqc.records.uploads import Upload
from woodqc.service.events import upload_event
from woodqc.service.revisions import apply_line, publish_starter
from woodqc.settings import CONNECTION
from woodqc_models.renderers.folders import RENDERERS, jpeg

WOODQC = Path(sys.executable).with_name("woodqc")
SIZES = {"stocks": (1000, 500), "logs": (2592, 1944), "boards": (1000, 500)}


@functools.cache
def scenes(line):
    """Six rendered JPEGs for a starter line, which no model has seen. `boards` gets the stocks."""
    render = RENDERERS.get(line, RENDERERS["stocks"])
    return [jpeg(render(UNSEEN + 500 + seed, SIZES[line])) for seed in range(6)]


def photos(line, count):
    return [scenes(line)[index % 6] for index in range(count)]


def with_lines(store):
    for line in SIZES:
        apply_line(store, publish_starter(store, line))
    return store


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def in_turn(contenders, inputs):
    """Each contender's median seconds. All take each input in turn, so all meet the same noise."""
    times = {name: [] for name in contenders}
    for each in [inputs[0], *inputs]:
        for name, work in contenders.items():
            time.sleep(0.1)  # The last one's threads may still be spinning.
            times[name].append(seconds(work, each))
    return {name: statistics.median(found[1:]) for name, found in times.items()}


def events(address, line, count, at_once=1):
    """Upload photos, and have a new worker process take their events."""
    store, uploads = account_at(address).store, [Upload(f"{line}/{uuid.uuid4()}.jpg") for _ in range(count)]
    for upload, photo in zip(uploads, photos(line, count), strict=True):
        store.write(upload.path, photo)
    command, lines = [sys.executable, "-m", "benchmarks.speed.worker", str(at_once)], map(upload_event, uploads)
    started = time.monotonic()
    found = json.loads(
        subprocess.check_output(command, input="\n".join(lines), env=os.environ | {CONNECTION: address}, text=True)
    )
    assert all(store.stat(upload.result_path) for upload in uploads)
    return found | {"since_start": found["ended"] - started}


@contextmanager
def on_cores(count):
    """For this process and those that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def table(heads, rows):
    print(
        "\n".join(f"| {' | '.join(map(str, row))} |" for row in [heads, ["---"] * len(heads), *rows]),
        end="\n\n",
        flush=True,
    )
