import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facedi_tf.descriptors import lbp3d, sigmoid_lbp3d
from facedi_tf.descriptors.acdnp import acdnp
from facedi_tf.descriptors.histograms import haog, lbp3d_histograms

patches = arrays(np.uint8, (3, 3), elements=st.integers(120, 135)) | arrays(np.uint8, (3, 3))


def by_hand(patch, level):
    differences = [int(value) - int(patch[1, 1]) for value in np.delete(patch, 4)]
    layers = zip(*(f"{int(d >= 0)}{level(d):03b}" for d in differences), strict=True)
    return [int("".join(bits), 2) for bits in layers]


def test_figure_3_4():
    codes = lbp3d(np.array([[254, 253, 252], [250, 255, 251], [254, 250, 249]], np.uint8))
    assert codes[1, 1].tolist() == [0, 27, 97, 182]
    assert codes.dtype == np.uint8 and codes.sum() == 27 + 97 + 182


@given(patches)
def test_3dlbp_follows_its_definition(patch):
    assert lbp3d(patch)[1, 1].tolist() == by_hand(patch, lambda d: min(abs(d), 7))


@given(patches, st.sampled_from([0.222, 0.7593]))
def test_sigmoid_3dlbp_follows_its_definition(patch, stretch):
    def level(d):
        return min(int(8 / (1 + math.exp(-stretch * math.log(2 + math.sqrt(3)) * d))), 7)

    assert sigmoid_lbp3d(patch, stretch=stretch)[1, 1].tolist() == by_hand(patch, level)


def test_other_images_are_refused():
    with pytest.raises(ValueError, match="uint8"):
        lbp3d(np.zeros((5, 5)))


def test_region_histograms_count_each_pixel_once_a_layer():
    histograms = lbp3d_histograms(np.random.default_rng(0).integers(256, size=(100, 100), dtype=np.uint8))
    assert histograms.shape == (3584,)
    assert histograms.reshape(64, 4, 14).sum((0, 2)).tolist() == [10_000] * 4


def test_haog_sees_orientation_but_not_direction():
    ramp = np.tile(np.arange(100, dtype=np.uint8), (100, 1))
    np.testing.assert_allclose(haog(ramp), haog(ramp[:, ::-1]), atol=1e-6)
    assert haog(ramp) @ haog(ramp.T) == 0


def test_acdnp_on_a_flat_face():
    xy = np.random.default_rng(0).uniform(-70, 70, (5000, 2))
    a, c, d, n, p = acdnp(np.column_stack([xy, np.zeros(5000)])).reshape(5, 2, 14)
    np.testing.assert_allclose(a[0], 1 / 14, atol=0.015)  # around the nose, every angle is as likely
    assert c.sum() == pytest.approx(2) and d[0, 8:].sum() == 0  # no side is longer than the disc is wide
    assert n[:, -1].min() == 1 and p[:, 6:8].sum() == 2  # all at right angles to z
