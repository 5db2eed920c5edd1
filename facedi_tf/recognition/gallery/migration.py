"""From gallery formats 1 and 2, in the caller's one transaction, so that a kill leaves the old file whole."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import derived
from facedi_tf.recognition.gallery.people import Entry, new_key, unpacked
from facedi_tf.recognition.gallery.tables import State, create_tables, read_bundle, read_state
from facedi_tf.recognition.scoring import Observation

_LENGTH_TOLERANCE = 0.05
_DAMAGED = Observation(np.empty(0))

type OldScan = tuple[str, Entry]


def migrate(db: sqlite3.Connection, path: Path, version: int) -> None:
    state = read_state(db, path) if version == 2 else _state_of_format_1(db, path)
    for table in ("removals", "state", "people", "blocks", "adaptation"):
        db.execute(f"DROP TABLE IF EXISTS {table}")
    db.execute("ALTER TABLE scans RENAME TO old_scans")
    tables = create_tables(db, path, state)
    db.execute("UPDATE sqlite_sequence SET name = 'scans'")  # so that no removed scan's id is given again
    owners, taken = dict[str, int](), set[int]()
    for name, entry in (_scans_of_format_2 if version == 2 else _scans_of_format_1)(db):
        # These keys are digests, so that copies of one old gallery, each migrated alone, agree on them.
        content = name.encode() + entry.frame.embedding.tobytes()
        if name not in owners:
            owners[name] = _unused_key(content, taken)
            tables.people.give_name(owners[name], name or None)
            db.execute("INSERT INTO keys VALUES (?, ?)", (owners[name], owners[name]))
        tables.people.append_scans([(owners[name], entry._replace(key=_unused_key(content, taken, b"scan")))])
        if entry.frame is _DAMAGED:
            db.execute("UPDATE scans SET checksum = NULL WHERE id = ?", (entry.id,))
    db.execute("DROP TABLE old_scans")
    derived.rebuild(tables)


def _unused_key(content: bytes, taken: set[int], kind: bytes = b"") -> int:
    while (key := new_key(hashlib.blake2b(content, digest_size=8, person=kind).digest())) in taken:
        content += b"again"  # format 1 could hold one scan twice
    taken.add(key)
    return key


def _scans_of_format_2(db: sqlite3.Connection) -> Iterator[OldScan]:
    parts = ", ".join(f"coalesce(CAST({part} AS BLOB), x'')" for part in ("name", "embedding", "pose"))
    rows = db.execute(f"SELECT {parts}, checksum, enrolled, file, crop, id FROM old_scans ORDER BY id")
    for name, embedding, pose, checksum, *details in rows:
        frame = unpacked(embedding, pose) if zlib.crc32(name + embedding + pose) == checksum else _DAMAGED
        yield name.decode(errors="replace"), Entry(frame, 0, *details)


def _scans_of_format_1(db: sqlite3.Connection) -> Iterator[OldScan]:
    """It kept no poses, but took only frontal scans. Its one check on an embedding is its length."""
    usual = "SELECT length(embedding) FROM old_scans GROUP BY 1 ORDER BY count(*) DESC"
    (size,) = db.execute(usual).fetchone() or (0,)
    rows = db.execute("SELECT id, CAST(name AS TEXT), CAST(embedding AS BLOB) FROM old_scans ORDER BY id")
    for scan_id, name, blob in rows:
        embedding = np.frombuffer(blob if blob and len(blob) == size and size % 4 == 0 else b"", "<f4")
        with np.errstate(all="ignore"):
            is_whole = name and abs(embedding @ embedding - 1) < _LENGTH_TOLERANCE
        yield name or "", Entry(Observation(embedding) if is_whole else _DAMAGED, 0, id=scan_id)


def _state_of_format_1(db: sqlite3.Connection, path: Path) -> State:
    if (bundle := read_bundle(db, path)).calibration is None:
        raise FacediError(f"{path}: its threshold is damaged; restore the file from a backup")
    return State(bundle.fingerprint, bundle.calibration, keep_scans=False)
