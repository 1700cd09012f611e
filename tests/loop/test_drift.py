import json
from datetime import UTC, datetime, timedelta

import pytest
from PIL import ImageEnhance
from playwright.sync_api import expect

from tests.conftest import with_line
from tests.harness.photos import saved, stock
from woodqc.inspection.grade import percentile
from woodqc.records import drift, index
from woodqc.records.rows import Row, tally_rows
from woodqc.service.sweep import Sweep

USUAL = {"unfamiliar": 0, "brightness": 1, "percentile": 0.5}


def rows(count, until, **signs):
    times = (until - timedelta(minutes=number + 1) for number in range(count))
    return [Row(name=str(t), received_at=t, inspected_at=t, verdict="accept", signs=USUAL | signs) for t in times]


@pytest.mark.parametrize(
    ("signs", "said"),
    [
        ({"brightness": 0.67}, "darker"),
        ({"brightness": 1.5}, "brighter"),
        ({"unfamiliar": 1}, "unfamiliar"),
        ({"percentile": 0.1}, "lower"),
    ],
)
def test_each_sign_raises_its_notice_within_200_photos_and_it_passes_again(folder, signs, said):
    times = [datetime(2027, 1, day, tzinfo=UTC) for day in (2, 3, 4)]
    index.insert(folder, "line", [*rows(300, times[0]), *rows(130, times[1], **signs), *rows(200, times[2])])
    before, (during,), after = (drift.line_notices(folder, "line", until) for until in times)
    assert (before, said in during, "last 200 photos" in during, after) == ([], True, True, [])


def test_a_few_photos_raise_none():
    assert drift.notices(tally_rows(rows(99, datetime.now(UTC), brightness=0.1))) == []


def test_the_percentile_s_mean_over_the_model_s_own_grades_is_a_half():
    counts = [5, 0, 1, 14]
    assert sum(count * percentile(grade, counts) for grade, count in enumerate(counts)) / 20 == pytest.approx(0.5)


def test_a_failing_lamp_shows_on_the_page_and_in_the_report(site, page, woodqc, monkeypatch):
    monkeypatch.setattr(drift, "_FEWEST", 4)
    photos = [stock(number).photo for number in range(4)]
    usual = [site.send(f"{number}_a.jpg", saved(photo))["brightness"] for number, photo in enumerate(photos)]
    assert not any("darker" in notice for notice in site.get("lines/stocks/drift"))
    monkeypatch.setattr(drift, "WINDOW", 4)
    dim = [
        site.send(f"{n}_b.jpg", saved(ImageEnhance.Brightness(photo).enhance(0.6)))["brightness"]
        for n, photo in enumerate(photos)
    ]
    assert dim == pytest.approx([0.6 * each for each in usual], abs=0.01)
    page.goto(f"{site.address}?line=stocks")
    expect(page.locator("#drift")).to_contain_text("darker")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#figures .drift").first).to_contain_text("darker")

    woodqc("labels", "pick", "data", "--line", "stocks", "--store", site.store, "--count", 1)
    page.get_by_role("link", name="Label").click()
    expect(page.locator(".caption b")).to_have_text(site.get("lines/stocks/picks")["rows"][0]["name"])
    page.wait_for_timeout(450)
    page.get_by_role("button", name="Grade 3,").click()
    expect(page.get_by_text("Nothing waits for a label")).to_be_visible()


def test_the_timer_logs_drift_for_the_alert_while_the_line_is_at_work(account, caplog):
    with_line(account.store)
    index.insert(account.store, "stocks", rows(100, now := datetime.now(UTC), brightness=0.6))
    for hours in (0, 13):
        Sweep(account).run(now + timedelta(hours=hours))
    (record,) = (json.loads(message) for message in caplog.messages if '"drift"' in message)
    assert (record["line"], "40% darker" in record["message"]) == ("stocks", True)
