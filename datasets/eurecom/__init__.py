"""The `eurecom` TFDS dataset. Importing this package registers it."""

from facedi_datasets.eurecom.builder import Eurecom

__all__ = ["Eurecom"]
