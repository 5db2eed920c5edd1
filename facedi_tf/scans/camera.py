"""Intrinsics and lens distortion."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import lens

_COARSEST_UNIT_MM = 10
_LARGEST = 1e7  # of any value; far larger ones overflow the graph's float32


def metres_per_unit(depth_scale: float) -> float:
    """Makers give the scale in three ways, which no real unit confuses: one is a centimetre at most."""
    if depth_scale <= _COARSEST_UNIT_MM / 1000:  # RealSense: metres
        return depth_scale
    if depth_scale <= _COARSEST_UNIT_MM:  # Orbbec: millimetres
        return depth_scale / 1000
    if depth_scale >= 1000 / _COARSEST_UNIT_MM:  # Open3D: units a metre
        return 1 / depth_scale
    raise ScanError(f"the camera's depth_scale of {depth_scale} is unclear; give metres a unit, such as 0.001")


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. `depth_scale` is metres per stored depth unit, if it is known; Orbbec's
    millimetres a unit and Open3D's units a metre are converted to that.

    `distortion` is OpenCV's (k1, k2, p1, p2, k3, k4, k5, k6): 4, 5 or 8 of them, or none for a pinhole.
    A `mirrored` camera's images show left for right, and `Scan.from_depth` flips them back.
    """

    width: int
    height: int
    fx: float
    fy: float
    ppx: float
    ppy: float
    depth_scale: float | None = None
    distortion: tuple[float, ...] = ()
    mirrored: bool = False

    def __post_init__(self) -> None:
        for name in ("width", "height", "fx", "fy", "depth_scale"):
            value = getattr(self, name)
            if value is not None and not 0 < value < _LARGEST:
                raise ScanError(f"the camera's {name} must be a positive number, got {value}")
        if not (abs(self.ppx) < _LARGEST and abs(self.ppy) < _LARGEST):
            raise ScanError(f"the camera's ppx and ppy must be finite numbers of pixels, got {self.ppx} and {self.ppy}")
        if self.depth_scale is not None:
            object.__setattr__(self, "depth_scale", metres_per_unit(self.depth_scale))
        object.__setattr__(self, "distortion", lens.checked(self.distortion))
        if any(abs(value) >= _LARGEST for value in self.distortion):
            raise ScanError(f"the camera's distortion is too large to be a lens's: {self.distortion}")

    @property
    def coefficients(self) -> np.ndarray:
        """All eight distortion coefficients; zeros for a pinhole."""
        return np.array(self.distortion or (0,) * lens.COEFFICIENTS, np.float32)

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([self.fx, self.fy, self.ppx, self.ppy], np.float32)

    def resized(self, width: int, height: int) -> Camera:
        """The same camera at another resolution, which must keep the aspect ratio exactly."""
        if width * self.height != height * self.width:
            raise ScanError(
                f"the image is {width} x {height} but the intrinsics are for "
                f"{self.width} x {self.height}; save the intrinsics of the depth stream"
            )
        scale = width / self.width
        ppx, ppy = ((centre + 0.5) * scale - 0.5 for centre in (self.ppx, self.ppy))
        return replace(self, width=width, height=height, fx=self.fx * scale, fy=self.fy * scale, ppx=ppx, ppy=ppy)

    def turned_left(self) -> Camera:
        """The camera of this one's image after `np.rot90`."""
        centre, distortion = (self.ppy, self.width - 1 - self.ppx), lens.turned_left(self.distortion)
        return Camera(self.height, self.width, self.fy, self.fx, *centre, self.depth_scale, distortion, self.mirrored)

    def flipped(self) -> Camera:
        """The camera of this one's image after `np.fliplr`."""
        ppx, distortion = self.width - 1 - self.ppx, lens.flipped(self.distortion)
        return replace(self, ppx=ppx, distortion=distortion, mirrored=not self.mirrored)

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """(H, W) depth in mm, 0 for no reading -> (N, 3) points: x right, y up, +z to the sensor."""
        rows, columns = np.nonzero(depth)
        distance = depth[rows, columns]
        points = np.empty((len(rows), 3), np.float32)
        points[:, 0] = (columns - self.ppx) * distance / self.fx
        points[:, 1] = (self.ppy - rows) * distance / self.fy
        points[:, 2] = -distance
        if self.distortion:
            points[:, :2] = _rays(self)[rows, columns] * distance[:, None]
            points = points[np.isfinite(points[:, 0])]
        return points


@lru_cache(maxsize=4)
def _rays(camera: Camera) -> np.ndarray:
    """(H, W, 2): each pixel's x and y at unit depth; NaN outside the circle that the lens model covers."""
    rows, columns = np.indices((camera.height, camera.width), np.float32)
    with np.errstate(all="ignore"):
        seen = (columns - camera.ppx) / camera.fx, (rows - camera.ppy) / camera.fy
        x, y, miss = lens.undistort(*seen, camera.distortion)
        return np.where(miss[..., None] < lens.TOLERANCE, np.stack([x, -y], -1), np.nan)
