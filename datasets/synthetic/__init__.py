"""The `synthetic` TFDS dataset. Importing this package registers it."""

from facedi_datasets.synthetic.builder import Synthetic

__all__ = ["Synthetic"]
