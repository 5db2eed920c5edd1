"""RealSense cameras and recordings, through their maker's library."""

import re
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
from facedi_tf.video.frames import Frames, Options, depth_frame, explained, from_extra, labelled

CAMERA = "realsense"
_SETTINGS = '{"dds": false}'  # or the library may look for cameras on the network
_TOPIC_PREFIX = b"/device_0/sensor_"
_INDEX_BYTES = 1 << 20
_CAMERA_WAIT_MS = 5000  # the first frame takes a few seconds over USB 2
_PLAYBACK_WAIT_MS = 100
_MOST_PLAYBACK_WAITS = 100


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
    rs = _library()
    with explained(path, "a RealSense recording of depth"):
        config, pipeline = rs.config(), rs.pipeline(rs.context(_SETTINGS))
        config.enable_device_from_file(str(path), repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        device = pipeline.start(config).get_device()
        try:
            playback = device.as_playback()
            playback.set_real_time(False)  # the player waits for us, and drops nothing
            for index, frame in enumerate(_played(rs, pipeline, playback)):
                yield labelled(_scan(frame, device, options), path, index, frame.timestamp / 1000)
        finally:
            pipeline.stop()


def camera_frames(serial: str, options: Options) -> Frames:
    yield from live(partial(_streamed, _library(), serial, options), CAMERA)


def _library() -> ModuleType:
    return from_extra("pyrealsense2", "realsense", "a RealSense camera or recording")


def _played(rs: ModuleType, pipeline: Any, playback: Any) -> Iterator[Any]:
    waits = 0
    while waits < _MOST_PLAYBACK_WAITS:
        stopped = playback.current_status() == rs.playback_status.stopped  # read first: a last frame may follow it
        arrived, frames = pipeline.try_wait_for_frames(_PLAYBACK_WAIT_MS)
        if arrived:
            yield frames.get_depth_frame()
        elif stopped:
            return
        waits = 0 if arrived else waits + 1
    raise ScanError("is damaged: it stopped giving frames before its end")


def _streamed(rs: ModuleType, serial: str, options: Options) -> Iterator[Scan]:
    try:
        context, config = rs.context(_SETTINGS), rs.config()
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
                yield _scan(pipeline.wait_for_frames(_CAMERA_WAIT_MS).get_depth_frame(), device, options)
        finally:
            with suppress(RuntimeError):  # it has been unplugged
                pipeline.stop()
    except RuntimeError as error:
        raise FacediError(f"the RealSense camera failed: {first_line(error)}") from None


def _scan(frame: Any, device: Any, options: Options) -> Scan:
    camera = options.camera
    if camera is None:
        lens = frame.profile.as_video_stream_profile().intrinsics
        distortion = opencv_distortion(lens.model, lens.coeffs)
        camera = Camera(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, distortion=distortion)
    if camera.depth_scale is None:  # old recordings have the units on the sensor alone
        camera = replace(camera, depth_scale=frame.get_units() or device.first_depth_sensor().get_depth_scale())
    return depth_frame(np.asarray(frame.get_data()), camera, options.units)
