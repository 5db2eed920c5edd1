"""The gallery's file: opening it, following it when it is replaced, and transactions. It never runs a model."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from facedi_tf.bundles import Bundle
from facedi_tf.errors import FacediError, first_line
from facedi_tf.recognition.gallery.migration import migrate
from facedi_tf.recognition.gallery.tables import APPLICATION_ID, FORMAT_VERSION, Tables, create_tables

_LOCK_WAIT_SECONDS = 60
_PRAGMAS = (
    "trusted_schema = OFF",
    # With the default rollback journal, which is deleted at each commit. A write-ahead log would keep removed people.
    "secure_delete = ON",
    "synchronous = EXTRA",
    "temp_store = MEMORY",  # or VACUUM and sorting copy embeddings to the temp folder
)
_NEW = 0


class Store:
    def __init__(self, path: Path, create: bool = False, leave_as_it_is: bool = False) -> None:
        """`create` makes an empty file if there is none. `leave_as_it_is` migrates an old one only in memory."""
        self.path, self._absolute, self._leave_as_it_is = path, path.absolute(), leave_as_it_is
        self._lock = threading.RLock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._opened_as: tuple[int, ...] | None = None
        self._is_copy = self._closed = False
        self._version = _NEW
        with self._explained():
            self.made_the_file = create and not path.exists()
            if self.made_the_file:
                # Not through a second descriptor on a live file: closing one drops this process's locks.
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()

    def stamp(self) -> tuple[int, ...]:
        """It changes when the file does, and takes no lock."""
        with self._explained():
            try:
                status = self._absolute.stat()
            except FileNotFoundError:
                raise FacediError(f"{self.path}: no such gallery; `facedi enroll` makes one") from None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def is_empty(self) -> bool:
        with self._connected(write=False):
            return self._version == _NEW

    def create(self, bundle: Bundle, keep_scans: bool) -> None:
        with self._connected(write=True) as db, _transaction(db, write=True):
            if _format(db, self.path) == _NEW:  # or another process got here first
                self._absolute.chmod(0o600)
                create_tables(db, self.path, bundle, keep_scans)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Tables]:
        with self._connected(write) as db, _transaction(db, write):
            if self._version == _NEW:
                raise FacediError(f"{self.path}: is empty, not a gallery; restore it, or enrol someone to start one")
            yield Tables(db, self.path)

    def erase_traces(self, advice: str) -> None:
        """Rebalancing pages can leave stale copies of a row, which secure_delete never visits."""
        with self._connected(write=True) as db:
            try:
                db.execute("VACUUM")
            except sqlite3.Error as error:
                raise FacediError(f"{self.path}: {error}; {advice}") from None

    @contextmanager
    def _connected(self, write: bool) -> Iterator[sqlite3.Connection]:
        """SQLite would go on reading a file that has been replaced, and may miss one that was overwritten."""
        with self._lock, self._explained():
            if self._closed:
                raise FacediError(f"{self.path}: the gallery has been closed")
            stamp = self.stamp()
            if stamp != self._opened_as or self._version == _NEW or (write and self._is_copy):
                self._opened_as = None
                self._reopen(write)
                self._opened_as = stamp
            yield self._db

    def _reopen(self, write: bool) -> None:
        self._db.close()
        self._db, self._is_copy = _connect(f"{self._absolute.as_uri()}?mode=rw"), False
        with _transaction(self._db, write=False):
            self._version = _format(self._db, self.path)
        if self._version in (_NEW, FORMAT_VERSION):
            return
        if not self._leave_as_it_is:
            try:
                return self._migrate()
            except sqlite3.OperationalError:  # a read-only file or a full disk must not stop a door
                if write:
                    raise
        with closing(self._db) as original:
            self._db, self._is_copy = _connect(":memory:"), True
            with _transaction(original, write=False):
                _format(original, self.path)  # takes the read lock, which `backup` would wait for without end
                original.backup(self._db)
        self._migrate()

    def _migrate(self) -> None:
        with _transaction(self._db, write=True):
            if _format(self._db, self.path) < FORMAT_VERSION:  # or another process got here first
                migrate(self._db, self.path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise FacediError(f"{self.path}: {getattr(error, 'strerror', None) or first_line(error)}") from None
        except UnicodeDecodeError:  # SQLite quotes a damaged schema in its message
            raise FacediError(f"{self.path}: is damaged; restore it from a backup") from None


def _connect(address: str) -> sqlite3.Connection:
    db = sqlite3.connect(address, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    db.text_factory = lambda text: text.decode(errors="replace")  # checksums find the damage, and name the row
    try:
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def _transaction(db: sqlite3.Connection, write: bool) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield


def _format(db: sqlite3.Connection, path: Path) -> int:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    (application,), (version,) = (db.execute(f"PRAGMA {key}").fetchone() for key in ("application_id", "user_version"))
    if not tables and not application:
        return _NEW
    if application != APPLICATION_ID:
        raise FacediError(f"{path}: is a database, but not a facedi gallery")
    if version > FORMAT_VERSION:
        raise FacediError(f"{path}: gallery format {version} needs a newer facedi")
    if version < 1:
        raise FacediError(f"{path}: its format number is damaged; restore it from a backup")
    return version
