"""The gallery file: a SQLite database of names and embeddings, with the model that made them."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.errors import FacediError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"FCDI")
_LARGEST_MODEL_COPY = 64 << 20
_LOCK_WAIT_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE model (manifest TEXT NOT NULL, tflite BLOB)",
    "CREATE TABLE scans (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, embedding BLOB NOT NULL)",
    "CREATE INDEX scans_by_name ON scans (name)",
    "CREATE TABLE removals (count INTEGER NOT NULL)",
    "INSERT INTO removals VALUES (0)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        with self._explained():
            if not path.exists():
                # Not through a second descriptor on a live file: closing one drops this process's locks.
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._db = sqlite3.connect(
                path.absolute(), _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            # The default rollback journal is deleted at each commit; a write-ahead log would keep removed people.
            for pragma in ("trusted_schema = OFF", "secure_delete = ON", "synchronous = EXTRA"):
                self._db.execute(f"PRAGMA {pragma}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise FacediError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self.lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._db

    def bundle(self) -> Bundle | None:
        """The model that the gallery was made with, or None if the file is new."""
        with self.transaction() as db:
            if _is_new(db):
                return None
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise FacediError(f"{self.path}: is a database, but not a facedi gallery")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise FacediError(f"{self.path}: gallery format {version} needs a newer facedi")
            manifest, tflite = db.execute(
                "SELECT CAST(manifest AS BLOB), CAST(tflite AS BLOB) FROM model"
            ).fetchone() or (b"", None)
            return Bundle.parse(manifest, tflite, self.path)

    def create(self, bundle: Bundle) -> None:
        copy = bundle.tflite if len(bundle.tflite or b"") <= _LARGEST_MODEL_COPY else None
        with self.transaction(write=True) as db:
            if _is_new(db):  # or another process got here first
                self.path.chmod(0o600)
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO model VALUES (?, ?)", (bundle.manifest, copy))

    def add(self, rows: Iterable[tuple[str, np.ndarray]]) -> None:
        with self.transaction(write=True) as db:
            values = ((name, embedding.astype("<f4").tobytes()) for name, embedding in rows)
            db.executemany("INSERT INTO scans (name, embedding) VALUES (?, ?)", values)

    def names(self) -> dict[str, int]:
        with self.transaction() as db:
            return dict(db.execute("SELECT name, count(*) FROM scans GROUP BY name ORDER BY name"))

    def remove(self, name: str) -> int:
        with self.transaction(write=True) as db:
            removed = db.execute("DELETE FROM scans WHERE name = ?", (name,)).rowcount
            db.execute("UPDATE removals SET count = count + ?", (removed,))
        # Rebalancing pages can leave stale copies of a row, which secure_delete never visits. This runs
        # even if nobody was found, so that asking again finishes a removal that was cut short.
        try:
            with self.lock:
                self._db.execute("VACUUM")
        except sqlite3.Error as error:
            advice = f"{name!r} is not enrolled, but remove them again to erase all traces"
            raise FacediError(f"{self.path}: {error}; {advice}") from None
        return removed


def _is_new(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0
