"""Descriptor images (the thesis) and hand-crafted feature vectors (the second paper)."""

from facedi_tf.descriptors.images import CHANNELS, descriptor_image, lbp3d, sigmoid_lbp3d

__all__ = ["CHANNELS", "descriptor_image", "lbp3d", "sigmoid_lbp3d"]
