"""Region histograms of a depth image: 3DLBP, and the HAOG baseline."""

import numpy as np
from scipy import ndimage

from facedi_tf.descriptors.images import lbp3d

BINS = 14
_REGIONS = 8
_ORIENTATIONS = 9


def lbp3d_histograms(image: np.ndarray) -> np.ndarray:
    """(H, W) uint8 -> 8 x 8 regions x 4 layers x 14 bins = 3584 counts."""
    bins = lbp3d(image).astype(int) * BINS // 256
    return np.stack([_by_region(bins[..., layer], BINS) for layer in range(4)], axis=1).ravel()


def haog(image: np.ndarray) -> np.ndarray:
    """Histograms of averaged oriented gradients (Galoogahi and Sim 2012): 8 x 8 regions x 9 bins.

    Squaring a gradient as a complex number doubles its angle, so opposite gradients add up when averaged.
    """
    down, right = np.gradient(image.astype(float))
    averaged = ndimage.uniform_filter((right + 1j * down) ** 2, 3)
    bins = np.floor(np.angle(averaged) / (2 * np.pi) * _ORIENTATIONS).astype(int) % _ORIENTATIONS
    sums = _by_region(bins, _ORIENTATIONS, np.abs(averaged))
    return (sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)).ravel()


def _by_region(bins: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    rows, columns = (np.arange(size) * _REGIONS // size for size in bins.shape)
    slots = (rows[:, None] * _REGIONS + columns) * count + bins
    flat_weights = None if weights is None else weights.ravel()
    return np.bincount(slots.ravel(), flat_weights, _REGIONS**2 * count).reshape(-1, count).astype(float)
