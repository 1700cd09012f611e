import resource
import time
from types import SimpleNamespace

import pytest

from tests.conftest import with_line
from tests.harness.photos import stock_jpeg
from tests.service.conftest import PHOTO, new_handler, snapshot, stored
from woodqc.inspection.rules import Rules
from woodqc.inspection.runtime import Graph
from woodqc.records.uploads import Upload
from woodqc.service import lookout, serve
from woodqc.service.consumer import Consumer
from woodqc.service.events import upload_event
from woodqc.service.revisions import apply_line
from woodqc.service.watcher import Watcher
from woodqc.settings import POISON_QUEUE, QUEUE, TRIES


def poll(watcher, clock, seconds=1):
    """Look, let time pass, and look again."""
    results = list(watcher.poll())
    clock.now += seconds
    return results + list(watcher.poll())


def test_a_photo_is_taken_once_the_camera_has_finished_it(handler, store, clock):
    watcher = Watcher(handler, clock)
    for written in (0, 1, 5000):
        store.write(PHOTO.path, stock_jpeg()[:written])
        assert poll(watcher, clock, seconds=5) == []
    store.write(PHOTO.path, stock_jpeg())
    assert [result.status for result in poll(watcher, clock)] == ["ok"]
    assert poll(watcher, clock) == []
    assert watcher.is_idle


def test_a_photo_that_stays_cut_off_fails_in_the_end(handler, store, clock):
    store.write(PHOTO.path, stock_jpeg()[:5000])
    watcher = Watcher(handler, clock)
    assert poll(watcher, clock) == []
    assert [result.error.code for result in poll(watcher, clock, seconds=10)] == ["damaged"]


def test_in_a_large_folder_new_photos_are_found_at_once_and_rewritten_ones_later(folder, clock, monkeypatch):
    monkeypatch.setattr(lookout, "_FEW_FILES", 0)
    monkeypatch.setattr(lookout, "_SECONDS_A_FILE", 100)
    with_line(folder)
    watcher = Watcher(new_handler(folder), clock)
    folder.write(PHOTO.path, stock_jpeg(0))
    assert len(poll(watcher, clock)) == 1
    folder.write(PHOTO.path, stock_jpeg(1))
    for name in ("b.jpg", "new/deep/c.jpg", "new/deep/d.jpg"):
        for written in (5000, None):
            folder.write(f"uploads/stocks/{name}", stock_jpeg(2)[:written])
            assert [result.photo.name for result in poll(watcher, clock)] == ([] if written else [name])
    clock.now += 100
    assert [result.photo.name for result in poll(watcher, clock)] == [PHOTO.name]


def test_after_a_restart_a_new_photo_goes_before_the_old_ones_and_none_is_forgotten(folder, clock, monkeypatch):
    monkeypatch.setattr(lookout, "_FEW_FILES", 0)
    monkeypatch.setattr(lookout, "_SECONDS_A_FILE", 1)  # So some looks are listings, and some are not.
    monkeypatch.setattr("woodqc.service.watcher._OLD_AT_ONCE", 1)
    with_line(folder)
    old = [f"{number}.jpg" for number in range(8)]
    for name in old:
        folder.write(f"uploads/stocks/{name}", stock_jpeg())
    watcher = Watcher(new_handler(folder), clock)
    results = list(watcher.poll())
    folder.write(PHOTO.path, stock_jpeg())
    while not watcher.is_idle:
        results += poll(watcher, clock, seconds=3)
    names = [result.photo.name for result in results]
    assert names.index(PHOTO.name) <= 2
    assert sorted(names) == [*old, PHOTO.name]


def test_a_restart_does_not_judge_old_photos_by_a_newer_line(handler, store, clock):
    store.write(PHOTO.path, stock_jpeg())
    poll(Watcher(handler, clock), clock)
    before = snapshot(store)
    apply_line(store, handler.lines.get("stocks").line.model_copy(update={"rules": Rules()}))
    assert poll(Watcher(new_handler(store), clock), clock) == []
    assert snapshot(store) == before != set()


def test_a_photo_that_always_crashes_is_given_up(handler, store, clock, monkeypatch):
    handler.lines.get("stocks")
    monkeypatch.setattr(Graph, "run", None)
    store.write(PHOTO.path, stock_jpeg())
    watcher = Watcher(handler, clock)
    outcomes = [poll(watcher, clock, seconds=30) for _ in range(TRIES + 1)]
    assert [len(results) for results in outcomes] == [0] * TRIES + [1]
    assert stored(store).error.code == "gave_up"


def test_a_full_disk_loses_nothing_and_leaves_no_half_file(folder, clock):
    with_line(folder)
    watcher = Watcher(new_handler(folder, copy_photos=True), clock)
    folder.write(PHOTO.path, stock_jpeg(0))
    (first,) = poll(watcher, clock)
    files = set((folder.root / "results/stocks").rglob("*"))
    folder.write(PHOTO.path, stock_jpeg(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # Writes stop half-way, as on a full disk.
    try:
        during = [poll(watcher, clock, seconds=30) for _ in range(2 * TRIES)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any(during)
    assert stored(folder) == first
    assert set((folder.root / "results/stocks").rglob("*")) == files
    assert [result.photo.bytes for result in poll(watcher, clock, seconds=30)] == [len(stock_jpeg(1))]


def test_a_message_that_keeps_failing_goes_to_the_poison_queue(account):
    tries = []
    queue, poison = account.queue(QUEUE), account.queue(POISON_QUEUE)
    consumer = Consumer(queue, lambda body: tries.append(body) or 1 / 0, poison, retry_seconds=1)
    queue.send("hello")
    deadline = time.monotonic() + 60
    while not poison.length() and time.monotonic() < deadline:
        list(consumer.poll())
        time.sleep(0.2)
    assert tries == [b"hello"] * TRIES
    assert (queue.length(), [message.content for message in poison.receive(5, 5)]) == (0, ["hello"])


def test_the_service_rests_only_once_replayed_events_have_left_the_queue(account, monkeypatch):
    def rest(seconds):
        raise InterruptedError

    monkeypatch.setattr(serve, "time", SimpleNamespace(monotonic=time.monotonic, sleep=rest))
    queue = account.queue(QUEUE)
    for _ in range(3):
        queue.send("replayed")
    with pytest.raises(InterruptedError):
        next(serve.serve([Consumer(queue, lambda body: [])]))
    assert queue.length() == 0


def test_the_command_serves_uploads_that_nobody_announces(woodqc, store, address):
    with_line(store)
    store.write(PHOTO.path, stock_jpeg())
    assert "stocks/a.jpg" in woodqc("serve", "--store", address, "--until-idle").out
    assert store.read(f"results/{stored(store).photo.file}").data == stock_jpeg()


@pytest.mark.parametrize(("name", "status"), [(QUEUE, "ok"), (POISON_QUEUE, "failed")])
def test_the_command_reads_both_queues(woodqc, account, azurite_address, name, status):
    with_line(account.store)
    account.store.write(PHOTO.path, stock_jpeg())
    for upload in (PHOTO, Upload("stocks/gone.jpg")):
        account.queue(name).send(upload_event(upload))
    woodqc("serve", "--store", azurite_address, "--until-idle")
    assert (stored(account.store).status, account.queue(name).length()) == (status, 0)
