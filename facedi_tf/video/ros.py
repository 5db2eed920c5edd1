"""Frames from ROS 1 and ROS 2 bags, with the intrinsics of their `camera_info`."""

import io
import struct
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import Camera, Scan, limits, opencv_distortion
from facedi_tf.scans.damage import explained
from facedi_tf.video.frames import Frames, Options, depth_frame, frame_name, labelled

_IMAGE, _COMPRESSED, _INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
_PIXEL_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_COMPRESSION_HEADER = struct.Struct("<iff")  # compressed_depth_image_transport's format, and two constants
_KIND = "a ROS bag"

Reader = Any  # rosbags is optional
Message = Any  # and makes its message classes at run time


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").is_file() if path.is_dir() else path.suffix.lower() in (".bag", ".db3", ".mcap")


def bag_frames(path: Path, options: Options) -> Frames:
    with needed_for("reading a ROS bag"):
        from rosbags import highlevel, typesys
    with ExitStack() as stack, explained(path, _KIND):
        # Bags from before ROS 2 Iron do not carry their message definitions.
        types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        reader = stack.enter_context(highlevel.AnyReader([path], default_typestore=types))
        topic = _depth_topic(reader, options.topic)
        camera = options.camera or _camera(reader, topic)
        index = -1
        for index, (connection, nanoseconds, raw) in enumerate(reader.messages(reader.topics[topic].connections)):
            try:
                with explained(frame_name(path, index), "a depth image"):
                    frame = _frame(reader.deserialize(raw, connection.msgtype), camera, options.units)
            except ScanError as error:
                yield error
            else:
                yield labelled(frame, path, index, (nanoseconds - reader.start_time) / 1e9)
        if index + 1 < (listed := reader.topics[topic].msgcount):
            raise ScanError(f"is damaged: only {index + 1} of its {listed} depth frames can be read")


def _first(reader: Reader, topic: str) -> Message:
    connection, _, raw = next(reader.messages(reader.topics[topic].connections))
    return reader.deserialize(raw, connection.msgtype)


def _topics(reader: Reader, *types: str) -> list[str]:
    return [name for name, topic in reader.topics.items() if topic.msgtype in types and topic.msgcount]


def _namespace(topic: str) -> str:
    return topic.removesuffix("/compressedDepth").rpartition("/")[0]


def _encoding(message: Message) -> str:
    if hasattr(message, "encoding"):
        return message.encoding
    return message.format.partition(";")[0] if "compressedDepth" in message.format else message.format


def _depth_topic(reader: Reader, asked: str | None) -> str:
    images = _topics(reader, _IMAGE, _COMPRESSED)
    candidates = [name for name in images if _encoding(_first(reader, name)) in _PIXEL_TYPES]
    if asked is not None:
        candidates = [name for name in candidates if name.strip("/") == asked.strip("/")]
    if not candidates:
        wanted = f"no depth images on {asked}" if asked else "no depth images"
        raise ScanError(f"holds {wanted} (16UC1, mono16 or 32FC1); its images are: {', '.join(images) or 'none'}")
    # Infrared images have the same encodings, and depth that was warped to the colour camera has lost detail.
    for preferred in (
        lambda name: "depth" in _namespace(name).rpartition("/")[2].lower(),
        lambda name: not any(word in name for word in ("aligned", "registered", "_to_")),
        lambda name: reader.topics[name].msgtype == _IMAGE,
    ):
        candidates = list(filter(preferred, candidates)) or candidates
    if len(set(map(_namespace, candidates))) > 1:
        raise ScanError(f"holds several depth streams; choose a topic from {', '.join(candidates)}")
    return max(candidates, key=lambda name: reader.topics[name].msgcount)


def _camera(reader: Reader, topic: str) -> Camera:
    """By ROS's convention, an image's intrinsics are beside it. Any others would be another camera's."""
    beside = [name for name in _topics(reader, _INFO) if _namespace(name) == _namespace(topic)]
    if len(beside) != 1:
        raise ScanError(f"needs one camera_info beside {topic}, and has {len(beside)}; pass a camera file")
    info = _first(reader, beside[0])
    fields = {name.lower(): value for name, value in vars(info).items()}  # ROS 1 has K, D and P; ROS 2 k, d and p
    if "rect" in topic.removeprefix(_namespace(topic)) and fields["p"][0]:
        matrix, distortion = fields["p"].reshape(3, 4), tuple[float, ...]()
    else:
        matrix, distortion = fields["k"].reshape(3, 3), opencv_distortion(info.distortion_model, fields["d"])
    fx, fy, ppx, ppy = map(float, matrix[[0, 1, 0, 1], [0, 1, 2, 2]])
    width, height = info.roi.width or info.width, info.roi.height or info.height
    return Camera(width, height, fx, fy, ppx - info.roi.x_offset, ppy - info.roi.y_offset, distortion=distortion)


def _frame(message: Message, camera: Camera, units: str | None) -> Scan:
    """REP 118: integers are millimetres, and floats are metres."""
    depth = _pixels(message) if hasattr(message, "encoding") else _decompressed(message)
    if depth.dtype.kind == "f":
        return depth_frame(depth, replace(camera, depth_scale=None), units or "m")
    return depth_frame(depth, camera, units)


def _pixels(image: Message) -> np.ndarray:
    kind = np.dtype((">" if image.is_bigendian else "<") + _PIXEL_TYPES[image.encoding])
    return np.ndarray((image.height, image.width), kind, image.data, strides=(image.step, kind.itemsize))


def _decompressed(image: Message) -> np.ndarray:
    from PIL import PngImagePlugin

    if "rvl" in image.format:
        raise ScanError("is compressed with RVL; record the raw topic, or compress it as PNG")
    with PngImagePlugin.PngImageFile(io.BytesIO(image.data[_COMPRESSION_HEADER.size :])) as png:
        limits.check_count(png.width * png.height)
        stored = np.asarray(png)
    if _encoding(image) != "32FC1":
        return stored
    _, gain, offset = _COMPRESSION_HEADER.unpack_from(image.data)  # floats are stored as inverse depth
    return np.where(stored > 0, gain / (stored.astype(np.float32) - offset), 0)
