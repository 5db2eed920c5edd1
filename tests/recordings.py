"""The same depth frames, saved in each way that `read_frames` reads. Frames are uint16 counts of the camera's unit."""

import io
import json
import struct
import time
from dataclasses import asdict

import numpy as np
from PIL import Image

from tests.delivered import write
from tests.scan_files import exr, zipped

FPS = 30


def save_camera(folder, camera):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "camera.json").write_text(json.dumps(asdict(camera)), encoding="utf-8")


def folder(path, frames, camera):
    save_camera(path, camera)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(path / f"f{index}.png", compress_level=1)
    return path


def tiff(path, frames, camera):
    save_camera(path, camera)
    first, *others = map(Image.fromarray, frames)
    first.save(path / "walk.tiff", save_all=True, append_images=others)
    return path / "walk.tiff"


def npy(path, frames, camera):
    save_camera(path, camera)
    np.save(path / "walk.npy", np.array(frames))
    return path / "walk.npy"


def ros1(path, frames, camera, **options):
    from rosbags.rosbag1 import Writer

    path.mkdir(parents=True, exist_ok=True)
    return _bag(Writer(path / "walk.bag"), 1, frames, camera, **options)


def ros2(path, frames, camera, **options):
    from rosbags.rosbag2 import Writer

    return _bag(Writer(path / "walk", version=8), 2, frames, camera, **options)


def ros2_file(path, frames, camera):
    return next(ros2(path, frames, camera).glob("*.db3"))


def mcap(path, frames, camera):
    from rosbags.rosbag2 import StoragePlugin, Writer

    writer = Writer(path / "walk", version=8, storage_plugin=StoragePlugin.MCAP)
    return next(_bag(writer, 2, frames, camera, compressed=True).glob("*.mcap"))


def _bag(writer, version, frames, camera, topics=("/camera/depth/image_raw",), compressed=False, info=True):
    """ROS has only millimetres and metres, so frames in other units are saved as floats."""
    moments = []
    for frame in frames:
        if camera.depth_scale not in (None, 0.001):
            frame = np.where(frame > 0, frame * camera.depth_scale, np.nan).astype(np.float32)
        moments.append({})
        for topic in topics:
            moments[-1] |= {f"{topic}/compressedDepth": _compressed(frame)} if compressed else {topic: image(frame)}
            if info:  # after the first image, as it often is
                moments[-1][f"{topic.rpartition('/')[0]}/camera_info"] = camera_info(camera)
    return write_bag(writer, version, moments)


def write_bag(writer, version, moments):
    """Each moment maps topics to a message's type and its fields after the header."""
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if version == 1 else store.serialize_cdr
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](*[0][version - 1 :], stamp, "depth")
    whole = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    connections = {}
    with writer:
        for index, moment in enumerate(moments):
            for delay, (topic, (name, *fields)) in enumerate(moment.items()):
                kind = f"sensor_msgs/msg/{name}"
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                message = store.types[kind](header, *fields, *[whole] * (name == "CameraInfo"))
                nanoseconds = 1_700_000_000 * 10**9 + index * 10**9 // FPS + delay
                writer.write(connections[topic], nanoseconds, serialize(message, kind))
    return writer.path


def camera_info(camera, with_k=True, with_p=True, binning=0):
    k = np.array([[camera.fx, 0, camera.ppx], [0, camera.fy, camera.ppy], [0, 0, 1]], float)
    d, p = np.array(camera.coefficients, float), with_p * (k @ np.eye(3, 4)).ravel()
    matrices = d, with_k * k.ravel(), np.eye(3).ravel(), p
    return "CameraInfo", camera.height, camera.width, "rational_polynomial", *matrices, binning, binning


def _encoding(frame):
    return "32FC1" if frame.dtype.kind == "f" else "16UC1"


def image(frame):
    padded = np.pad(frame, [(0, 0), (0, 2)]).astype(frame.dtype)
    return (
        "Image",
        *frame.shape,
        _encoding(frame),
        int(frame.dtype.byteorder == ">"),
        padded.strides[0],
        padded.view("u1").ravel(),
    )


def _compressed(frame):
    gain, offset, stored = 100.0 * 101, 1 - 100.0 * 101 / 10, frame  # the transport's defaults
    if frame.dtype.kind == "f":
        stored = np.nan_to_num(gain / frame + offset).round().astype(np.uint16)
    Image.fromarray(stored).save(png := io.BytesIO(), "png")
    content = struct.pack("<iff", 0, gain, offset) + png.getvalue()
    return "CompressedImage", f"{_encoding(frame)}; compressedDepth png", np.frombuffer(content, np.uint8)


def realsense(path, frames, camera, name="walk.db3"):
    """By RealSense's own recorder, from its software device."""
    import pyrealsense2 as rs

    lens, stream, device = rs.intrinsics(), rs.video_stream(), rs.software_device()
    for field in ("width", "height", "fx", "fy", "ppx", "ppy"):
        setattr(lens, field, getattr(camera, field))
    lens.model, lens.coeffs = rs.distortion.brown_conrady, camera.coefficients[:5].tolist()
    stream.type, stream.fmt, stream.bpp, stream.fps, stream.intrinsics = rs.stream.depth, rs.format.z16, 2, FPS, lens
    stream.index, stream.uid, stream.width, stream.height = 0, 0, camera.width, camera.height
    device.register_info(rs.camera_info.serial_number, "1")
    sensor = device.add_sensor("Stereo Module")
    profile = sensor.add_video_stream(stream).as_video_stream_profile()
    sensor.add_read_only_option(rs.option.depth_units, camera.depth_scale or 0.001)

    path.mkdir(parents=True, exist_ok=True)
    recorder = rs.recorder(str(path / name), device)
    sensor.open(profile)
    sensor.start(lambda _: None)
    for index, pixels in enumerate(frames):
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride, frame.profile = pixels, 2, 2 * camera.width, profile
        frame.timestamp, frame.domain = 1000 + 1000 * index / FPS, rs.timestamp_domain.hardware_clock
        frame.frame_number, frame.depth_units = index + 1, camera.depth_scale or 0.001
        sensor.on_video_frame(frame)
        time.sleep(1 / FPS)  # the recorder drops what it cannot keep up with
    time.sleep(0.3)
    sensor.stop()
    sensor.close()
    del recorder
    return path / name


def _record3d(frames, camera, suffix, encode, **fields):
    """The intrinsics are those of a colour image of twice the size."""
    colour = camera.resized(2 * camera.width, 2 * camera.height)
    matrix = [colour.fx, 0, 0, 0, colour.fy, 0, colour.ppx, colour.ppy, 1]
    fields = {"K": matrix, "w": colour.width, "h": colour.height, "fps": FPS} | fields
    metres = (np.where(frame > 0, frame * camera.depth_scale, np.nan).astype("<f4") for frame in frames)
    return json.dumps(fields).encode(), {f"{index}{suffix}": encode(each) for index, each in enumerate(metres)}


def r3d(path, frames, camera, **fields):
    import lzfse

    metadata, depths = _record3d(frames, camera, ".depth", lambda depth: lzfse.compress(depth.tobytes()), **fields)
    members = {f"rgbd/{name}": depths[name] for name in sorted(depths)} | {"rgbd/0.jpg": b"a photo"}
    return write(path / "me.r3d", zipped(members | {"metadata": metadata}))


def exr_export(path, frames, camera, **fields):
    metadata, depths = _record3d(frames, camera, ".exr", exr, **fields)
    for name, content in depths.items():
        write(path / "EXR_RGBD" / "depth" / name, content)
    write(path / "EXR_RGBD" / "rgb" / "0.jpg", b"a photo")
    return write(path / "EXR_RGBD" / "metadata.json", metadata).parent


WRITERS = {each.__name__: each for each in (folder, tiff, npy, ros1, ros2, ros2_file, mcap, realsense)}
LIBRARIES = dict.fromkeys(("ros1", "ros2", "ros2_file", "mcap"), "rosbags") | {"realsense": "pyrealsense2"}


def save(kind, path, frames, camera, **options):
    import pytest

    pytest.importorskip(LIBRARIES.get(kind, "numpy"), exc_type=ImportError)
    return WRITERS[kind](path, frames, camera, **options)
