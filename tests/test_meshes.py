"""Clouds and meshes as real tools write them."""

import base64
import gzip
import io
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from facedi_tf import Scan, ScanError
from facedi_tf.scans import glb, limits, obj, ply, read_scan_bytes, vrml
from facedi_tf.scans.meshes import samples
from facedi_tf.scans.surfaces import as_scanned
from facedi_tf.scans.visibility import without_hidden
from tests import faces, scan_files

seeds = st.integers(0, 2**32 - 1)
POINTS = np.random.default_rng(0).uniform([-90, -110, -800], [90, 110, -700], (40, 3)).round(2)
polygon_lists = st.lists(st.lists(st.integers(0, 39), min_size=3, max_size=6), min_size=1, max_size=9)


def fanned(polygons):
    return [[p[0], p[i], p[i + 1]] for p in polygons for i in range(1, len(p) - 1)]


def rows(form):
    return "".join(form % tuple(point) + "\n" for point in POINTS)


def pcd(header, body, encoding="ascii"):
    return f"{header}\nWIDTH 8\nHEIGHT 5\nDATA {encoding}\n".encode() + (body.encode() if encoding == "ascii" else body)


def padded_pcd():
    table = np.zeros(40, "u1,<f8,<f8,<f8,3u1,<f4")
    table["f1"], table["f2"], table["f3"] = POINTS.T
    header = "FIELDS _ x y z _ rgb\nSIZE 1 8 8 8 1 4\nTYPE U F F F U F\nCOUNT 1 1 1 1 3 1"
    return pcd(header, table.tobytes() + bytes(4000), "binary")


AS_WRITTEN = {
    "pcl.ply": scan_files.ply_binary(POINTS).replace(b"end_header", b"element face 0\nend_header") + b"\n",
    "windows.ply": scan_files.ply_ascii(POINTS).replace(b"\n", b"\r\n\r\n"),
    "version_5.pcd": pcd("VERSION .5\nCOLUMNS x y z", rows("%f   %f\t%f ")),
    "histogram.pcd": pcd("FIELDS fpfh x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 2 1 1 1", rows("0 1 %f %f %f")),
    "padded.pcd": padded_pcd(),
    "cloudcompare.xyz": f"//X Y Z\n40\n{rows('%f %f %f')}".encode(),
    "depth_0001.txt": rows("%f %f %f").encode(),
    "colours.obj": ("\ufeff" + rows("v  %f %f %f 1 0 0 # red\r\nvn 0 0 1")).encode(),
}


@pytest.mark.parametrize("name", AS_WRITTEN)
def test_files_as_tools_write_them(name):
    np.testing.assert_allclose(read_scan_bytes(AS_WRITTEN[name], name).points, POINTS, atol=1e-3)


def test_whole_millimetres_are_not_taken_for_eurecom_s_pixels():
    scan = read_scan_bytes(rows("%.0f %.0f %.0f").encode(), "depth_0001.txt")
    np.testing.assert_allclose(scan.points, POINTS, atol=0.51)


@given(polygon_lists, st.sampled_from(["ascii", "binary_little_endian", "binary_big_endian"]))
def test_ply_polygons_of_any_size(polygons, encoding):
    points, triangles = ply.read_ply(io.BytesIO(scan_files.ply_polygons(POINTS, polygons, encoding)))
    assert np.array_equal(points, POINTS) and triangles.tolist() == fanned(polygons)


@given(polygon_lists, st.sampled_from(["%d", "%d/1", "%d//2", "%d/1/2"]), st.booleans(), st.integers(20, 400))
def test_obj_polygons_of_any_size_across_blocks(polygons, corner, relative, block_bytes):
    lines = "".join("f " + " ".join(corner % (i - 40 if relative else i + 1) for i in p) + "\n" for p in polygons)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_BYTES", block_bytes)
        points, triangles = obj.read_obj(io.BytesIO((rows("v %f %f %f") + lines + "v 1 2 3").encode()))
    assert np.allclose(points[:-1], POINTS) and triangles.tolist() == fanned(polygons)


@given(polygon_lists, seeds, st.sampled_from([1, 2]), st.sampled_from([bytes, gzip.compress]))
def test_vrml_polygons_lie_where_their_transform_puts_them(polygons, seed, version, packed):
    turn = Rotation.random(random_state=seed)
    axis = " ".join(map(str, [*turn.as_rotvec(), turn.magnitude()]))
    transform = f"translation 4 5 6 rotation {axis} center 1 0 0 {'scale' if version == 2 else 'scaleFactor'} 1 2 3"
    corners = ", -1, ".join(" ".join(map(str, polygon)) for polygon in polygons).encode()
    content = scan_files.vrml(POINTS, (), version, transform).replace(b"coordIndex [", b"coordIndex [" + corners)
    points, triangles = vrml.read_vrml(io.BytesIO(packed(content)))
    np.testing.assert_allclose(points, turn.apply((POINTS - [1, 0, 0]) * [1, 2, 3]) + [5, 5, 6], atol=1e-6)
    assert triangles.tolist() == fanned(polygons)


def test_a_quantised_glb_has_its_true_size():
    np.testing.assert_allclose(
        read_scan_bytes(scan_files.quantised_glb(POINTS / 1000), "a.glb").points, POINTS, atol=0.01
    )


@given(seeds, st.booleans())
def test_a_glb_s_nodes_place_its_mesh(seed, skinned):
    turn, outer = Rotation.random(random_state=seed), np.eye(4)
    outer[:3] = np.random.default_rng(seed).normal(size=(3, 4))

    def edit(document, content):
        inner = {"rotation": turn.as_quat().tolist(), "scale": [1, 2, 3], "translation": [4, 5, 6]}
        shown = {"mesh": 0} | ({"skin": 0, "scale": [9, 9, 9]} if skinned else {})
        document["nodes"] = [{"matrix": outer.T.ravel().tolist(), "children": [1]}, inner | {"children": [2]}, shown]
        document["nodes"].append({"mesh": 0})  # in no scene
        document["skins"] = [{"joints": [1]}]
        document["buffers"][0]["uri"] = "data:application/octet-stream;base64," + base64.b64encode(content).decode()

    expected = (turn.apply(POINTS * [1, 2, 3]) + [4, 5, 6]) @ outer[:3, :3].T + outer[:3, 3]
    np.testing.assert_allclose(glb.read_glb(io.BytesIO(scan_files.glb(POINTS, edit=edit))).points, expected, atol=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "Draco"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "meshopt"),
        ({"buffers": [{"uri": "points.bin"}]}, "another file"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "two parents"),
    ],
)
def test_a_glb_that_cannot_be_read_says_why(change, cause):
    with pytest.raises(ScanError, match=cause):
        read_scan_bytes(scan_files.glb(POINTS, edit=lambda document, _: document.update(change)), "a.glb")


def test_a_binary_stl_may_start_with_solid():
    content = scan_files.stl(POINTS, [[0, 1, 2]])
    assert len(read_scan_bytes(b"solid".ljust(80) + content[80:], "a.stl").points) > 3
    with pytest.raises(ScanError, match="cut short"):
        read_scan_bytes(content[:80] + struct.pack("<I", 2) + content[84:], "a.stl")


@pytest.mark.parametrize(
    ("name", "row"), [("a.csv", b"1,2,3\n"), ("a.obj", b"v 1 2 3\n"), ("m.csv", b"7," * 99 + b"7\n")]
)
def test_text_over_the_limit_is_refused_in_little_memory(name, row):
    content = row * (limits.POINTS * 11 // 10 // (100 if name == "m.csv" else 1))
    tracemalloc.start()
    with pytest.raises(ScanError, match="limit"):
        read_scan_bytes(content, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_running_out_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(ply, "_header", lambda file: bytes(1 << 60))
    with pytest.raises(MemoryError):
        read_scan_bytes(AS_WRITTEN["pcl.ply"], "a.ply")


def test_surfaces_inside_a_head_are_dropped(recognizer):
    outer = recognizer.analyse(Scan.from_points(faces.shot().points + [0, 0, 700]))
    assert without_hidden(outer.scan, outer.pose, outer.nose_tip) is outer.scan
    skin = outer.scan.points
    near = skin[np.linalg.norm(skin - outer.nose_tip, axis=1) < 70]
    centre = outer.nose_tip - [0, 0, 110]
    whole = Scan.from_points(np.concatenate([skin, *(centre + (near - centre) * share for share in (0.92, 0.8))]))
    kept = without_hidden(whole, outer.pose, outer.nose_tip)
    assert np.mean(KDTree(skin).query(kept.points)[0] > 0.01) < 0.02 and len(kept.points) > 0.97 * len(skin)


def test_an_uneven_sparse_cloud_is_filled_and_a_camera_s_is_not(recognizer):
    grid = recognizer.analyse(Scan.from_points(faces.shot(finest_pixel=3.3).points))
    assert as_scanned(grid.scan, grid.pose, grid.nose_tip) is grid.scan
    dense = recognizer.analyse(Scan.from_points(faces.shot(finest_pixel=1.0).points))
    sparse = Scan(dense.scan.points[np.random.default_rng(0).random(len(dense.scan.points)) < 0.07])
    filled = as_scanned(sparse, dense.pose, dense.nose_tip)
    face = dense.scan.points[np.linalg.norm(dense.scan.points - dense.nose_tip, axis=1) < 70]
    before, after = (KDTree(scan.points).query(face)[0].mean() for scan in (sparse, filled))
    assert after < 1 < before / 2


def test_a_modelled_head_matches_a_scan_of_itself(recognizer, data):
    model = np.load(data / "face-model" / "ict_facekit_light.npz")
    points, triangles = model["mean"] + 2 * model["identity"][:9].sum(0), model["triangles"]
    seen = Scan.from_points(samples(points[triangles], 2)).points
    pixels = np.unique(seen[:, :2] // 1.5 @ [1000, 1], return_inverse=True)[1]
    np.maximum.at(front := np.full(pixels.max() + 1, -np.inf), pixels, seen[:, 2])
    expected = recognizer.embed(Scan.from_points(seen[seen[:, 2] == front[pixels]]))
    for content in (scan_files.ply_binary(points, triangles), scan_files.ply_binary(points)):
        assert recognizer.embed(read_scan_bytes(content, "head.ply")) @ expected > 0.9
