"""A gallery at a door."""

from facedi_tf.door.gallery import Gallery

__all__ = ["Gallery"]
