import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from facedi_tf import ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud, filling, gridfit, symmetric_fill
from facedi_tf.preprocessing.icp import register
from tests import plain_scipy
from tests.faces import shot

seeds = st.integers(0, 2**32 - 1)


def face(**conditions):
    taken = shot(**conditions)
    return face_cloud(taken.points, taken.nose_tip, Preprocessing(fill=False))


@settings(max_examples=8)
@given(seeds, st.sampled_from([100, 700, 5000, 35_000]), st.booleans())
def test_gridfit_matches_a_direct_sparse_solve(seed, count, half):
    rng = np.random.default_rng(seed)
    points = rng.choice(face(), count) + rng.normal(0, 1, (count, 3))
    points = points[points[:, 0] > points[:, 1]] if half else points  # leaves a large corner to extrapolate
    assert np.abs(gridfit(points) - plain_scipy.gridfit(points)).max() < 0.01


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_gridfit_reproduces_a_plane(slope_x, slope_y):
    xy = np.concatenate([np.random.default_rng(0).uniform(0, 90, (200, 2)), [[0, 0], [90, 90]]])
    nodes = np.linspace(0, 90, 10)
    heights = gridfit(np.column_stack([xy, xy @ [slope_x, slope_y]]), size=10)
    np.testing.assert_allclose(heights, slope_x * nodes + slope_y * nodes[:, None], atol=0.01)


@given(seeds)
def test_icp_undoes_a_small_motion(seed):
    rng = np.random.default_rng(seed)
    moved = Rotation.from_rotvec(rng.uniform(-2, 2, 3), degrees=True).apply(face()) + rng.uniform(-1, 1, 3)
    rotation, offset = register(moved, face())
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert KDTree(face()).query(moved @ rotation.T + offset)[0].mean() < 1


@pytest.mark.parametrize("yaw", [0, 4])
def test_symmetric_filling_fills_a_hole(yaw):
    whole = face(yaw=yaw)
    from_hole = np.linalg.norm(whole[:, :2] - [35, -10], axis=1)
    holed, missing = whole[from_hole > 18], whole[from_hole < 14]
    filled = symmetric_fill(holed)
    assert KDTree(holed).query(missing)[0].mean() > 7
    assert KDTree(filled).query(missing)[0].mean() < 2.5
    assert KDTree(holed[:, :2]).query(filled[len(holed) :, :2])[0].min() > 2


def test_the_crop_is_a_nose_centred_cylinder_without_the_background():
    points = face(room=True, yaw=60)
    assert 69 < np.hypot(points[:, 0], points[:, 1]).max() <= 70.001
    assert points[:, 2].min() > -100


def test_only_low_resolution_scans_are_filled():
    assert Preprocessing().fills(5000) and not Preprocessing().fills(35_000)


def test_augmentation_gives_13_different_images_with_the_nose_brightest():
    images = depth_images(face(), augment=True)
    assert images.shape == (13, 100, 100) and len(np.unique(images, axis=0)) == 13
    assert images[0].min() == 0 and images[0, 45:55, 45:55].max() == 255


def test_a_nose_tip_off_the_scan_is_an_error():
    with pytest.raises(ScanError, match="near the nose tip"):
        face_cloud(shot().points, np.zeros(3), Preprocessing())


@given(seeds, st.sampled_from([20, 70, 400]))
def test_the_gap_test_agrees_with_a_plain_search(seed, radius):
    these, those = np.random.default_rng(seed).uniform(-radius, radius, (2, 1500, 3))
    expected = np.flatnonzero(KDTree(those[:, :2]).query(these[:, :2])[0] > filling.GAP_MM)
    assert np.array_equal(filling._apart(these, those), expected)
