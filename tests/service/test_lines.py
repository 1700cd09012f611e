import threading

import pytest

from tests.conftest import with_line
from tests.harness.photos import stock_jpeg
from tests.service.conftest import PHOTO, new_handler
from woodqc.errors import WoodqcError
from woodqc.inspection.line import Line
from woodqc.inspection.rules import Rules
from woodqc.service.lines import Lines
from woodqc.service.models import list_models, pin, publish_model
from woodqc.service.revisions import apply_line, revision_numbers, roll_back
from woodqc.starters import starter_model
from woodqc.storage.store import StoreError


def accepting(lowest):
    return Line(name="stocks", grader="stocks-grader", rules=Rules(grades={"lowest": lowest, "highest": "4+"}))


def switch_to_damaged_model(store):
    model = publish_model(store, starter_model("boards-grader"))
    apply_line(store, Line(name="stocks", grader=model.reference))
    store.write(f"models/files/boards-grader/{model.version}.onnx", starter_model("stocks-grader"))


def test_a_change_takes_effect_within_30_seconds_without_loading_the_model_again(handler, store, clock):
    first = handler.lines.get("stocks")
    apply_line(store, accepting("2"))
    assert handler.lines.get("stocks") is first
    clock.now += 29
    second = handler.lines.get("stocks")
    assert (second.revision, second.line.rules.grades.lowest) == (2, "2")
    assert second.grader is first.grader


def test_a_new_line_and_a_revision_that_the_sender_knows_serve_at_once(handler, store):
    assert handler.lines.find("logs").code == "unknown_line"
    with_line(store, "logs")
    assert handler.lines.find("logs").revision == 1
    handler.lines.get("stocks")
    apply_line(store, accepting("2"))
    assert handler.lines.get("stocks", revision=2).revision == 2


def test_a_bad_model_leaves_the_last_good_one_serving_in_old_and_new_processes(handler, store, clock, caplog):
    good = handler.lines.get("stocks")
    switch_to_damaged_model(store)
    clock.now += 30
    assert handler.lines.get("stocks") is good
    assert Lines(store, 1).get("stocks").grader.reference == good.grader.reference
    assert '"event": "bad_revision"' in caplog.text

    publish_model(store, starter_model("boards-grader"))
    clock.now += 30
    assert handler.lines.get("stocks").revision == 2


def test_a_line_with_no_good_model_fails_its_photos_until_it_has_one(folder):
    with_line(folder)
    folder.delete(next(folder.entries("models/files")).path)
    folder.write(PHOTO.path, stock_jpeg())
    handler = new_handler(folder)
    assert handler.inspect(PHOTO).error.code == "model_unavailable"
    publish_model(folder, starter_model("stocks-grader"))
    assert handler.inspect(PHOTO).status == "ok"


def test_a_storage_fault_does_not_bring_an_older_revision_back(folder, monkeypatch):
    with_line(folder)
    apply_line(folder, accepting("2"))
    read = folder.read

    def flaky(path):
        if path.endswith("000002.json"):
            raise StoreError("busy")
        return read(path)

    monkeypatch.setattr(folder, "read", flaky)
    with pytest.raises(StoreError):
        Lines(folder, 1).get("stocks")


def test_rollbacks_walk_back_through_the_history(store):
    with_line(store)
    apply_line(store, accepting("2"))
    apply_line(store, accepting("1"))
    assert [roll_back(store, "stocks").restores for _ in range(2)] == [2, 1]
    with pytest.raises(WoodqcError, match="none before"):
        roll_back(store, "stocks")
    assert roll_back(store, "stocks", to=3).line.rules.grades.lowest == "1"
    assert revision_numbers(store, "stocks") == [1, 2, 3, 4, 5, 6]


def test_an_unchanged_or_a_faulty_line_makes_no_revision(store):
    assert apply_line(store, with_line(store))[1] is False
    for line, named in ((accepting("5"), "Choose from"), (Line(name="stocks", grader="nope"), "stocks-grader@")):
        with pytest.raises(WoodqcError, match=named):
            apply_line(store, line)
    assert revision_numbers(store, "stocks") == [1]


def test_a_damaged_revision_is_passed_over_and_can_be_mended_both_ways(folder):
    with_line(folder)
    folder.write("models/lines/stocks/000002.json", b"{")
    assert Lines(folder, 1).get("stocks").revision == 1
    assert roll_back(folder, "stocks").restores == 1
    folder.write("models/lines/stocks/000004.json", b"[]")
    assert apply_line(folder, accepting("2"))[0].number == 5


def test_a_version_must_be_named_once_there_are_two(folder):
    first = publish_model(folder, starter_model("stocks-grader"))
    assert pin(folder, "stocks-grader") == first.reference
    publish_model(folder, starter_model("stocks-grader") + b"\x32\x01x")  # ONNX's doc_string field.
    assert len(list_models(folder)) == 2
    assert pin(folder, first.reference) == first.reference
    with pytest.raises(WoodqcError, match="several versions"):
        pin(folder, "stocks-grader")


def test_a_new_process_loads_the_line_while_it_reads_the_first_photo(folder, monkeypatch):
    with_line(folder)
    folder.write(PHOTO.path, stock_jpeg())
    meeting, read = threading.Barrier(2, timeout=30), folder.read

    def read_together(path, limit=None):
        if path == PHOTO.path or path.endswith(".onnx"):
            meeting.wait()
        return read(path, limit)

    monkeypatch.setattr(folder, "read", read_together)
    assert new_handler(folder).inspect(PHOTO).status == "ok"
