"""Camera files, lens models, and the depth images that are not PNG, TIFF or NPY."""

import itertools
import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.interpolate import griddata

from facedi_tf import Camera, Scan, ScanError, read_scan
from facedi_tf.scans import (
    is_scan_file,
    named_camera,
    opencv_distortion,
    read_camera,
    read_camera_bytes,
    read_scan_bytes,
)
from facedi_tf.scans.disparity import looks_like_disparity
from tests import faces, malformed, scan_files
from tests.camera_files import BY_NAME, COLOUR, EXPECTED, FIELDS, FORMS, PINHOLE, VIEWER, WITH_LENS, D, K
from tests.delivered import write

SIZE = (640, 480)
SMALL = Camera(32, 24, 40, 40, 15.5, 11.5)


def camera(fields):
    name, text = ("camera.yaml", fields) if isinstance(fields, str) else ("camera.json", json.dumps(fields))
    return read_camera_bytes(text.encode(), name, SIZE)


def depth(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(500, 1500, (24, 32)) * (rng.random((24, 32)) > 0.3)


@pytest.mark.parametrize("name", FORMS)
def test_each_tool_s_file_gives_the_same_camera(name):
    assert read_camera_bytes(FORMS[name].encode(), name, SIZE) == EXPECTED[name]


@pytest.mark.parametrize(
    ("fields", "metres"),
    [
        ({"depth_scale": 0.00025}, 0.00025),
        ({"depth_scale": 1.0}, 0.001),
        ({"depth_scale": 0.1}, 0.0001),
        ({"DepthMapFactor": 5000}, 0.0002),
        ({"depth_units": "mm"}, 0.001),
    ],
)
def test_each_maker_s_depth_scale(fields, metres):
    assert camera(FIELDS | fields).depth_scale == pytest.approx(metres)
    assert camera(fields | {"intrinsics": FIELDS}).depth_scale == pytest.approx(metres)


def test_a_ros_region_of_interest_moves_the_centre():
    cropped = camera(FIELDS | {"roi": {"x_offset": 100, "y_offset": 40, "width": 320, "height": 300}})
    assert cropped == replace(PINHOLE, width=320, height=300, ppx=221, ppy=199.25)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (FORMS["ros.yaml"].replace("plumb_bob", "equidistant"), "equidistant"),
        (FORMS["opencv.yml"] + "fisheye_model: 1\n", "fisheye"),
        (FORMS["ros.yaml"].replace("500.5", "500,5"), "10 numbers"),
        (FORMS["ros.yaml"] + "image_width: 848\n", "twice"),
        (FORMS["typed.yaml"].replace("500.5", "500,5"), "plain number"),
        ("K: [1, 2", "YAML on line 1"),
        ("a: &a [*a]", "YAML"),
        ("a: &a [1]\nb: [" + "*a, " * 99 + "]", "aliases"),
        ({"K": [0] * 9}, "never calibrated"),
        ({"K": [910, 0, 640, 0, 910, 360, 0, 0, 1]}, "no width and height"),
        ({"K": [500, 505, 321, 239, 0, 0, 0, 0, 1]}, "must be"),
        (FIELDS | {"K": [600, *K[1:]]}, "differs"),
        (FIELDS | {"ppx": 300}, "different values"),
        (FIELDS | {"fx": 3.6, "fy": 3.6}, "not in pixels"),
        (FIELDS | {"cx": 1e308}, "finite numbers of pixels"),
        (FIELDS | {"coeffs": [1e300, 0, 0, 0]}, "too large"),
        (FIELDS | {"depth_scale": 25}, "unclear"),
        (FIELDS | {"radial_distortion": [0.1, 0.2]}, "not understood"),
        (FIELDS | {"distortion": {"radial": [0.1, 0.2]}}, "not understood"),
        (FIELDS | {"coeffs": [3.1, 2.3, 0.13, 3.4, 3.3, 0.6, 0, 0]}, "OpenCV's order"),
        ({"depth": FIELDS, "color": COLOUR | {"width": 640, "height": 480}}, "several cameras"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_could_be_misread_is_refused(fields, cause):
    with pytest.raises(ScanError, match=f"camera.*: .*{cause}"):
        camera(fields)


def test_a_camera_s_name_gives_the_mode_that_suits_the_image():
    for size, focal in {(848, 480): 424, (640, 360): 320, (640, 480): 384, (480, 640): 384}.items():
        content = scan_files.npy(np.full(size[::-1], 800.0))
        assert read_scan_bytes(content, "a.npy", partial(named_camera, "realsense-d435")).camera.fx == focal
    assert [read_camera(name).mirrored for name in ("kinect-v2", "kinect-v2-unmirrored", "kinect-v1")] == [1, 0, 0]
    with pytest.raises(ScanError, match="kinect2: no such file; the named cameras are kinect-v1"):
        read_camera("kinect2")


@given(st.integers(0, 2**32 - 1))
def test_a_mirrored_camera_sees_the_mirror_image(seed):
    plain = replace(SMALL, ppx=12.0, distortion=D)
    points, mirrored = (Scan.from_depth(depth(seed), replace(plain, mirrored=flag)).points for flag in (False, True))
    np.testing.assert_allclose(np.sort(mirrored, axis=0), np.sort(points * [-1, 1, 1], axis=0), atol=1e-3)
    assert camera(FIELDS | {"mirrored": True}).mirrored and not camera(FIELDS | {"mirrored": False}).mirrored


def test_a_head_turns_the_same_way_before_a_mirrored_camera(recognizer):
    scan = faces.scan(yaw=25)
    saved = Scan.from_depth(scan.depth[:, ::-1], scan.camera.flipped())
    np.testing.assert_allclose(recognizer.analyse(saved).view, recognizer.analyse(scan).view, atol=1e-3)


def test_a_range_image_on_a_grid_gives_the_same_face_as_its_points(tmp_path, recognizer):
    """As the Texas 3DFRD describes its files: 751 x 501, 8 bits, 0.32 mm each way, and brighter is nearer."""
    face = recognizer.analyse(faces.scan(finest_pixel=1.0))
    x, y, z = (face.scan.points - face.nose_tip).T
    rows, columns = np.mgrid[-375:376, -250:251] * 0.32
    heights = griddata((x, y), z, (columns, -rows), "nearest") / 0.32 + 250
    Image.fromarray(heights.clip(0, 255).astype(np.uint8)).save(tmp_path / "Clean_0001_001_2005_Range.png")
    Image.new("RGB", (501, 751)).save(tmp_path / "Clean_0001_001_2005_Portrait.png")
    write(tmp_path / "camera.json", '{"spacing": 0.32, "depth_step": 0.32}')
    (path,) = filter(is_scan_file, tmp_path.iterdir())
    assert recognizer.embed(read_scan(path)) @ face.embedding > 0.9
    np.testing.assert_array_equal(read_scan(path, "texas-3dfrd").points, read_scan(path).points)


def test_the_makers_lens_models():
    for model in (None, "rational_polynomial", "RS2_DISTORTION_BROWN_CONRADY", "Modified Brown Conrady", 4):
        assert opencv_distortion(model, D + [0] * 9) == WITH_LENS.distortion
    for model in ("OB_DISTORTION_BROWN_CONRADY_K6", "K4A_CALIBRATION_LENS_DISTORTION_MODEL_BROWN_CONRADY"):
        assert opencv_distortion(model, BY_NAME) == WITH_LENS.distortion
    assert opencv_distortion("distortion.none", D) == opencv_distortion("D435", []) == ()
    for model, values in (
        ("kannala_brandt4", [0] * 4),
        ("RATIONAL_6KT", D),
        ("inverse_brown_conrady", [1, 0, 0.04, 0]),
    ):
        with pytest.raises(ScanError, match=model):
            opencv_distortion(model, values)


def test_damaged_camera_files_give_a_camera_or_a_one_line_error():
    for name, content in itertools.islice(malformed.damaged_cameras(), 900):
        try:
            assert np.isfinite(read_camera_bytes(content, name, SIZE).intrinsics).all()
        except ScanError as error:
            assert name in str(error) and "\n" not in str(error)


def test_a_yaml_file_is_found_above_the_image(tmp_path):
    write(tmp_path / "camera.yaml", FORMS["ros.yaml"])
    (tmp_path / "ada").mkdir()
    np.save(tmp_path / "ada" / "a.npy", np.full((240, 320), 800))
    assert read_scan(tmp_path / "ada" / "a.npy").camera == WITH_LENS.resized(320, 240)


def test_a_realsense_viewer_snapshot(tmp_path):
    for stream, form in (("Depth", "Z16"), ("Color", "RGB8"), ("Other", "DISPARITY16")):
        write(tmp_path / f"a_{stream}_metadata.csv", VIEWER.replace("Z16", form))
        write(tmp_path / f"a_{stream}.raw", np.full((480, 640), 4000, "<u2").tobytes())
    Image.new("RGB", SIZE).save(tmp_path / "a_Depth.png")
    assert {path.name for path in filter(is_scan_file, tmp_path.iterdir())} == {"a_Depth.raw", "a_Other.raw"}
    scan = read_scan(tmp_path / "a_Depth.raw")
    assert scan.camera == PINHOLE and (scan.depth == 4000).all()
    write(tmp_path / "camera.json", '{"depth_scale": 0.0001}')
    assert np.allclose(read_scan(tmp_path / "a_Depth.raw").depth, 400)
    write(tmp_path / "a_Depth.raw", bytes(640 * 479 * 2))
    for stream, cause in (("Depth", "cut short"), ("Color", "RGB8, not depth"), ("Other", "disparity")):
        with pytest.raises(ScanError, match=cause):
            read_scan(tmp_path / f"a_{stream}.raw")


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["", "\ufeff", "Depth, 24 rows\n\n", "# from the camera\n"]),
    st.sampled_from(["0", "nan", "", "NA"]),
    st.sampled_from(["none", "pandas", "R"]),
    st.booleans(),
    st.sampled_from(["\n", "\r\n"]),
)
def test_depth_matrices_as_people_save_them(seed, separator, title, missing, labels, metres, newline):
    values = depth(seed)
    values[0] = values[:, -1] = 0
    missing = missing or ("0" if separator == " " else "")
    rows = [[str(value / 1000 if metres else value) if value else missing for value in row] for row in values.tolist()]
    if labels == "pandas" and separator != " ":
        rows = [["", *map(str, range(32))]] + [[str(index), *row] for index, row in enumerate(rows)]
    elif labels == "R":
        rows = [[f'"V{n}"' for n in range(32)]] + [[f'"{index + 1}"', *row] for index, row in enumerate(rows)]
    text = newline.join(separator.join(row) for row in rows).replace(".", "," if separator == ";" else ".")
    np.testing.assert_allclose(read_scan_bytes((title + text).encode(), "a.csv", SMALL).depth, values, atol=1e-3)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (depth(0).T[:, [*range(24), *range(8)]], "intrinsics are for"),
        (depth(0) // 6, "8-bit"),
        ([[f'"{value:,}"' for value in row] for row in depth(0).tolist()], "thousands"),
        ([*depth(0)[:-1], depth(0)[-1, :-3]], "different numbers of cells"),
        ([*depth(0)[:-1], ["#REF!"] * 32], "#REF!"),
        ([["u", "v", "depth"], [1, 2, 700], [2, 2, 701]], "lists pixels"),
    ],
)
def test_doubtful_matrices_are_refused(rows, cause):
    with pytest.raises(ScanError, match=cause):
        read_scan_bytes("\n".join(",".join(map(str, row)) for row in rows).encode(), "a.csv", SMALL)


def test_disparity_is_named(tmp_path):
    for room in (False, True):
        frame = faces.scan(room=room, field=600).depth
        assert looks_like_disparity(np.divide(50_000, frame, np.zeros_like(frame), where=frame > 0))
        assert not looks_like_disparity(frame)
    for name in ("disparity_01", "depth_from_disparity", "display"):
        np.save(tmp_path / name, depth(0))
    with pytest.raises(ScanError, match="disparity image"):
        read_scan(tmp_path / "disparity_01.npy", SMALL)
    assert all(read_scan(tmp_path / f"{name}.npy", SMALL) for name in ("depth_from_disparity", "display"))


def test_a_stack_of_frames_is_not_one_scan(tmp_path):
    page = Image.fromarray(depth(0).astype(np.uint16))
    page.save(tmp_path / "stack.tiff", save_all=True, append_images=[page])
    np.save(tmp_path / "stack.npy", [depth(0), depth(1)])
    for name in ("stack.tiff", "stack.npy"):
        with pytest.raises(ScanError, match="read_frames"):
            read_scan(tmp_path / name, SMALL)


def test_an_error_keeps_its_code(tmp_path):
    np.save(tmp_path / "empty.npy", 0 * depth(0))
    with pytest.raises(ScanError, match="empty.npy") as caught:
        read_scan(tmp_path / "empty.npy", SMALL)
    assert caught.value.code == "no_face"
    assert Scan.from_depth(depth(0), replace(SMALL, depth_scale=1.0)).depth.max() == depth(0).max()
