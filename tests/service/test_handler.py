import base64
import hashlib
import json
import logging

import pytest

from tests.conftest import with_line
from tests.harness.photos import stock_jpeg
from tests.service.conftest import PHOTO, new_handler, snapshot, stored
from woodqc.inspection import formats
from woodqc.inspection.rules import Rules
from woodqc.inspection.runtime import Graph
from woodqc.records import uploads
from woodqc.records.uploads import Upload
from woodqc.service.events import SUBJECT_PREFIX, announcements, upload_event
from woodqc.service.revisions import apply_line
from woodqc.storage.store import StoreError


def send(handler, data, upload=PHOTO):
    handler.store.write(upload.path, data)
    return handler.on_message(upload_event(upload).encode())


def sha(data):
    return hashlib.sha256(data).hexdigest()


def before_first_write(monkeypatch, store, action):
    """Run `action` when an inspection is done and about to be stored."""
    write, actions = store.write, iter([action])

    def interrupted(*arguments):
        monkeypatch.setattr(store, "write", write)
        next(actions, lambda: None)()  # Several writes start at once.
        return write(*arguments)

    monkeypatch.setattr(store, "write", interrupted)


def test_the_result_lies_at_its_fixed_path_with_its_pictures(handler, store):
    send(handler, stock_jpeg())
    result = json.loads(store.read("results/stocks/a.jpg/result.json").data)
    assert (result["schema_version"], result["line"], result["status"]) == (1, "stocks", "ok")
    assert {"name": "a.jpg", "sha256": sha(stock_jpeg()), "width": 1000, "height": 500}.items() <= result[
        "photo"
    ].items()
    assert store.read(f"results/{result['grade']['saliency']}").data.startswith(b"\xff\xd8")


@pytest.mark.parametrize("data", [stock_jpeg(), b"no photo"], ids=["ok", "failed"])
def test_a_replay_does_no_inference_and_no_write(handler, store, monkeypatch, data):
    assert len(send(handler, data)) == 1
    before = snapshot(store)
    monkeypatch.setattr(Graph, "run", None)
    assert handler.on_message(upload_event(PHOTO).encode()) == []
    assert send(handler, data) == []
    assert snapshot(store) == before


def test_a_name_used_again_keeps_the_earlier_photo_and_result(store):
    with_line(store)
    handler = new_handler(store, copy_photos=True)
    (first,), (second,) = send(handler, stock_jpeg(0)), send(handler, stock_jpeg(1))
    assert stored(store) == second
    kept = json.loads(store.read(f"results/stocks/a.jpg/result-{sha(stock_jpeg(0))[:12]}.json").data)
    assert kept == first.model_dump(mode="json")
    assert store.read(f"results/{kept['photo']['file']}").data == stock_jpeg(0)
    assert first.grade.saliency != second.grade.saliency
    assert store.stat(f"results/{first.grade.saliency}")


def test_a_slow_attempt_cannot_replace_a_newer_photo_s_result(handler, store, monkeypatch):
    newer = []
    store.write(PHOTO.path, stock_jpeg(0))
    before_first_write(monkeypatch, store, lambda: newer.extend(send(new_handler(store), stock_jpeg(1))))
    assert handler.inspect(PHOTO) is None
    assert [stored(store)] == newer


def test_a_photo_put_back_in_mid_flight_gets_its_result_back(handler, store, monkeypatch):
    send(handler, stock_jpeg(0))
    store.write(PHOTO.path, stock_jpeg(1))
    before_first_write(monkeypatch, store, lambda: send(new_handler(store), stock_jpeg(0)))
    handler.inspect(PHOTO)
    assert stored(store).photo.sha256 == sha(stock_jpeg(0))


def test_a_worker_on_an_older_revision_leaves_a_newer_result(handler, store):
    line = handler.lines.get("stocks").line
    apply_line(store, line.model_copy(update={"rules": Rules()}))
    send(new_handler(store), stock_jpeg())
    assert handler.inspect(PHOTO) is None
    assert stored(store).line_revision == 2


def test_no_result_is_written_before_its_pictures(handler, store, monkeypatch):
    def fail():
        raise StoreError("down")

    store.write(PHOTO.path, stock_jpeg())
    before_first_write(monkeypatch, store, fail)
    with pytest.raises(StoreError):
        handler.inspect(PHOTO)
    assert stored(store) is None
    assert handler.inspect(PHOTO).status == "ok"


def test_a_new_photo_takes_five_storage_calls_whether_announced_or_handed_over(handler, store, monkeypatch):
    def counted(name, method):
        return lambda *arguments, **options: calls.append(name) or method(*arguments, **options)

    send(handler, stock_jpeg(), Upload("stocks/first.jpg"))
    handler.shadows.wait()
    store.write(PHOTO.path, stock_jpeg())
    calls = []
    for name in ("read", "write", "entries"):
        monkeypatch.setattr(store, name, counted(name, getattr(store, name)))
    handler.inspect(PHOTO)
    result = handler.receive(other := Upload("stocks/b.jpg"), stock_jpeg(1))
    assert calls == ["read"] * 2 + ["write"] * 3 + ["read"] + ["write"] * 4
    assert (result, result.photo.etag) == (stored(store, other), store.stat(other.path).etag)


def test_a_damaged_result_is_replaced(handler, store):
    store.write(PHOTO.result_path, b"{")
    assert send(handler, stock_jpeg()) == [stored(store)]


def test_a_file_past_the_limit_fails_unread(handler, monkeypatch):
    for module in (formats, uploads):
        monkeypatch.setattr(module, "MAX_BYTES", 1000)
    (result,) = send(handler, stock_jpeg())
    assert (result.error.code, result.photo.sha256, result.photo.bytes) == ("too_large", None, len(stock_jpeg()))
    assert handler.inspect(PHOTO) is None


@pytest.mark.parametrize("key", ["logs/a.jpg", "No Such Line/a.jpg", "loose.jpg"])
def test_an_unknown_line_fails_and_says_what_to_do(handler, store, key):
    (result,) = send(handler, stock_jpeg(), Upload(key))
    assert result.error.code == "unknown_line"
    assert "woodqc line apply" in result.error.message
    assert store.stat(f"results/{key}/result.json")
    assert handler.inspect(Upload(key)) is None


def test_poison_records_a_failure_that_a_later_try_mends_but_never_replaces_a_result(handler, store):
    message = upload_event(PHOTO).encode()
    store.write(PHOTO.path, stock_jpeg())
    assert [result.error.code for result in handler.on_poison(message)] == ["gave_up"]
    assert [result.status for result in handler.on_message(message)] == ["ok"]
    assert handler.on_poison(message) == []


def test_litter_deleted_photos_and_paths_out_of_the_container_are_passed_over(handler, store):
    for name in ("Thumbs.db", "sub/.DS_Store", "._a.jpg", "a.TMP"):
        assert send(handler, b"x", Upload(f"stocks/{name}")) == []
    for key in ("stocks/gone.jpg", "stocks/folder/", "../models/lines/stocks/000001.json"):
        assert handler.on_message(upload_event(Upload(key)).encode()) == []
    assert snapshot(store) == set()


@pytest.mark.parametrize("name", ["#1 50% a+b?.JPG", "chêne/木材", "/".join(["long" * 50] * 5) + "/a.jpg"], ids=len)
def test_any_name_works(handler, store, name):
    (result,) = send(handler, stock_jpeg(), Upload(f"stocks/{name}"))
    assert (result.status, result.photo.name) == ("ok", name)
    assert all(len(entry.path.removeprefix("results/")) <= 1024 for entry in snapshot(store))
    assert stored(store, Upload(f"stocks/{name}")) == result


def test_each_photo_logs_one_record_with_its_stage_times(handler, caplog):
    caplog.set_level(logging.INFO, "woodqc")
    for _ in range(2):
        send(handler, stock_jpeg(), Upload('stocks/a"b.jpg'))
    (record,) = (json.loads(record.message) for record in caplog.records if record.name.startswith("woodqc"))
    assert (record["event"], record["name"], record["verdict"]) == ("photo", 'a"b.jpg', "review")
    assert list(record["ms"]) == ["read", "load", "wait", "decode", "grade", "pictures", "write"]
    assert record["ms"]["grade"] > 0


EVENT = {"eventType": "Microsoft.Storage.BlobCreated", "subject": f"{SUBJECT_PREFIX}stocks/a.jpg", "data": {}}


@pytest.mark.parametrize("wrap", [bytes, base64.b64encode])
@pytest.mark.parametrize(
    "event", [EVENT, [EVENT], {"specversion": "1.0", "type": EVENT["eventType"], "subject": EVENT["subject"]}]
)
def test_every_form_of_the_event_is_read(wrap, event):
    assert announcements(wrap(json.dumps(event).encode())) == [(PHOTO, 0)]


@pytest.mark.parametrize(
    "event",
    [
        EVENT | {"eventType": "Microsoft.Storage.BlobDeleted"},
        EVENT | {"subject": "/blobServices/default/containers/results/blobs/stocks/a.jpg"},
        EVENT | {"data": {"api": "SftpCreate"}},
        EVENT | {"subject": None},
        [1],
        "text",
    ],
)
def test_other_messages_announce_nothing(event):
    assert announcements(json.dumps(event).encode()) == []
