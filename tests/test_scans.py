import gzip
import itertools
import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from facedi_tf import Camera, Scan, ScanError, read_scan
from facedi_tf.scans import read_camera
from tests import delivered, faces, malformed, scan_files
from tests.delivered import write

seeds = st.integers(0, 2**32 - 1)
CAMERA = Camera(16, 12, 20, 22, 7.5, 5.5)


def cloud(seed, count=40):
    return np.random.default_rng(seed).uniform([-90, -110, -800], [90, 110, -700], (count, 3))


@pytest.mark.parametrize("name", scan_files.CLOUDS)
@given(seeds, st.integers(20, 200))
def test_clouds_are_read_exactly(tmp_path_factory, name, seed, count):
    path = write(tmp_path_factory.getbasetemp() / name, scan_files.CLOUDS[name](cloud(seed, count)))
    np.testing.assert_allclose(read_scan(path).points, cloud(seed, count), atol=1e-3)


@pytest.mark.parametrize("name", scan_files.MESHES)
def test_dense_meshes_keep_their_points_and_sparse_ones_gain_more(tmp_path, name):
    points, triangles = scan_files.grid_mesh(faces.scan())
    assert len(read_scan(write(tmp_path / name, scan_files.MESHES[name](points, triangles))).points) == len(points)
    points, triangles = scan_files.grid_mesh(faces.scan(), step=4)
    assert len(read_scan(write(tmp_path / name, scan_files.MESHES[name](points, triangles))).points) > 10 * len(points)


@given(seeds, st.sampled_from([1, 10, 1000]), st.booleans())
def test_units_and_camera_axes_are_guessed(seed, unit, camera_axes):
    saved = cloud(seed) / unit * ([1, -1, -1] if camera_axes else 1)
    np.testing.assert_allclose(Scan.from_points(saved).points, cloud(seed), atol=1e-3)


def test_a_distant_origin_loses_no_detail():
    points = Scan.from_points(cloud(0) / 1000 + [5e5, 4e6, 100]).points
    np.testing.assert_allclose(points - points[0], cloud(0) - cloud(0)[0], atol=0.01)


def test_invalid_points_are_dropped():
    assert len(Scan.from_points([*cloud(0), [np.nan, 1, 1], [1, np.inf, 1], [0, 0, 0]]).points) == 40


@given(
    seeds,
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(["", "Scan of a face\n\n", "\ufeff"]),
    st.permutations([0, 1, 2]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_tables_as_people_save_them(tmp_path_factory, seed, separator, title, order, newline):
    rows = [["id", *("XYZ"[axis] for axis in order)]] + [[7, *point[list(order)]] for point in cloud(seed)]
    lines = [separator.join(map(str, row)).replace(".", "," if separator == ";" else ".") for row in rows]
    path = write(tmp_path_factory.getbasetemp() / "table.csv", title + newline.join(lines) + 2 * newline)
    np.testing.assert_allclose(read_scan(path).points, cloud(seed), atol=1e-3)


@given(seeds, st.integers(1, 9), st.integers(2, 9))
def test_research_formats_keep_only_valid_points(tmp_path_factory, seed, rows, columns):
    grid = cloud(seed, rows * columns).T.reshape(3, rows, columns)
    grid[:, 1:][:, np.random.default_rng(seed).random((rows - 1, columns)) < 0.4] = np.nan
    grid[0, 0, 0] = np.nan  # flagged as valid, with the marker in one coordinate
    expected = grid.reshape(3, -1).T[np.isfinite(grid).all(0).ravel()]
    text = delivered.abs_text(grid).encode()
    for name, content in {"a.abs": text, "a.abs.gz": gzip.compress(text), "a.bnt": delivered.bnt_bytes(grid)}.items():
        points = read_scan(write(tmp_path_factory.getbasetemp() / name, content)).points
        np.testing.assert_allclose(np.sort(points, axis=0), np.sort(expected, axis=0), atol=1e-3)


def test_bosphorus_scans_may_have_over_65535_points(tmp_path):
    grid = cloud(0, 300 * 250).T.reshape(3, 300, 250)
    assert len(read_scan(write(tmp_path / "a.bnt", delivered.bnt_bytes(grid))).points) == 75_000


def test_eurecom_depth_lists(tmp_path):
    path = write(tmp_path / "depth_0001_s1_Neutral.txt", "0 0 0\n128 128 700\n255 128 800\n")
    np.testing.assert_allclose(read_scan(path).points, [[0, 0, -700], [127 * 800 / 575.8157, 0, -800]], atol=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {"fx": 20, "FY": 22, "ppx": 7.5, "ppy": 5.5, "depth_scale": 0.00025},
        {"intrinsic_matrix": [20, 0, 0, 0, 22, 0, 7.5, 5.5, 1], "depth_scale": 4000},
        {"width": 32, "height": 24, "fx": 40, "fy": 44, "cx": 15.5, "cy": 11.5, "depth_scale": 0.00025},
    ],
)
@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.npy", "metres.npy", "metres.tiff"])
def test_depth_images(tmp_path, fields, name):
    write(tmp_path / "camera.json", json.dumps({"width": 16, "height": 12} | fields))
    depth = np.full((12, 16), 0.8, np.float32) if "metres" in name else np.full((12, 16), 3200, np.uint16)
    np.save(tmp_path / name, depth) if "npy" in name else Image.fromarray(depth).save(tmp_path / name)
    np.testing.assert_allclose(read_scan(tmp_path / name).points[0], [-300, 200, -800], atol=1e-3)


@given(seeds)
def test_a_turned_camera_sees_turned_points(seed):
    depth = np.random.default_rng(seed).uniform(500, 900, (12, 16))
    x, y, z = CAMERA.unproject(depth).T
    turned = CAMERA.turned_left().unproject(np.rot90(depth))
    np.testing.assert_allclose(np.sort(turned, axis=0), np.sort(np.column_stack([-y, x, z]), axis=0), atol=1e-3)


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_pictures_of_depth_are_refused(tmp_path, mode):
    Image.new(mode, (16, 12), 9).save(tmp_path / "a.png")
    with pytest.raises(ScanError, match="a.png.*export raw 16-bit"):
        read_scan(tmp_path / "a.png")


def test_intrinsics_for_another_size_are_refused():
    with pytest.raises(ScanError, match="20 x 12 but the intrinsics are for 16 x 12"):
        Scan.from_depth(np.full((12, 20), 800), CAMERA)


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0), b"IDAT" + zlib.compress(bytes(99))]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", b"", "is empty"),
        ("a.doc", b"x", "supported: .png"),
        ("a.ply", scan_files.ply_ascii(cloud(0)).replace(b"vertex 40", b"vertex 41"), "cut short"),
        ("a.ply", scan_files.ply_binary(cloud(0)).replace(b"vertex 40", b"vertex 4000000000"), "cut short"),
        ("a.pcd", scan_files.pcd(cloud(0), "binary")[:-24], "cut short"),
        ("a.pcd", scan_files.pcd(cloud(0), "binary").replace(b"COUNT 1", b"COUNT 999999999"), "limit"),
        ("a.png", png_header(90_000, 90_000), "limit"),
        ("a.abs.gz", gzip.compress(bytes(1 << 20)) * 300, "limit"),
        ("a.npy", scan_files.npy(cloud(0)).replace(b"'<f8'", b"'O'  "), "damaged"),
        ("a.csv", b"0,1.5,2.5,3.5\n1,2,3,4\n2,3,4,5\n3,4,5,6\n", "header row"),
        ("a.csv", b"x;y;z\n1,234.5;2;3\n", "thousands"),
        ("a.xyz", b"nan nan nan\n", "no valid points"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_themselves_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ScanError, match=f"{name}: .*{cause}"):
        read_scan(write(tmp_path / name, content), CAMERA)


@pytest.mark.parametrize("text", ["[]", "{", '{"fx": 1}', '{"width":1,"height":1,"fx":0,"fy":1,"ppx":0,"ppy":0}'])
def test_bad_camera_files(tmp_path, text):
    with pytest.raises(ScanError, match="camera.json: "):
        read_camera(write(tmp_path / "camera.json", text))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_damaged_files_give_finite_points_or_a_one_line_error(tmp_path):
    for name, content in itertools.islice(malformed.damaged_files(), 1500):
        try:
            assert np.isfinite(read_scan(write(tmp_path / name, content), CAMERA).points).all()
        except ScanError as error:
            assert name in str(error) and "\n" not in str(error)
