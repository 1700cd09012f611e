"""Routes for many photos: lists, items, statistics and the report."""

from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel

from woodqc.records import drift, listing, picks, report
from woodqc.records.index import ROOT, item_rows, read_node
from woodqc.records.items import Item, judge_item
from woodqc.records.statistics import Statistics, statistics
from woodqc.service.revisions import list_lines
from woodqc.web.context import TheLine, TheService

router = APIRouter(prefix="/api")

_Time = Annotated[datetime | None, Query(description="With no offset, in `zone`.")]
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Results(listing.Page):
    pending: int
    """How many of all the line's photos wait for a person."""


class LineName(BaseModel):
    name: str


@router.get("/lines")
def get_lines(service: TheService) -> list[LineName]:
    return [LineName(name=name) for name in list_lines(service.store)]


@router.get("/lines/{line}/results")
def get_results(service: TheService, line: TheLine, query: Annotated[listing.Query, Query()]) -> Results:
    """Newest first."""
    service.catch_up()
    page = listing.list_results(service.store, line, query)
    months = read_node(service.store, line, ROOT).children.values()
    return Results(
        rows=page.rows, next=page.next, pending=sum(month.tally.counts.get("pending", 0) for month in months)
    )


@router.get("/lines/{line}/picks")
def get_picks(service: TheService, line: TheLine) -> picks.Picks:
    """The photos that `woodqc labels pick` chose, and that still wait for a review."""
    return picks.read_picks(service.store, line)


@router.get("/lines/{line}/drift")
def get_drift(service: TheService, line: TheLine) -> list[str]:
    """How the last 200 photos have moved from the model's own, in plain words. Empty if they have not."""
    service.catch_up()
    return drift.line_notices(service.store, line)


@router.get("/lines/{line}/item")
def get_item(service: TheService, line: TheLine, id: str) -> Item:
    """An item's photos, and one verdict for them all."""
    service.catch_up()
    if not (rows := item_rows(service.store, line, id)):
        raise HTTPException(404, f"The line '{line}' has no photo of this item.")
    rule = service.revision(line, max(row.line_revision or 1 for row in rows)).item
    return judge_item(id, rows, rule.photos if rule else 1)


@router.get("/lines/{line}/statistics")
def get_statistics(
    service: TheService,
    line: TheLine,
    since: _Time = None,
    until: _Time = None,
    zone: Annotated[ZoneInfo, Query(description="Whose hours and days count, as Europe/Berlin.")] = ZoneInfo("UTC"),  # noqa: B008
) -> Statistics:
    """Totals, and figures by the hour or the day. The default is the last 24 hours."""
    service.catch_up()
    return statistics(service.store, line, since, until, zone)


@router.get("/lines/{line}/report", response_class=Response)
def get_report(
    figures: Annotated[Statistics, Depends(get_statistics)], format: Literal["html", "csv"] = "html"
) -> Response:
    """The statistics as a printable page with charts, or as CSV."""
    if format == "html":
        return Response(report.report_html(figures), 200, {"Content-Security-Policy": _REPORT_POLICY}, "text/html")
    saved_as = f'attachment; filename="{figures.line}-{figures.since:%Y-%m-%d}.csv"'
    return Response(report.report_csv(figures), 200, {"Content-Disposition": saved_as}, "text/csv")
