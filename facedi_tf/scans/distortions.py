"""The makers' lens models, as the OpenCV coefficients that `Camera.distortion` holds."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import lens

OPENCV_ORDER = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")

# Names in lower case, without punctuation or a maker's prefix. The digits are the values of the SDKs' enumerations,
# where those agree: 3 is Brown-Conrady to Orbbec, but a fisheye to RealSense.
_OPENCV = re.compile(r"|pinhole|opencv|fullopencv|plumbbob|rationalpolynomial|radtan|brownconrady(k6)?|4")
_TANGENTIAL_LAST = re.compile(r"(modified|inverse)brownconrady|1|2")
_NONE = re.compile(r"none|0")
_FISHEYE = re.compile(r".*(fisheye|equidistant|kannala|theta|omni).*|equi|kb4|5")
_PREFIX = re.compile(r"^.*distortion(model)?(?=.)")

_ORDER = ", ".join(OPENCV_ORDER)
_GREATEST_TANGENTIAL = 0.05  # real lenses stay under 0.01; more is a radial term out of place
_EDGE_OF_VIEW = 0.6  # at unit depth: 31 degrees off the axis
_GREATEST_ERROR = 0.002  # at unit depth: about a pixel


def opencv_distortion(model: object, coefficients: Iterable[float] | Mapping[str, float]) -> tuple[float, ...]:
    """`Camera.distortion` for a lens as OpenCV, ROS, RealSense, Orbbec or the Azure Kinect describes it.

    `model` is the maker's name or enumeration value, or None for OpenCV's. `coefficients` are in OpenCV's order,
    which ROS and RealSense share, or by name, as Orbbec and the Azure Kinect give them.
    """
    name = _PREFIX.sub("", re.sub(r"[\W_]", "", "" if model is None else str(model).lower()))
    values = _in_order(coefficients)
    if _NONE.fullmatch(name) or not (any(values) or _FISHEYE.fullmatch(name)):
        return ()
    if max(map(abs, values[2:4]), default=0) > _GREATEST_TANGENTIAL and not _FISHEYE.fullmatch(name):
        raise ScanError(f"the distortion's third and fourth values are too large for OpenCV's order, {_ORDER}")
    if _OPENCV.fullmatch(name):
        return lens.checked(values)
    if _TANGENTIAL_LAST.fullmatch(name) and _order_error(lens.checked(values)) < _GREATEST_ERROR:
        return lens.checked(values)
    raise ScanError(
        f"the lens model {str(model)[:60]!r} is not supported; undistort the depth first, "
        "or calibrate with OpenCV's model (plumb_bob or rational_polynomial)"
    )


def _in_order(coefficients: Iterable[float] | Mapping[str, float]) -> tuple[float, ...]:
    if isinstance(coefficients, Mapping):
        if any(float(coefficients.get(name, 0)) for name in ("codx", "cody")):
            raise ScanError("a lens with its own centre of distortion (codx, cody) is not supported")
        return tuple(float(coefficients.get(name, 0)) for name in OPENCV_ORDER)
    values = tuple(map(float, coefficients))
    if any(values[lens.COEFFICIENTS :]):
        raise ScanError("OpenCV's thin-prism and tilted lens models (over 8 coefficients) are not supported")
    return values[: lens.COEFFICIENTS]


def _order_error(distortion: tuple[float, ...]) -> float:
    """RealSense's "modified" and "inverse" models both map rays to pixels, as in `rs2_project_point_to_pixel`.

    They apply the tangential terms after the radial ones, and OpenCV beside them. On real lenses that is a fraction
    of a pixel.
    """
    angles = np.linspace(0, 2 * np.pi, 16)
    x, y = _EDGE_OF_VIEW * np.cos(angles), _EDGE_OF_VIEW * np.sin(angles)
    k1, k2, p1, p2, *others = distortion
    radial = lens.distort(x, y, (k1, k2, 0, 0, *others))
    theirs = lens.distort(*radial, (0, 0, p1, p2, 0, 0, 0, 0))
    return float(np.abs(np.subtract(theirs, lens.distort(x, y, distortion))).max())
