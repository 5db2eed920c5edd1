"""Live cameras: slow readers, pulled cables and stalls."""

import itertools
import logging
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from facedi_tf import Camera, FacediError, read_frames
from facedi_tf.video import depth_frame, live
from facedi_tf.video.cameras import NO_SIGNAL
from tests import recordings

CAMERA = Camera(16, 12, 20.0, 21.0, 7.5, 5.5, 0.001, (0.125, -0.0625, 0, 0, 0))


def test_a_slow_reader_loses_frames_and_not_time():
    made, closed = [], threading.Event()

    def camera():
        try:
            for index in itertools.count(1):
                time.sleep(0.002)
                made.append(index)
                yield depth_frame(np.full((12, 16), index, np.uint16), CAMERA)
        finally:
            closed.set()

    frames = live(camera)
    first = next(frames)
    while len(made) < 50:
        time.sleep(0.01)
    second = next(frames)
    assert second.depth[0, 0] >= 49 and second.time - first.time > 0.002 * (48 - first.depth[0, 0])
    frames.close()
    assert closed.wait(5)


@pytest.fixture
def camera(tmp_path, monkeypatch):
    """The maker's own pipeline, on a recording in place of a device, with faults that a test can switch on."""
    path = recordings.save("realsense", tmp_path, [np.full((12, 16), 700, np.uint16)] * 3, CAMERA)
    rs, test_is_over = sys.modules["pyrealsense2"], threading.Event()
    camera = SimpleNamespace(plugged_in=True, stalled=False, resets=0)

    def hardware_reset():
        if not camera.plugged_in:
            raise RuntimeError("No such device")
        camera.stalled, camera.resets = False, camera.resets + 1

    class Config(rs.config):
        def enable_device(self, serial):
            self.enable_device_from_file(str(path))

    class Context(rs.context):
        def query_devices(self):
            return [SimpleNamespace(get_info=lambda _: "1")] if camera.plugged_in else []

    class Pipeline(rs.pipeline):
        def start(self, config):
            sensor = super().start(config).get_device().first_depth_sensor
            device = SimpleNamespace(first_depth_sensor=sensor, hardware_reset=hardware_reset)
            return SimpleNamespace(get_device=lambda: device)

        def wait_for_frames(self, milliseconds):
            if camera.stalled or not camera.plugged_in:
                raise RuntimeError(f"Frame didn't arrive within {milliseconds}")
            return super().wait_for_frames(milliseconds)

        def stop(self):
            super().stop()
            if camera.stalled:
                test_is_over.wait()

    for name, stand_in in {"config": Config, "context": Context, "pipeline": Pipeline}.items():
        monkeypatch.setattr(rs, name, stand_in)
    yield camera
    test_is_over.set()


def test_a_stalled_camera_is_reset_though_it_will_not_stop(camera):
    with closing(read_frames("realsense")) as frames:
        next(frames)
        camera.stalled = True
        next(frame for frame in frames if frame.source == NO_SIGNAL)
        assert any(frame.source != NO_SIGNAL for frame in itertools.islice(frames, 10))
    assert camera.resets == 1


def test_an_unplugged_camera_is_waited_for(camera, caplog):
    frames = read_frames("realsense")
    before = next(frames)
    camera.plugged_in = False
    lost = next(frame for frame in frames if frame.source == NO_SIGNAL)
    camera.plugged_in = True
    after = next(frame for frame in frames if frame.source != NO_SIGNAL)
    frames.close()
    assert before.depth.any() and not lost.depth.any() and after.depth.any()
    assert before.time < lost.time < after.time and after.camera.distortion == CAMERA.distortion
    warnings = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert len(warnings) == 2 and "waiting for it" in warnings[0] and "is back" in warnings[1]


def test_a_camera_that_was_never_there_is_an_error(camera):
    with pytest.raises(FacediError, match="no RealSense camera 77 is connected; found 1"):
        next(read_frames("realsense:77"))
    camera.plugged_in = False
    with pytest.raises(FacediError, match="no RealSense camera is connected"):
        next(read_frames("realsense"))
