"""Uploaded files -> Scans, without touching the disk."""

from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser

from facedi_tf.scans import Camera, Scan, limits, read_camera_bytes, read_scan_bytes
from facedi_tf.service.problems import Refusal
from facedi_tf.service.settings import Settings

MOST_FILES = 64


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Or Starlette moves a file of over 1 MB to the temp folder.
        MultiPartParser.spool_max_size = max(MultiPartParser.spool_max_size, settings.most_bytes + 1)

    def scans(self, files: list, camera: UploadFile | str | None, units: str | None) -> list[Scan]:
        if len(files) > MOST_FILES:
            raise _too_large(f"{MOST_FILES} scans")
        return list(self._read(files, self._camera(camera), units or self._settings.units))

    def _camera(self, given: UploadFile | str | None) -> Camera | Callable[..., Camera] | None:
        if isinstance(given, UploadFile):
            given.file.seek(0)  # both sides of a verification may use it
            return partial(read_camera_bytes, given.file.read(), given.filename or "camera.json")
        return (
            partial(read_camera_bytes, given.encode(errors="replace"), "camera.json")
            if given
            else self._settings.camera
        )

    def _read(
        self, files: list[UploadFile], camera: Camera | Callable[..., Camera] | None, units: str | None
    ) -> Iterator[Scan]:
        """Small files can unpack to large scans, so all of them together have the limit of one."""
        points = 0
        for file in files:
            scan = read_scan_bytes(file.file.read(), file.filename or "upload", camera, units)
            points += len(scan.points) if scan.depth is None else scan.depth.size
            if points > limits.POINTS:
                raise _too_large(f"{limits.POINTS:,} points or pixels")
            yield scan


def _too_large(limit: str) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", f"the request is over the limit of {limit}")
