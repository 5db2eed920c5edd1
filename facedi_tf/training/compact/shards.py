"""Examples rendered on every core and kept on disk in shards, so an interrupted run carries on."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import joblib
import numpy as np
from tqdm import tqdm

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.files import replacing
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.sources import load_face_model

Examples = Callable[[FaceModel, LiteModel, np.random.Generator], Iterator[Arrays]]
_MOST_SHARDS, _SMALLEST_SHARD = 40, 50


def rendered(
    examples: Examples, count: int, face_model: str, graph: Path, folder: Path, seed: int, size: int | None = None
) -> Arrays:
    """With a fixed `size` of shard, a larger count keeps what a smaller one rendered."""
    folder.mkdir(parents=True, exist_ok=True)
    size = min(count, size or max(_SMALLEST_SHARD, count // _MOST_SHARDS))
    paths = [folder / f"{index:05d}.npz" for index in range(count // size)]
    missing = [path for path in paths if not path.exists()]
    jobs = (joblib.delayed(_write)(examples, size, face_model, graph, path, seed) for path in missing)
    finished = joblib.Parallel(n_jobs=-1 if len(missing) > 1 else 1, return_as="generator_unordered")(jobs)
    list(tqdm(finished, f"rendering {folder.name}", len(paths), initial=len(paths) - len(missing), unit="shard"))

    arrays: Arrays = {}
    for index, path in enumerate(paths):
        for name, values in np.load(path).items():
            if name not in arrays:
                arrays[name] = np.empty((size * len(paths), *values.shape[1:]), values.dtype)
            arrays[name][index * size : (index + 1) * size] = values
    return arrays


@lru_cache(maxsize=1)
def _lite(content: bytes) -> LiteModel:
    return LiteModel(content)


def _write(examples: Examples, size: int, face_model: str, graph: Path, path: Path, seed: int) -> None:
    rng = np.random.default_rng([seed, zlib.crc32(path.parent.name.encode()), int(path.stem)])
    rows = list(itertools.islice(examples(load_face_model(face_model), _lite(graph.read_bytes()), rng), size))
    with replacing(path) as partial:
        np.savez(partial, allow_pickle=False, **{name: np.stack([row[name] for row in rows]) for name in rows[0]})
