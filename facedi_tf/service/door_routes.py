"""What a service with a source of frames adds: visits, the live view and guided enrolment."""

import base64
from collections.abc import AsyncIterator
from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Literal

import anyio
import numpy as np
from fastapi import APIRouter, Header, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from facedi_tf.door import Gallery
from facedi_tf.errors import ScanError
from facedi_tf.recognition import Face
from facedi_tf.recognition.gallery import clean_name
from facedi_tf.recognition.live.log import Entry
from facedi_tf.scans import Camera
from facedi_tf.service.door import Door, Enrolling, Signal
from facedi_tf.service.problems import Refusal
from facedi_tf.video.frames import pixels_of
from facedi_tf.video.pictures import camera_of, picture

_POLL_SECONDS = 0.015
_VIEW_WAIT_SECONDS = 1
_FACE_CENTRE = np.array([0, 10, -45], np.float32)  # from the nose tip, along the head's own axes
_FACE_CORNERS = np.array([[-90, 115, 0], [90, -115, 0]], np.float32)


class Visit(BaseModel):
    id: int = Field(description="Counts up from 1 each time that the service starts")
    time: datetime
    name: str | None = Field(description="null for a stranger")
    score: float | None
    threshold: float
    arrived: float = Field(description="Seconds of video at which the face was first seen")
    decided: float = Field(description="Seconds of video at which they were named, or a stranger was last seen")
    frames: int
    source: str


class EnrolmentRequest(BaseModel):
    name: str
    force: bool = Field(False, description="Add them even if they do not match this name's scans")


class Progress(BaseModel):
    name: str
    state: Literal["guiding", "done", "failed"]
    code: str = Field(description="The pose that is wanted, or what is wrong")
    text: str = Field(description="What to tell the person")
    poses: dict[str, float] = Field(description="How complete each is, from 0 to 1")
    already_enrolled_as: str | None = None


class FaceInView(BaseModel):
    name: str | None
    box: list[float] = Field(description="Left, top, right and bottom, as shares of the picture")
    distance: float | None = Field(description="In mm")


class View(BaseModel):
    number: int
    signal: Signal
    picture: str = Field(description="A JPEG of the depth frame, in base64")
    faces: list[FaceInView]
    enrolment: Progress | None
    latest_visit: int


def door_routes(gallery: Gallery, door: Door) -> APIRouter:
    routes = APIRouter(tags=["door"])

    def still_enrolled(visits: list[tuple[int, Entry]]) -> list[Visit]:
        """Another process may have removed someone."""
        names = {None, *gallery.names()} if visits else set()
        return [Visit(id=number, **entry.fields()) for number, entry in visits if entry.visit.name in names]

    @routes.get("/visits")
    def recent_visits(after: Annotated[int, Query(description="Only those with a higher id")] = 0) -> list[Visit]:
        """The latest visits, oldest first. They are kept in memory alone."""
        return still_enrolled(door.visits(after))

    @routes.get("/visits/stream", response_class=EventSourceResponse)
    async def stream_visits(last_event_id: Annotated[int | None, Header()] = None) -> AsyncIterator[ServerSentEvent]:
        """Server-sent events: each new visit as JSON, after any that came since `Last-Event-ID`."""
        sent = door.latest_visit if last_event_id is None else min(last_event_id, door.latest_visit)
        while not door.stopping.is_set():
            if unsent := door.visits(sent):
                for visit in await anyio.to_thread.run_sync(still_enrolled, unsent):
                    yield ServerSentEvent(id=str(visit.id), data=visit)
                sent = unsent[-1][0]
            await anyio.sleep(_POLL_SECONDS)

    @routes.get("/view")
    async def view(
        after: Annotated[int, Query(description="Wait up to a second for a frame other than this")] = 0,
    ) -> View:
        """The latest frame, with the faces in it."""
        assert door.view is not None
        with anyio.move_on_after(_VIEW_WAIT_SECONDS):
            while door.view.number == after and not door.stopping.is_set():
                await anyio.sleep(_POLL_SECONDS)
        number, frame, faces = door.view
        return View(
            number=number,
            signal=door.signal,
            picture=base64.b64encode(await anyio.to_thread.run_sync(picture, frame)).decode(),
            faces=[
                FaceInView(name=name, box=_box(face, camera_of(frame)), distance=face.distance) for face, name in faces
            ],
            enrolment=_progress(door.enrolling),
            latest_visit=door.latest_visit,
        )

    @routes.post("/enrolment", status_code=HTTPStatus.ACCEPTED)
    def begin_enrolment(request: EnrolmentRequest) -> Progress | None:
        """Guide the next person who stands alone at the camera, and enrol them under this name."""
        name = clean_name(request.name)
        if door.signal != "ok":
            raise Refusal(HTTPStatus.CONFLICT, "no_frames", "the camera is giving no frames")
        if not door.begin_enrolment(name, request.force):
            raise Refusal(HTTPStatus.CONFLICT, "busy", "someone is being enrolled already")
        return _progress(door.enrolling)

    @routes.get("/enrolment")
    async def enrolment() -> Progress | None:
        """How the latest guided enrolment is going, or how it ended."""
        return _progress(door.enrolling)

    @routes.delete("/enrolment", status_code=HTTPStatus.NO_CONTENT)
    def cancel_enrolment() -> None:
        """Stop guiding. Nothing is stored."""
        door.cancel_enrolment()

    return routes


def _progress(enrolling: Enrolling | None) -> Progress | None:
    if enrolling is None:
        return None
    name, advice, error = enrolling.name, enrolling.advice, enrolling.error
    if error is not None:
        code, cause = (error.code, error.cause) if isinstance(error, ScanError) else ("unavailable", str(error))
        return Progress(name=name, state="failed", code=code, text=cause, poses=advice.poses)
    return Progress(
        name=name,
        state="done" if advice.done else "guiding",
        code=advice.code,
        text=advice.text,
        poses=advice.poses,
        already_enrolled_as=advice.enrolment.already_enrolled_as if advice.enrolment else None,
    )


def _box(face: Face, camera: Camera) -> list[float]:
    corners = pixels_of(face.nose_tip + face.pose @ _FACE_CENTRE + _FACE_CORNERS, camera)
    return np.nan_to_num(corners / [camera.width, camera.height]).clip(0, 1).ravel().round(4).tolist()
