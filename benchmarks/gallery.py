import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from benchmarks.timing import Row, duration, timed, versus
from facedi_tf import Gallery
from facedi_tf.recognition.index import Index
from facedi_tf.recognition.store import Store
from tests.faces import scan


def _once(name: str, work: partial) -> Row:
    start = time.perf_counter()
    work()
    return name, duration(1000 * (time.perf_counter() - start)), ""


def rows(folder: Path) -> Iterator[Row]:
    for count in (1000, 1_000_000):
        vectors = np.random.default_rng(0).standard_normal((count + 20, 128), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors, queries = vectors[:count], vectors[count:]
        with Gallery.open(folder / f"{count}.db") as gallery:
            store = Store(folder / f"{count}.db")
            store.add((str(row), vector) for row, vector in enumerate(vectors))
            index, flat = Index(store), faiss.IndexFlatIP(128)
            flat.add(vectors)
            yield _once(f"First search of {count:,}, which loads them", partial(index.search, queries[0], 5))
            for query in queries:
                assert [int(name) for name, _ in index.search(query, 5)[0]] == flat.search(query[None], 5)[1][
                    0
                ].tolist()
            rival = {"FAISS flat, same results": partial(flat.search, queries[:1], 5)}
            yield versus(f"Search {count:,}", partial(index.search, queries[0], 5), rival)
            yield timed(f"`enroll` into {count:,}", partial(gallery.enroll, "Ada", scan()), 15)
            yield timed(f"`identify` in {count:,}", partial(gallery.identify, scan()))
            yield timed(f"`names` of {count:,}", gallery.names, 1)
            yield _once(f"`remove` from {count:,}", partial(gallery.remove, "Ada"))
            store.close()
