"""Frames from ROS 1 and ROS 2 bags, with the intrinsics of their `camera_info`."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import Scan
from facedi_tf.scans.damage import explained
from facedi_tf.video import ros_messages, ros_topics
from facedi_tf.video.frames import Frames, Options, depth_frame, frame_name, guarded, labelled
from facedi_tf.video.ros_messages import Message
from facedi_tf.video.ros_topics import Reader

_RECENT_INFOS = 8
_TOGETHER_NANOSECONDS = 5_000_000  # an image and its intrinsics reach the bag in either order
_FARTHEST_METRES = 100


class _Received(NamedTuple):
    nanoseconds: int
    message: Message


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() if path.is_dir() else path.suffix.lower() in (".bag", ".db3", ".mcap")


def bag_frames(path: Path, options: Options) -> Frames:
    with needed_for("reading a ROS bag"):
        import rosbags  # noqa: F401
    yield from guarded(partial(_frames, path, options), path)


def _frames(path: Path, options: Options) -> Iterator[Scan | ScanError]:
    from rosbags import highlevel, typesys

    with ExitStack() as stack, explained(path, "a ROS bag"):
        # Bags from before ROS 2 Iron do not carry their message definitions.
        types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        reader = stack.enter_context(highlevel.AnyReader([path], default_typestore=types))
        topic = ros_topics.depth_topic(reader, options.topic)
        info_topic = None if options.camera else ros_topics.info_topic(reader, topic)
        index = -1
        for index, (nanoseconds, raw, infos) in enumerate(_images(reader, topic, info_topic)):
            try:
                with explained(frame_name(path, index), "a depth image"):
                    image = _Received(nanoseconds, reader.deserialize(raw, reader.topics[topic].connections[0].msgtype))
                    frame = _frame(image, infos, ros_topics.is_rectified(topic), options)
            except ScanError as error:
                yield error
            else:
                yield labelled(frame, path, index, (nanoseconds - reader.start_time) / 1e9)
        if index + 1 < (listed := reader.topics[topic].msgcount):
            raise ScanError(f"is damaged: only {index + 1} of its {listed} depth frames can be read")


def _images(reader: Reader, topic: str, info_topic: str | None) -> Iterator[tuple[int, bytes, deque[_Received]]]:
    """Each image with the intrinsics that came around it, which is known once the next image has come."""
    infos: deque[_Received] = deque(maxlen=_RECENT_INFOS)
    connections = list(reader.topics[topic].connections)
    if info_topic:
        connections += reader.topics[info_topic].connections
        first = next(filter(ros_messages.is_calibrated, ros_topics.messages(reader, info_topic)), None)
        if first is None:
            raise ScanError(f"has only zeros for K and P on {info_topic}; calibrate the camera, or pass one")
        infos.append(_Received(reader.start_time, first))
    waiting = None
    for connection, nanoseconds, raw in reader.messages(connections):
        if connection.topic == topic:
            if waiting:
                yield *waiting, infos
            waiting = nanoseconds, raw
        elif ros_messages.is_calibrated(info := reader.deserialize(raw, connection.msgtype)):
            infos.append(_Received(nanoseconds, info))
    if waiting:
        yield *waiting, infos


def _frame(image: _Received, infos: deque[_Received], is_rectified: bool, options: Options) -> Scan:
    depth = ros_messages.depth(image.message)

    def misfit(info: _Received) -> tuple[bool, bool, bool, int]:
        delay = info.nanoseconds - image.nanoseconds
        is_other_size = ros_messages.shape(info.message) != depth.shape
        is_other_stamp = info.message.header.stamp != image.message.header.stamp
        return is_other_size, is_other_stamp, delay > _TOGETHER_NANOSECONDS, abs(delay)

    camera = options.camera_of(depth)
    camera = camera or ros_messages.camera(min(reversed(infos), key=misfit).message, depth.shape, is_rectified)
    if depth.dtype.kind != "f":
        return depth_frame(depth, camera, options.units)
    # By REP 118 floats are metres, but some drivers send millimetres.
    some = depth[::4, ::4]
    is_metres = np.count_nonzero((some > _FARTHEST_METRES) & (some < np.inf)) <= np.count_nonzero(some > 0) / 2
    return depth_frame(depth, replace(camera, depth_scale=None), options.units or ("m" if is_metres else "mm"))
