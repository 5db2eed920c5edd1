"""How each kind of depth sensor spoils a perfect depth image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from facedi_tf.synthesis.meshes import Material
from facedi_tf.synthesis.time_of_flight import time_of_flight

Rng = np.random.Generator
Range = tuple[float, float]


@dataclass(frozen=True)
class Sensor:
    """Lengths are in mm, and functions take the distance in metres."""

    focal: float  # pixels
    distances: Range
    noise: Callable[[float], float]
    step: Callable[[float, Rng], float]
    grain: Range  # pixels over which the noise is correlated
    blur: Range  # pixels
    bias: float  # strength of the errors that follow slope and curvature
    is_time_of_flight: bool = False


SENSORS = {
    "laser": Sensor(1100, (1000, 1600), lambda z: 0.25, lambda z, rng: 0.05, (0, 0.5), (0, 0.5), 0.2),
    # Kinect v1, after Nguyen et al. 2012.
    "structured_light": Sensor(
        575.8, (500, 1100), lambda z: 1.2 + 1.9 * (z - 0.4) ** 2, lambda z, rng: 2.85 * z**2,
        (0.5, 1.3), (0.7, 1.7), 0.5,
    ),
    # Kinect v2, after Fankhauser et al. 2015. Recorders often keep only 8 bits of its depth.
    "time_of_flight": Sensor(
        365.5, (550, 1450), lambda z: 1.5 - 0.5 * z + 0.3 * z**2,
        lambda z, rng: 1.0 if rng.random() < 0.25 else 4.0 if z < 1.03 else 8.0,
        (0, 0.7), (0.3, 1.1), 1.0, is_time_of_flight=True,
    ),
    # RealSense D435.
    "stereo": Sensor(424, (300, 750), lambda z: 0.5 + 3.8 * z**2, lambda z, rng: 1.0, (1.2, 2.5), (1, 2), 0.5),
}  # fmt: skip


def sense(
    sensor: Sensor, depth: np.ndarray, materials: np.ndarray, pixel_mm: float, distance: float, rng: Rng, unit: Rng
) -> np.ndarray:
    """A perfect (H, W) depth image of something `distance` mm away -> what the sensor reports.

    `unit` draws the errors that one camera repeats in every frame.
    """
    metres = distance / 1000
    native = min(1, distance / sensor.focal / pixel_mm)  # under 1 when pixels were skipped
    seen = depth > 0
    foreground = seen & (np.abs(depth - distance) < 300)
    slope = np.hypot(*np.gradient(np.where(seen, depth, distance + 300), pixel_mm))
    tilt = 1 - 1 / np.sqrt(1 + slope**2)  # 0 facing the sensor, 1 edge-on

    blur = native * unit.uniform(*sensor.blur)
    if sensor.is_time_of_flight:
        surface, lit = time_of_flight(depth, foreground, blur, pixel_mm, distance, unit)
        foreground = foreground | lit
        seen = seen | lit
    else:
        surface = np.where(foreground, masked(ndimage.gaussian_filter, depth, foreground, blur), depth)
        seen &= slope < rng.uniform(3, 12)

    hollow = np.clip(surface - masked(ndimage.uniform_filter, surface, foreground, 2 * round(12 / pixel_mm) + 1), -8, 8)
    bias = unit.normal(0, 1.5) * tilt + unit.normal(0, 0.1) * hollow
    bias += rng.uniform(0, 1.0) * waves(depth.shape, 70 / pixel_mm, rng)
    bias += rng.uniform(0, 0.45) * waves(depth.shape, 18 / pixel_mm, rng)
    surface += sensor.bias * bias

    grain = ndimage.gaussian_filter(rng.standard_normal(depth.shape, np.float32), native * rng.uniform(*sensor.grain))
    spread = sensor.noise(metres) * rng.uniform(0.55, 1.25) * (1 + rng.uniform(0.3, 2) * tilt**3)
    hair = materials == Material.HAIR
    surface += grain / grain.std() * spread * (1 + rng.uniform(0, 2) * hair)
    patches = waves(depth.shape, rng.uniform(7, 25) / pixel_mm, rng)
    surface += hair * patches * rng.uniform(0.5, 7)

    if sensor.is_time_of_flight:  # read-out stripes
        surface += rng.normal(0, rng.uniform(0, 0.9), (len(depth), 1))
    seen &= ~(hair & (patches > rng.uniform(-0.5, 4)))
    if rng.random() < 0.15:  # glints and shadows
        seen &= patches > -rng.uniform(1.4, 2.4)
    if rng.random() < 0.12:  # stray returns where there is nothing
        stray = ~foreground & (rng.random(depth.shape) < rng.uniform(0, 0.4) * waves(depth.shape, 200 / pixel_mm, rng))
        surface[stray] = distance + rng.uniform(-150, 400, stray.sum())
        seen |= stray

    step = sensor.step(metres, rng)
    phase = rng.uniform(0, step)
    return np.where(seen, np.round((surface + phase) / step) * step - phase, 0).astype(np.float32)


def masked(
    smooth: Callable[..., np.ndarray], image: np.ndarray, mask: np.ndarray, size: float | np.ndarray
) -> np.ndarray:
    """Smooth an image from the pixels under a mask alone."""
    return smooth(image * mask, size) / np.maximum(smooth(mask.astype(np.float32), size), 1e-6)


def waves(shape: tuple[int, ...], length: float, rng: Rng) -> np.ndarray:
    """A smooth random field of unit variance, with features about `length` pixels across."""
    bases = []
    for size in shape:
        knots = np.arange(-1, size / max(length, 1) + 1, dtype=np.float32) + np.float32(rng.random())
        basis = np.exp(
            -np.minimum(1.5 * (np.arange(size, dtype=np.float32)[:, None] / max(length, 1) - knots) ** 2, 20)
        )
        bases.append(basis / np.linalg.norm(basis, axis=1, keepdims=True))
    rows, columns = bases
    return rows @ rng.standard_normal((rows.shape[1], columns.shape[1]), np.float32) @ columns.T
