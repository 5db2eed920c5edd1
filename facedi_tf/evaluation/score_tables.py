"""Scores that were computed elsewhere, one pair to a row."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.protocol_files import PAIR, Finder
from facedi_tf.errors import ScanError
from facedi_tf.evaluation.scores import Scores, Trials
from facedi_tf.scans.tables import Table

SIDES = (("probe", "gallery"), PAIR)  # either names a row's two scans
_SIGNS = {"score": 1, "distance": -1}
_PROBABILITY_TOLERANCE = 0.02  # for a row's sum, after a spreadsheet's rounding


def read_scores(table: Table, sides: tuple[str, str], corpus: Corpus, split: Split) -> tuple[Trials, list[Record]]:
    """With the probes that have none. The second side holds scans, or people's names."""
    people = sorted({record.subject for record in corpus.records})
    names, by_person = [record.key for record in corpus.records] + people, set(table[sides[1]]) <= set(people)
    place_of_scan = {record.key: place for place, record in enumerate(corpus.records)}
    place_of_person = {person: place for place, person in enumerate(people, len(corpus.records))}

    finder = Finder(corpus)
    second = np.array([place_of_person[p] for p in table[sides[1]]]) if by_person else finder.places(table, sides[1])
    given = _Given(table, finder.places(table, sides[0]), second, names)
    probes = np.array([place_of_scan[record.key] for record in split.probes])
    if split.pairs:
        first, second = probes[split.pairs.first], probes[split.pairs.second]
        values = given.of(first, second)
        values = np.where(np.isnan(values), given.of(second, first), values)
    else:
        gallery = [place_of_scan[record.key] for record in split.gallery]
        entries = [place_of_person[person] for person in split.people] if by_person else gallery
        first, second = np.broadcast_arrays(probes[:, None], entries)
        values = given.of(first, second)

    # A scan may have no scores at all. Any other gap could hide the impostor that would have won.
    is_missing, is_scored = np.isnan(values), np.zeros(len(names), bool)
    if is_missing.all():
        raise ScanError("has no score for any pair of this protocol")
    is_scored[first[~is_missing]] = is_scored[second[~is_missing]] = True
    if (gaps := is_missing & is_scored[first] & is_scored[second]).any():
        one, other = names[first[gaps][0]], names[second[gaps][0]]
        raise ScanError(f"has no score for {one!r} against {other!r} ({gaps.sum()} such pairs)")
    values[is_missing] = -np.inf
    failed = [record for record, scored in zip(split.probes, is_scored[probes], strict=True) if not scored]
    return Trials.listed(values, split) if split.pairs else _as_matrix(values, by_person, split), failed


class _Given:
    """A table's scores, by the places of each pair's two sides in `names`."""

    def __init__(self, table: Table, first: np.ndarray, second: np.ndarray, names: list[str]) -> None:
        if not (column := next((name for name in _SIGNS if name in table and len(table)), None)):
            raise ScanError("needs rows with a `score` column, or `distance` if lower is more alike")
        values = (_SIGNS[column] * table.numbers(column)).clip(max=np.finfo(np.float32).max)
        self._shape, rows = (len(names), len(names)), np.flatnonzero(~np.isnan(values))
        codes, places = np.unique(np.ravel_multi_index((first, second), self._shape)[rows], return_index=True)
        # A last entry stands for every pair past the table's own.
        self._codes, self._values = np.append(codes, len(names) ** 2), np.append(values[rows[places]], np.nan)
        if len(clashes := rows[values[rows] != self.of(first, second)[rows]]):
            one, other = names[first[clashes[0]]], names[second[clashes[0]]]
            raise table.error(clashes[0], f"gives {one!r} and {other!r} two different scores")

    def of(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """NaN for a pair that the table lacks."""
        codes = np.ravel_multi_index((first, second), self._shape)
        places = np.searchsorted(self._codes, codes)
        return np.where(self._codes[places] == codes, self._values[places], np.nan)


def _as_matrix(values: np.ndarray, by_person: bool, split: Split) -> Scores:
    """A method that scores people by name has learned them. A classifier's rows, or their exponentials, sum to 1."""
    subjects = split.people if by_person else [record.subject for record in split.gallery]
    scores = Scores(values, np.array([record.subject for record in split.probes]), np.array(subjects), by_person)
    rows = values[np.isfinite(values).any(1)]
    errors = np.abs(rows).sum(1, where=np.isfinite(rows)) - 1, logsumexp(rows, 1)
    if any(np.abs(each).max() < _PROBABILITY_TOLERANCE for each in errors):
        return replace(scores, saw_gallery=True, classifies=True)
    return scores
