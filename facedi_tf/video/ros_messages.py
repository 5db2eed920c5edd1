"""ROS's Image, CompressedImage and CameraInfo messages, as arrays and cameras."""

import io
import struct
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import Camera, images, opencv_distortion

Message = Any  # rosbags makes its message classes at run time

PIXEL_TYPES = {"16UC1": "u2", "mono16": "u2", "16SC1": "i2", "32FC1": "f4", "64FC1": "f8"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressed_depth_image_transport's format, and two constants
_PNG_KIND, _SIXTEEN_BIT_GREY = slice(24, 26), b"\x10\x00"


def encoding(image: Message) -> str:
    if hasattr(image, "encoding"):
        return image.encoding
    named, _, how = image.format.partition(";")
    if "compressedDepth" in how or "tiff" in how:
        return named
    is_png = bytes(image.data[:8]) == images.PNG_SIGNATURE  # often its format is only "png"
    if is_png and bytes(image.data[_PNG_KIND]) == _SIXTEEN_BIT_GREY:
        return named if named in PIXEL_TYPES else "16UC1"
    return image.format


def depth(image: Message) -> np.ndarray:
    if hasattr(image, "encoding"):
        kind = np.dtype((">" if image.is_bigendian else "<") + PIXEL_TYPES[image.encoding])
        step = max(image.step, image.width * kind.itemsize)
        return np.ndarray((image.height, image.width), kind, image.data, strides=(step, kind.itemsize))
    if "rvl" in image.format:
        raise ScanError("is compressed with RVL; record the raw topic, or compress it as PNG")
    has_header = "compressedDepth" in image.format and bytes(image.data[:8]) != images.PNG_SIGNATURE
    stored = images.read_image(io.BytesIO(image.data[has_header * _DEPTH_HEADER.size :])).values
    if not has_header or encoding(image) != "32FC1":
        return stored
    _, gain, offset = _DEPTH_HEADER.unpack_from(image.data)  # floats are stored as inverse depth
    return np.where(stored > 0, gain / (stored.astype(np.float32) - offset), 0)


def is_calibrated(info: Message) -> bool:
    return _field(info, "k")[0] > 0 or _field(info, "p")[0] > 0


def shape(info: Message) -> tuple[int, int]:
    """Of the images that it describes."""
    height, width = info.roi.height or info.height, info.roi.width or info.width
    return height // (info.binning_y or 1), width // (info.binning_x or 1)


def camera(info: Message, image_shape: tuple[int, ...], is_rectified: bool) -> Camera:
    """P describes a rectified image, and K and D a raw one; but many drivers fill in only one of them."""
    k, p = _field(info, "k").reshape(3, 3), _field(info, "p").reshape(3, 4)
    matrix = p if p[0, 0] > 0 and (is_rectified or not k[0, 0] > 0) else k
    distortion = () if is_rectified else opencv_distortion(info.distortion_model, _field(info, "d"))
    fx, fy, ppx, ppy = map(float, matrix[[0, 1, 0, 1], [0, 1, 2, 2]])
    across, down = info.binning_x or 1, info.binning_y or 1
    ppx, ppy = (ppx - info.roi.x_offset + 0.5) / across - 0.5, (ppy - info.roi.y_offset + 0.5) / down - 0.5
    height, width = shape(info) if all(shape(info)) else image_shape
    return Camera(width, height, fx / across, fy / down, ppx, ppy, distortion=distortion)


def _field(info: Message, name: str) -> np.ndarray:
    return getattr(info, name if hasattr(info, name) else name.upper())  # ROS 2 has k, d and p; ROS 1 K, D and P
