"""The SQLite file beside a gallery that holds its visits and tokens.

It is apart from the gallery so that copying or restoring one of them leaves the other alone. It knows people only by
their keys: names are read from the gallery, so a rename or a removal has no second copy to miss.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from facedi_tf import sqlite
from facedi_tf.errors import FacediError

PATH_VARIABLE = "FACEDI_RECORD"
_FORMAT = sqlite.Format("record", int.from_bytes(b"FCDV"), version=1)
_SCHEMA = (
    # AUTOINCREMENT never gives an id again, even after the last visit has expired. `key` is unique among all doors.
    "CREATE TABLE visits (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, instant REAL NOT NULL,"
    " time TEXT NOT NULL, door TEXT NOT NULL, person INTEGER, score REAL, threshold REAL, arrived REAL, decided REAL,"
    " frames INTEGER, source TEXT NOT NULL)",
    "CREATE INDEX visits_by_instant ON visits (instant)",
    "CREATE INDEX visits_by_person ON visits (person)",
    "CREATE TABLE removed (key INTEGER PRIMARY KEY)",
    "CREATE TABLE tokens (name TEXT NOT NULL, scopes TEXT NOT NULL, digest BLOB UNIQUE, added TEXT NOT NULL,"
    " added_by TEXT NOT NULL, revoked TEXT, revoked_by TEXT)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)
_LOCK_WAIT_SECONDS = 10


class Record:
    """Each transaction has its own connection, so any thread may use it, and a replaced file is followed."""

    def __init__(self, gallery: Path) -> None:
        self.path = Path(os.environ.get(PATH_VARIABLE) or f"{gallery}.visits").absolute()

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A record that has not been started reads as an empty one."""
        with sqlite.explained(self.path):
            if self.exists():
                with self._connected() as db, sqlite.transaction(db):
                    if _FORMAT.version_of(db, self.path):
                        yield db
                        return
            with closing(sqlite3.connect(":memory:")) as db:
                _FORMAT.create(db, _SCHEMA)
                yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with sqlite.explained(self.path):
            sqlite.touch(self.path)
            with self._connected() as db, sqlite.transaction(db, write=True):
                if not _FORMAT.version_of(db, self.path):
                    _FORMAT.create(db, _SCHEMA)
                yield db

    def check_writable(self) -> None:
        """Refuses what will not come right by itself, as a full disk may."""
        if not os.access(self.path.parent, os.W_OK) or (self.exists() and not os.access(self.path, os.W_OK)):
            raise FacediError(
                f"{self.path}: cannot store visits here; make it and its folder writable, "
                f"or set ${PATH_VARIABLE} to a file elsewhere"
            )

    def vacuum(self) -> None:
        """SQLite leaves stale copies of rows that it has moved between pages, which only this overwrites."""
        with sqlite.explained(self.path), self._connected() as db:
            db.execute("VACUUM")

    def latest(self) -> int:
        """The highest id that a visit has had."""
        with self.reading() as db:
            return db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()[0]

    def setting(self, name: str, default: Any = None) -> Any:
        with self.reading() as db:
            row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def save_setting(self, name: str, value: object) -> None:
        with self.writing() as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def _connected(self) -> closing[sqlite3.Connection]:
        return closing(sqlite.connect(self.path, _LOCK_WAIT_SECONDS))
