"""The file formats of FRGC, Bosphorus, EURECOM and RAP3DF. docs/datasets.md describes them."""

import re
import struct
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.meshes import Surface
from facedi_tf.scans.scan import Scan

_RAP3DF_CAMERA = Camera(119, 149, 365, 365, 59, 74)  # nominal: the true intrinsics are unpublished
# The 256 x 256 crop's place in the Kinect's frame is not recorded, so it is taken to be central.
_EURECOM_CAMERA = Camera(256, 256, 575.8157, 575.8157, 128, 128)
_EURECOM_NAME = re.compile(r"depth_\d{4}_s[12]_", re.IGNORECASE)
_FRGC_BYTES_A_POINT = 32  # at the least, as its four values are written
_USUAL_ZEROS = 0.01  # the share of a mesh's vertices that may have z = 0 by chance; EURECOM marks no reading so


def _scan(points: np.ndarray) -> Scan:
    """These scanners are documented to give the project's own units and axes."""
    points = points[(np.abs(points) < 1e5).all(1)]  # also drops the markers for no reading
    if len(points) == 0:
        raise ScanError("holds no valid points")
    return Scan(np.ascontiguousarray(points, np.float32))


def read_packed_frgc(file: BinaryIO) -> Scan:
    return _frgc(limits.gunzipped(file))


def read_frgc(file: BinaryIO) -> Scan:
    return _frgc(file.read())


def _frgc(content: bytes) -> Scan:
    lines = content.split(b"\n", 7)
    if len(lines) < 7:
        raise ScanError("is cut short: it needs three header lines, then flags, X, Y and Z")
    count = int(lines[0].split()[0]) * int(lines[1].split()[0])
    limits.check_count(count)
    limits.check_unpacked(count * _FRGC_BYTES_A_POINT)
    flags = np.frombuffer(lines[3].translate(None, b" \r"), np.uint8) == ord("1")
    if len(flags) != count:
        raise ScanError(f"has {len(flags)} flags where its header says {count}")
    return _scan(np.column_stack([_flagged_values(line, flags) for line in lines[4:7]]))


def _flagged_values(line: bytes, flags: np.ndarray) -> np.ndarray:
    """Most of a scan is background, so only the runs of flagged values are parsed."""
    blank = np.frombuffer(line + b" ", np.uint8) <= ord(" ")
    is_end = blank[1:] > blank[:-1]
    if (count := np.count_nonzero(is_end)) != len(flags):
        raise ScanError(f"is cut short or damaged: a line has {count} of {len(flags)} values")
    ends = np.flatnonzero(is_end) + 1
    bounds = np.concatenate([[0], ends])[np.flatnonzero(np.diff(flags, prepend=False, append=False))]
    text = b"".join(line[start:stop] for start, stop in bounds.reshape(-1, 2).tolist())
    return np.loadtxt([text], np.float32, ndmin=1)


def read_bosphorus(file: BinaryIO) -> Scan:
    content = file.read()
    rows, columns, invalid, name_length = struct.unpack_from("<HHdH", content)
    (count,) = struct.unpack_from("<I", content, 14 + name_length)
    if count != 5 * rows * columns or len(content) < 18 + name_length + 8 * count:
        raise ScanError(f"is cut short or damaged: {rows} x {columns} points need five planes of values")
    planes = np.frombuffer(content, "<f8", 3 * rows * columns, 18 + name_length).reshape(3, -1)
    return _scan(planes[:, (planes != invalid).all(0)].T)


def read_rap3df(file: BinaryIO) -> Scan:
    camera = _RAP3DF_CAMERA
    if limits.remaining(file) != 2 * camera.width * camera.height:
        raise ScanError(f"is cut short or is not a RAP3DF frame of {camera.width} x {camera.height} values")
    codes = np.frombuffer(file.read(), "<u2").reshape(camera.height, camera.width).astype(np.int32)
    return Scan.from_depth(np.where(codes < 128, 514 + 4 * codes, 1028 + 8 * (codes - 128)) * (codes > 0), camera)


def as_eurecom[Content](content: Content, name: str) -> Content | Surface | Scan:
    """What EURECOM means by a `depth_*.obj` or `depth_*.txt`. Other people name their files so too."""
    is_certain = bool(_EURECOM_NAME.match(name))
    if isinstance(content, Surface) and name.lower().endswith(".obj"):
        is_missing = content.points[:, 2] == 0
        return Surface(content.points[~is_missing]) if is_certain or is_missing.mean() > _USUAL_ZEROS else content
    if not (isinstance(content, np.ndarray) and name.lower().endswith(".txt") and len(content)):
        return content
    if (content % 1).any() or content.min() < 0:
        return content
    pixels = (content[:, :2] - content[:, :2].min(0)).astype(np.int64)
    if not 0 <= pixels.min() <= pixels.max() < _EURECOM_CAMERA.width:
        if is_certain:
            raise ScanError("should list the column, row and depth of a 256 x 256 crop")
        return content
    if not is_certain and len(np.unique(pixels @ [_EURECOM_CAMERA.width, 1])) < len(pixels):
        return content  # rounded points fall on each other, and pixels do not
    depth = np.zeros((_EURECOM_CAMERA.height, _EURECOM_CAMERA.width), np.int32)
    depth[pixels[:, 1], pixels[:, 0]] = content[:, 2]
    return Scan.from_depth(depth, _EURECOM_CAMERA)
