"""Protocols that come as a table: of scans and their roles, or of pairs. docs/datasets.md gives the columns."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from facedi_tf.corpora.corpus import Corpus, Record
from facedi_tf.corpora.folder import plain_path, roles_in
from facedi_tf.corpora.split import Pairs, Split
from facedi_tf.errors import ScanError
from facedi_tf.scans.tables import Table, is_number, read_table

PAIR = ("first", "second")
LABELS = ("variation", "session")
_MOST_FOLDS = 100  # more are row numbers


class Finder:
    """Which scan a table means: it may give the record's key, or any unique tail of the file's path."""

    def __init__(self, corpus: Corpus) -> None:
        self._exact = {record.key: place for place, record in enumerate(corpus.records)}
        self._tails: dict[str, set[int]] = {}
        for place, record in enumerate(corpus.records):
            parts = record.path.absolute().as_posix().split("/") if record.path else ()
            for name in {record.key, *("/".join(parts[start:]) for start in range(len(parts)))}:
                self._tails.setdefault(plain_path(name), set()).add(place)

    def place(self, name: str) -> int:
        """In the corpus's records. Raises `LookupError` with the cause."""
        tail = name if name in self._exact else posixpath.normpath(name.replace("\\", "/"))
        matches = {self._exact[tail]} if tail in self._exact else self._tails.get(plain_path(tail), set())
        if len(matches) != 1:
            raise LookupError(f"{name!r} matches {len(matches)} scans of the dataset, not one")
        return min(matches)

    def places(self, table: Table, column: str) -> np.ndarray:
        names, found = table[column], {}
        for name in dict.fromkeys(names):
            try:
                found[name] = self.place(name)
            except LookupError as error:
                raise table.error(names.index(name), str(error)) from None
        return np.fromiter(map(found.__getitem__, names), np.int32, len(names))


def read_protocol(corpus: Corpus, name: str) -> Split:
    path = Path(name).expanduser()
    table = read_table(path, set(PAIR), {"path", "role"})
    has_pairs = all(column in table for column in PAIR)
    split = _of_pairs(corpus, table, path) if has_pairs else _of_roles(corpus, table, path)
    used = {"fold", *PAIR} if has_pairs else {"fold", "path", "role", *LABELS}
    unused = [column for column in table.names if column not in used]
    notes = [f"These columns of {path.name} are not used: {', '.join(unused)}."] if unused else []
    return replace(split, name=name, notes=(*split.notes, *notes))


def _of_roles(corpus: Corpus, table: Table, path: Path) -> Split:
    records = [corpus.records[place] for place in Finder(corpus).places(table, "path")]
    keys, roles = [record.key for record in records], roles_in(table)
    role_of = _one_each(table, "role", keys, roles)
    labels = {kind: _one_each(table, kind, keys, table[kind]) for kind in LABELS if kind in table}

    def having(role: str) -> list[Record]:
        return [record for record in corpus.records if role_of.get(record.key) == role]

    folds = {}
    if "fold" in table:
        tested = [role in ("gallery", "probe") for role in roles]
        folds = _one_each(table, "fold", [record.subject for record in records], _fold_names(table))
        if rows := [row for row, record in enumerate(records) if tested[row] and record.subject not in folds]:
            raise table.error(rows[0], f"{records[rows[0]].subject!r} has no fold")
    sides = having("gallery"), having("probe")
    return Split("", f"the split in {path.name}", *sides, training=having("train"), labels=labels, folds=folds)


def _one_each(table: Table, column: str, owners: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for row, (owner, cell) in enumerate(zip(owners, cells, strict=True)):
        if cell and values.setdefault(owner, cell) != cell:
            raise table.error(row, f"{owner!r} has two {column}s, {values[owner]!r} and {cell!r}")
    return values


def _of_pairs(corpus: Corpus, table: Table, path: Path) -> Split:
    finder = Finder(corpus)
    first, second = (finder.places(table, column) for column in PAIR)
    is_named = np.zeros(len(corpus.records), bool)
    is_named[first] = is_named[second] = True
    _, person_of = np.unique([record.subject for record in corpus.records], return_inverse=True)
    same = person_of[first] == person_of[second]
    if same.all() or not same.any():
        raise ScanError(f"needs genuine and impostor pairs, and {same.sum()} of its {len(same)} are genuine", str(path))
    with_itself = np.count_nonzero(first == second)
    notes = (f"{with_itself} pairs in {path.name} set a scan against itself.",) if with_itself else ()

    renumbered = np.cumsum(is_named) - 1
    pairs = Pairs(path, renumbered[first], renumbered[second], _folds(table) if "fold" in table else None)
    scans = [corpus.records[place] for place in np.flatnonzero(is_named)]
    return Split("", f"the pairs in {path.name}", [], scans, pairs=pairs, notes=notes)


def _fold_names(table: Table) -> list[str]:
    """Where folds are numbered, a stray word or another spelling must not become a fold of its own."""
    cells = table["fold"]
    if not any(map(is_number, distinct := set(cells))):
        return cells
    if strays := [cell for cell in distinct if cell and not is_number(cell)]:
        raise table.error(row := min(map(cells.index, strays)), f"its fold of {cells[row][:40]!r} is not a number")
    spelt = dict(zip(cells, table.numbers("fold").tolist(), strict=True))
    names = {cell: cell and f"{number:g}" for cell, number in spelt.items()}
    return [names[cell] for cell in cells]


def _folds(table: Table) -> np.ndarray:
    cells = _fold_names(table)
    labels = natsorted(set(cells))
    if "" in labels:
        raise table.error(cells.index(""), "has no fold")
    if not 2 <= len(labels) <= _MOST_FOLDS:
        raise table.error(0, f"the fold column needs 2 to {_MOST_FOLDS} different values, and has {len(labels)}")
    numbers = {label: number for number, label in enumerate(labels)}
    return np.fromiter(map(numbers.__getitem__, cells), np.uint8, len(cells))
