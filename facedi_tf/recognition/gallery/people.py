"""The gallery's record: who is enrolled, under which name, with which scans; and who has been removed.

Each person and each scan has a random key that it keeps in every copy of the gallery. A key outlasts what it stood for,
so a copy that still has a removed person or scan can be told from one that has a new one.
"""

import json
import math
import secrets
import sqlite3
import struct
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facedi_tf import changes
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.results import StoredScan
from facedi_tf.recognition.scoring import Observation

_POSE = struct.Struct("<5f")  # the view, the distance (0 if it is unknown) and the quality
_KEY_BIT = 1 << 62  # always set, so that every key takes the same room
_REPEATED = 0.9995  # the cosine of one scan with itself, after another format or another machine
_NAMED = "people JOIN names ON names.id = name_id"
_LISTED = "IN (SELECT value FROM json_each(?))"
_EMPTIED = ", ".join(f"{column} = NULL" for column in "key person embedding pose checksum enrolled file crop".split())


class Entry(NamedTuple):
    """One scan."""

    frame: Observation
    key: int
    enrolled: str | None = None  # an ISO time; format 1 kept none
    file: str | None = None
    crop: bytes | None = None
    id: int | None = None  # once it is stored in this file


class Person(NamedTuple):
    key: int
    keys: frozenset[int]  # their own, those of anyone who was joined to them, and of every scan that they have had
    name: str | None = None  # None once they are removed
    renames: int = 0
    entries: Sequence[Entry] = ()

    @classmethod
    def new(cls, name: str) -> Person:
        return cls(key := new_key(), frozenset([key]), name)

    def with_entries(self, entries: Sequence[Entry]) -> Person:
        """In place of those that they have. A person goes with their last scan."""
        keys = self.keys.union(entry.key for entry in entries)
        return self._replace(keys=keys, entries=entries) if entries else Person(self.key, keys)

    def joined(self, *others: Person) -> Person:
        """One person from several accounts of them. Removals win, then the most renames, then the first account."""
        accounts = (self, *others)
        keys = self.keys.union(*(other.keys for other in others))
        if any(account.name is None for account in accounts):
            return Person(self.key, keys)
        latest = max(accounts, key=lambda account: account.renames)
        is_contested = any(each.renames == latest.renames and each.name != latest.name for each in accounts)
        dropped = set().union(*(each.keys - {entry.key for entry in each.entries} for each in accounts))
        entries: dict[int, Entry] = {}
        for entry in (entry for each in accounts for entry in each.entries if entry.key not in dropped):
            entries.setdefault(entry.key, entry)
        person = Person(self.key, keys, latest.name, latest.renames + is_contested)
        return person.with_entries(without_repeats(list(entries.values())))


def new_key(bits: bytes = b"") -> int:
    return int.from_bytes(bits or secrets.token_bytes(8)) % _KEY_BIT + _KEY_BIT


def without_repeats(entries: Sequence[Entry], stored: Sequence[Entry] = ()) -> list[Entry]:
    """Of a scan's repeats, the first stays, with the lowest key: two galleries must not each drop the other's."""
    every = [*stored, *entries]
    embeddings = np.array([entry.frame.embedding for entry in every])
    repeats = ((entry, np.flatnonzero(embeddings @ entry.frame.embedding >= _REPEATED)) for entry in entries)
    return [
        entry._replace(key=min([entry.key, *(every[row].key for row in rows)]))
        for own, (entry, rows) in enumerate(repeats, len(stored))
        if not (rows < own).any()
    ]


class People:
    """For the length of one transaction. `derived` brings the other tables up to date with those who are `touched`."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.db, self.path = db, path
        self.touched: dict[int, bool] = {}  # each one's key, and whether a scan of theirs was erased

    def named(self, name: str) -> list[int]:
        """The key of whoever has this name. Only in the middle of a merge can several have it."""
        return self._column(f"SELECT key FROM {_NAMED} WHERE bucket = ? AND name = ?", _bucket(name), name)

    def find(self, name: str, crops: bool = False) -> Person | None:
        return next((self.get(key, crops) for key in self.named(name)), None)

    def owners(self, keys: Collection[int]) -> dict[int, int]:
        """For each of these keys that is known, that of the person whom it belongs to."""
        return dict(self.db.execute(f"SELECT key, person FROM keys WHERE key {_LISTED}", (json.dumps(list(keys)),)))

    def everyone(self) -> list[int]:
        """The removed too."""
        return self._column("SELECT key FROM people JOIN keys USING (key) WHERE person = key ORDER BY name_id")

    def removed_keys(self) -> set[int]:
        return set(self._column("SELECT keys.key FROM people JOIN keys ON person = people.key WHERE bucket IS NULL"))

    def keys(self, person: int) -> frozenset[int]:
        return frozenset(self._column("SELECT key FROM keys WHERE person = ?", person))

    def name(self, person: int) -> str | None:
        query = "SELECT name_id, CAST(name AS BLOB), checksum FROM people LEFT JOIN names ON id = name_id WHERE key = ?"
        name_id, name, checksum = self.db.execute(query, (person,)).fetchone() or (0, None, None)
        if name_id is not None and not intact(person, name, checksum):
            raise FacediError(f"{self.path}: a person's name is damaged; restore the file from a backup")
        return name and name.decode()

    def get(self, key: int, crops: bool = False) -> Person:
        name, [renames] = self.name(key), self._column("SELECT renames FROM people WHERE key = ?", key)
        return Person(key, self.keys(key), name, renames, self.entries(key, crops))

    def entries(self, person: int, crops: bool = False, damaged: list[int] | None = None) -> list[Entry]:
        """A damaged scan is an error, unless `damaged` takes its id."""
        columns = f"embedding, pose, checksum, key, enrolled, file, {'crop' if crops else 'NULL'}, id"
        rows, entries = self.db.execute(f"SELECT {columns} FROM scans WHERE person = ? ORDER BY id", (person,)), []
        for embedding, pose, checksum, *details in rows:
            if intact(person, embedding, pose, checksum):
                entries.append(Entry(unpacked(embedding, pose), *details))
            elif damaged is None:
                raise self.damaged_scan(details[-1])
            else:
                damaged.append(details[-1])
        return entries

    def damaged_scan(self, scan_id: int) -> FacediError:
        advice = f"restore the file, or drop that scan with `facedi remove --scan {scan_id}`"
        return FacediError(f"{self.path}: holds a damaged embedding; {advice}")

    def scan_counts(self) -> dict[str, int]:
        return dict(self.db.execute(f"SELECT CAST(name AS TEXT), scans FROM {_NAMED} WHERE name NOTNULL ORDER BY name"))

    def stored_scans(self, name: str) -> list[StoredScan]:
        def described(entry: Entry) -> StoredScan:
            angle = math.degrees(math.acos(min(float(entry.frame.view[2]), 1)))
            turn, quality = (angle, entry.frame.quality) if entry.enrolled else (None, None)
            return StoredScan(entry.id or 0, name, entry.enrolled, entry.file, turn, quality, entry.crop is not None)

        return [described(entry) for key in self.named(name) for entry in self.entries(key, crops=True)]

    def enrol(self, name: str, entries: Sequence[Entry]) -> None:
        if entries:
            person = self.find(name) or Person.new(name)
            self.save(person.with_entries([*person.entries, *entries]))

    def save(self, person: Person) -> None:
        """In place of everyone who has one of their keys. Scans that it lacks are erased."""
        before = list(set(self.owners(person.keys).values()))
        listed, key = json.dumps(before), person.key
        stored = set(self._column(f"SELECT id FROM scans WHERE person {_LISTED}", listed))
        if len(stored) < sum(self._column(f"SELECT scans FROM people WHERE key {_LISTED}", listed)):
            # The + keeps SQLite off the index, which damage can leave without one of their rows.
            stored = set(self._column(f"SELECT id FROM scans WHERE +person {_LISTED}", listed))
        names = self._column(f"SELECT name FROM {_NAMED} WHERE key {_LISTED}", listed)
        erased = stored.difference(entry.id for entry in person.entries)
        added = [entry for entry in person.entries if entry.id not in stored]
        self.erase_scans(erased)
        for entry in (entry for entry in person.entries if entry.id in stored):
            values = entry.key, key, checksum_of(key, *packed(entry.frame)), entry.id
            self.db.execute("UPDATE scans SET key = ?, person = ?, checksum = ? WHERE id = ?", values)
        self.append_scans((key, entry) for entry in added)
        if before != [key] or names != [person.name] or person.name is None:
            self._rename(before, key, person.name)
        self.db.execute("UPDATE people SET renames = ? WHERE key = ?", (person.renames, key))
        self.db.executemany("REPLACE INTO keys VALUES (?, ?)", ((each, key) for each in person.keys))
        if person.name is None:
            return self.log("removed", key) if names or not before else None
        if len(before) > 1 or names not in ([], [person.name]):
            self.log("joined" if len(before) > 1 else "renamed", key)
        if added or erased:
            self.log("enrolled" if added else "removed a scan of", key)

    def append_scans(self, scans: Iterable[tuple[int, Entry]]) -> None:
        """Each with its person's key. Those that have ids must come in their order, after every stored one."""
        for person, (frame, key, *details, scan_id) in scans:
            values = scan_id, key, person, *packed(frame), checksum_of(person, *packed(frame)), *details
            self.db.execute("INSERT INTO scans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            self.db.execute("REPLACE INTO keys VALUES (?, ?)", (key, person))
            self.touched.setdefault(person, False)

    def erase_scans(self, ids: Iterable[int]) -> None:
        for scan_id in ids:
            self.touched |= dict.fromkeys(self._column("SELECT person FROM scans WHERE id = ?", scan_id), True)
            self.db.execute(f"UPDATE scans SET {_EMPTIED} WHERE id = ?", (scan_id,))

    def remove(self, key: int) -> None:
        """It reads neither their name nor their scans, since damage must not keep anyone from being erased."""
        self.save(Person(key, self.keys(key) | {key}))

    def remove_scan(self, scan_id: int) -> bool:
        # As text, any number is a legal id.
        for person in self._column("SELECT person FROM scans WHERE id = ? AND person NOTNULL", str(scan_id)):
            self.erase_scans([scan_id])
            if self._column("SELECT id FROM scans WHERE person = ?", person):
                self.log("removed a scan of", person)
            else:
                self.remove(person)
            return True
        return False

    def give_name(self, key: int, name: str | None) -> None:
        """To a person who has none."""
        self.db.execute("INSERT OR IGNORE INTO people (key) VALUES (?)", (key,))
        if name is not None:
            row = self.db.execute("INSERT INTO names VALUES (NULL, ?, ?)", (name, checksum_of(key, name.encode())))
            self.db.execute(
                "UPDATE people SET name_id = ?, bucket = ? WHERE key = ?", (row.lastrowid, _bucket(name), key)
            )

    def log(self, action: str, person: int) -> None:
        values = changes.now(), changes.actor(), action, person
        self.db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?)", values)

    def _rename(self, before: list[int], key: int, name: str | None) -> None:
        theirs, listed = f"WHERE key {_LISTED}", (json.dumps(before),)
        emptied = "UPDATE names SET name = NULL, checksum = NULL"
        self.db.execute(f"{emptied} WHERE id IN (SELECT name_id FROM people {theirs})", listed)
        self.db.execute(f"UPDATE people SET name_id = NULL, bucket = NULL {theirs}", listed)
        self.give_name(key, name)
        if before != [key] or name is None:
            self.touched |= dict.fromkeys(before, True)

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]


def packed(frame: Observation) -> tuple[bytes, bytes]:
    embedding, view, distance, quality = frame
    return embedding.astype("<f4").tobytes(), _POSE.pack(*view.tolist(), distance or 0, quality)


def unpacked(embedding: bytes, pose: bytes) -> Observation:
    *view, distance, quality = _POSE.unpack(pose)
    return Observation(np.frombuffer(embedding, "<f4"), np.array(view, np.float32), distance or None, quality)


def checksum_of(person: int, *parts: bytes) -> bytes:
    return zlib.crc32(b"".join((person.to_bytes(8, signed=True), *parts))).to_bytes(4)


def intact(*person_parts_and_checksum: Any) -> bool:
    try:
        return checksum_of(*person_parts_and_checksum[:-1]) == person_parts_and_checksum[-1]
    except TypeError, AttributeError:  # damage can change a column's type
        return False


def _bucket(name: str) -> int:
    """An index leaves stale copies behind, so it holds too little of a name to tell which it was."""
    return zlib.crc32(name.encode()) % (1 << 16)
