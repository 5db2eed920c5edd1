"""The `rap3df` TFDS dataset. Importing this package registers it."""

from facedi_datasets.rap3df.builder import Rap3df

__all__ = ["Rap3df"]
