"""The app: the gate, the routes, the page's files, and how errors are answered."""

import logging
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from woodqc.errors import InspectionError, WoodqcError
from woodqc.records import report
from woodqc.service.handler import Handler
from woodqc.storage.store import MODELS, ConflictError, StoreError
from woodqc.web import history, photos
from woodqc.web.context import Service, TheService
from woodqc.web.gate import Gate, Identify

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_FILES = [*Path(__file__).with_name("static").iterdir(), Path(report.__file__).with_name("charts.css")]

log = logging.getLogger(__name__)


class Health(BaseModel):
    user: str
    poll_seconds: float
    """How often the page should ask for the newest photo."""


def create_app(handler: Handler, identify: Identify, poll_seconds: float) -> FastAPI:
    app = framed_app(identify, "index.html")
    app.state.service = Service(handler, poll_seconds)
    app.include_router(photos.router)
    app.include_router(history.router)

    @app.get("/api/health")
    def get_health(service: TheService, request: Request) -> Health:
        """200 while the store answers, and 503 while it does not."""
        service.store.stat(f"{MODELS}/health")
        return Health(user=request.user, poll_seconds=service.poll_seconds)

    return app


def framed_app(identify: Identify, first_page: str) -> FastAPI:
    """All but the routes."""
    # FastAPI's own documentation pages would load their scripts from a CDN.
    app = FastAPI(title="woodqc", version="1", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.add_middleware(Gate, identify=identify)
    app.add_exception_handler(WoodqcError, _explain)
    files = {path.name: path for path in _PAGE_FILES}

    @app.get("/", include_in_schema=False)
    @app.get("/static/{name}", include_in_schema=False)
    def get_page_file(name: str = first_page) -> Response:
        if name not in files:
            raise HTTPException(404, "There is no such file.")
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES[files[name].suffix])

    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, InspectionError):
        status = 413 if error.code == "too_large" else 422
    elif isinstance(error, StoreError):
        log.error("%s", error)
        status = 409 if isinstance(error, ConflictError) else 503
    else:
        status = 422
    return JSONResponse({"detail": str(error)}, status)
