"""OpenCV's lens model: six radial terms and two tangential ones.

Coordinates are on the plane at unit depth, with x right and y down. The functions use arithmetic alone, so NumPy
and the exported graph run the same code.
"""

import math
from collections.abc import Sequence
from typing import Any

from facedi_tf.errors import ScanError

COEFFICIENTS = 8
TOLERANCE = 1e-6  # a squared miss, of about half a pixel
_NEWTON_STEPS = 6
_FLATTEST_SLOPE = 0.05

Values = Any  # arrays or tensors


def checked(distortion: Sequence[float]) -> tuple[float, ...]:
    """All eight coefficients, or none where the lens is a pinhole."""
    values = tuple(map(float, distortion))
    if not any(values):
        return ()
    if len(values) not in (4, 5, COEFFICIENTS) or not math.isfinite(sum(values)):
        raise ScanError(f"the camera's distortion must be 4, 5 or 8 finite numbers in OpenCV's order, got {values}")
    return values + (0.0,) * (COEFFICIENTS - len(values))


def turned_left(distortion: tuple[float, ...]) -> tuple[float, ...]:
    """For the image after `np.rot90`. Only the tangential terms have a direction."""
    if not distortion:
        return ()
    k1, k2, p1, p2, *others = distortion
    return (k1, k2, -p2, p1, *others)


def flipped(distortion: tuple[float, ...]) -> tuple[float, ...]:
    """For the image after `np.fliplr`."""
    return distortion and (*distortion[:3], -distortion[3], *distortion[4:])


def distort(x: Values, y: Values, distortion: Sequence[Values]) -> tuple[Values, Values]:
    """Where the lens shows a ray."""
    gain, _ = _radial(x * x + y * y, distortion)
    shift_x, shift_y = _tangential(x, y, distortion)
    return x * gain + shift_x, y * gain + shift_y


def undistort(
    seen_x: Values, seen_y: Values, distortion: Sequence[Values], steps: int = _NEWTON_STEPS
) -> tuple[Values, Values, Values]:
    """The ray that the lens shows at a place, and the squared miss, which is large where it shows none.

    Newton's method along the radius; OpenCV's fixed-point steps crawl at the edge of a strong lens.
    """
    x, y = seen_x, seen_y
    for _ in range(steps):
        squared = x * x + y * y
        gain, growth = _radial(squared, distortion)
        shift_x, shift_y = _tangential(x, y, distortion)
        miss_x, miss_y = seen_x - x * gain - shift_x, seen_y - y * gain - shift_y
        slope = abs(gain + 2 * squared * growth - _FLATTEST_SLOPE) + _FLATTEST_SLOPE
        outward = 2 * growth * (x * miss_x + y * miss_y) / slope
        x, y = x + (miss_x - outward * x) / gain, y + (miss_y - outward * y) / gain
    return x, y, miss_x * miss_x + miss_y * miss_y


def _radial(squared: Values, distortion: Sequence[Values]) -> tuple[Values, Values]:
    """The magnification at a squared radius, and its derivative."""
    k1, k2, _, _, k3, k4, k5, k6 = distortion
    below = 1 + squared * (k4 + squared * (k5 + squared * k6))
    gain = (1 + squared * (k1 + squared * (k2 + squared * k3))) / below
    rise_above = k1 + squared * (2 * k2 + squared * (3 * k3))
    rise_below = k4 + squared * (2 * k5 + squared * (3 * k6))
    return gain, (rise_above - gain * rise_below) / below


def _tangential(x: Values, y: Values, distortion: Sequence[Values]) -> tuple[Values, Values]:
    p1, p2 = distortion[2], distortion[3]
    squared, along = x * x + y * y, 2 * (p2 * x + p1 * y)
    return x * along + p2 * squared, y * along + p1 * squared
