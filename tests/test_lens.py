from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from facedi_tf import Camera, Recognizer, Scan
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.scans import lens
from tests.faces import ROOT, shot

# Like an Azure Kinect's depth lens, and a cheap wide one.
RATIONAL = (0.52, -0.02, 1e-4, -2e-4, -0.003, 0.86, 0.08, -0.015)
POLYNOMIAL = (-0.28, 0.09, 0.002, -0.003, -0.012)
lenses, rays = st.sampled_from([RATIONAL, POLYNOMIAL]), st.floats(-0.65, 0.65)


def test_distortion_is_opencvs_formula():
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients = (0.1, 0.2, 0.03, 0.04, 0.5, 0.6, 0.7, 0.8)
    x, y, r2 = 0.3, -0.4, 0.25
    gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    expected = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    assert lens.distort(x, y, coefficients) == pytest.approx(expected)


@given(lenses, rays, rays)
def test_undistort_undoes_distort(coefficients, x, y):
    coefficients = lens.checked(coefficients)
    assert lens.undistort(*lens.distort(x, y, coefficients), coefficients)[:2] == pytest.approx((x, y), abs=1e-6)


@given(lenses, st.integers(0, 29), st.integers(0, 39))
def test_a_turned_camera_sees_the_turned_point(coefficients, row, column):
    depth = np.zeros((30, 40), np.float32)
    depth[row, column] = 1000
    scan = Scan(depth=depth, camera=Camera(40, 30, 45, 44, 21, 14, distortion=coefficients))
    np.testing.assert_allclose(scan.turned_left().points, Scan(scan.points).turned_left().points, atol=0.05)


def through(coefficients, taken):
    """The frame that a 640 x 576 camera with this lens would take of the same surface."""
    camera, pinhole = Camera(640, 576, 505, 505, 322, 285, distortion=coefficients), taken.camera
    rows, columns = np.indices((camera.height, camera.width))
    x, y, _ = lens.undistort((columns - camera.ppx) / camera.fx, (rows - camera.ppy) / camera.fy, camera.distortion)
    pixels = np.nan_to_num([y * pinhole.fy + pinhole.ppy, x * pinhole.fx + pinhole.ppx])
    return Scan.from_depth(ndimage.map_coordinates(taken.depth, pixels, order=0), camera)


@pytest.mark.parametrize("coefficients", [RATIONAL, POLYNOMIAL])
@pytest.mark.parametrize("person", range(3))
def test_a_face_off_axis_behind_a_strong_lens(recognizer, coefficients, person):
    taken = shot(person, bearing=(25, 11), distance=650, finest_pixel=0.8, field=420)
    expected, frame = recognizer.embed(Scan.from_depth(taken.depth, taken.camera)), through(coefficients, taken)
    inputs = {"depth": frame.depth, "intrinsics": frame.camera.intrinsics, "distortion": frame.camera.coefficients}
    from_the_file = LiteModel(recognizer.bundle.tflite)("embed_lens_depth", **inputs)["embedding"]
    ignored = recognizer.embed(replace(frame, camera=replace(frame.camera, distortion=())))
    assert min(recognizer.embed(frame) @ expected, from_the_file @ expected) > max(0.95, ignored @ expected)


def test_the_first_model_honours_a_lens_too():
    first, taken = Recognizer.load(ROOT / "tests/fixtures/format_1/compact"), shot(bearing=(25, 11), field=420)
    assert first.embed(through(RATIONAL, taken)) @ first.embed(Scan.from_depth(taken.depth, taken.camera)) > 0.9
