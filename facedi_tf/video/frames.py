"""What every source of frames shares."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from facedi_tf.errors import ScanError
from facedi_tf.files import files_under
from facedi_tf.scans import Camera, Scan, lens, limits, named_camera
from facedi_tf.scans.damage import explained
from facedi_tf.scans.isolation import isolated

USUAL_FPS = 30.0
_PIXELS_PER_BYTE = 128
_PIXELS_OF_ANY_FRAME = 30_000  # a smaller frame takes as long

# A source yields the error in place of a damaged frame, so that the frames after it can still be read.
Frames = Generator[Scan | ScanError]


@dataclass(frozen=True)
class Options:
    """`read_frames` documents these."""

    camera: Camera | str | None = None  # or its name
    units: str | None = None
    topic: str | None = None

    def camera_of(self, depth: np.ndarray) -> Camera | None:
        if isinstance(self.camera, str):
            return named_camera(self.camera, (depth.shape[1], depth.shape[0]))
        return self.camera


def guarded(read: Callable[[], Iterable[Scan | ScanError]], path: Path) -> Frames:
    """The frames of a recording that another's library unpacks."""
    with explained(path, "a recording"):
        size = sum(file.stat().st_size for file in (files_under(path) if path.is_dir() else [path]))
    return limited(isolated(read, str(path), size), path, size)


def limited(frames: Frames, path: Path, size: int) -> Frames:
    """Blank frames take next to no room in a file, but they do take time to read."""
    budget = limits.Budget(size, _PIXELS_PER_BYTE)
    with closing(frames):
        for frame in frames:
            pixels = frame.depth.size if isinstance(frame, Scan) and frame.depth is not None else 0
            with explained(path, "a recording"):
                budget.spend(max(pixels, _PIXELS_OF_ANY_FRAME))
            yield frame


def depth_frame(depth: ArrayLike, camera: Camera, units: str | None = None) -> Scan:
    """As `Scan.from_depth`, but a frame with no readings is no error: it is what a camera sees of a long corridor."""
    try:
        return Scan.from_depth(depth, camera, units)
    except ScanError as error:
        if error.code != "no_face":
            raise
        height, width = np.shape(depth)
        return blank_frame(camera.resized(width, height))


def blank_frame(camera: Camera | None) -> Scan:
    if camera is None:
        return Scan(np.empty((0, 3), np.float32), seen_from_origin=True)
    return Scan(depth=np.zeros((camera.height, camera.width), np.float32), camera=camera)


def pixels_of(points: np.ndarray, camera: Camera) -> np.ndarray:
    """(..., 3) points in front of the camera -> (..., 2) columns and rows."""
    away = np.maximum(-points[..., 2], 1)
    x, y = points[..., 0] / away, -points[..., 1] / away
    if camera.distortion:
        x, y = lens.distort(x, y, camera.distortion)
    return np.stack([camera.ppx + camera.fx * x, camera.ppy + camera.fy * y], -1)


def labelled(frame: Scan, recording: object, index: int, time: float | None = None) -> Scan:
    return replace(frame, source=frame_name(recording, index), time=time)


def frame_name(recording: object, index: int) -> str:
    return f"{recording}, frame {index + 1}"
