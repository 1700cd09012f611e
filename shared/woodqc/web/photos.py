"""Routes for one photo: upload it, read its result and pictures, review it."""

import io
import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from woodqc.errors import WoodqcError
from woodqc.inspection import formats, pictures
from woodqc.inspection.photo import decode
from woodqc.inspection.result import Result, Verdict
from woodqc.inspection.rules import Rules
from woodqc.inspection.verdict import apply_rules
from woodqc.inspection.view import View
from woodqc.records import picks
from woodqc.records.reviews import Opinion, Review, add_review, read_reviews
from woodqc.records.uploads import Upload, find_result, original
from woodqc.storage.store import RESULTS, ConflictError
from woodqc.web.context import Service, TheLine, TheResult, TheService

router = APIRouter(prefix="/api")

_PICTURE = re.compile(r"/(mask|overlay|saliency)-[0-9a-f]{12}\.(png|jpg)$")
_ON_SCREEN = View(width=1280, height=640)
_NEVER_CHANGES = {"Cache-Control": "private, max-age=86400, immutable"}
_BINARY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Limit(BaseModel):
    limit: float | None
    band: float | None
    colour: str


class Detail(BaseModel):
    result: Result
    reviews: list[Review] = Field(description="Oldest first. The last one holds.")
    defects: dict[str, Limit] = Field(description="Each defect's rule in the revision that judged the photo.")
    verdict_by_grade: list[tuple[str, Verdict]] = Field(
        description="Each grade in order, and what the rules give for it."
    )


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the photo's bytes as the body, and not a form: curl --data-binary @photo.jpg")
    formats.check_size(int(request.headers.get("content-length", 0)))
    body = io.BytesIO()
    async for chunk in request.stream():
        body.write(chunk)
        formats.check_size(body.tell())
    return body.getvalue()


@router.post("/lines/{line}/photos", openapi_extra=_BINARY)
def upload_photo(
    service: TheService,
    line: TheLine,
    name: Annotated[str, Query(min_length=1)],
    data: Annotated[bytes, Depends(_body)],
) -> Result:
    """Store a photo as `uploads/<line>/<name>`, and inspect it. A file that is no photo gets a failed result."""
    upload = Upload(f"{line}/{name}")
    result, sha256 = service.handler.receive(upload, data), formats.digest(data)
    if not result or result.photo.sha256 != sha256:
        result = find_result(service.store, upload, sha256)
    if not result:
        raise ConflictError("Another photo took this name at the same moment. Send this one under another name.")
    return result


@router.get("/lines/{line}/result")
def get_result(service: TheService, result: TheResult) -> Detail:
    """A result, with its reviews and the rules that it was judged by."""
    rules = service.revision(result.line, result.line_revision).rules if result.line_revision else Rules()
    defects = {}
    for rank, label in enumerate(result.defects.shares if result.defects else ()):
        rule = rules.defects.get(label)
        colour = pictures.as_css(pictures.defect_colour(rank))
        defects[label] = Limit(limit=rule.limit if rule else None, band=rule.band if rule else None, colour=colour)
    by_grade = []
    if grade := result.grade:
        for label in grade.probabilities:
            sure = grade.model_copy(update={"label": label, "range": (label, label)})
            by_grade.append((label, apply_rules(rules, sure, result.defects).verdict))
    return Detail(
        result=result, reviews=read_reviews(service.store, result), defects=defects, verdict_by_grade=by_grade
    )


@router.post("/lines/{line}/reviews")
def review_photo(service: TheService, result: TheResult, sha256: str, opinion: Opinion, request: Request) -> Review:
    """Record a person's word on a photo. `sha256` is required, so that it cannot land on a later photo."""
    review = add_review(service.store, result, opinion, request.user, datetime.now(UTC))
    if review.grade or (review.verdict and not result.grade):
        picks.strike(service.store, result.line, [sha256])
    return review


@router.get("/pictures", response_class=Response)
def get_picture(service: TheService, path: str) -> Response:
    """A mask, an overlay or a saliency picture, by the path that its result gives."""
    return Response(_picture(service, path), 200, _NEVER_CHANGES, "image/png" if path.endswith("png") else "image/jpeg")


@router.get("/lines/{line}/mask-layer", response_class=Response)
def get_mask_layer(service: TheService, result: TheResult) -> Response:
    """The mask, transparent but for its defects."""
    if not (defects := result.defects):
        raise HTTPException(404, "This result has no mask.")
    ids = [index for index, label in enumerate(defects.labels) if label in defects.shares]
    return Response(pictures.mask_layer(_picture(service, defects.mask), ids), media_type="image/png")


@router.get("/lines/{line}/photo", response_class=Response)
def get_photo(service: TheService, result: TheResult, request: Request) -> Response:
    """The photo, in a form that a browser shows upright: a JPEG as it came, and all else converted."""
    data = _original(service, result)
    if not data.startswith(b"\xff\xd8") or len(data) > 20_000_000:
        data = pictures.jpeg(decode(data, [_ON_SCREEN]).image)
    return Response(data, 200, _NEVER_CHANGES if "sha256" in request.query_params else {}, "image/jpeg")


def _original(service: Service, result: Result) -> bytes:
    if result.status == "failed":
        raise WoodqcError("This file failed as a photo, so it cannot be shown.")
    if data := original(service.store, result):
        return data
    raise HTTPException(404, "The photo was replaced or deleted. On Azure it is among the blob's earlier versions.")


def _picture(service: Service, path: str) -> bytes:
    if _PICTURE.search(path) and (blob := service.store.read(f"{RESULTS}/{path}")):
        return blob.data
    raise HTTPException(404, "There is no such picture. Pass a path that a result gives.")
