"""Embeddings or scores that were computed elsewhere. docs/workbench.md gives the formats."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.protocols import Finder
from facedi_tf.errors import FacediError, ScanError, first_line
from facedi_tf.evaluation.embedding import Embedded
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores
from facedi_tf.recognition.scoring import Observation
from facedi_tf.scans import tables

SUFFIXES = (".csv", ".tsv", ".txt", ".npz")
_SIGNS = {"score": 1, "distance": -1}
Rows = list[dict[str, str]]


def read_results(path: Path, corpus: Corpus, split: Split) -> Results:
    finder = Finder(corpus, path)
    try:
        if path.suffix.lower() == ".npz":
            return _of_vectors(path, *_arrays(path), finder, split)
        if _has_columns(path, {"probe", "gallery"}):
            return _of_scores(path, tables.read_rows(path, {"probe", "gallery"}), finder, split)
        if _has_columns(path, {"path"}):
            return _of_vectors(path, *_table(path), finder, split)
        raise ScanError("needs a header row: `path` and then a vector's columns, or `probe`, `gallery` and `score`")
    except (ScanError, OSError) as error:
        raise FacediError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def unit_frame(vector: object) -> Observation:
    """Raises `ScanError` for None, NaN or zeros, which is how a method says that a scan failed."""
    values = np.asarray(np.nan if vector is None else vector, np.float64).ravel()
    length = np.linalg.norm(values)
    if not 0 < length < np.inf:
        raise ScanError("the method gave no vector for it")
    return Observation((values / length).astype(np.float32))


def _top(path: Path) -> list[str]:
    with path.open("rb") as file:
        return tables.filled_lines(next(tables.decoded(file), ""))


def _has_columns(path: Path, names: set[str]) -> bool:
    return tables.header(_top(path), names) is not None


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


def _table(path: Path) -> tuple[list[str], np.ndarray]:
    """The vector is the columns after `path`, so that a leading column of row numbers is not taken for part of it."""
    rows, (*_, names) = tables.read_rows(path, {"path"}), tables.header(_top(path), {"path"}) or ([],)
    columns = [name for name in names[names.index("path") + 1 :] if name]
    if not columns or any("path" not in row for row in rows):
        raise ScanError("needs a path on every row, and named columns after it for the vector")
    vectors = [[tables.number(row.get(column) or "nan") for column in columns] for row in rows]
    return [row["path"] for row in rows], np.array(vectors)


def _of_vectors(path: Path, names: list[str], vectors: np.ndarray, finder: Finder, split: Split) -> Results:
    given: dict[str, np.ndarray] = {}
    for name, vector in zip(names, vectors, strict=True):
        if not np.array_equal(given.setdefault(finder.key(name), vector), vector, equal_nan=True):
            raise ScanError(f"gives {name!r} two different vectors")
    frames, failures = {}, {}
    for record in split.gallery + split.probes:
        try:
            frames[record.key] = unit_frame(given.get(record.key))
        except ScanError:
            failures[record.key] = f"{record.key}: {path} has no vector for it"
    if not frames:
        raise ScanError("has no vector for any scan of this protocol")
    return Results({path.stem: Embedded(split, frames, failures).cosines()}, failures)


def _of_scores(path: Path, rows: Rows, finder: Finder, split: Split) -> Results:
    """The `gallery` column holds scans, or people's names."""
    column = next((name for name in _SIGNS if rows and name in rows[0]), None)
    if column is None:
        raise ScanError("needs rows with a `score` column, or `distance` if lower is more alike")
    by_person = {row.get("gallery") for row in rows} <= finder.people
    entries = split.people if by_person else [record.key for record in split.gallery]
    row_of, column_of = _positions([record.key for record in split.probes]), _positions(entries)
    matrix = np.full((len(row_of), len(column_of)), np.nan)
    for row in rows:
        probe, entry = finder.key(row.get("probe", "")), row.get("gallery", "")
        entry = entry if by_person else finder.key(entry)
        if probe in row_of and entry in column_of:
            cell, value = (row_of[probe], column_of[entry]), _SIGNS[column] * tables.number(row.get(column) or "nan")
            if not np.isnan(matrix[cell]) and matrix[cell] != value:
                raise ScanError(f"gives {probe!r} and {entry!r} two different scores")
            matrix[cell] = value
    failed = _failed_probes(matrix, split.probes, entries)
    subjects = split.people if by_person else [record.subject for record in split.gallery]
    matrix = np.where(np.isnan(matrix), -np.inf, matrix.clip(max=np.finfo(np.float32).max))
    scores = Scores(matrix, np.array([record.subject for record in split.probes]), np.array(subjects))
    return Results({path.stem: scores}, {r.key: f"{r.key}: {path} has no scores for it" for r in failed})


def _failed_probes(matrix: np.ndarray, probes: Sequence[Record], entries: list[str]) -> list[Record]:
    """A whole row or column may be missing. Any other gap could hide the impostor that would have won."""
    missing = np.isnan(matrix)
    if missing.all():
        raise ScanError("has no score for any pair of this protocol")
    gaps = np.argwhere(missing & ~missing.all(1, keepdims=True) & ~missing.all(0))
    if len(gaps):
        row, column = gaps[0]
        raise ScanError(f"has no score for {probes[row].key!r} against {entries[column]!r} ({len(gaps)} such pairs)")
    return [record for record, failed in zip(probes, missing.all(1), strict=True) if failed]


def _positions(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}
