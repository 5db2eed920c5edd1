from typing import Any

import tensorflow_datasets as tfds

from facedi_tf.corpora import Corpus, open_corpus
from facedi_tf.corpora.synthetic import SIZES
from facedi_tf.training.builder import ScanBuilder


class Synthetic(ScanBuilder):
    """Rendered people through simulated depth sensors. The default face model needs no download."""

    BUILDER_CONFIGS = [tfds.core.BuilderConfig(name=name, description=str(size)) for name, size in SIZES.items()]

    def __init__(self, *, face_model: str = "procedural", **kwargs: Any) -> None:
        self._face_model = face_model
        super().__init__(**kwargs)

    def corpus(self, dl_manager: tfds.download.DownloadManager) -> Corpus:
        return open_corpus(f"synthetic/{self.builder_config.name}", face_model=self._face_model)
