"""Streams of frames: folders, stacks, recordings and cameras."""

from facedi_tf.video.cameras import live
from facedi_tf.video.frames import depth_frame
from facedi_tf.video.read import read_frames

__all__ = ["depth_frame", "live", "read_frames"]
