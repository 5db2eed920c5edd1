"""What the fields of a camera file mean, under the names that the makers' tools and people give them.

Whatever could change the geometry is either understood or refused.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans.camera import Camera, metres_per_unit
from facedi_tf.scans.distortions import OPENCV_ORDER, opencv_distortion
from facedi_tf.scans.grid import Grid
from facedi_tf.scans.scan import MILLIMETRES

Fields = dict[str, Any]
Size = tuple[int, int]  # width and height

# Keys are matched in lower case, without punctuation or a leading "camera" or "image".
_INTRINSICS = {"fx": "fx", "fy": "fy", "ppx": "ppx|cx", "ppy": "ppy|cy"}
_MATRIX = r"(cam)?k|mtx|matrix|intrinsics?(matrix)?"
_SIZE = r"resolution|size|intrinsicmatrixreferencedimensions"
_WIDTH, _HEIGHT = r"width|w|resolutionx", r"height|h|resolutiony"
_COEFFICIENTS = r"d|coeffs|dist(ortion)?(coef+(icient)?s?|param(eter)?s)?"
_LENS_MODEL = r"(distortion|lens)(model|type)"
_ABOUT_THE_LENS = r".*(distor[st]|coef|radial|tangential).*|dist(?!ance).*"
_DEPTH_SCALE = r"depth(map|value)?(scale|units?|factor).*|valuescale"
_MIRRORED = r"(is)?mirror(ed)?"
_STREAM = re.compile(r"(depth|colou?r|rgb|ir)(?:camera|image)?(.+)")

_MOST_CAMERAS = 100  # that are looked at; `rostopic echo` repeats one many times a second
_MOST_FIELDS = 200
_MOST_NUMBERS = 16
_MOST_SKEW = 0.01  # as a share of the focal length
_LEAST_FOCAL = 0.1  # as a share of the width: a field of 157 degrees
_MOST_OFF_CENTRE = 0.12  # as a share of the image; the Azure Kinect's is 0.09
_EXPECTED = "a camera file holds width, height and either fx, fy, ppx, ppy or a matrix named K or camera_matrix"


def plain_key(key: object) -> str:
    return re.sub(r"^(camera|image)(?=.)", "", re.sub(r"[\W_]", "", key.lower() if isinstance(key, str) else ""))


def by_plain_key(pairs: Iterable[tuple[Any, Any]]) -> Fields:
    fields: Fields = {}
    for key, value in pairs:
        plain = plain_key(key)
        if fields.setdefault(plain, value) is not value and _differ(fields[plain], value) and _matters(plain):
            raise ScanError(f"gives {key} twice, with different values")
    return fields


def camera(document: Any, size: Size | None) -> Camera:
    """The depth camera in a parsed file, which may describe other cameras too."""
    sections = dict(itertools.islice(_sections(document, "", {}), _MOST_CAMERAS))
    if not sections:
        raise ScanError(f"has no intrinsics; {_EXPECTED}")
    if len(sections) == 1:
        return _camera(sections.popitem()[1], size)
    fitting = [name for name, fields in sections.items() if size and _size(fields) in (size, None)]
    names = fitting or [name for name in sections if "depth" in name] or list(sections)
    cameras = {_camera(sections[name], size) for name in names}
    if len(cameras) > 1:  # depth that was aligned to a colour image has that camera's intrinsics
        listed = ", ".join(name.strip(".")[:30] for name in names[:4])
        raise ScanError(f"describes several cameras that could be this image's ({listed}); keep only the right one")
    return cameras.pop()


def camera_or_grid(document: Any, size: Size | None) -> Camera | Grid:
    fields = _top(document)
    if "spacing" in fields and not _has_intrinsics(fields):
        return Grid(_number(fields["spacing"], "spacing"), _number(fields.get("depthstep"), "depth_step"))
    return camera(document, size)


def _top(document: Any) -> Fields:
    fields = document[0] if isinstance(document, list) and document else document
    return fields if isinstance(fields, dict) else {}


def depth_scale(document: Any) -> float | None:
    value = _one(_top(document), _DEPTH_SCALE)
    if isinstance(value, str) and value.lower() in MILLIMETRES:
        return None if value.lower() == "m" else MILLIMETRES[value.lower()] / 1000  # metres are floats, and guessed
    return None if value is None else metres_per_unit(_number(value, "depth_scale"))


def _sections(node: Any, name: str, inherited: Fields) -> Iterator[tuple[str, Fields]]:
    """Each group of fields that holds intrinsics, with what the groups around it say."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            if isinstance(item, dict | list):
                yield from _sections(item, f"{name}.{index}" if index else name, inherited)
    elif isinstance(node, dict):
        own, streams = _by_stream(node)
        if _has_intrinsics(own):
            yield name, inherited | own
        around = inherited | {key: own[key] for key in own if _matters(key) and not re.fullmatch(_MATRIX, key)}
        if len(around) > _MOST_FIELDS:
            raise ScanError("has too many fields to be a camera file")
        for stream, fields in streams.items():
            yield from _sections(fields, f"{name}.{stream}", around)
        for key, value in own.items():
            yield from _sections(value, f"{name}.{key}", around)


def _by_stream(fields: Fields) -> tuple[Fields, dict[str, Fields]]:
    """Orbbec's tools write `depth_intrinsic`, `depth_distortion`, `rgb_intrinsic` and so on, side by side."""
    own: Fields = {}
    streams: dict[str, Fields] = {}
    for key, value in fields.items():
        match = _STREAM.fullmatch(key)
        if match and _matters(match[2]) and not re.fullmatch(_DEPTH_SCALE, key):
            streams.setdefault(match[1], {})[match[2]] = value
        else:
            own[key] = value
    if "depth" in streams and _has_intrinsics(own) and not _keys(streams["depth"], f"fx|{_MATRIX}"):
        own |= streams.pop("depth")  # such as `depth_width` beside a plain `fx`
    return own, streams


def _has_intrinsics(fields: Fields) -> bool:
    return "fx" in fields or any(_is_list(fields[key]) for key in _keys(fields, _MATRIX))


def _camera(fields: Fields, image_size: Size | None) -> Camera:
    fx, fy, ppx, ppy = _intrinsics(fields)
    size = _size(fields)
    if size is None:
        if image_size is None:
            raise ScanError(f"width and height are missing; {_EXPECTED}")
        size = image_size
        if max(abs(ppx / size[0] - 0.5), abs(ppy / size[1] - 0.5)) > _MOST_OFF_CENTRE:
            raise ScanError(
                f"gives no width and height, and its centre ({ppx:g}, {ppy:g}) is not that of a "
                f"{size[0]} x {size[1]} image; add the size that it was calibrated at"
            )
    found = Camera(*size, fx, fy, ppx, ppy, depth_scale(fields), _distortion(fields), _is_set(fields, _MIRRORED))
    if min(fx, fy) < _LEAST_FOCAL * min(size):
        raise ScanError(f"its focal length of {min(fx, fy):g} is not in pixels")
    return _cropped(found, fields["roi"]) if isinstance(fields.get("roi"), dict) else found


def _intrinsics(fields: Fields) -> list[float]:
    named = {name: _one(fields, pattern) for name, pattern in _INTRINSICS.items()}
    matrix = _one({key: value for key, value in fields.items() if _is_list(value)}, _MATRIX)
    if matrix is None:
        if missing := [name for name, value in named.items() if value is None]:
            raise ScanError(f"{missing[0]!r} is missing; {_EXPECTED}")
        return [_number(value, name) for name, value in named.items()]
    values = _from_matrix(_numbers(matrix, "the camera matrix"))
    for value, (name, other) in zip(values, named.items(), strict=True):
        if other is not None and not abs(_number(other, name) - value) < 1:
            raise ScanError(f"its {name} of {other} differs from its matrix's {value:g}")
    return values


def _from_matrix(numbers: list[float]) -> list[float]:
    if len(numbers) == 4 and all(numbers):  # Kalibr's fx, fy, cx, cy
        return numbers
    if len(numbers) not in (9, 12, 16):
        raise ScanError(f"the camera matrix has {len(numbers)} numbers, not 9")
    matrix = np.reshape(numbers, (-1, 3 if len(numbers) == 9 else 4))[:3, :3]
    if not matrix.any():
        raise ScanError("the camera matrix is all zero, which means that the camera was never calibrated")
    matrix = matrix.T if matrix[2, :2].any() else matrix  # Open3D, MATLAB and Apple write columns first
    if matrix[2].tolist() != [0, 0, 1] or matrix[1, 0] or abs(matrix[0, 1]) > _MOST_SKEW * abs(matrix[0, 0]):
        raise ScanError("the camera matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], or its transpose")
    return [float(matrix[place]) for place in ((0, 0), (1, 1), (0, 2), (1, 2))]


def _size(fields: Fields) -> Size | None:
    width, height = _one(fields, _WIDTH), _one(fields, _HEIGHT)
    if width is None and height is None:
        if (both := _one(fields, _SIZE)) is None:
            return None
        if isinstance(both, dict) and "data" not in both:
            return _size(both)
        width, height = re.split(r"\s*[x, ]\s*", both) if isinstance(both, str) else _numbers(both, "the size")
    sides = _number(width, "width"), _number(height, "height")
    if not all(side.is_integer() for side in sides):
        raise ScanError(f"width and height must be whole numbers of pixels, got {width} and {height}")
    return int(sides[0]), int(sides[1])


def _distortion(fields: Fields) -> tuple[float, ...]:
    given, model = _one(fields, _COEFFICIENTS), _one(fields, _LENS_MODEL)
    if isinstance(given, dict) and "data" not in given:
        return _distortion({"model": model or fields.get("model")} | given)
    model = fields.get("model") if model is None else model
    if _is_set(fields, "(use|is)?fisheye(model)?"):
        model = "fisheye"
    for key in _keys(fields, _ABOUT_THE_LENS):
        if _is_list(fields[key]) and not re.fullmatch(_COEFFICIENTS, key) and any(_numbers(fields[key], key)):
            raise ScanError(f"{key[:40]} is not understood; give the lens's coefficients as coeffs, in OpenCV's order")
    if given is not None:
        return opencv_distortion(model, _numbers(given, "the distortion"))
    names = [name for name in (*OPENCV_ORDER, "codx", "cody") if name in fields]
    return opencv_distortion(model, {name: _number(fields[name], name) for name in names})


def _cropped(whole: Camera, roi: Fields) -> Camera:
    """ROS gives the whole sensor's intrinsics, and the part of it that the image shows. Zeros mean all of it."""
    left, top, width, height = (_number(roi.get(key, 0), key) for key in ("xoffset", "yoffset", "width", "height"))
    if not (width and height):
        return whole
    return replace(whole, width=int(width), height=int(height), ppx=whole.ppx - left, ppy=whole.ppy - top)


def _matters(key: str) -> bool:
    patterns = (*_INTRINSICS.values(), _MATRIX, _SIZE, _WIDTH, _HEIGHT, _COEFFICIENTS, _ABOUT_THE_LENS, _DEPTH_SCALE)
    return bool(re.fullmatch("|".join([*patterns, _LENS_MODEL, _MIRRORED, *OPENCV_ORDER, "data"]), key))


def _keys(fields: Fields, pattern: str) -> list[str]:
    return [key for key in fields if re.fullmatch(pattern, key)]


def _one(fields: Fields, pattern: str) -> Any:
    """The value under any of a field's names."""
    keys = [key for key in _keys(fields, pattern) if fields[key] not in (None, "", "null", "~")]
    if other := next((key for key in keys[1:] if _differ(fields[keys[0]], fields[key])), None):
        raise ScanError(f"gives both {keys[0][:40]} and {other[:40]}, with different values")
    return fields[keys[0]] if keys else None


def _is_set(fields: Fields, pattern: str) -> bool:
    return any(str(fields[key]).lower() in ("1", "true", "yes", "on") for key in _keys(fields, pattern))


def _differ(first: Any, second: Any) -> bool:
    try:
        return _numbers(first, "") != _numbers(second, "")
    except ScanError:
        return not (isinstance(first, str) and first == second)


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "data" in value)


def _numbers(value: Any, name: str) -> list[float]:
    """From a list, a list of rows, or the `data` of a ROS or OpenCV matrix."""
    rows = value.get("data") if isinstance(value, dict) else value
    rows = rows if isinstance(rows, list) else [rows]
    rows = [row if isinstance(row, list) else [row] for row in rows]
    if sum(map(len, rows)) > _MOST_NUMBERS:
        raise ScanError(f"{name} has too many numbers")
    return [_number(cell, name) for row in rows for cell in row]


def _number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ScanError(f"{name} is missing, or is not made of numbers")
    try:
        return float(value)
    except ValueError:
        raise ScanError(f"{name} must be a plain number such as 575.8, got {str(value)[:40]!r}") from None
