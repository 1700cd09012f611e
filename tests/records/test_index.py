import csv
import io
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.rows import GRADES, random_rows
from woodqc.errors import WoodqcError
from woodqc.records import index, listing
from woodqc.records.items import judge_item
from woodqc.records.listing import Query, list_results
from woodqc.records.report import report_csv, report_html
from woodqc.records.reviews import Review
from woodqc.records.statistics import statistics
from woodqc.storage.folder import FolderStore

END = datetime(2027, 4, 1, 12, tzinfo=UTC)  # A month ends, and Europe's clocks go forward, in the days before.
ROWS = list(random_rows(200, END, timedelta(days=5)))
moments = st.integers(0, 6 * 86400).map(lambda seconds: END - timedelta(seconds=seconds))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Filled by racing writers, with every row inserted twice."""
    store = FolderStore(tmp_path_factory.mktemp("index"))
    rows = random.Random(0).sample(ROWS * 2, 400)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda start: index.insert(store, "a", rows[start : start + 40]), range(0, 400, 40)))
    return store


def all_pages(store, query):
    page = list_results(store, "a", query)
    yield page
    while page.next:
        yield (page := list_results(store, "a", query.model_copy(update={"cursor": page.next})))


@given(
    st.builds(
        Query,
        verdict=st.sampled_from([None, "review", "reject", "failed"]),
        grade=st.sampled_from([None, None, "2-", "none such"]),
        search=st.sampled_from([None, None, "7.JPG"]),
        since=st.none() | moments,
        until=st.none() | moments,
        pending=st.booleans(),
        limit=st.sampled_from([1, 7, 50]),
    ),
    st.sampled_from([3, 200]),
)
def test_the_pages_hold_exactly_the_matching_rows_in_order(filled, query, most_nodes):
    expected = [
        row
        for row in sorted(ROWS, key=lambda row: (-row.doubt * query.pending, END - row.received_at, row.id))
        if query.verdict in (None, row.verdict or "failed")
        and query.grade in (None, row.grade)
        and (not query.search or row.name.endswith("7.jpg"))
        and (query.since or row.received_at) <= row.received_at < (query.until or END)
        and (not query.pending or (row.verdict == "review" and not row.review))
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_MOST_NODES", most_nodes)
        assert [row for page in all_pages(filled, query) for row in page.rows] == expected


@given(moments, st.integers(1, 5 * 86400), st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kathmandu"]).map(ZoneInfo))
def test_statistics_equal_a_count_of_the_rows_in_local_hours_or_days(filled, since, seconds, zone):
    until = since + timedelta(seconds=seconds)
    found = statistics(filled, "a", since, until, zone)
    rows = [row for row in ROWS if since <= row.received_at < until]
    period = "%F %H %z" if found.step == "hour" else "%F"
    assert {f"{figures.start:{period}}": figures.photos for figures in found.periods if figures.photos} == Counter(
        f"{row.received_at.astimezone(zone):{period}}" for row in rows
    )
    judged = [row for row in rows if row.verdict]
    grades = Counter(row.grade for row in judged)
    assert list(found.total.grades.items()) == [(grade, grades[grade]) for grade in GRADES if grades[grade]]
    assert found.total.agreed == sum(bool(row.review) and row.grade == "2" and row.verdict != "reject" for row in rows)
    if judged:
        assert found.total.reject_rate == sum(row.verdict == "reject" for row in rows) / len(judged)
        assert found.total.shares["Rot"] == pytest.approx(sum(row.shares["Rot"] for row in judged) / len(judged))


def test_a_first_page_and_a_day_s_figures_read_no_more_as_the_history_grows(folder, monkeypatch):
    def reads():
        paths, read = [], folder.read
        with monkeypatch.context() as patch:
            patch.setattr(folder, "read", lambda path: paths.append(path) or read(path))
            list_results(folder, "a", Query())
            statistics(folder, "a", END - timedelta(days=1), END, UTC)
        return len(paths)

    index.insert(
        folder,
        "a",
        [*random_rows(1000, END, timedelta(hours=5)), *random_rows(1, END - timedelta(days=2), timedelta(0))],
    )
    before = reads()
    index.insert(folder, "a", random_rows(300, END - timedelta(days=2), timedelta(days=400), seed=1))
    assert reads() == before <= 18


def test_a_late_update_takes_back_neither_a_result_nor_a_review(folder):
    first = ROWS[0].model_copy(update={"item": "x", "line_revision": 1, "review": None, "review_count": 0})
    reviewed = first.model_copy(update={"review": Review(by="technician", at=END), "review_count": 1})
    for row in (reviewed, first.model_copy(update={"item": "y", "line_revision": 2}), first):
        index.insert(folder, "a", [row])
    (row,) = list_results(folder, "a", Query()).rows
    assert (row.line_revision, row.review) == (2, reviewed.review)
    assert [list_results(folder, "a", Query(item=item)).rows for item in "xy"] == [[], [row]]


@pytest.mark.parametrize(
    ("photos", "verdict"),
    [
        ([("l.jpg", "accept", None), ("r.jpg", "accept", None)], "accept"),
        ([("l.jpg", "accept", None)], "review"),
        ([("l.jpg", "reject", None)], "reject"),
        ([("l.jpg", "accept", None), ("r.jpg", None, None)], "review"),
        ([("l.jpg", "reject", "accept"), ("r.jpg", "review", "accept")], "accept"),
        ([("l.jpg", None, None), ("r.jpg", "accept", None), ("l~0123456789ab.jpg", "accept", None)], "accept"),
    ],
)
def test_an_item_takes_its_worst_photo_s_verdict(photos, verdict):
    rows = [
        ROWS[0].model_copy(
            update={"name": name, "verdict": model, "review": Review(by="technician", at=END, verdict=person)}
        )
        for name, model, person in photos
    ]
    assert judge_item("x", rows, expected=2).verdict == verdict


def test_labels_stay_text_in_both_reports(folder):
    index.insert(folder, "a", [ROWS[0].model_copy(update={"grade": "=1+1", "shares": {"<script>": 0.25}})])
    figures = statistics(folder, "a", END - timedelta(days=6), END, UTC)
    table = list(csv.DictReader(io.StringIO(report_csv(figures).decode("utf-8-sig"))))
    assert [(row["grade =1+1"], row["share <script>"]) for row in table if row["photos"] != "0"] == [("1", "0.25")]
    assert "&lt;script&gt;" in report_html(figures)
    assert "<script>" not in report_html(figures)


def test_a_period_past_the_limit_is_refused(folder):
    for since in (END, END - timedelta(days=400)):
        with pytest.raises(WoodqcError, match="at most a year"):
            statistics(folder, "a", since, END, UTC)
