"""Every feature vector of the second paper, from one nose-centred cloud."""

import numpy as np
from scipy.signal import savgol_filter

from facedi_tf.descriptors.acdnp import FEATURES, acdnp
from facedi_tf.descriptors.histograms import haog, lbp3d_histograms
from facedi_tf.preprocessing.depth_image import SIZE, surface, to_image
from facedi_tf.preprocessing.icp import quick_tree

RAW = " (no preprocessing)"


def second_paper_features(filled: np.ndarray, cropped: np.ndarray) -> dict[str, np.ndarray]:
    """`filled` has been through symmetric filling with ICP, and `cropped` is the sensor's own points."""
    heights = savgol_filter(surface(filled), 51, 3, axis=1)
    image, nodes = to_image(heights), _grid_over(filled)
    smoothed = np.column_stack([nodes, heights.ravel()])
    raw_heights = cropped[quick_tree(cropped[:, :2]).query(_grid_over(cropped))[1], 2].reshape(SIZE, SIZE)
    features = {"3dlbp": lbp3d_histograms(image), "haog": haog(image)}
    for suffix, cloud in (("", smoothed), (RAW, cropped)):
        histograms = acdnp(cloud)
        features |= {f"acdn+p{suffix}": histograms.ravel(), f"acdn{suffix}": histograms[:4].ravel()}
        features |= {f"{letter}{suffix}": row for letter, row in zip(FEATURES, histograms, strict=True)}
    return features | {f"3dlbp{RAW}": lbp3d_histograms(to_image(raw_heights))}


def _grid_over(points: np.ndarray) -> np.ndarray:
    """The xy of a depth image's pixels, top row first."""
    (left, bottom), (right, top) = points[:, :2].min(0), points[:, :2].max(0)
    return np.stack(np.meshgrid(np.linspace(left, right, SIZE), np.linspace(top, bottom, SIZE)), -1).reshape(-1, 2)
