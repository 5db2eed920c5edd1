"""Intrinsics and lens distortion, and the camera files that hold them."""

import json
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError, first_line
from facedi_tf.scans import lens
from facedi_tf.scans.distortions import opencv_distortion


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. `depth_scale` is metres per stored depth unit, if it is known.

    `distortion` is OpenCV's (k1, k2, p1, p2, k3, k4, k5, k6): 4, 5 or 8 of them, or none for a pinhole.
    """

    width: int
    height: int
    fx: float
    fy: float
    ppx: float
    ppy: float
    depth_scale: float | None = None
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for name in ("width", "height", "fx", "fy", "depth_scale"):
            value = getattr(self, name)
            if value is not None and not 0 < value < 1e7:
                raise ScanError(f"the camera's {name} must be a positive number, got {value}")
        if not math.isfinite(self.ppx + self.ppy):
            raise ScanError("the camera's ppx and ppy must be finite")
        object.__setattr__(self, "distortion", lens.checked(self.distortion))

    @property
    def coefficients(self) -> np.ndarray:
        """All eight distortion coefficients; zeros for a pinhole."""
        return np.array(self.distortion or (0,) * lens.COEFFICIENTS, np.float32)

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([self.fx, self.fy, self.ppx, self.ppy], np.float32)

    def resized(self, width: int, height: int) -> "Camera":
        """The same camera at another resolution, which must keep the aspect ratio exactly."""
        if width * self.height != height * self.width:
            raise ScanError(
                f"the image is {width} x {height} but the intrinsics are for "
                f"{self.width} x {self.height}; save the intrinsics of the depth stream"
            )
        scale = width / self.width
        ppx, ppy = ((centre + 0.5) * scale - 0.5 for centre in (self.ppx, self.ppy))
        return replace(self, width=width, height=height, fx=self.fx * scale, fy=self.fy * scale, ppx=ppx, ppy=ppy)

    def turned_left(self) -> "Camera":
        """The camera of this one's image after `np.rot90`."""
        centre, distortion = (self.ppy, self.width - 1 - self.ppx), lens.turned_left(self.distortion)
        return Camera(self.height, self.width, self.fy, self.fx, *centre, self.depth_scale, distortion)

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


def read_camera(path: str | Path) -> Camera:
    """Read RealSense-style (`fx fy ppx ppy`) or Open3D (`intrinsic_matrix`) intrinsics from JSON."""
    try:
        fields = json.loads(Path(path).read_bytes())
        return _from_fields({key.strip().lower(): value for key, value in fields.items()})
    except ScanError as error:
        raise error.about(str(path)) from None
    except KeyError as error:
        expected = "width, height and either fx, fy, ppx, ppy or intrinsic_matrix"
        raise ScanError(f"{error} is missing; a camera file holds {expected}", str(path)) from None
    except OSError as error:
        raise ScanError(error.strerror or first_line(error), str(path)) from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ScanError(f"not a camera JSON file ({first_line(error)})", str(path)) from None


def _from_fields(fields: dict[str, Any]) -> Camera:
    if "intrinsic_matrix" in fields:
        matrix = np.array(fields["intrinsic_matrix"], float).reshape(3, 3)
        # Open3D writes columns first, OpenCV rows first; the other position holds a zero.
        centre = matrix[2, :2] + matrix[:2, 2]
        values = [matrix[0, 0], matrix[1, 1], *centre]
    else:
        centre_keys = ("cx", "cy") if "cx" in fields else ("ppx", "ppy")
        values = [fields[key] for key in ("fx", "fy", *centre_keys)]
    scale = None if fields.get("depth_scale") is None else float(fields["depth_scale"])
    if scale is not None and scale > 1:  # Open3D counts units per metre
        scale = 1 / scale
    fx, fy, ppx, ppy = map(float, values)
    distortion = opencv_distortion(fields.get("model"), fields.get("coeffs") or fields.get("distortion") or ())
    return Camera(int(float(fields["width"])), int(float(fields["height"])), fx, fy, ppx, ppy, scale, distortion)
