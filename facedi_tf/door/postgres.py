"""The PostgreSQL database that several doors share. It stores what they send, and decides nothing.

Each change to the people is one transaction that also inserts the next row of `revisions`. Two doors cannot both insert
the same number, so revisions commit in order, and "everything after revision N" skips nothing.
"""

import itertools
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from facedi_tf.changes import Logged
from facedi_tf.door.visits import ERASED, Row
from facedi_tf.errors import FacediError, first_line
from facedi_tf.recognition.gallery.people import Entry, Person, packed, unpacked

_FORMAT = 1
_SCHEMA = f"""
CREATE SCHEMA IF NOT EXISTS facedi;
CREATE TABLE facedi.format AS SELECT {_FORMAT} AS version;
CREATE TABLE facedi.revisions (number bigint PRIMARY KEY, nonce text NOT NULL, model text NOT NULL);
INSERT INTO facedi.revisions VALUES (0, gen_random_uuid(), '');
CREATE TABLE facedi.people (
    key bigint PRIMARY KEY, keys bigint[] NOT NULL, name text, renames integer NOT NULL, revision bigint NOT NULL);
CREATE INDEX ON facedi.people (revision);
CREATE TABLE facedi.scans (
    key bigint PRIMARY KEY, person bigint NOT NULL, embedding bytea NOT NULL, pose bytea NOT NULL,
    enrolled text, file text, crop bytea);
CREATE INDEX ON facedi.scans (person);
CREATE TABLE facedi.changes (
    time timestamptz, who text NOT NULL, action text, person bigint, door text NOT NULL,
    PRIMARY KEY (person, time, action));
CREATE TABLE facedi.doors (name text PRIMARY KEY, keep_days double precision NOT NULL, seen timestamptz NOT NULL);
CREATE TABLE facedi.visits (
    key uuid PRIMARY KEY, door text NOT NULL, id bigint NOT NULL, time timestamptz NOT NULL, person bigint,
    score double precision, threshold double precision);
CREATE INDEX ON facedi.visits (door, time);
CREATE INDEX ON facedi.visits (person);
CREATE VIEW facedi.named_visits AS
    SELECT time, door, id, name, person IS NOT NULL AND name IS NULL AS removed, score, threshold
    FROM facedi.visits LEFT JOIN (SELECT unnest(keys) AS person, name FROM facedi.people) AS names USING (person);
"""
# Unless the URL sets them. Without these, a cable that is pulled out goes unnoticed for hours.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
_ABANDONED_AFTER = "15s"  # a door that vanishes in a transaction holds up the others for this long


class Revision(NamedTuple):
    number: int
    nonce: str  # a database that was restored from a backup gives the same numbers again, but not these
    model: str  # the fingerprint of the model that made the embeddings


class Database:
    """It connects when it is first used, and again after any failure."""

    def __init__(self, url: str) -> None:
        try:
            self._settings = make_conninfo("", **_TIMEOUTS | conninfo_to_dict(url))
        except psycopg.Error:  # whose message could show a password
            raise FacediError("cannot read the URL; write it as postgresql://USER@HOST/DATABASE") from None
        self._db: psycopg.Connection | None = None

    def close(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def fetch(self, known: Revision | None, crops: bool) -> tuple[Revision, list[Person], bool]:
        """The latest revision, and who has changed since `known`; or everyone and True, if that is not of its past."""
        with self._transaction() as db:
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")  # all from one moment
            [latest] = map(Revision._make, db.execute("SELECT * FROM facedi.revisions ORDER BY number DESC LIMIT 1"))
            if latest == known:
                return latest, [], False
            since = known.number if known and self._has(db, known) else -1
            query = f"""
                SELECT people.key, keys, name, renames, scans.key, embedding, pose, enrolled, file,
                    {"crop" if crops else "NULL"}
                FROM facedi.people LEFT JOIN facedi.scans ON person = people.key
                WHERE revision > %s ORDER BY revision, people.key, enrolled, scans.key"""
            rows = db.execute(query, (since,), binary=True)
        return latest, [_person(list(theirs)) for _, theirs in itertools.groupby(rows, lambda row: row[0])], since < 0

    def send(
        self, after: Revision, model: str, people: Sequence[Person], changes: Iterable[Logged], door: str
    ) -> Revision | None:
        """Replace these people's rows. Does nothing, and gives None, if there has been a revision since `after`."""
        revision = Revision(after.number + 1, secrets.token_hex(8), model)
        keys = [key for person in people for key in person.keys]
        scans = [(person.key, entry) for person in people for entry in person.entries]
        with self._transaction() as db, db.cursor() as cursor:
            claim = "INSERT INTO facedi.revisions VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
            if not self._has(db, after) or not db.execute(claim, revision).rowcount:
                return None
            if model != after.model:
                db.execute("DELETE FROM facedi.scans; DELETE FROM facedi.people WHERE name IS NOT NULL")
            db.execute("DELETE FROM facedi.people WHERE key IN (SELECT unnest(%b::bigint[]))", (keys,))
            # A door that keeps no crops must not take them from the doors that do.
            taken = "DELETE FROM facedi.scans WHERE person IN (SELECT unnest(%b::bigint[])) RETURNING key, crop"
            crops = dict(db.execute(taken, (keys,), binary=True))
            with cursor.copy("COPY facedi.people FROM STDIN") as copy:
                for person in people:
                    copy.write_row((person.key, sorted(person.keys), person.name, person.renames, revision.number))
            with cursor.copy("COPY facedi.scans FROM STDIN") as copy:
                for whose, entry in scans:
                    crop = entry.crop or crops.get(entry.key)
                    copy.write_row((entry.key, whose, *packed(entry.frame), entry.enrolled, entry.file, crop))
            removed = [key for person in people if person.name is None for key in person.keys]
            db.execute("UPDATE facedi.visits SET person = %s WHERE person = ANY(%b::bigint[])", (ERASED, removed))
            log = "INSERT INTO facedi.changes VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
            cursor.executemany(log, [(each.time, each.who, each.action, each.person, door) for each in changes])
        return revision

    def has_visit(self, key: str) -> bool:
        with self._transaction() as db:
            return bool(db.execute("SELECT FROM facedi.visits WHERE key = %s", (key,)).rowcount)

    def collect(self, visits: Iterable[Row]) -> None:
        """A visit that is sent twice is stored once."""
        insert = "INSERT INTO facedi.visits VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
        rows = [(row.key, row.door, row.id, row.time, row.person, row.score, row.threshold) for row in visits]
        with self._transaction() as db:
            db.cursor().executemany(insert, rows)

    def check_in(self, door: str, keep_days: float) -> None:
        """Every door expires every door's visits, as one may have been retired."""
        with self._transaction() as db:
            seen = "keep_days = excluded.keep_days, seen = now()"
            upsert = f"INSERT INTO facedi.doors VALUES (%s, %s, now()) ON CONFLICT (name) DO UPDATE SET {seen}"
            db.execute(upsert, (door, keep_days))
            due = "door = name AND time < now() - keep_days * interval '1 day'"
            db.execute(f"DELETE FROM facedi.visits USING facedi.doors WHERE {due}")

    @staticmethod
    def _has(db: psycopg.Connection, revision: Revision) -> bool:
        query = "SELECT FROM facedi.revisions WHERE number = %s AND nonce = %s"
        return bool(db.execute(query, (revision.number, revision.nonce)).rowcount)

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Connection]:
        try:
            if self._db is None:
                self._db = psycopg.connect(self._settings, autocommit=True, client_encoding="utf8")
                _prepare(self._db)
            with self._db.transaction():
                yield self._db
        except (psycopg.Error, FacediError) as error:
            self.close()
            raise FacediError(f"PostgreSQL: {first_line(error)}") from None


def _prepare(db: psycopg.Connection) -> None:
    db.execute(f"SET idle_in_transaction_session_timeout = '{_ABANDONED_AFTER}'")
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(hashtext('facedi'))")  # several doors may be the first
        if not db.execute("SELECT FROM pg_tables WHERE schemaname = 'facedi' AND tablename = 'format'").rowcount:
            db.execute(_SCHEMA)
        if db.execute("SELECT FROM facedi.format WHERE version > %s", (_FORMAT,)).rowcount:
            raise FacediError("the database's format needs a newer facedi")


def _person(rows: Sequence[tuple]) -> Person:
    key, keys, name, renames = rows[0][:4]
    entries = [
        Entry(unpacked(embedding, pose), scan, enrolled, file, crop)
        for *_, scan, embedding, pose, enrolled, file, crop in rows
        if scan is not None
    ]
    return Person(key, frozenset(keys), name, renames, entries)
