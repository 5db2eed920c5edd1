"""3D face recognition from depth cameras and scanners."""

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition import Gallery, Recognizer
from facedi_tf.scans import Camera, Scan, read_scan
from facedi_tf.video import read_frames

__all__ = ["Camera", "FacediError", "Gallery", "Recognizer", "Scan", "ScanError", "read_frames", "read_scan"]
