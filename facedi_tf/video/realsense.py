"""RealSense cameras, through their maker's library."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from facedi_tf.errors import FacediError, first_line
from facedi_tf.extras import needed_for
from facedi_tf.scans import Camera, Scan, opencv_distortion
from facedi_tf.video.cameras import live
from facedi_tf.video.frames import Frames, Options, depth_frame

CAMERA = "realsense"
SETTINGS = '{"dds": false}'  # or the library may look for cameras on the network
_CAMERA_WAIT_MS = 5000  # the first frame takes a few seconds over USB 2
_COMMAND_SECONDS = 2.0


def camera_frames(serial: str, options: Options) -> Frames:
    yield from live(partial(_streamed, library(), serial, options), CAMERA)


def library() -> ModuleType:
    with needed_for("a RealSense camera or recording"):
        import pyrealsense2
    return pyrealsense2


def _streamed(rs: ModuleType, serial: str, options: Options) -> Iterator[Scan]:
    try:
        context, config = rs.context(SETTINGS), rs.config()
        serials = [device.get_info(rs.camera_info.serial_number) for device in context.query_devices()]
        if not serials or (serial and serial not in serials):
            found = f"found {', '.join(serials)}" if serials else "check the cable, and that this user may open it"
            raise FacediError(f"no RealSense camera {serial}".strip() + f" is connected; {found}")
        config.enable_device(serial or serials[0])
        config.enable_stream(rs.stream.depth)
        pipeline = rs.pipeline(context)
        device = pipeline.start(config).get_device()
        try:
            try:
                while True:
                    yield scan_of(pipeline.wait_for_frames(_CAMERA_WAIT_MS).get_depth_frame(), device, options)
            finally:
                _attempt(pipeline.stop)
        except RuntimeError:
            _attempt(device.hardware_reset)  # one that stalls often gives nothing more, however often it is opened
            raise
    except RuntimeError as error:
        raise FacediError(f"the RealSense camera failed: {first_line(error)}") from None


def _attempt(command: Callable[[], object]) -> None:
    """A stalled camera may never answer, and an unplugged one refuses. Neither may hold up the reconnection."""

    def run() -> None:
        with suppress(RuntimeError):
            command()

    thread = threading.Thread(target=run, name=CAMERA, daemon=True)
    thread.start()
    thread.join(_COMMAND_SECONDS)


def scan_of(frame: Any, device: Any, options: Options) -> Scan:
    camera = options.camera_of(np.asarray(frame.get_data()))
    if camera is None:
        lens = frame.profile.as_video_stream_profile().intrinsics
        distortion = opencv_distortion(lens.model, lens.coeffs)
        camera = Camera(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, distortion=distortion)
    if camera.depth_scale is None:  # old recordings have the units on the sensor alone
        camera = replace(camera, depth_scale=frame.get_units() or device.first_depth_sensor().get_depth_scale())
    return depth_frame(np.asarray(frame.get_data()), camera, options.units)
