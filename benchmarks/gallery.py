import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from benchmarks.timing import Row, duration, timed, versus
from facedi_tf import Gallery, Recognizer
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.scoring import Evidence, Observation
from tests.faces import scan
from tests.galleries import fill, unit_vectors

_QUERIES = 20
_FAISS_KINDS = ("Flat", "SQ8,RFlat", "SQ4,RFlat", "PQ64x4fs,RFlat", "PQ32x4fs,RFlat")


def _once(name: str, work: Callable[[], object]) -> Row:
    start = time.perf_counter()
    work()
    return name, duration(1000 * (time.perf_counter() - start)), ""


def _first_search(path: Path, recognizer: Recognizer, probe: Evidence) -> None:
    with Gallery.open(path, recognizer) as gallery:
        gallery.identify(probe)


def _faiss_indexes(vectors: np.ndarray, queries: np.ndarray) -> dict[str, faiss.Index]:
    """Those that give every query's best match. The compressed ones check their shortlist in float32, as we do."""
    indexes = {}
    for kind in _FAISS_KINDS:
        index = indexes[kind] = faiss.index_factory(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        index.train(vectors[:20_000])
        index.add(vectors)
        if "RFlat" in kind:
            index.k_factor = 100
    best = {kind: index.search(queries, 1)[1] for kind, index in indexes.items()}
    return {kind: index for kind, index in indexes.items() if (best[kind] == best["Flat"]).all()}


def _stored_templates(path: Path) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    with closing(Store(path)) as store, store.transaction() as tables:
        templates = tables.fit().adaptation.adapted
        return templates(tables.templates(range(tables.state.people))[1]), templates


def _enrolling(gallery: Gallery, vectors: np.ndarray) -> Callable[[], object]:
    """Each call analyses a scan, and enrols a face that the gallery has not seen under a new name."""
    numbers = itertools.count()

    def enrol() -> object:
        face, number = gallery.recognizer.analyse(scan()), next(numbers)
        return gallery.enroll(f"new {number}", replace(face, embedding=vectors[number]))

    return enrol


def rows(folder: Path) -> Iterator[Row]:
    recognizer, enrolments = Recognizer.load(), {}
    queries = unit_vectors(1, _QUERIES, recognizer)
    probes = [Evidence([Observation(query)]) for query in queries]
    with Gallery.open(folder / "1000.db") as small, Gallery.open(folder / "1000000.db") as large:
        for count, gallery in ((1000, small), (1_000_000, large)):
            path, vectors = folder / f"{count}.db", unit_vectors(0, count, recognizer)
            fill(path, {str(row): [Observation(vector)] for row, vector in enumerate(vectors)})
            vectors, adapt = _stored_templates(path)
            indexes = _faiss_indexes(vectors, adapt(np.array([probe.template for probe in probes])))
            for probe in probes:
                _, nearest = indexes["Flat"].search(adapt(probe.template)[None], 5)
                assert [int(name) for name, _ in gallery.identify(probe).candidates] == nearest[0].tolist()

            yield timed(f"Open {count:,} and search them once", partial(_first_search, path, recognizer, probes[0]), 3)
            query = adapt(probes[0].template)[None]
            rivals = {f"FAISS {kind}": partial(index.search, query, 1) for kind, index in indexes.items()}
            yield versus(f"Search {count:,}", partial(gallery.identify, probes[0]), rivals)
            yield timed(f"`identify` in {count:,}", partial(gallery.identify, scan()))
            yield timed(f"`names` of {count:,}", gallery.names, 1)
            enrolments[count] = _enrolling(gallery, queries)
        yield versus("`enroll` into 1,000", enrolments[1000], {"into 1,000,000": enrolments[1_000_000]})
        yield _once("`remove` from 1,000", partial(small.remove, "new 0"))
        yield _once("`remove` from 1,000,000", partial(large.remove, "new 0"))
