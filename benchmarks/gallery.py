import itertools
import sqlite3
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


def _once(name: str, work: Callable[[], object]) -> Row:
    start = time.perf_counter()
    work()
    return name, duration(1000 * (time.perf_counter() - start)), ""


def _first_search(path: Path, recognizer: Recognizer, probe: Evidence) -> None:
    with Gallery.open(path, recognizer) as gallery:
        gallery.identify(probe)


def _row_by_row(path: Path, query: np.ndarray) -> None:
    """What a first search costs without the index, as it did in format 1."""
    with closing(sqlite3.connect(path)) as db:
        cursor, blocks = db.execute("SELECT id, name, embedding FROM scans"), []
        while rows := cursor.fetchmany(4096):
            blocks.append(np.frombuffer(b"".join(row[2] for row in rows), "<f4").reshape(len(rows), -1) @ query)


def _stored_templates(path: Path) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    with closing(Store(path)) as store, store.transaction() as tables:
        templates = tables.fit().adaptation.adapted
        return templates(tables.people(range(tables.state.people))[1]), templates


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
            flat = faiss.IndexFlatIP(vectors.shape[1])
            flat.add(vectors)
            for probe in probes:
                _, nearest = flat.search(adapt(probe.template)[None], 5)
                assert [int(name) for name, _ in gallery.identify(probe).candidates] == nearest[0].tolist()

            first = partial(_first_search, path, recognizer, probes[0])
            rival = {"reading every row": partial(_row_by_row, path, queries[0])}
            yield versus(f"Open {count:,} and search them once", first, rival, 3)
            rival = {"FAISS flat, same results": partial(flat.search, adapt(probes[0].template)[None], 5)}
            yield versus(f"Search {count:,}", partial(gallery.identify, probes[0]), rival)
            yield timed(f"`identify` in {count:,}", partial(gallery.identify, scan()))
            yield timed(f"`names` of {count:,}", gallery.names, 1)
            enrolments[count] = _enrolling(gallery, queries)
        yield versus("`enroll` into 1,000", enrolments[1000], {"into 1,000,000": enrolments[1_000_000]})
        yield _once("`remove` from 1,000", partial(small.remove, "new 0"))
        yield _once("`remove` from 1,000,000", partial(large.remove, "new 0"))
