"""How facedi opens any of its SQLite files."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from facedi_tf.errors import FacediError, first_line

_PRAGMAS = (
    "trusted_schema = OFF",
    # With the default rollback journal, which is deleted at each commit. A write-ahead log would keep removed people.
    "secure_delete = ON",
    "synchronous = EXTRA",
    "temp_store = MEMORY",  # or VACUUM and sorting copy personal data to the temp folder
)


class Format(NamedTuple):
    kind: str
    application_id: int
    version: int  # the newest

    def create(self, db: sqlite3.Connection, schema: Iterable[str]) -> None:
        marks = f"PRAGMA application_id = {self.application_id}", f"PRAGMA user_version = {self.version}"
        for statement in (*schema, *marks):
            db.execute(statement)

    def version_of(self, db: sqlite3.Connection, path: Path) -> int:
        """0 for an empty file."""
        query = "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
        tables, application, version = db.execute(query).fetchone()
        if not tables and not application:
            return 0
        if application != self.application_id:
            raise FacediError(f"{path}: is a database, but not a facedi {self.kind}")
        if version > self.version:
            raise FacediError(f"{path}: {self.kind} format {version} needs a newer facedi")
        if version < 1:
            raise FacediError(f"{path}: its format number is damaged; restore it from a backup")
        return version


def touch(path: Path) -> bool:
    """Make an empty file for its owner alone, unless there is one. Closing a live file would drop SQLite's locks."""
    with suppress(FileExistsError):
        path.resolve().touch(0o600, exist_ok=False)
        return True
    return False


def address_of(path: os.PathLike[str]) -> str:
    """Slashes are escaped too, or SQLite takes the server in a Windows UNC path for a URI's host, and refuses it."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def connect(path: Path | None, lock_wait_seconds: float) -> sqlite3.Connection:
    """To a file that exists, or else to memory."""
    address = address_of(path) if path else ":memory:"
    db = sqlite3.connect(address, timeout=lock_wait_seconds, isolation_level=None, check_same_thread=False, uri=True)
    db.text_factory = lambda text: text.decode(errors="replace")  # checksums find the damage, and name the row
    try:
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection, write: bool = False) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise FacediError(f"{path}: {getattr(error, 'strerror', None) or first_line(error)}") from None
    except UnicodeDecodeError:  # SQLite quotes a damaged schema in its message
        raise FacediError(f"{path}: is damaged; restore it from a backup") from None
