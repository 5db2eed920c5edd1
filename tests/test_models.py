import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from facedi_tf.descriptors import CHANNELS, descriptor_image
from facedi_tf.models import cabnet_c, cabnet_fe
from facedi_tf.models.compact import face_map, rasters, sampling
from facedi_tf.models.compact.registration import Pose, fit_pose, refine_pose
from facedi_tf.models.thesis import backbone
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.training.compact.template import fit_template
from tests.faces import shot

seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(("build", "count", "features"), [(cabnet_c, 57_094_784, 4096), (cabnet_fe, 87_118_720, 2048)])
def test_parameter_counts(build, count, features):
    network = build(10)
    assert sum(np.prod(weight.shape) for weight in backbone(network).trainable_weights) == count
    assert backbone(network).output_shape == (None, features) and network.output_shape == (None, 10)
    assert network.get_layer("output").use_bias == (build is cabnet_c)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_depth_ablation(depth):
    layers = backbone(cabnet_c(2, 3, conv_layers=depth, width=1 / 32)).layers
    assert sum(isinstance(layer, keras.layers.Conv2D) for layer in layers) == depth


@pytest.mark.parametrize("name", CHANNELS)
def test_the_graph_encodes_as_numpy_does(name):
    image = np.random.default_rng(0).integers(100, 120, (20, 30), np.uint8)
    assert np.array_equal(
        descriptor_image(name, tf.constant(image, tf.int32), xp=keras.ops), descriptor_image(name, image)
    )


@given(seeds, st.sampled_from([1.0, 0.02]))
def test_fit_pose_recovers_any_rotation_even_of_a_flat_patch(seed, thickness):
    rng, rotation = np.random.default_rng(seed), Rotation.random(random_state=seed).as_matrix()
    points = rng.normal(0, 40, (3, 60)) * [[1], [1], [thickness]]
    targets, weights = rotation @ points + 25, np.ones(60)
    targets[:, :10], weights[:10] = 0, 0
    pose = fit_pose(*(tf.constant(array, tf.float32) for array in (points, targets, weights)))
    np.testing.assert_allclose(pose.rotation, rotation, atol=1e-3)
    np.testing.assert_allclose(pose.offset, 25, atol=0.05)


@pytest.fixture(scope="module")
def template():
    return fit_template(procedural_model())


@given(seeds)
def test_registration_returns_the_mean_face_to_the_template(template, seed):
    model, rng = procedural_model(), np.random.default_rng(seed)
    points = tf.constant(model.mean[model.is_face].T)
    rotation = Rotation.from_rotvec(rng.uniform(-3, 3, 3), degrees=True).as_matrix()
    start = Pose(tf.constant(rotation, tf.float32), tf.constant(rng.uniform(-3, 3, (3, 1)), tf.float32))
    moved = refine_pose(start, points, tf.ones(points.shape[1]), template, (7.0, 5.0, 4.0)).apply(points)
    assert np.linalg.norm(moved - points, axis=0).mean() < 0.7


def test_the_nose_cell_is_where_the_nose_tip_lands():
    cell, on_map = face_map.cells_of(tf.zeros((3, 1)))
    assert divmod(int(cell[0]), face_map.COLUMNS) == face_map.NOSE_CELL and on_map[0] == 1


@given(st.floats(-110, 110), st.floats(-110, 110), st.floats(-100, 150))
def test_the_raster_keeps_the_nearer_surface(x, y, z):
    sample = sampling.Sample(tf.constant([[x, x, 0], [y, y, 0], [z, z - 50, 999]], tf.float32), tf.ones(3))
    raster = rasters.rasterise(sample, tf.zeros(3), rasters.HEAD).numpy()
    np.testing.assert_allclose(raster.sum((1, 2)), [1, x, y, z], atol=0.01)


def test_both_sources_give_a_frames_own_points():
    taken = shot(field=220)
    depth = np.where(taken.depth > 0, taken.depth, np.nan)
    cloud = np.concatenate([taken.points, [[np.nan, 0, 0], [np.inf, 0, 0]]], dtype=np.float32)
    for source in (sampling.DepthSource(depth, taken.camera.intrinsics), sampling.PointSource(tf.constant(cloud))):
        sample = source.overview()
        points = sample.points.numpy().T[sample.valid.numpy() > 0]
        assert len(points) == len(taken.points) and KDTree(points).query(taken.points)[0].max() < 0.01
        near = source.around(tf.constant(taken.points[taken.on_face].mean(0)))
        assert np.isfinite(near.points).all() and near.valid.numpy().sum() >= taken.on_face.sum()
