"""From gallery format 1, in the caller's one transaction, so that a kill leaves the old file whole."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import derived
from facedi_tf.recognition.gallery.tables import Entry, create_tables, read_bundle
from facedi_tf.recognition.scoring import Observation

FIRST_MODEL = "7f816c65962d918608c67f73ffa142e0535fd1c09a33163f8117c26c856a942e"
_LENGTH_TOLERANCE = 0.05


def migrate(db: sqlite3.Connection, path: Path) -> None:
    bundle = read_bundle(db, path)
    if bundle.calibration is None:
        raise FacediError(f"{path}: its threshold is damaged; restore the file from a backup")
    for statement in ("DROP TABLE model", "DROP TABLE removals", "DROP INDEX scans_by_name"):
        db.execute(statement)
    db.execute("ALTER TABLE scans RENAME TO old_scans")
    tables = create_tables(db, path, bundle, keep_scans=False)
    damaged: list[int] = []
    tables.save_entries(_entries(db, damaged))
    db.executemany("UPDATE scans SET checksum = -1 WHERE id = ?", [(scan_id,) for scan_id in damaged])
    db.execute("DROP TABLE old_scans")
    derived.rebuild(tables)


def _entries(db: sqlite3.Connection, damaged: list[int]) -> Iterator[Entry]:
    """Format 1 kept no poses, but took only frontal scans. Its one check on an embedding is its length."""
    usual = "SELECT length(embedding) FROM old_scans GROUP BY 1 ORDER BY count(*) DESC"
    (size,) = db.execute(usual).fetchone() or (0,)
    for scan_id, name, blob in db.execute("SELECT id, CAST(name AS TEXT), CAST(embedding AS BLOB) FROM old_scans"):
        embedding = np.frombuffer(blob if blob and len(blob) == size and size % 4 == 0 else b"", "<f4")
        with np.errstate(all="ignore"):
            if name is None or not abs(embedding @ embedding - 1) < _LENGTH_TOLERANCE:
                damaged.append(scan_id)
        yield Entry(name or "", Observation(embedding), id=scan_id)
