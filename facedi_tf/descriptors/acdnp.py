"""ACDN+P (second paper, sections II and VI): histograms over triangles that share the nose tip."""

import numpy as np

from facedi_tf.descriptors.histograms import BINS

FEATURES = "ACDNP"
_TRIANGLES = 10_000
_REGION_RADIUS_MM = 40
# The nose, then the eyes and forehead; the eyes sit at their mean offset from the nose tip.
_REGIONS = ([(0, 0)], [(-31, 30), (31, 30)])
_LARGEST = (np.pi, 100, 150, np.pi / 2, np.pi)  # fixed ranges keep the size of a face in its histograms


def acdnp(face: np.ndarray) -> np.ndarray:
    """A nose-centred (N, 3) cloud -> (5 features, 2 regions x 14 bins) shares.

    A: the angle at the nose tip. C: the circumradius. D: the far side's length.
    N: the far side's angle to z. P: the angle to z of the line from the nose tip to one corner.
    """
    rng = np.random.default_rng(0)
    histograms = np.zeros((len(FEATURES), len(_REGIONS), BINS))
    for index, centres in enumerate(_REGIONS):
        region = face[(np.linalg.norm(face[:, None, :2] - centres, axis=-1) < _REGION_RADIUS_MM).any(1)]
        if len(region) == 0:
            continue
        first, second = region[rng.integers(len(region), size=(2, _TRIANGLES))]
        side = second - first
        angle, length = _angle(first, second), np.linalg.norm(side, axis=1)
        z_axis = np.array([[0, 0, 1]])
        slant = np.pi / 2 - np.abs(_angle(side, z_axis) - np.pi / 2)
        features = (angle, length / (2 * np.sin(angle) + 1e-9), length, slant, _angle(first, z_axis))
        for histogram, values, largest in zip(histograms[:, index], features, _LARGEST, strict=True):
            histogram += np.bincount(np.minimum(values / largest * BINS, BINS - 1).astype(int), minlength=BINS)
    return histograms.reshape(len(FEATURES), -1) / _TRIANGLES


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-9
    return np.arccos(np.clip((first * second).sum(1) / lengths, -1, 1))
