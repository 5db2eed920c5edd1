"""Identify, verify, enrol, list and remove."""

import os
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated, Self

import anyio
from fastapi import APIRouter, File, Query, UploadFile
from pydantic import BaseModel, Field, model_validator

from facedi_tf.door.recorded import RecordedRoster
from facedi_tf.recognition.gallery import clean_name
from facedi_tf.service.enrolments import Enrolments
from facedi_tf.service.problems import Problem, problem_of
from facedi_tf.service.scopes import ADMIN, IDENTIFY
from facedi_tf.service.uploads import CameraField, Probe, Scans, Uploads


class Claim(Probe):
    name: str | None = Field(None, description="Who they say that they are, as by a badge or a PIN")
    other: list[UploadFile] = Field([], description="In place of `name`: scans to compare with")
    other_camera: CameraField = Field(None, description="If it is not `camera`")

    @model_validator(mode="after")
    def _has_one_reference(self) -> Self:
        if (self.name is not None) == bool(self.other):
            raise ValueError("send either `name` or `other`")
        return self


class NewScans(Scans):
    name: str
    force: bool = Field(False, description="Add them even if this name has another face, or this face another name")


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
    stored: int = Field(description="How many scans were added")
    repeated: int = Field(description="How many were near-copies, which are not")
    refused: list[Problem] = Field(description="Each scan that was not good enough, and why")
    already_enrolled_as: str | None = Field(description="Another name that this face matches, if it was forced")


class Person(BaseModel):
    name: str
    scans: int


class Removal(BaseModel):
    removed: str


def gallery_routes(gallery: RecordedRoster, uploads: Uploads, enrolments: Enrolments | None) -> APIRouter:
    routes = APIRouter(tags=["gallery"])
    # One more than the cores, for a request that waits on the disk. Each holds its own copy of the model's tensors.
    workers = anyio.CapacityLimiter((os.cpu_count() or 1) + 1)

    async def in_turn[Result](work: Callable[[], Result]) -> Result:
        return await anyio.to_thread.run_sync(work, limiter=workers)

    @routes.post("/identify", dependencies=[IDENTIFY])
    async def identify(form: Annotated[Probe, File()]) -> Identification:
        """Say who the probe shows."""
        found = await in_turn(lambda: gallery.identify(uploads.probe(form)))
        candidates = [Candidate(name=name, score=score) for name, score in found.candidates]
        return Identification(name=found.name, score=found.score, threshold=found.threshold, candidates=candidates)

    @routes.post("/verify", dependencies=[IDENTIFY])
    async def verify(form: Annotated[Claim, File()]) -> Verification:
        """Say whether the probe shows the person who is enrolled as `name`, or the one in the `other` scans."""

        def work() -> object:
            if form.name is not None:
                return gallery.verify(form.name, uploads.probe(form))
            others = uploads.scans(form.other, form.other_camera or form.camera, form.units)
            return gallery.recognizer.verify(uploads.probe(form), others)

        return Verification.model_validate(await in_turn(work), from_attributes=True)

    @routes.get("/people", dependencies=[ADMIN])
    def list_people() -> list[Person]:
        """Everyone who is enrolled."""
        return [Person(name=name, scans=scans) for name, scans in gallery.scan_counts().items()]

    @routes.post("/people", status_code=HTTPStatus.CREATED, dependencies=[ADMIN])
    async def enroll(form: Annotated[NewScans, File()]) -> Enrolment:
        """Add scans of a new or known person. They are on disk when this answers."""
        name = clean_name(form.name)
        scans = partial(uploads.scans, form.scan, form.camera, form.units)
        done = await in_turn(lambda: gallery.enroll(name, scans(), force=form.force))
        return Enrolment(
            name=done.name,
            stored=done.stored,
            repeated=done.repeated,
            refused=list(map(problem_of, done.refused)),
            already_enrolled_as=done.already_enrolled_as,
        )

    @routes.delete("/people", dependencies=[ADMIN])
    def remove(name: Annotated[str, Query()]) -> Removal:
        """Erase a person, and their name from their visits."""
        name = clean_name(name)
        if enrolments is not None:
            enrolments.forget(name)
        gallery.remove(name)
        return Removal(removed=name)

    return routes
