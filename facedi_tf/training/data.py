"""A dataset through TFDS, and cached `tf.data` maps of NumPy code over it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tqdm import tqdm

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Corpus, Record
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.evaluation.embedding import angles_of
from facedi_tf.evaluation.leaks import marks_of
from facedi_tf.files import replacing
from facedi_tf.preprocessing import Preprocessing
from facedi_tf.training import cluster
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.config import Config
from facedi_tf.training.examples import ARRAYS, Example


class Mapped(NamedTuple):
    """A function's result for each record, as (records, copies, ...), where the copies are augmentations."""

    records: Sequence[Record]
    values: np.ndarray
    failures: dict[str, str]
    name: str  # a digest of all that went in

    @property
    def usable(self) -> np.ndarray:
        return np.array([record.key not in self.failures for record in self.records], bool)

    @property
    def subjects(self) -> list[str]:
        return [record.subject for record in self.records]

    @property
    def flat(self) -> np.ndarray:
        """Every copy of every record."""
        return self.values.reshape(-1, *self.values.shape[2:])

    def for_training(self, people: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Every copy of the usable records, and the index of each one's person."""
        number = {person: index for index, person in enumerate(people)}
        labels = np.array([number[subject] for subject in self.subjects], np.int32)[self.usable]
        if len(set(labels)) < 2:
            first = next(iter(self.failures.values()), "none")
            raise FacediError(f"fewer than two people have a usable scan; the first failure: {first}")
        values = self.values if self.usable.all() else self.values[self.usable]
        return values.reshape(-1, *values.shape[2:]), np.repeat(labels, values.shape[1])


class Dataset:
    """With `preprocessing`, Beam's workers fit the depth images as well."""

    def __init__(
        self, corpus: Corpus, folder: Path | None, config: Config, preprocessing: Preprocessing | None = None
    ) -> None:
        self.corpus, self._folder, self._config = corpus, folder, config
        self._preprocessing = preprocessing if config.beam_options else None
        # Workers share a cache folder, but would race to write the same files.
        self._cache = config.cache / cluster.worker_name()
        readers = ("scans", "corpora", "training/examples.py", *["synthesis"] * corpus.synthetic)
        self._name = digest(corpus.fingerprint(), code_in(*readers))
        # What is computed from a scan also depends on the shipped model, which finds its face.
        self._steps = digest(code_in("preprocessing", "descriptors", "recognition"), Bundle.load().fingerprint)

    @cached_property
    def builder(self) -> tfds.core.DatasetBuilder:
        config, kind = self._config, self.corpus.name.partition("/")[0]
        import_module(f"facedi_datasets.{kind}")
        options = {"face_model": config.face_model} if self.corpus.synthetic else {}
        download = tfds.download.DownloadConfig(manual_dir=self._folder and str(self._folder), try_download_gcs=False)
        preprocessing = self._preprocessing
        if config.beam_options:
            download.beam_options = tfds.core.lazy_imports.apache_beam.options.pipeline_options.PipelineOptions(
                list(config.beam_options)
            )
        data_dir = (
            self._cache
            / "tfds"
            / digest(self._name, preprocessing and (preprocessing, self._steps), bool(config.beam_options))
        )
        builder = tfds.builder(
            self.corpus.name,
            data_dir=data_dir,
            use_beam=bool(config.beam_options),
            preprocessing=preprocessing,
            **options,
        )
        with redirect_stdout(None):  # TFDS announces a download, though there is none
            builder.download_and_prepare(download_config=download)
        return builder

    def marks(self, records: Sequence[Record]) -> dict[str, str]:
        return self._remembered(marks_of, records)

    def angles(self, records: Sequence[Record]) -> dict[str, float]:
        return self._remembered(angles_of, records)

    def _remembered(self, measure: Callable[[Corpus, Sequence[Record]], Any], records: Sequence[Record]) -> Any:
        name = digest(self._name, self._steps, measure.__name__, [record.key for record in records])
        if not (path := self._cache / "arrays" / f"{name}.json").exists():
            self._config.make_cache()
            with replacing(path) as partial:
                partial.write_text(json.dumps(measure(self.corpus, records)), "utf-8")
        return json.loads(path.read_bytes())

    def map(
        self,
        title: str,
        function: Callable[[Example], np.ndarray],
        records: Sequence[Record],
        like: np.ndarray,
        *settings: object,
    ) -> Mapped:
        """Run `function` on each record's example, on every core. Its results are shaped `like` that array.

        They are kept on disk under a digest of `title` and `settings`, so nothing is computed twice.
        """
        name = digest(self._name, self._steps, title, like.shape, settings, [record.key for record in records])
        rows = {record.key.encode(): row for row, record in enumerate(records)}

        def results() -> Iterator[tuple[int, np.ndarray, bytes]]:
            return ((rows[key], value, error) for key, value, error in self._results(function, list(rows), like))

        return self._cached(title, name, records, like, results)

    def remap(
        self, title: str, function: Callable[[np.ndarray], np.ndarray], source: Mapped, *settings: object
    ) -> Mapped:
        """As `map`, over an earlier map's results."""
        like = function(source.values[0])

        def results() -> Iterator[tuple[int, np.ndarray, bytes]]:
            def mapped(row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, bytes]:
                return row, tf.numpy_function(lambda index: function(source.values[index]), [row], like.dtype), b""

            return tf.data.Dataset.range(len(source.records)).map(mapped, tf.data.AUTOTUNE).as_numpy_iterator()

        name = digest(source.name, title, settings)
        return self._cached(title, name, source.records, like, results)._replace(failures=source.failures)

    def _cached(
        self, title: str, name: str, records: Sequence[Record], like: np.ndarray, results: Callable[[], Iterator]
    ) -> Mapped:
        path = self._cache / "arrays" / f"{name}.npy"
        if not path.exists():
            failures = {}
            # Written as a file and not through a memory map, where a full disk would kill the process.
            with replacing(path) as partial, partial.open("wb") as file:
                header = {"descr": like.dtype.str, "fortran_order": False, "shape": (len(records), *like.shape)}
                np.lib.format.write_array_header_1_0(file, header)
                start = file.tell()
                for row, value, error in tqdm(results(), title, len(records), unit="scan", delay=2):
                    file.seek(start + int(row) * like.nbytes)
                    file.write(value.tobytes())
                    if error:
                        failures[records[row].key] = error.decode()
                path.with_suffix(".json").write_text(json.dumps(failures), "utf-8")
        return Mapped(records, np.load(path, mmap_mode="r"), json.loads(path.with_suffix(".json").read_bytes()), name)

    def _results(self, function: Callable[[Example], np.ndarray], keys: list[bytes], like: np.ndarray) -> Iterator:
        def attempt(key: bytes, error: bytes, *arrays: np.ndarray) -> tuple[np.ndarray, str]:
            try:
                return function(dict(zip(ARRAYS, arrays, strict=True), error=error.decode())).astype(like.dtype), ""
            except ScanError as failure:
                return np.zeros_like(like), str(failure) if error else f"{key.decode()}: {failure}"

        def mapped(example: Example) -> tuple[tf.Tensor, ...]:
            inputs = [example[name] for name in ("key", "error", *ARRAYS)]
            return example["key"], *tf.numpy_function(attempt, inputs, (like.dtype, tf.string))

        wanted = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, [1] * len(keys)), 0)
        examples = self.builder.as_dataset("scans", read_config=tfds.ReadConfig(try_autocache=False))
        examples = examples.filter(lambda example: wanted.lookup(example["key"]) == 1)
        return examples.map(mapped, tf.data.AUTOTUNE, deterministic=False).as_numpy_iterator()
