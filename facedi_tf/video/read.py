"""`read_frames`: any supported source -> an iterator of Scans."""

import glob
import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import CAMERA_NAMES, Camera, Scan, read_camera
from facedi_tf.video import files, realsense, realsense_recordings, record3d, ros
from facedi_tf.video.frames import USUAL_FPS, Frames, Options, labelled

DEMO = "demo"


def read_frames(
    source: str | Path,
    camera: Camera | str | Path | None = None,
    units: str | None = None,
    *,
    fps: float = USUAL_FPS,
    topic: str | None = None,
    on_error: Callable[[ScanError], object] | None = None,
) -> Generator[Scan]:
    """Read one frame at a time, each with its `time` in seconds since the first.

    `source` is a folder, a pattern such as "walk/depth_*.png", a TIFF or NPY stack, a ROS bag, a recording by
    RealSense or Record3D, "realsense", "realsense:SERIAL" or "demo". `camera` and `units` are as for `read_scan`, and
    override a recording's own. `fps` times the sources that have no clock, and `topic` picks among a bag's cameras. A
    damaged frame raises `ScanError`, unless `on_error` takes it, and then the rest are read.
    """
    if not 0 < fps < math.inf:
        raise FacediError(f"fps must be a positive number, got {fps}")
    if isinstance(camera, Path) or (isinstance(camera, str) and camera not in CAMERA_NAMES):
        camera = read_camera(camera)
    return _timed(_open(source, Options(camera, units, topic)), fps, on_error)


def is_camera(source: str | Path) -> bool:
    return isinstance(source, str) and source.partition(":")[0] == realsense.CAMERA


def is_video(source: str | Path) -> bool:
    """Whether this is a camera or a recording, which `read_scan` cannot read. A plain folder is not one."""
    path = Path(source)
    return (
        is_camera(source) or is_demo(source) or ros.is_bag(path) or record3d.is_recording(path) or files.is_stack(path)
    )


def is_demo(source: str | Path) -> bool:
    return source == DEMO and not Path(source).exists()


def _open(source: str | Path, options: Options) -> Frames:
    path = Path(source)
    if is_camera(source):
        return realsense.camera_frames(str(source).partition(":")[2], options)
    if is_demo(source):
        with needed_for("the demo"):
            from facedi_tf.synthesis import walkups
        return (labelled(frame, DEMO, index, frame.time) for index, frame in enumerate(walkups.demo()))
    if not path.exists():
        if matches := glob.glob(str(source)):  # noqa: PTH207  (Path.glob takes no absolute pattern)
            return files.file_frames(map(Path, matches), path, options)
        raise ScanError(f'no such file or folder; a camera is "{realsense.CAMERA}"', str(source))
    if ros.is_bag(path):
        is_realsense = realsense_recordings.is_recording(path)
        return (realsense_recordings.recorded_frames if is_realsense else ros.bag_frames)(path, options)
    if record3d.is_recording(path):
        return record3d.recorded_frames(path, options)
    if path.is_dir():
        return files.file_frames(path.iterdir(), path, options)
    return files.frames_in(path, options)


def _timed(frames: Frames, fps: float, on_error: Callable[[ScanError], object] | None) -> Generator[Scan]:
    first = None
    with closing(frames):
        for index, frame in enumerate(frames):
            if isinstance(frame, Scan):
                time = index / fps if frame.time is None else frame.time
                first = time if first is None else first
                yield replace(frame, time=time - first)
            elif on_error is None:
                raise frame
            else:
                on_error(frame)
