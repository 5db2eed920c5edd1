"""The `folder` TFDS dataset. Importing this package registers it."""

from facedi_datasets.folder.builder import Folder

__all__ = ["Folder"]
