"""The table against the peers."""

import base64
import json
import os
import signal
import statistics
import subprocess
import sys
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.page import served
from benchmarks.speed import networks, plain
from benchmarks.speed.bench import events, in_turn, photos, seconds, table, with_lines
from tests.harness.azurite import free_ports, wait_until
from woodqc.cli.inspect import inspect_file
from woodqc.settings import read_settings
from woodqc.starters import load_starter
from woodqc.storage.folder import FolderStore

RECIPES = Path("models/recipes")
CLIENTS, REQUESTS = 8, 80
IMPORTS = "import numpy, PIL.Image, onnxruntime, azure.storage.blob, time; print(time.monotonic())"


def one_photo(line, network, scratch):
    """Median seconds from a JPEG file to all that each contender writes."""
    files = []
    for index, photo in enumerate(photos(line, 30 if line == "stocks" else 12)):
        files.append(scratch / f"{line}-{index}.jpg")
        files[-1].write_bytes(photo)
    script = plain.grade if line == "stocks" else partial(plain.mask, target=scratch / "mask.png")
    loaded = load_starter(line, read_settings().threads)
    contenders = {
        "woodqc": lambda file: inspect_file(loaded, scratch / "out", file.name, file),
        "paper": partial(script, networks.vgg_16() if line == "stocks" else networks.upernet()),
        "onnxruntime": partial(script, plain.on_onnxruntime(network)),
        "openvino": partial(script, plain.on_openvino(network)),
    }
    return in_turn(contenders, files)


def post(url, body, kind):
    with urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": kind})) as answer:
        return json.load(answer)


def seconds_a_request(send, bodies):
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(send, bodies[:CLIENTS]))
        return seconds(lambda: list(clients.map(send, bodies))) / len(bodies)


def over_http(scratch):
    def send(photo):
        result = post(f"{address}/api/lines/logs/photos?name={uuid.uuid4()}.jpg", photo, "image/jpeg")
        assert result["status"] == "ok"

    with served(with_lines(FolderStore(scratch / "store"))) as address:
        return seconds_a_request(send, photos("logs", REQUESTS))


def over_litserve(network, scratch, workers):
    bodies = [json.dumps({"photo": base64.b64encode(photo).decode()}).encode() for photo in photos("logs", REQUESTS)]
    with litserve(network, scratch, workers) as address:
        return seconds_a_request(lambda body: post(f"{address}/predict", body, "application/json")["shares"], bodies)


@contextmanager
def litserve(network, scratch, workers):
    def is_ready():
        with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
            return True

    (port,) = free_ports(1)
    address = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "benchmarks.speed.lit", network, scratch, str(port), str(workers)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            wait_until(is_ready, pause=0.3)
            yield address
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def cold_starts(address):
    """Median seconds from the start of a process: to its imports' end, and to a stored result on each line."""

    def imports():
        started = time.monotonic()
        return float(subprocess.check_output([sys.executable, "-c", IMPORTS])) - started

    rounds = [(imports(), *(events(address, line, 1)["since_start"] for line in ("stocks", "logs"))) for _ in range(15)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def milliseconds(taken):
    return f"{1000 * taken:.{1 if taken < 0.1 else 0}f} ms"


def compare(address, scratch):
    """Prints the table, and says whether every target is reached."""
    grader, segmenter = (
        networks.our_fp32(RECIPES / f"{name}.toml", scratch / f"{name}.onnx")
        for name in ("stocks-grader", "logs-segmenter")
    )
    grade, mask = one_photo("stocks", grader, scratch), one_photo("logs", segmenter, scratch)
    http, lit = over_http(scratch), [over_litserve(segmenter, scratch, workers) for workers in (1, 2)]
    imports, first_grade, first_mask = cold_starts(address)
    races = [
        ("grade a 1000 x 500 JPEG", "the paper's VGG-16 in PyTorch", grade["paper"], grade["woodqc"], 35),
        ("", "plain script, onnxruntime", grade["onnxruntime"], grade["woodqc"], 2.2),
        ("", "plain script, OpenVINO", grade["openvino"], grade["woodqc"], 1.5),
        ("5 MP JPEG to mask and shares", "UPerNet on ResNet-50 in PyTorch", mask["paper"], mask["woodqc"], 20),
        ("", "plain script, onnxruntime", mask["onnxruntime"], mask["woodqc"], 2.5),
        ("", "plain script, OpenVINO", mask["openvino"], mask["woodqc"], 2),
        (f"a 5 MP photo over HTTP, {CLIENTS} clients", "LitServe around the plain script", lit[0], http, 2),
        ("", "the same with two workers", lit[1], http, 2),
    ]
    rows = [
        (
            work,
            peer,
            milliseconds(theirs),
            milliseconds(ours),
            f"{theirs / ours:.2f}x faster",
            f"{goal}x",
            theirs / ours >= goal,
        )
        for work, peer, theirs, ours, goal in races
    ]
    for work, ours in {"new process to its first grade": first_grade, "to its first 5 MP mask": first_mask}.items():
        times = milliseconds(imports), milliseconds(ours), f"{ours / imports:.2f}x as long"
        rows.append((work, "the four libraries' imports", *times, "2x", ours <= 2 * imports))
    peak = events(address, "logs", 24, at_once=4)["megabytes"]
    rows.append(("a worker's peak memory, 5 MP photos", "", "", f"{peak:.0f} MB", "", "300 MB", peak <= 300))
    heads = ["Work", "Peer", "Peer's time", "woodqc", "Ratio", "Target", "Reached"]
    table(heads, [(*row, "yes" if is_reached else "**no**") for *row, is_reached in rows])
    return all(row[-1] for row in rows)
