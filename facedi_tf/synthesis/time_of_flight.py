"""A time-of-flight pixel reads the mean delay of all the light that reaches it.

Light that has bounced is late, and tells most on steep surfaces, which get little direct light. So
these cameras thin the nose and deepen the eyes, by amounts that change as the head turns.
Skin, too, holds light for a moment, except where it shines: a highlight reads nearer than its surroundings.
"""

import numba
import numpy as np
from scipy import ndimage

# Each camera draws its own value from each range.
_LAMP_OFFSET_MM = (30, 110)  # from the lens
_NOSE_HEIGHT_MM = (30, 70)  # sets how far its shadow falls
_SHADOW_GAIN = (0, 15)  # for each radian between lamp and lens
_WEAKER_LAMP_SHARE = (0, 0.7)
_FALLOFF_POWER = (1, 2.1)  # of the cosine to the camera; 1 is a matt surface
_SKIN_DELAY_MM = (4, 17)
_SHINE_GAIN, _SHINE_POWER = (0.2, 1.4), (8, 45)
_FACE_BOUNCE_GAIN, _ONE_RINGS_GAIN = (0.4, 3.2), (0.3, 1.7)
_SHOULDER_BOUNCE_MM = (0.7, 8)
_SHOULDER_SIDEWAYS_SLOPE, _SHOULDER_SETBACK_SLOPE = (0.15, 0.7), (0.15, 0.65)
_ONE_SHOULDERS_GAIN = (0.6, 1.4)
_SHOULDER_GAIN_AT_THE_TOP = (0.4, 1.3)  # of the frame
_ROOM_BOUNCE_MM = (0, 0.5)
_LEAST_DIRECT_LIGHT = (0.01, 0.12)
_LONGEST_DELAY_MM = (15, 60)
_HALO_RADIUS_MM, _HALO_SHARE = (5, 45), (0, 0.07)
_DIMMEST_READABLE = (0.01, 0.09)

# The same for all cameras. Light is measured against that of a surface that faces the camera.
_BACKDROP_MM, _BRIGHTEST_BACKDROP = 300, 0.04
_STEEPEST_SLOPE, _SHADOW_SLOPE = 6, 0.4
_DEEPEST_SHADE, _SHADE_DELAY_MM = 0.9, 3
_SHOULDER_GAIN_AT_THE_BOTTOM = 1.4
_RINGS_MM = np.array([4.5, 9, 17, 32, 60])
_GAINS = np.array([3.8, 1.8, 0.7, 0.4, 0.75])  # tight hollows bounce light many times
_SPOKES = 6


def time_of_flight(
    depth: np.ndarray, near: np.ndarray, blur: float, pixel_mm: float, distance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns depth, and where there is enough light to read it. `near` masks the subject."""
    filled = np.where(near, depth, np.float32(distance + _BACKDROP_MM))
    down, right = (np.clip(slope, -_STEEPEST_SLOPE, _STEEPEST_SLOPE) for slope in np.gradient(filled, pixel_mm))
    facing = near / np.sqrt(1 + down**2 + right**2)

    # The lamps sit beside the lens, so close up the sides of the nose lie in shadow, one more than the other.
    side, lamp_angle = rng.choice([-1, 1]), rng.uniform(*_LAMP_OFFSET_MM) / distance
    reach, strength = (
        max(1, round(rng.uniform(*_NOSE_HEIGHT_MM) * lamp_angle / pixel_mm)),
        lamp_angle * rng.uniform(*_SHADOW_GAIN),
    )
    one, other = ((filled - np.roll(filled, reach * way, 1)) / (reach * pixel_mm) for way in (side, -side))
    steepness = np.maximum(one - _SHADOW_SLOPE, rng.uniform(*_WEAKER_LAMP_SHARE) * (other - _SHADOW_SLOPE))
    shade = np.clip(strength * steepness, 0, _DEEPEST_SHADE)
    shade *= ndimage.minimum_filter(near, (1, 4 * reach + 3))  # the outline of the head is not in a shadow
    direct = facing ** rng.uniform(*_FALLOFF_POWER) * (1 - shade) + rng.uniform(*_LEAST_DIRECT_LIGHT)

    gains = _GAINS * rng.uniform(*_ONE_RINGS_GAIN, len(_GAINS))
    bounced = _bounced_delay(filled, down * facing, right * facing, facing, pixel_mm, gains, rng.uniform(0, 7))
    # The shoulders lie below and behind the face, and light whatever looks toward them, the jaw most of all.
    sideways, behind = rng.uniform(*_SHOULDER_SIDEWAYS_SLOPE) * right, rng.uniform(*_SHOULDER_SETBACK_SLOPE)
    shoulders = sum(
        rng.uniform(*_ONE_SHOULDERS_GAIN) * np.maximum(down + side * sideways - behind, 0) for side in (-1, 1)
    )
    nearness = np.linspace(rng.uniform(*_SHOULDER_GAIN_AT_THE_TOP), _SHOULDER_GAIN_AT_THE_BOTTOM, len(depth))
    shoulders *= facing * nearness.astype(np.float32)[:, None]
    late = rng.uniform(*_FACE_BOUNCE_GAIN) * bounced + rng.uniform(*_SHOULDER_BOUNCE_MM) * shoulders
    late += rng.uniform(*_ROOM_BOUNCE_MM) + _SHADE_DELAY_MM * shade
    longest = rng.uniform(*_LONGEST_DELAY_MM)
    delay = longest * np.tanh(late / direct / longest)

    shine = rng.uniform(*_SHINE_GAIN) * facing ** rng.uniform(*_SHINE_POWER) * (1 - shade)
    skin = rng.uniform(*_SKIN_DELAY_MM)
    # The skin's delay is taken off everywhere, so that a matt surface stays where it is.
    delayed = depth + (direct * delay - shine * skin) / (direct + shine)

    # The lens spreads each point, with a wide faint halo, so bright surfaces grow and dim edges drift toward them.
    light, backdrop = (direct + shine) * near, ~near * _BRIGHTEST_BACKDROP * rng.random() ** 3
    images = np.array([light, backdrop, light * delayed + backdrop * filled], np.float32)
    core = ndimage.gaussian_filter(images, blur, axes=(1, 2), truncate=3)
    halo = ndimage.uniform_filter(images, 2 * round(rng.uniform(*_HALO_RADIUS_MM) / pixel_mm) + 1, axes=(1, 2))
    light, backdrop, total = core + rng.uniform(*_HALO_SHARE) * halo
    lit = near | (core[0] > rng.uniform(*_DIMMEST_READABLE))
    return np.where(lit, total / (light + backdrop + 1e-9), depth), lit


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _bounced_delay(
    depth: np.ndarray,
    down: np.ndarray,
    right: np.ndarray,
    facing: np.ndarray,
    pixel_mm: float,
    gains: np.ndarray,
    phase: float,
) -> np.ndarray:
    """One diffuse bounce: the light that each pixel gets from rings of others, times its extra path in mm.

    The normal is (down, right, -facing) along rows, columns and depth.
    """
    height, width = depth.shape
    total = np.zeros_like(depth)
    for ring, radius in enumerate(_RINGS_MM):
        for spoke in range(_SPOKES):
            angle = phase + 2 * np.pi * (spoke + ring * 0.382) / _SPOKES
            rows, columns = round(radius * np.sin(angle) / pixel_mm), round(radius * np.cos(angle) / pixel_mm)
            dy, dx, share = (
                np.float32(rows * pixel_mm),
                np.float32(columns * pixel_mm),
                np.float32(gains[ring] * 0.65 * radius**2 / _SPOKES),
            )
            first, count = max(0, -columns), width - abs(columns)
            for row in range(max(0, -rows), min(height, height - rows)):
                # Slices with plain indices are what numba turns into vector instructions.
                here, there = slice(first, first + count), slice(first + columns, first + columns + count)
                out, z, nd, nr, nf = (
                    total[row, here],
                    depth[row, here],
                    down[row, here],
                    right[row, here],
                    facing[row, here],
                )
                other = row + rows
                z2, nd2, nr2, nf2 = depth[other, there], down[other, there], right[other, there], facing[other, there]
                for i in range(count):
                    dz = z2[i] - z[i]
                    squared = dy * dy + dx * dx + dz * dz + np.float32(1)
                    receives = max(nd[i] * dy + nr[i] * dx - nf[i] * dz, np.float32(0))
                    sends = max(nf2[i] * dz - nd2[i] * dy - nr2[i] * dx, np.float32(0))
                    out[i] += share * receives * sends * (np.sqrt(squared) + dz) / (squared * squared)
    return total
