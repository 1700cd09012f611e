import base64
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tasks.environment import ROOT, WORKER_PYTHON
from tasks.package import SITE_PACKAGES, build_zip
from tests.conftest import with_line
from tests.harness.photos import log_jpeg, stock_jpeg
from woodqc.records.uploads import Upload, read_result
from woodqc.service.events import upload_event
from woodqc.settings import CONNECTION, RETRY_SECONDS, TRIES
from woodqc.storage.store import SWEEP_STATE


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    with zipfile.ZipFile(build_zip(folder / "woodqc.zip")) as archive:
        archive.extractall(folder / "app")
    subprocess.run(["chmod", "-R", "a-w", folder / "app"], check=True)
    yield folder / "app"
    subprocess.run(["chmod", "-R", "u+w", folder / "app"], check=True)


def run_worker(app, calls, **settings):
    # Root ignores permissions, unless it gives that power up.
    obedient = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert subprocess.run([*obedient, "touch", app / "written"], capture_output=True).returncode != 0
    command = [*obedient, WORKER_PYTHON, ROOT / "tests/harness/worker.py", app]
    done = subprocess.run(command, input=json.dumps(calls), env=settings, cwd=app, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_zip_is_small_and_holds_no_training_code_tests_or_models(app):
    files = [path for path in app.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 250e6
    assert not {part for path in files for part in path.relative_to(app).parts} & {"torch", "tests", "woodqc_models"}
    assert not list((app / SITE_PACKAGES / "woodqc").rglob("*.onnx"))


def test_microsoft_s_worker_indexes_the_app_with_no_settings(app):
    report = run_worker(app, [])
    assert {name: (trigger["type"], trigger.get("queueName")) for name, trigger in report["bindings"].items()} == {
        "inspect_upload": ("queueTrigger", "photos"),
        "report_poison": ("queueTrigger", "photos-poison"),
        "sweep_uploads": ("timerTrigger", None),
        "web": ("httpTrigger", None),
    }
    assert Path(report["woodqc"]).is_relative_to(app)


def test_microsoft_s_worker_runs_uploads_through_the_zip_from_a_read_only_folder(app, account, azurite_address):
    store, calls = account.store, [("sweep_uploads", "{}")]
    photos = {"stocks/a.jpg": stock_jpeg(), "logs/b.jpg": log_jpeg(), "logs/c.txt": b"text", "logs/d.jpg": log_jpeg()}
    for line in ("stocks", "logs"):
        with_line(store, line)
    for key, data in photos.items():
        store.write(Upload(key).path, data)
        event = base64.b64encode(upload_event(Upload(key)).encode()).decode()
        calls.append(("report_poison" if key == "logs/d.jpg" else "inspect_upload", event))

    report = run_worker(app, calls, **{CONNECTION: azurite_address})
    assert report["outcomes"] == [None] * 5
    stock, log, text, poisoned = (read_result(store, Upload(key))[0] for key in photos)
    assert stock.grade.label in stock.grade.probabilities
    assert store.read(f"results/{log.defects.mask}").data.startswith(b"\x89PNG")
    assert (text.error.code, poisoned.error.code) == ("not_a_photo", "gave_up")
    assert store.stat(SWEEP_STATE)
    # Nothing else is logged: on Azure each record costs money.
    assert sorted(json.loads(message)["event"] for message in report["log"]) == ["photo"] * 4 + ["sweep"]


@pytest.mark.parametrize("sign_in", [{"WEBSITE_AUTH_ENABLED": "True"}, {}], ids=["sign-in on", "sign-in off"])
def test_the_function_serves_the_api_and_the_page_only_to_a_signed_in_user(app, account, azurite_address, sign_in):
    def request(path, headers, body=b""):
        url, headers = f"https://mill.example/{path}", headers | {"host": "mill.example"}
        return "web", ("POST" if body else "GET", url, headers, base64.b64encode(body).decode())

    with_line(account.store)
    user = {"x-ms-client-principal": "e30=", "x-ms-client-principal-name": "technician"}
    calls = [
        request("api/lines/stocks/photos?name=a%2Fb%20%23%C3%A9.jpg", user, stock_jpeg()),
        request("", user),
        request("api/lines/stocks/report?zone=Europe/Berlin", user),
        request("api/lines/stocks/results", {}),
        request("api/lines/stocks/photos?name=c.jpg", user | {"origin": "https://other.example"}, stock_jpeg()),
    ]
    statuses, bodies = zip(*run_worker(app, calls, **sign_in, **{CONNECTION: azurite_address})["outcomes"], strict=True)
    uploaded = [entry.path for entry in account.store.entries("uploads")]
    if sign_in:
        assert (statuses, uploaded) == ((200, 200, 200, 401, 403), ["uploads/stocks/a/b #é.jpg"])
        assert json.loads(bodies[0])["status"] == "ok"
        assert "<title>woodqc</title>" in bodies[1]
    else:
        assert (statuses, uploaded) == ((401, 401, 401, 401, 403), [])


def test_the_host_retries_as_woodqc_serve_does():
    queues = json.loads((ROOT / "host.json").read_text())["extensions"]["queues"]
    assert (queues["maxDequeueCount"], queues["visibilityTimeout"]) == (TRIES, f"00:00:{RETRY_SECONDS}")
    assert queues["messageEncoding"] == "none"


def test_the_dockerfile_passes_hadolint_and_copies_what_is_there():
    subprocess.run(
        [Path(sys.executable).with_name("hadolint"), "--failure-threshold=style", ROOT / "Dockerfile"], check=True
    )
    copied = [name for line in re.findall("COPY (.*)", (ROOT / "Dockerfile").read_text()) for name in line.split()[:-1]]
    admitted = re.findall(r"!([\w.]+)", (ROOT / ".dockerignore").read_text())
    assert sorted(copied) == sorted(admitted)
    assert all((ROOT / name).exists() for name in copied)


def test_importing_the_app_leaves_the_garbage_collector_running():
    check = "import gc, function_app; assert gc.isenabled() and gc.get_freeze_count()"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
