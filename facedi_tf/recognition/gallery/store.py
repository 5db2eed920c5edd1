"""The gallery's file: opening it, following it when it is replaced, and transactions. It never runs a model."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from facedi_tf import sqlite
from facedi_tf.bundles import Bundle
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import derived
from facedi_tf.recognition.gallery.migration import migrate
from facedi_tf.recognition.gallery.tables import FORMAT, State, Tables, create_tables

_LOCK_WAIT_SECONDS = 60
_NEW = 0


class Store:
    def __init__(self, path: Path, create: bool = False, leave_as_it_is: bool = False) -> None:
        """`create` makes an empty file if there is none. `leave_as_it_is` migrates an old one only in memory."""
        self.path, self.absolute, self._leave_as_it_is = path, path.absolute(), leave_as_it_is
        self._lock = threading.RLock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._opened_as: tuple[int, ...] | None = None
        self._is_copy = self._closed = False
        self._version = _NEW
        with sqlite.explained(self.path):
            self.made_the_file = create and not path.exists() and sqlite.touch(path)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()

    def stamp(self) -> tuple[int, ...]:
        """It changes when the file does, and takes no lock."""
        with sqlite.explained(self.path):
            try:
                status = self.absolute.stat()
            except FileNotFoundError:
                raise FacediError(f"{self.path}: no such gallery; `facedi enroll` makes one") from None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def is_empty(self) -> bool:
        with self._connected(write=False):
            return self._version == _NEW

    def create(self, bundle: Bundle, keep_scans: bool) -> None:
        with self._connected(write=True) as db, sqlite.transaction(db, write=True):
            if FORMAT.version_of(db, self.path) == _NEW:  # or another process got here first
                self.absolute.chmod(0o600)
                assert bundle.calibration is not None
                state = State(bundle.fingerprint, bundle.calibration, keep_scans)
                create_tables(db, self.path, state).save_bundle(bundle)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Tables]:
        with self._connected(write) as db, sqlite.transaction(db, write):
            if self._version == _NEW:
                raise FacediError(f"{self.path}: is empty, not a gallery; restore it, or enrol someone to start one")
            tables = Tables(db, self.path)
            yield tables
            derived.update(tables)

    @contextmanager
    def _connected(self, write: bool) -> Iterator[sqlite3.Connection]:
        """SQLite would go on reading a file that has been replaced, and may miss one that was overwritten."""
        with self._lock, sqlite.explained(self.path):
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
        self._db, self._is_copy = sqlite.connect(self.absolute, _LOCK_WAIT_SECONDS), False
        with sqlite.transaction(self._db, write=False):
            self._version = FORMAT.version_of(self._db, self.path)
        if self._version in (_NEW, FORMAT.version):
            return
        if not self._leave_as_it_is:
            try:
                return self._migrate()
            except sqlite3.OperationalError:  # a read-only file or a full disk must not stop a door
                if write:
                    raise
        with closing(self._db) as original:
            self._db, self._is_copy = sqlite.connect(None, _LOCK_WAIT_SECONDS), True
            with sqlite.transaction(original, write=False):
                FORMAT.version_of(original, self.path)  # takes the read lock, which `backup` would wait for without end
                original.backup(self._db)
        self._migrate()

    def _migrate(self) -> None:
        with sqlite.transaction(self._db, write=True):
            version = FORMAT.version_of(self._db, self.path)
            if version < FORMAT.version:  # or another process got here first
                migrate(self._db, self.path, version)
