"""What a camera's filters, firmware or wear do to every frame that it takes.

Each fault takes a depth frame, the mask of the subject in it and the size of a pixel in mm. `unit` is a generator
that is seeded alike for all of one camera's frames, and `rng` is the frame's own.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from facedi_tf.synthesis.sensors import masked, waves

Rng = np.random.Generator
Fault = Callable[[np.ndarray, np.ndarray, float, Rng, Rng], np.ndarray]


def blur(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    widths = unit.uniform(2.5, 8.5) * np.exp(unit.normal(0, 0.3, 2) * (unit.random() < 0.3))
    return masked(ndimage.gaussian_filter, depth, subject, widths / pixel_mm)


def noise(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    grain_mm = unit.uniform(3, 14) if unit.random() < 0.35 else 0
    if grain_mm:
        return depth + unit.uniform(1, 4) * waves(depth.shape, grain_mm / pixel_mm, rng)
    return depth + rng.normal(0, unit.uniform(3, 12), depth.shape)


def terraces(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    step = unit.uniform(6, 20)
    return np.round(depth / step) * step


def coarse_pixels(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    block = max(2, round(unit.uniform(5, 11) / pixel_mm))
    middles = (np.minimum(np.arange(size) // block * block + block // 2, size - 1) for size in depth.shape)
    return depth[np.ix_(*middles)]


def swelling(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """Hole filling that takes the nearest neighbour, or the farthest."""
    extreme = ndimage.minimum_filter if unit.random() < 0.6 else ndimage.maximum_filter
    filled = np.where(subject, depth, depth[subject].max())
    return extreme(filled, 1 + 2 * max(1, round(unit.uniform(2, 6) / pixel_mm)))


def sharpening(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """Too much relief, or with a negative gain, too little."""
    smooth = masked(ndimage.gaussian_filter, depth, subject, unit.uniform(5, 20) / pixel_mm)
    return depth + unit.uniform(-0.6, 1.0) * np.clip(depth - smooth, -15, 15)


def warp(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """A smooth error that stays in its place in the image."""
    length_mm = np.exp(unit.uniform(np.log(12), np.log(90)))
    strength = unit.uniform(0.4, 1) * np.sqrt(length_mm) * 0.8
    field = waves((64, 64), length_mm / pixel_mm * 64 / len(depth), unit)
    return depth + strength * ndimage.zoom(field, np.divide(depth.shape, 64), order=1)


def wiggle(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """An error that repeats with distance."""
    period = unit.uniform(30, 160)
    return depth + unit.uniform(0.03, 0.09) * period * np.sin(
        2 * np.pi * (depth - depth[subject].min()) / period + unit.uniform(0, 7)
    )


def dropouts(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    return depth * (waves(depth.shape, unit.uniform(1, 25) / pixel_mm, rng) > unit.uniform(-1.2, 0.2))


def stereo_waves(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """Stereo matching errs alike over a window of pixels, and anew in each frame."""
    return depth + unit.uniform(1.2, 3.2) * waves(depth.shape, unit.uniform(4.5, 12) / pixel_mm, rng)


def ripples(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """Bands or rings that stay in their place in the image."""
    rows, columns = (np.indices(depth.shape) - len(depth) / 2) * pixel_mm
    centre = unit.normal(0, unit.choice([40, 1000, 1000]), 2)  # rings about a far centre are bands
    period = np.exp(unit.uniform(np.log(20), np.log(150)))
    phase = 2 * np.pi * np.hypot(rows - centre[0], columns - centre[1]) / period + unit.uniform(0, 7)
    return depth + unit.uniform(0.3, 0.9) * np.sqrt(period) * np.sin(phase)


def too_near(depth: np.ndarray, subject: np.ndarray, pixel_mm: float, unit: Rng, rng: Rng) -> np.ndarray:
    """No reading of the nearest part of the head, which is most often the nose."""
    middle = np.hypot(*np.indices(depth.shape) - len(depth) / 2) * pixel_mm < 70
    nearest = np.quantile(depth[subject & middle] if (subject & middle).any() else depth[subject], 0.005)
    return depth * (depth > nearest + unit.uniform(6, 26) + rng.normal(0, 2))


FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        *(blur, noise, terraces, coarse_pixels, swelling, sharpening),
        *(warp, wiggle, dropouts, stereo_waves, ripples, too_near),
    )
}
