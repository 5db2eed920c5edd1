"""What a service with a source of frames adds: the live view and guided enrolment."""

import base64
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import Annotated

import anyio
import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from facedi_tf.door import Recorder
from facedi_tf.door.watching import Signal
from facedi_tf.recognition import Face
from facedi_tf.recognition.gallery import clean_name
from facedi_tf.scans import Camera
from facedi_tf.service.camera import CameraThread
from facedi_tf.service.enrolments import Choice, Enrolments, Progress
from facedi_tf.service.health import Health
from facedi_tf.service.scopes import ADMIN, WATCH
from facedi_tf.video.frames import pixels_of
from facedi_tf.video.pictures import camera_of, picture

_POLL_SECONDS = 0.015
_VIEW_WAIT_SECONDS = 1
_FACE_CENTRE = np.array([0, 10, -45], np.float32)  # from the nose tip, along the head's own axes
_FACE_CORNERS = np.array([[-90, 115, 0], [90, -115, 0]], np.float32)

EnrolmentId = Annotated[str | None, Query(description="Only if the latest enrolment is this one")]


class EnrolmentRequest(BaseModel):
    name: str
    force: bool = Field(False, description="Add them even if this name has another face, or this face another name")
    lease: float | None = Field(None, gt=0, description="Stop unless asked for by its id within this many seconds")


class Decision(BaseModel):
    choice: Choice = Field(description="`rename` gives the new name to the person whose face this is")


class FaceInView(BaseModel):
    name: str | None
    box: list[float] = Field(description="Left, top, right and bottom, as shares of the picture")
    distance: float | None = Field(description="In mm")


class View(BaseModel):
    number: int
    signal: Signal
    health: Health
    picture: str = Field(description="A JPEG of the depth frame, in base64")
    faces: list[FaceInView]
    waiting: list[datetime] = Field(description="When each stranger who is still at the door came")
    enrolment: Progress | None = Field(description="The one that was asked for, or else any that is guiding")
    latest_visit: int
    revision: int = Field(description="Changes whenever the people do")


def view_routes(source: CameraThread, recorder: Recorder, health: Callable[[], Health]) -> APIRouter:
    routes = APIRouter(tags=["camera"], dependencies=[WATCH])
    door, enrolments = source.door, source.enrolments

    @routes.get("/view")
    async def view(
        after: Annotated[int, Query(description="Wait up to a second for a frame other than this")] = 0,
        enrolment: Annotated[str | None, Query(description="An enrolment's id, whose lease this renews")] = None,
    ) -> View:
        """The latest frame, with the faces in it."""
        assert door.view is not None
        with anyio.move_on_after(_VIEW_WAIT_SECONDS):
            while door.view.number == after:
                await anyio.sleep(_POLL_SECONDS)
        seen, signal, progress = door.view, door.signal, enrolments.progress(enrolment)
        faces = seen.faces if signal == "ok" else []
        camera = camera_of(seen.frame)
        return View(
            number=seen.number,
            signal=signal,
            health=health(),
            picture=base64.b64encode(await anyio.to_thread.run_sync(picture, seen.frame)).decode(),
            faces=[FaceInView(name=name, box=_box(face, camera), distance=face.distance) for face, name in faces],
            waiting=list(seen.waiting.values()),
            enrolment=progress if progress and (enrolment or progress.state == "guiding") else None,
            latest_visit=recorder.latest,
            revision=recorder.gallery.revision,
        )

    return routes


def enrolment_routes(enrolments: Enrolments) -> APIRouter:
    routes = APIRouter(tags=["camera"], dependencies=[ADMIN])

    @routes.post("/enrolment", status_code=HTTPStatus.ACCEPTED)
    def begin_enrolment(request: EnrolmentRequest) -> Progress:
        """Guide the next person who stands alone at the camera, and enrol them under this name."""
        return enrolments.begin(clean_name(request.name), request.force, request.lease)

    @routes.get("/enrolment")
    async def enrolment(id: EnrolmentId = None) -> Progress | None:
        """How the latest guided enrolment is going, or how it ended in the last two minutes."""
        return enrolments.progress(id)

    @routes.patch("/enrolment")
    def decide_enrolment(decision: Decision, id: EnrolmentId = None) -> Progress:
        """Take one of a failed enrolment's `choices`. The person need not pose again."""
        return enrolments.choose(id, decision.choice)

    @routes.delete("/enrolment", response_model=Progress, responses={204: {"description": "Nothing was stored"}})
    def cancel_enrolment(id: EnrolmentId = None) -> Progress | Response:
        """Stop guiding. If the person has been stored already, they stay, and the answer is that result."""
        return enrolments.cancel(id) or Response(status_code=HTTPStatus.NO_CONTENT)

    return routes


def _box(face: Face, camera: Camera) -> list[float]:
    corners = pixels_of(face.nose_tip + face.pose @ _FACE_CENTRE + _FACE_CORNERS, camera)
    return np.nan_to_num(corners / [camera.width, camera.height]).clip(0, 1).ravel().round(4).tolist()
