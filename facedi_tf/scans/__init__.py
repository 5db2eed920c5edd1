"""Scans, cameras and every file parser."""

from facedi_tf.scans.camera import Camera
from facedi_tf.scans.camera_files import camera_for, camera_places, read_camera, read_camera_bytes
from facedi_tf.scans.distortions import opencv_distortion
from facedi_tf.scans.grid import Grid
from facedi_tf.scans.named_cameras import CAMERA_NAMES, named_camera
from facedi_tf.scans.read import is_scan_file, read_scan, read_scan_bytes
from facedi_tf.scans.scan import Scan

__all__ = [
    "CAMERA_NAMES",
    "Camera",
    "Grid",
    "Scan",
    "camera_places",
    "camera_for",
    "is_scan_file",
    "named_camera",
    "opencv_distortion",
    "read_camera",
    "read_camera_bytes",
    "read_scan",
    "read_scan_bytes",
]
