"""A page on which a person chooses between two masks, one pair after another."""

from typing import Annotated, Protocol

from fastapi import FastAPI, HTTPException, Path, Request, Response
from pydantic import BaseModel

from woodqc.web.app import framed_app
from woodqc.web.gate import on_this_machine

_Side = Annotated[int, Path(ge=0, le=1)]


class Pair(BaseModel):
    """All that the page is told. Which side is whose stays on the server."""

    id: str
    name: str
    captions: tuple[str, str]
    chosen: int | None


class Overview(BaseModel):
    question: str
    colours: dict[str, str]
    pairs: list[Pair]


class Sitting(Protocol):
    def __contains__(self, pair: str) -> bool: ...

    def overview(self) -> Overview: ...

    def picture(self, pair: str, side: int | None) -> bytes:
        """One side as a JPEG, or the bare photo."""

    def choose(self, pair: str, side: int, by: str) -> None: ...

    def finish(self) -> str: ...


def create_choosing_app(sitting: Sitting) -> FastAPI:
    app = framed_app(on_this_machine, "choose.html")

    def checked(pair: str) -> str:
        if pair not in sitting:
            raise HTTPException(404, "This pair is from an earlier sitting. Reload the page.")
        return pair

    @app.get("/api/sitting")
    def get_sitting() -> Overview:
        return sitting.overview()

    @app.get("/api/pairs/{pair}/photo")
    def get_photo(pair: str) -> Response:
        return Response(sitting.picture(checked(pair), None), media_type="image/jpeg")

    @app.get("/api/pairs/{pair}/sides/{side}")
    def get_side(pair: str, side: _Side) -> Response:
        return Response(sitting.picture(checked(pair), side), media_type="image/jpeg")

    @app.post("/api/pairs/{pair}/sides/{side}")
    def choose(pair: str, side: _Side, request: Request) -> None:
        sitting.choose(checked(pair), side, request.user)

    @app.post("/api/finish")
    def finish() -> str:
        return sitting.finish()

    return app
