"""Embeddings or scores that were computed elsewhere. docs/workbench.md gives the formats."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.protocol_files import LABELS, Finder
from facedi_tf.corpora.protocols import TABLE_SUFFIXES
from facedi_tf.errors import FacediError, ScanError, first_line
from facedi_tf.evaluation.embedding import Embedded
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.score_tables import SIDES, read_scores
from facedi_tf.recognition.scoring import Observation
from facedi_tf.scans.tables import Table, is_number, read_table

SUFFIXES = (*TABLE_SUFFIXES, ".npz")
_NOT_OF_THE_VECTOR = {"path", "subject", "person", "label", "id", "index", "row", "unnamed_0", "role", "fold", *LABELS}


def read_results(path: Path, corpus: Corpus, split: Split) -> Results:
    try:
        results = _read(path, corpus, split)
    except (ScanError, OSError, LookupError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "cause", error)
        raise FacediError(f"{path}: {cause}") from None
    return replace(results, facts={"file": str(path)} | results.facts)


def _read(path: Path, corpus: Corpus, split: Split) -> Results:
    if path.suffix.lower() == ".npz":
        finder, (names, vectors) = Finder(corpus), _arrays(path)
        return _of_vectors(path, [corpus.records[finder.place(name)] for name in names], vectors, split)
    table = read_table(path, *map(set, SIDES), {"path"})
    if sides := next((sides for sides in SIDES if set(sides) <= set(table.names)), None):
        scores, failed = read_scores(table, sides, corpus, split)
        return Results({path.stem: scores}, {r.key: f"{r.key}: {path} has no scores for it" for r in failed})
    records = [corpus.records[place] for place in Finder(corpus).places(table, "path")]
    return _of_vectors(path, records, _vectors(table), split)


def unit_frame(vector: object) -> Observation:
    """Raises `ScanError` for None, NaN or zeros, which is how a method says that a scan failed."""
    values = np.asarray(np.nan if vector is None else vector, np.float64).ravel()
    length = np.linalg.norm(values)
    if not 0 < length < np.inf:
        raise ScanError("the method gave no vector for it")
    return Observation((values / length).astype(np.float32))


def _arrays(path: Path) -> tuple[list[str], np.ndarray]:
    try:
        with np.load(path) as saved:
            names, vectors = saved["paths"].astype(str).tolist(), saved["embeddings"].astype(np.float64)
    except OSError:
        raise
    except Exception as error:  # a missing array, or whatever zipfile and NumPy make of a damaged file
        raise ScanError(f"needs plain arrays named paths and embeddings ({first_line(error)})") from None
    if vectors.ndim != 2 or np.ndim(names) != 1 or len(vectors) != len(names):
        raise ScanError(f"needs one row of embeddings for each of its paths, got {vectors.shape}")
    return names, vectors


def _vectors(table: Table) -> np.ndarray:
    """Columns of numbers, wherever they stand; a cosine does not depend on their order."""
    columns = [name for name in table.names if name not in _NOT_OF_THE_VECTOR and any(map(is_number, table[name]))]
    unnumbered = [name for name in columns if not re.search(r"\d", name)]
    if 0 < len(unnumbered) < len(columns):
        raise ScanError(f"has a column {unnumbered[0]} beside numbered ones; number it as one of them, or remove it")
    if len(columns) < 2:
        raise ScanError("needs two or more named columns of numbers for the vector")
    return np.column_stack([table.numbers(name) for name in columns])


def _of_vectors(path: Path, records: list[Record], vectors: np.ndarray, split: Split) -> Results:
    given: dict[str, np.ndarray] = {}
    for record, vector in zip(records, vectors, strict=True):
        if not np.array_equal(given.setdefault(record.key, vector), vector, equal_nan=True):
            raise ScanError(f"gives {record.key!r} two different vectors")
    frames, failures = {}, {}
    for record in split.gallery + split.probes:
        try:
            frames[record.key] = unit_frame(given.get(record.key))
        except ScanError:
            failures[record.key] = f"{record.key}: {path} has no vector for it"
    if not frames:
        raise ScanError("has no vector for any scan of this protocol")
    facts = {"dimensions": vectors.shape[1]}
    return Results({path.stem: Embedded(split, frames, failures).scores()}, failures, facts=facts)
