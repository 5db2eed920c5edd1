"""Cameras by name. These intrinsics are nominal: each unit's own differ by a percent or two."""

from facedi_tf.errors import ScanError
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.camera_fields import Size

_WIDE_D400 = {(848, 480): 424.0, (1280, 720): 640.0, (640, 480): 384.0}
# The focal length in pixels at each size of image, and the metres in a unit of depth.
_MAKES: dict[str, tuple[dict[Size, float], float]] = {
    "kinect-v1": ({(640, 480): 575.8}, 0.001),
    "kinect-v2": ({(512, 424): 365.5}, 0.001),
    "azure-kinect": ({(640, 576): 504.0}, 0.001),
    "orbbec-astra": ({(640, 480): 570.3}, 0.001),
    "realsense-d405": (_WIDE_D400, 0.0001),
    "realsense-d415": ({(1280, 720): 940.0, (848, 480): 624.0, (640, 480): 624.0}, 0.001),
    "realsense-d435": (_WIDE_D400, 0.001),
    "realsense-d455": (_WIDE_D400, 0.001),
    "realsense-l515": ({(1024, 768): 731.0}, 0.00025),
    "realsense-sr300": ({(640, 480): 475.0}, 0.000125),
}
_MIRRORED = {"kinect-v2"}  # by Microsoft's driver and by libfreenect2
_HANDS = ("", "-mirrored", "-unmirrored")
CAMERA_NAMES = frozenset(make + hand for make in _MAKES for hand in _HANDS)
LISTED = f"the named cameras are {', '.join(_MAKES)}"


def named_camera(name: str, size: Size | None = None) -> Camera:
    """In the mode that suits an image of this (width, height), which may lie on its side."""
    if name not in CAMERA_NAMES:
        raise ScanError(f"{name[:40]!r} is not a camera's name; {LISTED}")
    make = name.removesuffix("-mirrored").removesuffix("-unmirrored")
    is_mirrored = make in _MIRRORED if name == make else name.endswith("-mirrored")
    modes, depth_scale = _MAKES[make]
    cameras = [
        Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, depth_scale, mirrored=is_mirrored)
        for mode, focal in modes.items()
        for width, height in (mode, mode[::-1])
    ]
    return next((each for each in cameras if size and each.width * size[1] == each.height * size[0]), cameras[0])
