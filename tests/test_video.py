"""`read_frames` and live cameras."""

import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from facedi_tf import Camera, FacediError, ScanError, read_frames
from facedi_tf.video.frames import pixels_of
from tests import recordings

CAMERA = Camera(16, 12, 20.0, 21.0, 7.5, 5.5, 0.001, (0.125, -0.0625, 0, 0, 0))


def ramps(count=12):
    """The fourth has no readings."""
    ramp = np.arange(12 * 16).reshape(12, 16)
    return [((700 + 10 * index + ramp) * (index != 3)).astype(np.uint16) for index in range(count)]


@pytest.mark.parametrize("depth_scale", [0.001, 0.00025])
@pytest.mark.parametrize("kind", recordings.WRITERS)
def test_every_source_gives_the_same_frames_with_its_own_camera(kind, depth_scale, tmp_path):
    camera = replace(CAMERA, depth_scale=depth_scale)
    frames = list(read_frames(recordings.save(kind, tmp_path, ramps(), camera)))
    np.testing.assert_allclose([frame.depth for frame in frames], np.array(ramps()) * (1000 * depth_scale), atol=0.05)
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(12) / 30, atol=1e-4)
    assert {replace(frame.camera, depth_scale=0.001) for frame in frames} == {CAMERA}
    assert len({frame.source for frame in frames}) == 12


@pytest.mark.parametrize(
    "names",
    [
        ["f1", "f2", "F10", "f100"],
        ["take1.9", "take1.10", "take2.1"],
        ["1700000000.05", "1700000000.125", "1700000000.5", "1700000001.0"],
        ["frame-0", "frame-9", "frame-10"],
    ],
)
def test_a_folder_is_read_in_natural_order(names, tmp_path):
    recordings.save_camera(tmp_path, CAMERA)
    for name in names:
        Image.fromarray(ramps()[0]).save(tmp_path / f"{name}.png")
    assert [frame.source for frame in read_frames(tmp_path)] == [str(tmp_path / f"{name}.png") for name in names]


def test_a_pattern_leaves_out_the_colour_frames(tmp_path):
    recordings.folder(tmp_path, ramps(), CAMERA)
    Image.new("RGB", (16, 12)).save(tmp_path / "colour1.png")
    assert [frame.time for frame in read_frames(tmp_path / "f*.png", fps=2)] == [index / 2 for index in range(12)]


def test_a_stack_of_clouds_is_read(tmp_path):
    cloud = CAMERA.unproject(ramps()[0]).reshape(12, 16, 3)
    np.save(tmp_path / "clouds.npy", [cloud, np.full_like(cloud, np.nan)])
    assert [len(frame.points) for frame in read_frames(tmp_path / "clouds.npy", units="mm")] == [192, 0]


def test_a_damaged_frame_is_named_and_the_rest_can_be_read(tmp_path):
    recordings.folder(tmp_path, ramps(), CAMERA)
    (tmp_path / "f5.png").write_bytes(b"\x89PNG\r\n")
    with pytest.raises(ScanError, match="f5.png"):
        list(read_frames(tmp_path))
    errors = []
    assert len(list(read_frames(tmp_path, on_error=errors.append))) == 11
    assert [(error.source, error.code) for error in errors] == [(str(tmp_path / "f5.png"), "unreadable")]


@pytest.mark.parametrize("share", [0, 0.02, 0.6])
@pytest.mark.parametrize("kind", ["tiff", "npy", "ros1", "ros2_file", "mcap", "realsense"])
def test_a_recording_that_was_cut_short_does_not_end_quietly(kind, share, tmp_path):
    path = recordings.save(kind, tmp_path, ramps(5), CAMERA)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ScanError, match=path.name):
        list(read_frames(path))


def test_a_missing_or_empty_source_is_refused_at_once(tmp_path):
    with pytest.raises(ScanError, match="no such file"):
        read_frames(tmp_path / "walk")
    with pytest.raises(ScanError, match="holds no depth images"):
        read_frames(tmp_path)
    with pytest.raises(FacediError, match="fps"):
        read_frames(tmp_path, fps=0)


@pytest.mark.parametrize("kind", ["tiff", "npy", "ros1", "ros2"])
def test_a_long_recording_is_not_loaded_whole(kind, tmp_path):
    frames, camera = [np.full((240, 320), 900, np.uint16)] * 120, CAMERA.resized(320, 240)
    reading = read_frames(recordings.save(kind, tmp_path, frames, camera))
    next(reading)
    tracemalloc.start()
    count, peak = sum(1 for _ in reading), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 119 and peak < 30 * frames[0].nbytes


def test_a_bag_gives_its_own_depth_and_asks_when_it_has_two_cameras(tmp_path):
    one = ["/a/infra1/image_raw", "/a/aligned_depth_to_color/image_raw", "/a/depth/image_rect_raw"]
    assert next(read_frames(recordings.save("ros1", tmp_path, ramps(2), CAMERA, topics=one))).camera.distortion == ()
    bag = recordings.save("ros2", tmp_path, ramps(2), CAMERA, topics=[*one, "/b/depth/image_raw"])
    with pytest.raises(ScanError, match="several depth streams.*/a/depth/image_rect_raw, /b/depth/image_raw"):
        next(read_frames(bag))
    assert next(read_frames(bag, topic="b/depth/image_raw")).camera.distortion == CAMERA.distortion
    with pytest.raises(ScanError, match="no depth images on /c"):
        next(read_frames(bag, topic="/c"))


def test_a_bag_without_intrinsics_takes_a_camera(tmp_path):
    bag = recordings.save("ros1", tmp_path, [ramps()[0].astype(">u2")], CAMERA, info=False)
    with pytest.raises(ScanError, match="walk.bag: needs one camera_info"):
        next(read_frames(bag))
    np.testing.assert_array_equal(next(read_frames(bag, CAMERA)).depth, ramps()[0])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrealsense2", None)
    with pytest.raises(FacediError, match=r"pip install '.\[realsense\]'"):
        next(read_frames("realsense"))


@given(st.floats(-0.2, 0.2), st.floats(-0.005, 0.005))
def test_projecting_undoes_unprojecting(k1, p1):
    camera = replace(CAMERA, distortion=(k1, 0, p1, 0))
    pixels = pixels_of(camera.unproject(ramps()[0].astype(np.float32)), camera)
    np.testing.assert_allclose(pixels, np.argwhere(ramps()[0])[:, ::-1], atol=0.01)
