"""A depth frame as a picture for people: lit to show shape, and tinted by distance."""

import io

import numpy as np
from PIL import Image

from facedi_tf.scans import Camera, Scan
from facedi_tf.video.frames import pixels_of

_MOST_PIXELS_ACROSS = 640
_CLOUD_CAMERA = Camera(240, 180, 200.0, 200.0, 119.5, 89.5)
_LIGHT = np.array([0.35, 0.45, 0.82], np.float32)  # per unit of slope right and down, and face on
_AMBIENT = 0.22
_TINTS = {400: (255, 226, 196), 900: (240, 208, 190), 1500: (112, 168, 196), 2500: (30, 44, 66), 5000: (18, 24, 36)}
_STEP_MM = 20
_COLOURS = np.stack(
    [np.interp(np.arange(0, 5001, _STEP_MM), list(_TINTS), channel) for channel in zip(*_TINTS.values(), strict=True)],
    axis=1,
).astype(np.float32)
_NO_READING = (12, 16, 24)


def picture(scan: Scan) -> bytes:
    """A JPEG."""
    camera = camera_of(scan)
    depth = _depth_of_cloud(scan) if scan.depth is None else scan.depth
    skip = -(-max(depth.shape) // _MOST_PIXELS_ACROSS)
    depth = np.pad(depth[::skip, ::skip], 1, "edge")
    # Sobel's weights, which calm a sensor's noise.
    across, along = depth[:, 2:] - depth[:, :-2], depth[2:] - depth[:-2]
    depth = depth[1:-1, 1:-1]
    per_mm = camera.fx / (8 * skip * np.maximum(depth, 1))
    right = (across[:-2] + 2 * across[1:-1] + across[2:]) * per_mm
    down = (along[:, :-2] + 2 * along[:, 1:-1] + along[:, 2:]) * per_mm
    lit = (_LIGHT[2] - _LIGHT[0] * right - _LIGHT[1] * down) / np.sqrt(1 + right**2 + down**2)
    colours = _COLOURS.take((depth / _STEP_MM).astype(np.intp), axis=0, mode="clip")
    colours *= (_AMBIENT + (1 - _AMBIENT) * lit.clip(0, 1))[..., None]
    colours[depth == 0] = _NO_READING
    Image.fromarray(colours.astype(np.uint8)).save(jpeg := io.BytesIO(), "jpeg", quality=85)
    return jpeg.getvalue()


def camera_of(scan: Scan) -> Camera:
    return scan.camera or _CLOUD_CAMERA


def _depth_of_cloud(scan: Scan) -> np.ndarray:
    points = scan.points[scan.points[:, 2] < 0]
    points = points[np.argsort(points[:, 2])]  # the nearest are drawn last
    columns, rows = np.rint(pixels_of(points, _CLOUD_CAMERA)).T
    inside = (columns >= 0) & (columns < _CLOUD_CAMERA.width) & (rows >= 0) & (rows < _CLOUD_CAMERA.height)
    depth = np.zeros((_CLOUD_CAMERA.height, _CLOUD_CAMERA.width), np.float32)
    depth[rows[inside].astype(int), columns[inside].astype(int)] = -points[inside, 2]
    return depth
