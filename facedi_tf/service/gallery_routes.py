"""Identify, verify, enrol, list and remove."""

import os
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, File, Form, Query, UploadFile
from pydantic import BaseModel, Field

from facedi_tf.door import Gallery
from facedi_tf.recognition.gallery import NotEnrolled, clean_name
from facedi_tf.service.door import Door
from facedi_tf.service.problems import Refusal
from facedi_tf.service.uploads import Uploads

Scans = Annotated[list[UploadFile], File(description="One or more scans of one person; a file's name gives its format")]
CameraFile = Annotated[UploadFile | str | None, File(description="For depth images: a camera file, or its JSON")]
Units = Annotated[Literal["mm", "cm", "m"] | None, Form(description="In place of the guess")]


class Candidate(BaseModel):
    name: str
    score: float


class Identification(BaseModel):
    name: str | None = Field(description="null for a stranger. Go by this, and not by the scores")
    score: float | None = Field(description="Of the best candidate; null if nobody is enrolled")
    threshold: float
    candidates: list[Candidate]


class Verification(BaseModel):
    match: bool
    score: float
    threshold: float


class Enrolment(BaseModel):
    name: str
    stored: int = Field(description="How many scans were added; near-copies are not")
    already_enrolled_as: str | None = Field(description="Another name that this face matches")


class Person(BaseModel):
    name: str
    scans: int


class Removal(BaseModel):
    removed: str


def gallery_routes(gallery: Gallery, uploads: Uploads, door: Door | None) -> APIRouter:
    routes = APIRouter(tags=["gallery"])
    # One more than the cores, for a request that waits on the disk. Each holds its own copy of the model's tensors.
    workers = anyio.CapacityLimiter((os.cpu_count() or 1) + 1)

    async def in_turn[Result](work: Callable[[], Result]) -> Result:
        return await anyio.to_thread.run_sync(work, limiter=workers)

    @routes.post("/identify")
    async def identify(scan: Scans, camera: CameraFile = None, units: Units = None) -> Identification:
        """Say who the scans show."""
        found = await in_turn(lambda: gallery.identify(uploads.scans(scan, camera, units)))
        candidates = [Candidate(name=name, score=score) for name, score in found.candidates]
        return Identification(name=found.name, score=found.score, threshold=found.threshold, candidates=candidates)

    @routes.post("/verify")
    async def verify(
        scan: Scans, other: Scans, camera: CameraFile = None, other_camera: CameraFile = None, units: Units = None
    ) -> Verification:
        """Say whether two sets of scans show one person. `camera` serves both, unless there is an `other_camera`."""

        def work() -> Verification:
            these, those = uploads.scans(scan, camera, units), uploads.scans(other, other_camera or camera, units)
            return Verification.model_validate(gallery.recognizer.verify(these, those), from_attributes=True)

        return await in_turn(work)

    @routes.get("/people")
    def list_people() -> list[Person]:
        """Everyone who is enrolled."""
        return [Person(name=name, scans=scans) for name, scans in gallery.scan_counts().items()]

    @routes.post("/people", status_code=HTTPStatus.CREATED)
    async def enroll(
        name: Annotated[str, Form()],
        scan: Scans,
        camera: CameraFile = None,
        units: Units = None,
        force: Annotated[bool, Form(description="Add them even if they do not match this name's scans")] = False,
    ) -> Enrolment:
        """Add scans of a new or known person. They are on disk when this answers."""
        name = clean_name(name)
        done = await in_turn(lambda: gallery.enroll(name, uploads.scans(scan, camera, units), force=force))
        return Enrolment.model_validate(done, from_attributes=True)

    @routes.delete("/people")
    def remove(name: Annotated[str, Query()]) -> Removal:
        """Erase a person from the gallery, and from the recent visits."""
        name = clean_name(name)
        try:
            gallery.remove(name)
        except NotEnrolled:
            raise Refusal(HTTPStatus.NOT_FOUND, "not_enrolled", f"nobody named {name!r} is enrolled") from None
        finally:
            if door is not None:
                door.forget(name)
        return Removal(removed=name)

    return routes
