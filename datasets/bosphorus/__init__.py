"""The `bosphorus` TFDS dataset. Importing this package registers it."""

from facedi_datasets.bosphorus.builder import Bosphorus

__all__ = ["Bosphorus"]
