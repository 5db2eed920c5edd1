"""Uploaded files -> Scans, without touching the disk."""

from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import Literal, Self

import numpy as np
from fastapi import UploadFile
from pydantic import BaseModel, Field, FiniteFloat, Json, RootModel, model_validator
from starlette.formparsers import MultiPartParser

from facedi_tf.recognition import Embedding
from facedi_tf.scans import CAMERA_NAMES, Camera, Scan, named_camera, read_camera_bytes, read_scan_bytes
from facedi_tf.service.problems import Refusal
from facedi_tf.service.settings import Settings

MOST_FILES = 64
MOST_POINTS = 2048 * 2048  # or pixels, in one scan; a depth camera gives about a million at most
MOST_POINTS_IN_ALL = MOST_FILES * 640 * 480  # since small files can unpack to large scans

type CameraField = UploadFile | str | None
type _CameraSource = Camera | Callable[..., Camera] | None


class Scans(BaseModel):
    scan: list[UploadFile] = Field(description="One or more scans of one person; a file's name gives its format")
    camera: CameraField = Field(None, description="For depth images: a camera file, its JSON, or a camera's name")
    units: Literal["mm", "cm", "m"] | None = Field(None, description="In place of the guess")


class Probe(Scans):
    scan: list[UploadFile] = Field([], description=Scans.model_fields["scan"].description)
    # FastAPI would take a list for a field that is repeated.
    embedding: Json[RootModel[list[FiniteFloat]]] | None = Field(None, description="In place of `scan`: a JSON list")
    fingerprint: str | None = Field(None, description="Of the model that made the embedding")

    @model_validator(mode="after")
    def _has_one_probe(self) -> Self:
        if (self.embedding is not None) == bool(self.scan) or (self.embedding is not None and not self.fingerprint):
            raise ValueError("send either files, as with `curl -F scan=@door.png`, or `embedding` and `fingerprint`")
        return self


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Or Starlette moves a file of over 1 MB to the temp folder.
        MultiPartParser.spool_max_size = max(MultiPartParser.spool_max_size, settings.most_bytes + 1)

    def probe(self, form: Probe) -> list[Scan] | Embedding:
        if form.embedding is not None and form.fingerprint:
            return Embedding(np.array(form.embedding.root), form.fingerprint)
        return self.scans(form.scan, form.camera, form.units)

    def scans(self, files: list[UploadFile], camera: CameraField, units: str | None) -> list[Scan]:
        if len(files) > MOST_FILES:
            raise _too_large(f"{MOST_FILES} scans")
        return list(self._read(files, self._camera(camera), units or self._settings.units))

    def _camera(self, given: CameraField) -> _CameraSource:
        if not given:
            return self._settings.camera
        if isinstance(given, str):
            if given in CAMERA_NAMES:
                return partial(named_camera, given)
            return partial(read_camera_bytes, given.encode(errors="replace"), "camera.json")
        given.file.seek(0)  # both sides of a verification may use it
        return partial(read_camera_bytes, given.file.read(), given.filename or "camera.json")

    def _read(self, files: list[UploadFile], camera: _CameraSource, units: str | None) -> Iterator[Scan]:
        points = 0
        for file in files:
            scan = read_scan_bytes(file.file.read(), file.filename or "upload", camera, units, most_points=MOST_POINTS)
            points += len(scan.points) if scan.depth is None else scan.depth.size
            if points > MOST_POINTS_IN_ALL:
                raise _too_large(f"{MOST_POINTS_IN_ALL:,} points or pixels")
            yield scan


def _too_large(limit: str) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", f"the request is over the limit of {limit}")
