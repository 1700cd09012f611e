import hashlib
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from azure.storage.blob import generate_container_sas

from tests.conftest import with_line
from tests.harness.azurite import KEY, account_at, connection_string
from tests.harness.photos import stock_jpeg
from tests.harness.proxy import FlakyProxy
from tests.service.conftest import Clock
from tests.test_cli import put
from woodqc.box.journal import Journal
from woodqc.box.uploader import Uploader
from woodqc.names import with_mark
from woodqc.service import lookout
from woodqc.storage import account as accounts

WOODQC = Path(sys.executable).with_name("woodqc")


def held(store):
    return {
        entry.path.removeprefix("uploads/stocks/"): store.read(entry.path).data for entry in store.entries("uploads")
    }


def marked(name, data):
    return with_mark(name, hashlib.sha256(data).hexdigest())


def sas_for_uploads(azurite, permission):
    name = azurite.new_account()
    store = account_at(connection_string(name, azurite.ports)).store
    store.service.create_container("uploads")
    token = generate_container_sas(
        name, "uploads", KEY, permission=permission, expiry=datetime.now(UTC) + timedelta(hours=1)
    )
    return store, f"http://127.0.0.1:{azurite.ports[0]}/{name}/uploads?{token}"


@pytest.fixture
def upload(woodqc):
    def run(address, journal="journal", status=0):
        return woodqc(
            "upload", "camera", "--line", "stocks", "--store", address, "--journal", journal, status=status
        ).err

    return run


def test_each_photo_is_sent_once_and_none_replaces_another(upload, store, address):
    with_line(store)
    photos = {"a #1.jpg": stock_jpeg(0), "mon/é.jpg": stock_jpeg(1)}
    for name, data in (photos | {"Thumbs.db": b"x"}).items():
        put(f"camera/{name}", data)
    assert "2 sent, 0 sent before" in upload(address)
    entries = set(store.entries("uploads"))
    assert "0 sent, 2 sent before" in upload(address)
    upload(address, journal="a new journal")
    assert set(store.entries("uploads")) == entries

    put("camera/a #1.jpg", stock_jpeg(2))
    for journal in ("journal", "a third journal"):
        upload(address, journal)
    assert held(store) == photos | {marked("a #1.jpg", stock_jpeg(2)): stock_jpeg(2)}


@pytest.mark.parametrize("permission", ["rcw", "cw"])
def test_a_sas_for_the_uploads_container_is_enough(upload, azurite, permission):
    store, address = sas_for_uploads(azurite, permission)
    put("camera/a.jpg", stock_jpeg())
    for journal in ("one", "another"):
        upload(address, journal)
    assert held(store) == {"a.jpg" if "r" in permission else marked("a.jpg", stock_jpeg()): stock_jpeg()}


def test_a_refusal_and_a_misspelt_line_stop_the_command(upload, woodqc, azurite, folder):
    put("camera/a.jpg", stock_jpeg())
    address = sas_for_uploads(azurite, "r")[1]
    message = upload(address, status=2)
    assert "sign-in and roles" in message
    assert "sig=" not in message
    with_line(folder, "logs")
    assert "'logs'" in upload(folder, status=2)


def test_a_file_past_the_limit_is_named_and_the_others_go(upload, folder):
    with_line(folder)
    put("camera/a.jpg", stock_jpeg())
    put("camera/huge.tif", b"")
    os.truncate("camera/huge.tif", 10**10)
    assert "huge.tif is not sent: The file has 10,000.0 MB" in upload(folder, status=1)
    assert list(held(folder)) == ["a.jpg"]


def poll(uploader, clock, seconds=5):
    outcomes = list(uploader.poll())
    clock.now += seconds
    return outcomes + list(uploader.poll())


def test_a_file_is_sent_once_it_is_complete(folder, tmp_path):
    clock, photo = Clock(), tmp_path / "camera/a.jpg"
    uploader = Uploader(folder, "stocks", [photo.parent], Journal(tmp_path / "journal", ""), clock)
    for written in (0, 5000):
        put(photo, stock_jpeg()[:written])
        assert poll(uploader, clock) == []
    put(photo, stock_jpeg())
    put(photo.with_name("cut.jpg"), stock_jpeg()[:5000])
    poll(uploader, clock)
    assert held(folder) == {"a.jpg": stock_jpeg()}
    poll(uploader, clock, seconds=60)  # So that it gets its failed result, and somebody sees.
    assert set(held(folder)) == {"a.jpg", "cut.jpg"}


@pytest.mark.parametrize("permission", ["rcw", "cw"])
def test_outages_lost_answers_and_restarts_neither_lose_nor_double(azurite, tmp_path, monkeypatch, permission):
    monkeypatch.setitem(accounts._PATIENCE, "retry_total", 0)
    store, address = sas_for_uploads(azurite, permission)
    photos = [stock_jpeg() + bytes([number]) for number in range(20)]
    for number, data in enumerate(photos):
        put(tmp_path / f"camera/{number}.jpg", data)
    with FlakyProxy(azurite.ports[0]) as proxy:
        flaky, clock = account_at(address.replace(f":{azurite.ports[0]}/", f":{proxy.server_port}/")).store, Clock()
        for proxy.rates in ({503: 1}, *[{"lost answer": 0.4, 500: 0.2}] * 3, {}):
            uploader = Uploader(flaky, "stocks", [tmp_path / "camera"], Journal(tmp_path / "journal", ""), clock)
            poll(uploader, clock)
    assert proxy.counts["lost answer"] > 3
    assert uploader.is_idle
    assert sorted(held(store).values()) == photos


def test_watching_prints_each_verdict(folder, tmp_path):
    with_line(folder)
    (tmp_path / "camera").mkdir()
    watch = [
        WOODQC,
        "upload",
        tmp_path / "camera",
        "--line=stocks",
        "--watch",
        f"--store={folder}",
        "--journal",
        tmp_path / "j",
    ]
    with (
        subprocess.Popen(["timeout", "60", WOODQC, "serve", f"--store={folder}", "--port=0"]) as server,
        subprocess.Popen(["timeout", "60", *watch], stdout=subprocess.PIPE, text=True) as box,
    ):
        try:
            for name in ("a.jpg", "b.jpg"):
                put(tmp_path / "camera" / name, stock_jpeg())
                assert next(line for line in box.stdout if "stocks/" in line).startswith(
                    f"review  stocks/{name}  grade"
                )
        finally:
            server.terminate()
            box.terminate()


def test_in_a_large_folder_a_new_photo_is_sent_before_the_next_full_listing(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(lookout, "_FEW_FILES", 0)
    monkeypatch.setattr(lookout, "_SECONDS_A_FILE", 100)
    put(tmp_path / "camera/a.jpg", stock_jpeg(0))
    clock = Clock()
    uploader = Uploader(folder, "stocks", [tmp_path / "camera"], Journal(tmp_path / "journal", "store"), clock)
    for name in ("Thumbs.db", "tue/b.jpg", "c.jpg.part", "tue/d.jpg.tmp"):
        put(tmp_path / "camera" / name, stock_jpeg(1))
        list(uploader.poll())
        clock.now += 1
    assert held(folder) == {"a.jpg": stock_jpeg(0), "tue/b.jpg": stock_jpeg(1)}
