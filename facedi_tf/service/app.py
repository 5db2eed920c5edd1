"""The routes, the page and the guard, as one application."""

from http import HTTPStatus
from pathlib import Path
from typing import Literal

from fastapi import Depends, FastAPI, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from facedi_tf.door import Gallery
from facedi_tf.service.door import Door, Signal
from facedi_tf.service.door_routes import door_routes
from facedi_tf.service.gallery_routes import gallery_routes
from facedi_tf.service.guard import Guard
from facedi_tf.service.problems import Problem, handle_problems
from facedi_tf.service.settings import Settings
from facedi_tf.service.uploads import Uploads

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


class Health(BaseModel):
    status: Literal["ok", "not_watching"]
    camera: Signal | None = Field(description="null if the service has no source of frames")


def make_app(gallery: Gallery, settings: Settings, token: str, door: Door | None = None) -> FastAPI:
    app = FastAPI(
        title="facedi",
        summary="3D face recognition from depth cameras and scanners",
        version="1",
        docs_url=None,  # both of FastAPI's viewers load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry=_NO_TELEMETRY,  # type: ignore[arg-type]
    )
    handle_problems(app)

    @app.get("/health", tags=["service"], responses={503: {"model": Health, "description": "It cannot watch"}})
    async def health(response: Response) -> Health:
        """Needs no token."""
        if door is not None and door.signal in ("lost", "failed"):
            response.status_code = HTTPStatus.SERVICE_UNAVAILABLE
            return Health(status="not_watching", camera=door.signal)
        return Health(status="ok", camera=None if door is None else door.signal)

    routers = [gallery_routes(gallery, Uploads(settings), door), *([door_routes(gallery, door)] if door else [])]
    refused = {"model": Problem, "description": "Refused"}
    for router in routers:  # the guard checks the token; this only describes it
        app.include_router(
            router, dependencies=[Depends(HTTPBearer(auto_error=False))], responses={"4XX": refused, 503: refused}
        )
    page = _PAGE if door else {}
    for path, (name, kind) in page.items():
        _add_file(app, path, (Path(__file__).parent / "page" / name).read_bytes(), kind)
    # What is public holds nothing about anyone.
    app.add_middleware(Guard, settings=settings, token=token, public={"/health", "/openapi.json", *page})
    return app


def _add_file(app: FastAPI, path: str, content: bytes, kind: str) -> None:
    @app.get(path, include_in_schema=False)
    async def page_file() -> Response:
        return Response(content, media_type=kind)
