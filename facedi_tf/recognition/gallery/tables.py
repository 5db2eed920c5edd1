"""Gallery format 2: its tables, and reading and writing their rows.

`scans` is the record. `people`, `blocks` and `adaptation` are made from it, so that a search need not read it.
Whatever decides a name has a checksum.
"""

import io
import json
import math
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.results import StoredScan
from facedi_tf.recognition.scoring import Observation
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.impostors import Fit, Impostors

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"FCDI", "big")
_LARGEST_MODEL_COPY = 64 << 20
_POSE = struct.Struct("<5f")  # the view, the distance (0 if it is unknown) and the quality
_SCHEMA = (
    "CREATE TABLE model (manifest TEXT NOT NULL, tflite BLOB)",
    "CREATE TABLE state (content TEXT NOT NULL, block_checksums BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE scans (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, embedding BLOB NOT NULL,"
    " pose BLOB NOT NULL, checksum INTEGER NOT NULL, enrolled TEXT, file TEXT, crop BLOB)",
    "CREATE INDEX scans_by_name ON scans (name)",
    "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, frames INTEGER NOT NULL,"
    " fused BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, codes BLOB NOT NULL)",
    "CREATE TABLE adaptation (content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Entry(NamedTuple):
    """One stored scan."""

    name: str
    frame: Observation
    enrolled: str | None = None  # an ISO time; format 1 kept none
    file: str | None = None
    crop: bytes | None = None
    id: int | None = None


@dataclass
class State:
    fingerprint: str
    calibration: Calibration  # the last that was given
    keep_scans: bool
    false_match_rate: float | None = None  # in place of the calibration's own
    people: int = 0  # their ids count from 0, with no gaps
    scans: int = 0
    unlearned: int = 0  # people who have been added or changed since the adaptation was fitted
    damaged_scans: list[int] = field(default_factory=list)
    adaptation_checksum: int = 0
    block_checksums: list[int] = field(default_factory=list)


class Tables:
    """A gallery's content, for the length of one transaction."""

    def __init__(self, db: sqlite3.Connection, path: Path, state: State | None = None) -> None:
        self.db, self.path = db, path
        self.state = state or self._read_state()

    def damaged(self, part: str) -> FacediError:
        return FacediError(f"{self.path}: {part} is damaged; restore the file from a backup")

    def damaged_scan(self, scan_id: int) -> FacediError:
        advice = f"restore the file, or drop that scan with `facedi remove --scan {scan_id}`"
        return FacediError(f"{self.path}: holds a damaged embedding; {advice}")

    def _read_state(self) -> State:
        row = self.db.execute("SELECT CAST(content AS BLOB), block_checksums, checksum FROM state").fetchone()
        if row is None or not _intact(*row):
            raise self.damaged("the threshold or another setting")
        content = json.loads(row[0])
        content |= {"calibration": Calibration(**content["calibration"])}
        return State(**content, block_checksums=np.frombuffer(row[1], "<u4").tolist())

    def save_state(self) -> None:
        content = vars(self.state) | {"calibration": asdict(self.state.calibration)}
        blocks = np.array(content.pop("block_checksums"), "<u4").tobytes()
        text = json.dumps(content)
        values = text, blocks, _checksum(text.encode(), blocks)
        self.db.execute("REPLACE INTO state (rowid, content, block_checksums, checksum) VALUES (1, ?, ?, ?)", values)

    def bundle(self, with_model: bool = True) -> Bundle:
        """The model that made the embeddings, with the calibration that it came with."""
        bundle = read_bundle(self.db, self.path, with_model)
        if bundle.fingerprint != self.state.fingerprint:
            raise self.damaged("the model's fingerprint")
        return bundle

    def save_bundle(self, bundle: Bundle) -> None:
        copy = bundle.tflite if len(bundle.tflite or b"") <= _LARGEST_MODEL_COPY else None
        self.db.execute("DELETE FROM model")
        self.db.execute("INSERT INTO model VALUES (?, ?)", (bundle.manifest, copy))

    def scan_counts(self) -> dict[str, int]:
        counts = self.db.execute("SELECT CAST(name AS TEXT), count(*) FROM scans GROUP BY name ORDER BY name")
        return dict(counts)

    def entries(
        self, name: str | None = None, crops: bool = False, damaged: list[int] | None = None
    ) -> Iterator[Entry]:
        """One person's scans, or everyone's by name. A damaged one is an error, unless `damaged` takes its id."""
        columns = f"id, CAST(name AS BLOB), embedding, pose, checksum, enrolled, file, {'crop' if crops else 'NULL'}"
        chosen, values = ("", ()) if name is None else ("WHERE name = ?", (name,))
        rows = self.db.execute(f"SELECT {columns} FROM scans {chosen} ORDER BY name, id", values)
        for scan_id, owner, embedding, pose, checksum, *details in rows:
            if _intact(owner, embedding, pose, checksum):
                *view, distance, quality = _POSE.unpack(pose)
                frame = Observation(
                    np.frombuffer(embedding, "<f4"), np.array(view, np.float32), distance or None, quality
                )
                enrolled, file, crop = details
                yield Entry(owner.decode(), frame, enrolled, file, crop, scan_id)
            elif damaged is None:
                raise self.damaged_scan(scan_id)
            else:
                damaged.append(scan_id)

    def stored_scans(self, name: str | None) -> list[StoredScan]:
        kept = {scan_id for (scan_id,) in self.db.execute("SELECT id FROM scans WHERE crop IS NOT NULL")}

        def described(entry: Entry) -> StoredScan:
            angle = math.degrees(math.acos(min(float(entry.frame.view[2]), 1)))
            pose = (angle, entry.frame.quality) if entry.enrolled else (None, None)
            return StoredScan(entry.id or 0, entry.name, entry.enrolled, entry.file, *pose, entry.id in kept)

        return list(map(described, self.entries(name)))

    def save_entries(self, entries: Iterable[Entry]) -> int:
        """An entry with an id takes the place of that scan. `derived` brings the other tables up to date."""

        def row(entry: Entry) -> tuple[Any, ...]:
            embedding, view, distance, quality = entry.frame
            vector, pose = embedding.astype("<f4").tobytes(), _POSE.pack(*view.tolist(), distance or 0, quality)
            checksum = _checksum(entry.name.encode(), vector, pose)
            return entry.id, entry.name, vector, pose, checksum, entry.enrolled, entry.file, entry.crop

        return self.db.executemany("REPLACE INTO scans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(row, entries)).rowcount

    def delete_person(self, name: str) -> bool:
        # The + keeps SQLite off the index, which damage could have left without one of their rows.
        return self.db.execute("DELETE FROM scans WHERE +name = ?", (name,)).rowcount > 0

    def delete_scan(self, scan_id: int) -> str | None:
        """Returns whose it was."""
        row = self.db.execute("SELECT CAST(name AS TEXT) FROM scans WHERE id = ?", (str(scan_id),)).fetchone()
        self.db.execute("DELETE FROM scans WHERE id = ?", (str(scan_id),))  # as text, any number is a legal id
        return row and row[0]

    def person_id(self, name: str) -> int | None:
        row = self.db.execute("SELECT id FROM people WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def people(self, ids: Sequence[int]) -> tuple[list[str], np.ndarray]:
        """Their names, and their templates."""
        query = "SELECT CAST(name AS BLOB), fused, checksum FROM people WHERE id"
        if isinstance(ids, range):
            rows = self.db.execute(f"{query} >= ? AND id < ? ORDER BY id", (ids.start, ids.stop)).fetchall()
        else:
            rows = [row for each in ids for row in self.db.execute(f"{query} = ?", (each,))]
        if len(rows) != len(ids) or not all(_intact(*row) for row in rows):
            raise self.damaged("a person's name or embedding")
        fused = np.frombuffer(b"".join(row[1] for row in rows), "<f4").reshape(len(rows), -1)
        return [row[0].decode() for row in rows], fused

    def save_people(self, people: Iterable[tuple[int, str, int, np.ndarray]]) -> None:
        """From each one's id, name, number of frames and template."""

        def row(number: int, name: str, frames: int, fused: np.ndarray) -> tuple[Any, ...]:
            vector = fused.astype("<f4").tobytes()
            return number, name, frames, vector, _checksum(name.encode(), vector)

        self.db.executemany("REPLACE INTO people VALUES (?, ?, ?, ?, ?)", starmap(row, people))

    def block(self, number: int) -> np.ndarray:
        row = self.db.execute("SELECT codes FROM blocks WHERE id = ?", (number,)).fetchone()
        if row is None or not _intact(row[0], self.state.block_checksums[number]):
            raise self.damaged("the search index")
        return np.frombuffer(row[0], np.int8)

    def save_block(self, number: int, codes: np.ndarray) -> None:
        self.db.execute("REPLACE INTO blocks VALUES (?, ?)", (number, codes.tobytes()))
        self.state.block_checksums[number : number + 1] = [_checksum(codes.tobytes())]

    def fit(self) -> Fit:
        row = self.db.execute("SELECT content FROM adaptation").fetchone()
        if row is None or not _intact(row[0], self.state.adaptation_checksum):
            raise self.damaged("the adaptation")
        stream = io.BytesIO(row[0])
        content = json.loads(stream.readline())
        adaptation = Adaptation(**{name: np.load(stream) for name in content["arrays"]}, **content["adaptation"])
        trial = content["trial"]
        impostors = Impostors(trial["centre"], trial["spread"], trial["pairs"])
        return Fit(adaptation, impostors, trial["own_scores"], content["people"], content["varied_people"])

    def save_fit(self, fit: Fit) -> None:
        """As a line of JSON, and then the arrays that it names in NumPy's own format."""
        content = asdict(fit)
        content["trial"] = content.pop("impostors") | {"own_scores": content.pop("genuine_scores")}
        names = [part.name for part in fields(Adaptation) if part.type is np.ndarray]
        arrays = [content["adaptation"].pop(name) for name in names]
        stream = io.BytesIO()
        stream.write(json.dumps(content | {"arrays": names}).encode() + b"\n")
        for array in arrays:
            np.save(stream, array)
        self.db.execute("REPLACE INTO adaptation (rowid, content) VALUES (1, ?)", (stream.getvalue(),))
        self.state.adaptation_checksum = _checksum(stream.getvalue())


def create_tables(db: sqlite3.Connection, path: Path, bundle: Bundle, keep_scans: bool) -> Tables:
    assert bundle.calibration is not None
    for statement in _SCHEMA:
        db.execute(statement)
    tables = Tables(db, path, State(bundle.fingerprint, bundle.calibration, keep_scans))
    tables.save_bundle(bundle)
    tables.save_state()
    return tables


def read_bundle(db: sqlite3.Connection, path: Path, with_model: bool = True) -> Bundle:
    model = "CAST(tflite AS BLOB)" if with_model else "NULL"
    manifest, tflite = db.execute(f"SELECT CAST(manifest AS BLOB), {model} FROM model").fetchone() or (b"", None)
    return Bundle.parse(manifest, tflite, path)


def _checksum(*parts: bytes) -> int:
    return zlib.crc32(b"".join(parts))


def _intact(*parts_and_checksum: Any) -> bool:
    try:
        return _checksum(*parts_and_checksum[:-1]) == parts_and_checksum[-1]
    except TypeError:  # damage can change a column's type
        return False
