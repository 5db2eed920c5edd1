"""Crop, fill, rotate and fit: the steps of thesis section 4.1.3, in order."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from facedi_tf.errors import ScanError
from facedi_tf.preprocessing.filling import symmetric_fill
from facedi_tf.preprocessing.fixed_frame import fixed_frame_image
from facedi_tf.preprocessing.gridfit import gridfit

SIZE = 100
_FEWEST_POINTS = 100
_LOW_RESOLUTION_POINTS = 16_000  # in the crop; a Kinect gives 4,000 to 14,000 and a scanner about 35,000
_BEHIND_NOSE_MM, _BEFORE_NOSE_MM = 80, 50  # keeps out the background behind a turned head, and spikes

# The scan itself, then +-10, 20 and 30 degrees about x and about y.
AUGMENTATIONS = Rotation.from_rotvec(
    [[0, 0, 0]] + [angle * axis for axis in np.eye(3)[:2] for angle in (-30, -20, -10, 10, 20, 30)], degrees=True
).as_matrix()
# A face that was turned to the front is off by a tenth of that.
_POSE_ERRORS = Rotation.from_rotvec(Rotation.from_matrix(AUGMENTATIONS).as_rotvec() / 10).as_matrix()


@dataclass(frozen=True)
class Preprocessing:
    radius_mm: float = 70.0
    fill: bool | None = None  # None fills low-resolution scans only, as the thesis does
    correct_pose: bool = False  # turn the face to the front by the locator's pose; not in the thesis
    fixed_frame: bool = False  # and then draw it as fixed_frame.py does, around the locator's nose tip

    def fills(self, points: int) -> bool:
        return points < _LOW_RESOLUTION_POINTS if self.fill is None else self.fill


def face_cloud(points: np.ndarray, nose_tip: np.ndarray, settings: Preprocessing) -> np.ndarray:
    """The points in a cylinder around the nose tip, which moves to the origin; filled if need be."""
    x, y, z = (points[:, axis] - np.float32(nose_tip[axis]) for axis in range(3))
    inside = (x * x + y * y <= settings.radius_mm**2) & (z > -_BEHIND_NOSE_MM) & (z < _BEFORE_NOSE_MM)
    face = np.column_stack([x[inside], y[inside], z[inside]])
    if len(face) < _FEWEST_POINTS:
        raise ScanError(f"only {len(face)} points lie near the nose tip; check the landmark and the units")
    return symmetric_fill(face) if settings.fills(len(face)) else face


def surface(face: np.ndarray) -> np.ndarray:
    """(SIZE, SIZE) heights in mm, top row first."""
    if np.ptp(face[:, 0]) == 0 or np.ptp(face[:, 1]) == 0:
        raise ScanError("the points near the nose tip lie on a line")
    try:
        # Left free, the fit overshoots in the empty corners, and those would set the image's scale.
        return gridfit(face, SIZE)[::-1].clip(face[:, 2].min(), face[:, 2].max())
    except np.linalg.LinAlgError:
        raise ScanError("the points near the nose tip do not span a surface") from None


def to_image(heights: np.ndarray) -> np.ndarray:
    return np.rint((heights - heights.min()) * (255 / (np.ptp(heights) or 1))).astype(np.uint8)


def depth_images(face: np.ndarray, augment: bool = False, settings: Preprocessing | None = None) -> np.ndarray:
    """A face cloud -> (1, SIZE, SIZE) uint8, or 13 images with `augment`."""
    copies = slice(None if augment else 1)
    if settings and settings.fixed_frame:
        return np.stack([fixed_frame_image(face @ turn.T, settings.radius_mm, SIZE) for turn in _POSE_ERRORS[copies]])
    return np.stack([to_image(surface(face @ turn.T)) for turn in AUGMENTATIONS[copies]])
