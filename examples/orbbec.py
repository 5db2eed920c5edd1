"""A door on an Orbbec camera: `pip install pyorbbecsdk2`, then `python orbbec.py people.db`.

Any other camera works the same way: yield its frames as Scans, and hand that function to `live`.
"""

import sys
from collections.abc import Iterator

import numpy as np
from pyorbbecsdk import Config, Context, OBSensorType, Pipeline

from facedi_tf import Camera, Gallery, Scan
from facedi_tf.video import depth_frame, live


def orbbec() -> Iterator[Scan]:
    context = Context()
    context.enable_net_device_enumeration(False)  # USB cameras only
    pipeline, config = Pipeline(context.query_devices().get_device_by_index(0)), Config()
    profile = pipeline.get_stream_profile_list(OBSensorType.DEPTH_SENSOR).get_default_video_stream_profile()
    pinhole, lens = profile.get_intrinsic(), profile.get_distortion()
    intrinsics = (pinhole.width, pinhole.height, pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy)
    distortion = (lens.k1, lens.k2, lens.p1, lens.p2, lens.k3, lens.k4, lens.k5, lens.k6)
    config.enable_stream(profile)
    pipeline.start(config)
    try:
        while (frames := pipeline.wait_for_frames(5000)) is not None:
            if (frame := frames.get_depth_frame()) is not None:
                depth = np.frombuffer(frame.get_data(), np.uint16).reshape(frame.get_height(), frame.get_width())
                metres_per_unit = frame.get_depth_scale() / 1000
                yield depth_frame(depth, Camera(*intrinsics, metres_per_unit, distortion))
    finally:
        pipeline.stop()


with Gallery.open(sys.argv[1], create=False) as gallery:
    for visit in gallery.watch(live(orbbec)):
        print(visit.name or "a stranger", flush=True)
