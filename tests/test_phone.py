"""What an iPhone's apps export. These files follow public descriptions; none is from a phone."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facedi_tf import Camera, ScanError, read_frames, read_scan
from facedi_tf.scans import read_camera, read_scan_bytes
from tests import faces, recordings, scan_files
from tests.delivered import write
from tests.scan_files import usda, zipped

for module in ("lzfse", "OpenEXR", "pxr"):
    pytest.importorskip(module)

CAMERA = Camera(12, 16, 20.0, 21.0, 5.5, 7.25, 0.001)
FRAMES = [((400 + 10 * index + np.arange(192).reshape(16, 12)) * (index != 3)).astype(np.uint16) for index in range(12)]
SQUARE = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]]) + [10.0, 20.0, 30.0]


def unpacked(path, frames, camera):
    with zipfile.ZipFile(recordings.r3d(path, frames, camera)) as archive:
        archive.extractall(path / "me")
    return path / "me"


@pytest.mark.parametrize("save", [recordings.r3d, unpacked, recordings.exr_export])
def test_record3d_s_frames_come_in_order_with_the_depth_s_intrinsics(save, tmp_path):
    frames = list(read_frames(save(tmp_path, FRAMES, CAMERA)))
    np.testing.assert_allclose([frame.depth for frame in frames], FRAMES, atol=1e-3)
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(12) / 30)
    assert {frame.camera for frame in frames} == {replace(CAMERA, depth_scale=None)}


def test_newer_files_have_times_and_intrinsics_for_each_frame(tmp_path):
    newer = {"dw": 12, "dh": 16, "frameTimestamps": [7, 7.5], "perFrameIntrinsicCoeffs": [[40] * 4, [44] * 4]}
    export = recordings.exr_export(tmp_path, FRAMES[:2], CAMERA, **newer)
    assert [(frame.time, frame.camera.fx) for frame in read_frames(export)] == [(0, 20), (0.5, 22)]
    alone = read_scan(export / "depth" / "1.exr")
    assert alone.camera.fx == 22 and np.allclose(alone.depth, FRAMES[1])


def test_a_damaged_frame_is_named_and_the_rest_are_read(tmp_path):
    folder, errors = unpacked(tmp_path, FRAMES, CAMERA), []
    write(folder / "rgbd" / "5.depth", b"bvx2")
    assert len(list(read_frames(folder, on_error=errors.append))) == 11
    assert [error.source for error in errors] == [f"{folder}, frame 6"]


def test_a_grey_exr_is_depth_and_a_cut_one_is_refused():
    assert read_scan_bytes(scan_files.exr(FRAMES[0], "RGB"), "grey.exr", CAMERA).depth[0, 0] == 400
    with pytest.raises(ScanError, match="a.exr: is damaged"):
        read_scan_bytes(scan_files.exr(FRAMES[0])[:-30], "a.exr", CAMERA)


def test_a_usdz_s_stage_places_and_hides_its_meshes():
    scene = """#usda 1.0
        def "Head" (references = @parts/face.usda@</Face>) {
            double3 xformOp:translate = (100, 0, 0)
            float xformOp:rotateZ = 90
            uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateZ"]
        }
        def "Hidden" (references = @parts/face.usda@</Face>) {
            token visibility = "invisible"
        }
    """
    content = zipped({"scene.usda": scene, "parts/face.usda": "#usda 1.0\n" + usda(SQUARE, [[0, 1, 2, 3]])})
    expected = np.column_stack([100 - SQUARE[:, 1], SQUARE[:, 0], SQUARE[:, 2]])
    np.testing.assert_allclose(read_scan_bytes(content, "me.usdz", units="mm").points, expected, atol=1e-4)


def test_a_usdz_opens_no_file_that_it_names(tmp_path):
    other = write(tmp_path / "other.usda", "#usda 1.0\n" + usda(SQUARE, [[0, 1, 2]]))
    content = zipped({"scene.usda": f"#usda 1.0\n(subLayers = [@{other}@])\n"})
    with pytest.raises(ScanError, match="me.usdz: keeps a part in another file"):
        read_scan_bytes(content, "me.usdz")


def test_a_binary_usdz_gives_the_same_face_as_a_ply(tmp_path, recognizer):
    from pxr import Sdf, UsdUtils

    points, triangles = scan_files.grid_mesh(faces.scan(), step=2)
    (layer := Sdf.Layer.CreateAnonymous()).ImportFromString("#usda 1.0\n" + usda(points / 1000, triangles))
    layer.Export(str(tmp_path / "me.usdc"))
    UsdUtils.CreateNewUsdzPackage(str(tmp_path / "me.usdc"), str(tmp_path / "me.usdz"))
    expected = recognizer.embed(read_scan_bytes(scan_files.ply_binary(points, triangles), "me.ply"))
    assert recognizer.embed(read_scan(tmp_path / "me.usdz")) @ expected > 0.99


def test_a_real_video_enrols_from_one_export_and_is_named_in_the_other(data, tmp_path):
    video = data / "truedepth-video"
    frames = [np.array(Image.open(video / f"frame-{index}.png")) for index in range(45)]
    camera, gallery = read_camera(video / "camera.json"), tmp_path / "people.db"
    exports = [save(tmp_path, frames, camera, fps=15) for save in (recordings.r3d, recordings.exr_export)]
    assert faces.facedi("enroll", "Ada", exports[0], "--gallery", gallery).returncode == 0
    visits = faces.facedi("watch", exports[1], "--gallery", gallery, "--json").stdout.splitlines()
    assert [json.loads(visit)["name"] for visit in visits] == ["Ada"]
