"""The `frgc` TFDS dataset. Importing this package registers it."""

from facedi_datasets.frgc.builder import Frgc

__all__ = ["Frgc"]
