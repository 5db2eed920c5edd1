"""ROS bags as drivers really record them."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedi_tf import Camera, ScanError, read_frames
from facedi_tf.video import ros
from tests import recordings
from tests.recordings import camera_info, image

CAMERA = Camera(16, 12, 20.0, 21.0, 7.5, 5.5)
DEPTH = np.arange(700, 892, dtype=np.uint16).reshape(12, 16)
IMAGE, INFO = "/camera/depth/image_raw", "/camera/depth/camera_info"


@pytest.fixture
def played(tmp_path, monkeypatch):
    """In this process, which saves starting one for each bag."""
    writer = pytest.importorskip("rosbags.rosbag2").Writer(tmp_path / "bag", version=8)
    monkeypatch.setattr(ros, "guarded", lambda read, _: read())
    return lambda *moments, **options: list(read_frames(recordings.write_bag(writer, 2, moments), **options))


@pytest.mark.parametrize(
    ("depth", "others"),
    [
        ("/kinect2/sd/image_depth", ["/kinect2/sd/image_ir", "/kinect2/hd/image_depth_rect"]),
        ("/tof/distance_image", ["/tof/amplitude_image", "/tof/confidence_image"]),
        ("/depth_camera/depth/image_raw", ["/depth_camera/ir/image_raw"]),
        ("/camera/image_raw", ["/camera/image_ir"]),
        ("/a/aligned_depth_to_infra1/image_raw", ["/a/infra1/image_raw"]),
    ],
)
def test_infrared_is_not_taken_for_depth(played, depth, others):
    light = dict.fromkeys(others, image(DEPTH // 3))
    (frame,) = played(
        light | {depth: image(DEPTH), f"{depth.rpartition('/')[0]}/camera_info": camera_info(CAMERA)}, light
    )
    np.testing.assert_array_equal(frame.depth, DEPTH)


@pytest.mark.parametrize(
    ("topics", "cause"), [(["/c/image_ir"], "no depth images"), (["/c/one", "/c/two"], "choose a topic")]
)
def test_a_bag_whose_depth_is_in_doubt_is_refused(played, topics, cause):
    with pytest.raises(ScanError, match=cause):
        played(dict.fromkeys(topics, image(DEPTH)) | {"/c/camera_info": camera_info(CAMERA)})


@pytest.mark.parametrize("on_change_only", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_each_frame_has_the_intrinsics_of_its_moment(played, order, on_change_only):
    zoomed, padded = replace(CAMERA, fx=30.0), Camera(8, 4, 7.0, 7.0, 2.5, 1.5)
    cameras = [CAMERA, CAMERA, zoomed, zoomed, padded, padded, CAMERA]
    moments = []
    for before, camera in zip([None, *cameras], cameras, strict=False):
        sent = [(IMAGE, image(DEPTH[: camera.height, : camera.width])), (INFO, camera_info(camera))]
        moments.append(dict(sent[: 1 if on_change_only and camera == before else 2][::order]))
    assert [frame.camera for frame in played(*moments)] == cameras


@pytest.mark.parametrize("topic", [IMAGE, "/camera/depth/image_rect_raw"])
@pytest.mark.parametrize(
    "info",
    [
        camera_info(CAMERA, with_k=False),
        camera_info(CAMERA, with_p=False),
        camera_info(CAMERA.resized(32, 24), binning=2),
    ],
)
def test_either_matrix_will_do(played, topic, info):
    uncalibrated = camera_info(CAMERA, with_k=False, with_p=False)
    frames = played({topic: image(DEPTH), INFO: uncalibrated}, {topic: image(DEPTH), INFO: info})
    assert [frame.camera for frame in frames] == [CAMERA, CAMERA]


def test_an_uncalibrated_camera_is_named(played):
    with pytest.raises(ScanError, match="only zeros for K and P"):
        played({IMAGE: image(DEPTH), INFO: camera_info(CAMERA, with_k=False, with_p=False)})


@pytest.mark.parametrize("form", ["16UC1; png compressed ", "mono16; png compressed mono16", "png", "16UC1; tiff"])
def test_depth_on_a_compressed_topic(played, form):
    Image.fromarray(DEPTH).save(content := io.BytesIO(), "tiff" if "tiff" in form else "png")
    message = "CompressedImage", form, np.frombuffer(content.getvalue(), np.uint8)
    np.testing.assert_array_equal(played({f"{IMAGE}/compressed": message, INFO: camera_info(CAMERA)})[0].depth, DEPTH)


@pytest.mark.parametrize("unit_mm", [1, 1000])
def test_floats_in_metres_or_millimetres(played, unit_mm):
    (frame,) = played({IMAGE: image((DEPTH / unit_mm).astype(np.float32))}, camera="kinect-v1")
    np.testing.assert_allclose(frame.depth, DEPTH, atol=0.01)


def test_a_realsense_bag_whose_colour_outlasts_its_depth_is_whole():
    """pyrealsense2 2.55 recorded this one from its software device; later versions write only .db3."""
    pytest.importorskip("pyrealsense2", exc_type=ImportError)
    frames = read_frames(Path(__file__).parent / "recorded" / "colour_outlasts_depth.bag")
    assert [frame.depth[0, 0] for frame in frames] == [700, 710, 720, 730, 740]
