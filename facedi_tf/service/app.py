"""The routes, the page and the guard, as one application."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from pydantic import BaseModel, Field

from facedi_tf.door import Recorder, Scope, Tokens
from facedi_tf.service.camera import CameraThread
from facedi_tf.service.camera_routes import enrolment_routes, view_routes
from facedi_tf.service.gallery_routes import gallery_routes
from facedi_tf.service.guard import Guard
from facedi_tf.service.health import Health
from facedi_tf.service.problems import Problem, handle_problems
from facedi_tf.service.scopes import Holder
from facedi_tf.service.settings import Settings
from facedi_tf.service.uploads import Uploads
from facedi_tf.service.visit_routes import visit_routes

_PAGE = Path(__file__).parent / "page"
_NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


@dataclass(frozen=True)
class Service:
    """What the routes answer from."""

    settings: Settings
    tokens: Tokens
    recorder: Recorder
    camera: CameraThread | None
    health: Callable[[], Health]
    closing: threading.Event = field(default_factory=threading.Event)


class TokenInUse(BaseModel):
    name: str
    scopes: list[Scope] = Field(description="All that it allows")


def make_app(service: Service) -> FastAPI:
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

    @app.get("/health", tags=["service"], responses={503: {"model": Health, "description": "It cannot do its job"}})
    async def health(response: Response) -> Health:
        """Needs no token."""
        if (found := service.health()).status != "ok":
            response.status_code = HTTPStatus.SERVICE_UNAVAILABLE
        return found

    refused = {"model": Problem, "description": "Refused"}
    for router in _routers(service):
        app.include_router(router, responses={"4XX": refused, 503: refused})
    public = {"/health", "/openapi.json"}  # which hold nothing about anyone
    if service.camera:
        app.frontend("/", directory=_PAGE, fallback=None)
        public |= {"/", *(f"/{file.name}" for file in _PAGE.iterdir())}
    app.add_middleware(Guard, settings=service.settings, tokens=service.tokens, public=public)
    return app


def _routers(service: Service) -> list[APIRouter]:
    recorder, camera, own = service.recorder, service.camera, APIRouter(tags=["service"])

    @own.get("/token")
    async def token(holder: Holder) -> TokenInUse:
        """Whose this request's token is."""
        return TokenInUse(name=holder.name, scopes=list(filter(holder.allows, Scope)))

    return [
        own,
        gallery_routes(recorder.gallery, Uploads(service.settings), camera.enrolments if camera else None),
        visit_routes(recorder, service.tokens, service.closing),
        *([view_routes(camera, recorder, service.health), enrolment_routes(camera.enrolments)] if camera else []),
    ]
