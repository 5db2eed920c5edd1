"""RealSense cameras and recordings, through their maker's library."""

import pickle
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from facedi_tf.errors import FacediError, ScanError, first_line
from facedi_tf.scans import Camera, Scan, opencv_distortion
from facedi_tf.video.cameras import live
from facedi_tf.video.frames import Frames, Options, depth_frame, explained, from_extra

CAMERA = "realsense"
SETTINGS = '{"dds": false}'  # or the library may look for cameras on the network
_TOPIC_PREFIX = b"/device_0/sensor_"
_INDEX_BYTES = 1 << 20
_CAMERA_WAIT_MS = 5000  # the first frame takes a few seconds over USB 2
_PLAYER = "facedi_tf.video.realsense_player"


def is_recording(path: Path) -> bool:
    """RealSense writes ROS bags with topics of its own. A .db3 lists them at the start, and a .bag in its index."""
    if path.is_dir():
        return False
    with explained(path, "a recording"), path.open("rb") as file:
        listing = file.read(_INDEX_BYTES)
        if index := re.search(rb"^#ROSBAG.{,200}?index_pos=(.{8})", listing, re.DOTALL):
            file.seek(int.from_bytes(index[1], "little"))
            listing = file.read(_INDEX_BYTES)
    return _TOPIC_PREFIX in listing


def recorded_frames(path: Path, options: Options) -> Frames:
    """The maker's player runs in a process of its own, because a damaged recording can crash or hang it."""
    library()
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; import {_PLAYER}; {_PLAYER}.main()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, start_new_session=True) as player:  # type: ignore[call-overload]
        try:
            player.stdin.write(pickle.dumps((path, options)))
            player.stdin.flush()
            while isinstance(played := pickle.load(player.stdout), Scan):
                yield played
        except EOFError, pickle.UnpicklingError, BrokenPipeError:
            played = "is damaged: RealSense's player crashed or hung on it"
        finally:
            player.kill()
    if played is not None:
        raise ScanError(played, str(path))


def camera_frames(serial: str, options: Options) -> Frames:
    yield from live(partial(_streamed, library(), serial, options), CAMERA)


def library() -> ModuleType:
    return from_extra("pyrealsense2", "realsense", "a RealSense camera or recording")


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
            while True:
                yield scan_of(pipeline.wait_for_frames(_CAMERA_WAIT_MS).get_depth_frame(), device, options)
        finally:
            with suppress(RuntimeError):  # it has been unplugged
                pipeline.stop()
    except RuntimeError as error:
        raise FacediError(f"the RealSense camera failed: {first_line(error)}") from None


def scan_of(frame: Any, device: Any, options: Options) -> Scan:
    camera = options.camera
    if camera is None:
        lens = frame.profile.as_video_stream_profile().intrinsics
        distortion = opencv_distortion(lens.model, lens.coeffs)
        camera = Camera(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, distortion=distortion)
    if camera.depth_scale is None:  # old recordings have the units on the sensor alone
        camera = replace(camera, depth_scale=frame.get_units() or device.first_depth_sensor().get_depth_scale())
    return depth_frame(np.asarray(frame.get_data()), camera, options.units)
