"""Scans, cameras and every file parser."""

from facedi_tf.scans.camera import Camera, read_camera
from facedi_tf.scans.distortions import opencv_distortion
from facedi_tf.scans.read import is_scan_file, read_scan
from facedi_tf.scans.scan import Scan

__all__ = ["Camera", "Scan", "is_scan_file", "opencv_distortion", "read_camera", "read_scan"]
