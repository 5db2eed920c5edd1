"""A depth image of a face that has been turned to the front, on one grid and one depth scale for everybody.

The thesis fits its grid and its grey levels to each cloud, so a stray point or a hidden cheek moves the whole
image. This is not in the thesis. The pretrained CABNets use it.
"""

import numpy as np
from scipy import ndimage

_FARTHEST_MM, _NEAREST_MM = -90.0, 10.0  # from the nose tip: levels 0 and 255
_SPIKE_MM = 20.0  # before the nose tip
_SMOOTHING_MM = 3.0  # less leaves a camera's depth steps in the image, and 3DLBP encodes those
_MIRROR_WEIGHT = 0.25
_HOLE_REACH, _HOLE_WEIGHT = 4, 1e-3  # a blur this many times wider shows only where the first found nothing
_OUTLIER_MM = 8.0


def fixed_frame_image(face: np.ndarray, radius_mm: float, size: int) -> np.ndarray:
    """(N, 3) nose-centred, frontal points -> (size, size) uint8, black outside the crop's circle."""
    x, y, z = face[face[:, 2] < _SPIKE_MM].T
    pixel_mm = 2 * radius_mm / size
    row, column = (((radius_mm + axis) / pixel_mm).astype(np.intp).clip(0, size - 1) for axis in (-y, x))
    pixels, height = row * size + column, z - _FARTHEST_MM

    def weighted_mean(weights: np.ndarray) -> np.ndarray:
        sums = np.array([np.bincount(pixels, values, size * size) for values in (weights * height, weights)], "f4")
        sums = sums.reshape(2, size, size)
        sums += _MIRROR_WEIGHT * sums[..., ::-1]  # symmetric filling: the pose has put the face's middle at x = 0
        sigma = _SMOOTHING_MM / pixel_mm
        near, wide = (ndimage.gaussian_filter(sums, (0, width, width)) for width in (sigma, _HOLE_REACH * sigma))
        total, weight = near + _HOLE_WEIGHT * wide
        return total / (weight + 1e-9)

    residuals = height - weighted_mean(np.ones_like(height)).ravel()[pixels]
    heights = weighted_mean((1 + (residuals / _OUTLIER_MM) ** 2) ** -2)
    inside = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) < size / 2
    return (np.rint(heights * (255 / (_NEAREST_MM - _FARTHEST_MM))).clip(0, 255) * inside).astype(np.uint8)
