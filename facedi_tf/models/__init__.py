"""Keras models."""

from facedi_tf.models.cabnet import cabnet_c, cabnet_fe

__all__ = ["cabnet_c", "cabnet_fe"]
