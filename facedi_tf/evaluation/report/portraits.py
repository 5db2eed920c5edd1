"""Small shaded pictures of scans, as the sensor saw them."""

import base64
import io

import numpy as np
from PIL import Image
from scipy import ndimage

from facedi_tf.errors import ScanError
from facedi_tf.recognition.runners.thesis import locate
from facedi_tf.scans import Scan

_PIXELS, _WIDTH_MM = 96, 230
_FACE_CENTRE = np.array([0, 5, -45])  # in the head frame
_BEHIND_MM = 130
_FILLED_PIXELS = 2  # a coarse sensor leaves gaps this wide between its points
_LIGHT = np.array([-0.35, 0.45, 0.82])


def portrait(scan: Scan) -> str:
    """A JPEG in base64: of the face, or of the whole scan if none is found."""
    try:
        face = locate(scan)
        points, width = face.scan.points - (face.nose_tip + face.pose @ _FACE_CENTRE), float(_WIDTH_MM)
        points = points[points[:, 2] > -_BEHIND_MM]
    except ScanError:
        low, high = np.percentile(scan.points, [1, 99], axis=0)
        points, width = scan.points - (low + high) / 2, float(max(*(high - low)[:2], 1))
    content = io.BytesIO()
    Image.fromarray(_shaded(points * (_PIXELS / width))).save(content, "JPEG", quality=85)
    return base64.b64encode(content.getvalue()).decode()


def _shaded(points: np.ndarray) -> np.ndarray:
    """From centred points in pixels."""
    x, y, z = points[(np.abs(points[:, :2]) < _PIXELS / 2 - 0.01).all(1)].T
    nearest = np.full((_PIXELS, _PIXELS), -np.inf)
    np.maximum.at(nearest, ((_PIXELS / 2 - y).astype(int), (_PIXELS / 2 + x).astype(int)), z)
    if not len(z):
        return np.zeros(nearest.shape, np.uint8)
    gap, source = ndimage.distance_transform_edt(np.isinf(nearest), return_indices=True)
    down, right = np.gradient(ndimage.gaussian_filter(ndimage.median_filter(nearest[tuple(source)], 3), 1.1))
    light = (_LIGHT[2] - _LIGHT[0] * right + _LIGHT[1] * down) / np.sqrt(1 + down**2 + right**2)
    return np.where(gap <= _FILLED_PIXELS, 45 + 210 * light.clip(0, 1), 20).astype(np.uint8)
