"""A scan in the project's frame: millimetres, x right, y up, +z toward the sensor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.camera import Camera

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
CAMERA_AXES = np.array([1, -1, -1], np.float32)  # from x right, y down, z forward, and back again
_QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]], np.float32)
_NEAREST_READING_MM = 100
_DISTANT_MM = 50_000  # past this, float32 starts to round a face's shape


@dataclass(frozen=True, eq=False)
class Scan:
    """A depth frame with its camera, or a point cloud. Make one with `from_depth` or `from_points`.

    Files seldom state units or axes, so these start as best guesses. `other_scales` and
    `axes_known` say what else a `Recognizer` should try if it sees no face.
    """

    cloud: np.ndarray | None = None
    depth: np.ndarray | None = None
    camera: Camera | None = None
    source: str = ""
    nose_tip: np.ndarray | None = None  # a dataset's landmark; only the thesis pipeline uses it
    unit_mm: float = 1.0  # the length that one of the file's units was taken to be
    other_scales: tuple[float, ...] = ()
    axes_known: bool = True
    seen_from_origin: bool = False  # for a cloud: it is still in its camera's frame
    time: float | None = None  # for a frame of a stream: seconds since its first one

    @property
    def sensor(self) -> np.ndarray | None:
        """Where the sensor is, or None if that is unknown, as it is for a fused or exported mesh."""
        return np.zeros(3, np.float32) if self.camera is not None or self.seen_from_origin else None

    def turned_left(self, times: int = 1) -> Scan:
        """The scan after quarter turns about the optical axis, for a camera that is mounted sideways."""
        scan = self
        for _ in range(times % 4):
            if scan.depth is None or scan.camera is None:
                scan = replace(scan, cloud=scan.points @ _QUARTER_TURN.T, nose_tip=None)
            else:
                scan = replace(scan, depth=np.rot90(scan.depth), camera=scan.camera.turned_left(), nose_tip=None)
        return scan

    @cached_property
    def points(self) -> np.ndarray:
        """(N, 3) float32."""
        if self.camera is not None and self.depth is not None:
            return self.camera.unproject(self.depth)
        assert self.cloud is not None
        return self.cloud

    @classmethod
    def from_points(cls, points: ArrayLike, units: str | None = None) -> Scan:
        """From (N, 3) or (H, W, 3) points in any axes. NaN, infinite and all-zero points are dropped."""
        array = _numbers(points)
        if array.ndim not in (2, 3) or array.shape[-1] != 3:
            raise ScanError(f"points must have shape (N, 3), got {array.shape}")
        limits.check_count(array.size // 3)
        array = array.reshape(-1, 3)
        size = np.abs(array) @ np.ones(3, np.float32)
        real = (size > 0) & (size < 1e12)
        array = array if real.all() else array[real]
        if len(array) == 0:
            raise ScanError("holds no valid points")

        low, middle, high = np.percentile(array[:: len(array) // 5003 + 1], [1, 50, 99], axis=0)
        scale, *others = _likely_scales(float(np.linalg.norm(high - low)), 100, 500, 30_000, units)
        in_view = max(low[2], -high[2]) * scale > _NEAREST_READING_MM and np.hypot(*middle[:2]) < abs(middle[2])
        if np.abs(middle).max() * scale > _DISTANT_MM:
            cloud, in_view = (array - middle) * scale, False
        elif in_view and middle[2] > 0:
            cloud = array * (scale * CAMERA_AXES)
        else:
            cloud = array * np.float32(scale)
        cloud, other_scales = np.ascontiguousarray(cloud, np.float32), tuple(other / scale for other in others)
        return cls(cloud, unit_mm=scale, other_scales=other_scales, axes_known=False, seen_from_origin=bool(in_view))

    @classmethod
    def from_depth(cls, depth: ArrayLike, camera: Camera, units: str | None = None) -> Scan:
        """From an (H, W) depth image, where 0 or NaN is no reading.

        Integers count `camera.depth_scale`, or millimetres. The unit of floats is guessed from their size.
        """
        image = _numbers(depth)
        check_is_depth(image)
        camera = camera.resized(image.shape[1], image.shape[0])
        if camera.mirrored:
            image, camera = np.ascontiguousarray(image[:, ::-1]), camera.flipped()
        if image.dtype.kind != "u":
            image = np.where((image > 0) & (image < 1e9), image, 0).astype(image.dtype)
        if not image.max(initial=0):  # several times quicker than any()
            raise ScanError("holds no depth readings", code="no_face")

        others: list[float] = []
        if units is None and image.dtype.kind != "f":
            scale = 1000 * (camera.depth_scale or 0.001)
        else:
            distance = float(np.median(image[image > 0][::7]))
            scale, *others = _likely_scales(distance, 120, 900, 12_000, units)
            if units is None and camera.depth_scale and distance > 100 and not (image % 1).any():
                scale, others = 1000 * camera.depth_scale, []  # raw counts that were saved as floats
        millimetres = image.astype(np.float32)
        if scale != 1:
            millimetres *= np.float32(scale)
        return cls(depth=millimetres, camera=camera, unit_mm=scale, other_scales=tuple(o / scale for o in others))


def check_is_depth(image: np.ndarray) -> None:
    if image.ndim != 2 or image.dtype.itemsize == 1:
        raise ScanError(
            f"is an 8-bit or colour picture ({image.dtype}, shape {image.shape}), which holds no true depth; "
            "export raw 16-bit depth as PNG, TIFF or NPY, or the points as PLY"
        )
    limits.check_count(image.size)


def _numbers(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise ScanError(f"must hold real numbers, got {array.dtype}")
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _likely_scales(size: float, least: float, typical: float, most: float, units: str | None) -> list[float]:
    """Millimetres per unit, best guess first, for a length that should be near `typical` mm."""
    if units is not None:
        if units.lower() not in MILLIMETRES:
            raise ScanError(f"units must be one of {', '.join(MILLIMETRES)}, got {units!r}")
        return [MILLIMETRES[units.lower()]]
    best, *others = sorted(MILLIMETRES.values(), key=lambda scale: abs(np.log(size * scale / typical + 1e-30)))
    return [best] + [scale for scale in others if least <= size * scale <= most]
