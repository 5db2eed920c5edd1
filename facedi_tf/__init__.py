"""3D face recognition from depth cameras and scanners."""

from importlib import import_module
from typing import TYPE_CHECKING

from facedi_tf.errors import FacediError, ScanError

if TYPE_CHECKING:
    from facedi_tf.door import Gallery
    from facedi_tf.recognition import Embedding, Recognizer
    from facedi_tf.scans import Camera, Scan, read_scan
    from facedi_tf.video import read_frames

__all__ = [
    "Camera",
    "Embedding",
    "FacediError",
    "Gallery",
    "Recognizer",
    "Scan",
    "ScanError",
    "read_frames",
    "read_scan",
]

_HOMES = {
    "Gallery": "door",
    "Embedding": "recognition",
    "Recognizer": "recognition",
    "Camera": "scans",
    "Scan": "scans",
    "read_scan": "scans",
    "read_frames": "video",
}


def __getattr__(name: str) -> object:
    """On first use, so that a command is ready to report errors before NumPy and LiteRT load."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
