"""What the TFDS builders in `datasets/` have in common."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core import shuffle

from facedi_tf.corpora import Corpus, open_corpus
from facedi_tf.corpora.citations import REFERENCES
from facedi_tf.preprocessing import Preprocessing
from facedi_tf.training.examples import ARRAYS, TEXT, make_example

# Or looking a builder up by name asks Google Cloud Storage for the list of community datasets.
tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
# Or TFDS holds 1 GB of scans before it spills to disk. With `disable_shuffling` it would hold them all.
shuffle.MAX_MEM_BUFFER_SIZE = 16 << 20


class ScanBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One split, `scans`; protocols choose gallery and probes from it.

    With `use_beam`, examples are made on the Beam runner of the `DownloadConfig`. With
    `preprocessing`, each also holds the thesis's depth images.
    """

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: str | None = None

    def __init__(self, *, use_beam: bool = False, preprocessing: Preprocessing | None = None, **kwargs: Any) -> None:
        self._use_beam, self._preprocessing = use_beam, preprocessing
        super().__init__(**kwargs)

    @tfds.core.utils.classproperty
    @classmethod
    def code_path(cls) -> Path:
        """TFDS's own lookup fails for a namespace package that is installed as editable."""
        return tfds.core.Path(inspect.getfile(cls))

    def corpus(self, dl_manager: tfds.download.DownloadManager) -> Corpus:
        # The `manual_dir` property would refuse a missing folder first, without saying what belongs in it.
        return open_corpus(self.name, Path(dl_manager._manual_dir))

    def _info(self) -> tfds.core.DatasetInfo:
        features: dict[str, Any] = {name: tfds.features.Text() for name in TEXT}
        features["landmark_names"] = tfds.features.Sequence(tfds.features.Text())
        for name, (shape, kind) in ARRAYS.items():
            features[name] = tfds.features.Tensor(
                shape=shape, dtype=kind, encoding="bytes" if None in shape else "none"
            )
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            homepage=self.HOMEPAGE,
            citation=REFERENCES.get(self.name),
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {"scans": self._generate_examples(self.corpus(dl_manager))}

    def _generate_examples(self, corpus: Corpus) -> Any:
        make = partial(make_example, read=corpus.read, preprocessing=self._preprocessing)
        if self._use_beam:
            beam = tfds.core.lazy_imports.apache_beam
            return beam.Create(corpus.records) | beam.Map(make)
        return map(make, corpus.records)
