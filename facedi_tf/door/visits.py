"""Visits in the record: storing, finding, expiring and erasing them."""

import csv
import io
import json
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from facedi_tf.door.record import Record
from facedi_tf.errors import FacediError
from facedi_tf.recognition.live import Visit

KEEP_DAYS = 30
COLUMNS = "id time name score threshold arrived decided frames source door removed key".split()
ERASED = 0  # in place of a removed person's key
_LARGEST_ID = 2**63 - 1
_FORMULA_STARTS = tuple("=+-@\t\r")

Moment = datetime | date | str


class BadTime(FacediError):
    """A date or time that cannot be read."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredVisit(Visit):
    id: int  # rises with each visit in one record, and is never used again
    key: str  # unique among all doors
    iso_time: str
    door: str
    removed: bool  # they were named, but have since been removed

    @property
    def time(self) -> datetime:
        """When they came, with the door's offset from UTC."""
        return datetime.fromisoformat(self.iso_time)

    def fields(self) -> dict[str, Any]:
        """As JSON has it."""
        return {name: getattr(self, name) for name in COLUMNS} | {"time": self.iso_time}


class Row(NamedTuple):
    id: int | None
    key: str
    instant: float  # Unix time
    time: str
    door: str
    person: int | None  # None for a stranger
    score: float | None
    threshold: float
    arrived: float
    decided: float
    frames: int
    source: str


def store(record: Record, rows: Iterable[Row]) -> None:
    """Storing a row twice does nothing, since a commit that reports an error may yet have reached the disk."""
    with record.writing() as db:
        for row in rows:
            if row.person == ERASED or db.execute("SELECT 1 FROM removed WHERE key = ?", (row.person,)).fetchone():
                row = row._replace(person=ERASED, source="")
            db.execute(f"INSERT INTO visits VALUES ({','.join('?' * len(row))}) ON CONFLICT (key) DO NOTHING", row)


def find(
    record: Record,
    people: Collection[int] | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    *,
    after: int = 0,
    before: int | None = None,
    limit: int | None = None,
    newest: bool = False,
) -> list[Row]:
    """In the order of their ids. With `newest`, the limit takes the last ones."""
    if limit is not None and limit < 0:
        raise FacediError(f"the limit must be 0 or more, got {limit}")
    conditions: dict[str, object] = {"id > ?": _clamped(after)}
    if before is not None:
        conditions["id < ?"] = _clamped(before)
    if people is not None:
        conditions["person IN (SELECT value FROM json_each(?))"] = json.dumps(list(people))
    if since is not None:
        conditions["instant >= ?"] = _instant(since)
    if until is not None:
        conditions["instant < ?"] = _instant(until, end_of_day=True)
    # Left to itself, SQLite walks the ids to save a sort, and reads every row before the day that was asked for.
    index = "visits_by_person" if people is not None else "visits_by_instant" if since or until else None
    source = f"visits INDEXED BY {index}" if index else "visits"
    page = f"SELECT id FROM {source} WHERE {' AND '.join(conditions)} ORDER BY id {'DESC' * newest} LIMIT ?"
    values = *conditions.values(), -1 if limit is None else _clamped(limit)
    with record.reading() as db:
        return list(map(Row._make, db.execute(f"SELECT * FROM visits WHERE id IN ({page}) ORDER BY id", values)))


def with_key(record: Record, key: str) -> list[Row]:
    with record.reading() as db:
        return list(map(Row._make, db.execute("SELECT * FROM visits WHERE key = ?", (key,))))


def named(rows: Sequence[Row], names_of: Callable[[set[int]], Mapping[int, str]]) -> list[StoredVisit]:
    people = {row.person for row in rows if row.person}
    names = names_of(people) if people else {}

    def visit(row: Row) -> StoredVisit:
        name = names.get(row.person or ERASED)
        removed = name is None and row.person is not None
        assert row.id is not None
        return StoredVisit(
            *(name, row.score, row.threshold, row.arrived, row.decided, row.frames, "" if removed else row.source),
            person=row.person,
            id=row.id,
            key=row.key,
            iso_time=row.time,
            door=row.door,
            removed=removed,
        )

    return list(map(visit, rows))


def oldest_kept(record: Record) -> float:
    return time.time() - record.setting("keep days", KEEP_DAYS) * timedelta(days=1).total_seconds()


def expire(record: Record) -> None:
    due = "FROM visits WHERE instant < ?", (oldest_kept(record),)
    with record.reading() as db:
        if not db.execute(f"SELECT 1 {due[0]} LIMIT 1", due[1]).fetchone():
            return
    with record.writing() as db:
        db.execute(f"DELETE {due[0]}", due[1])


def removed_keys(record: Record) -> set[int]:
    with record.reading() as db:
        return {key for (key,) in db.execute("SELECT key FROM removed")}


def erase(record: Record, keys: Collection[int]) -> None:
    """Unlink these people's visits from each other, and drop their frames' paths, which may hold a name."""
    listed = (json.dumps(list(keys)),)
    with record.writing() as db:
        theirs = "person IN (SELECT value FROM json_each(?))"
        db.execute(f"UPDATE visits SET person = {ERASED}, source = '' WHERE {theirs}", listed)
    record.vacuum()
    with record.writing() as db:  # last, so that an erasure that was cut short is made again
        db.execute("INSERT OR IGNORE INTO removed SELECT value FROM json_each(?)", listed)


def as_csv(visits: Iterable[StoredVisit]) -> Iterator[str]:
    """A header, and a line for each visit. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def line(cells: Iterable[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in cells
        )
        return text.getvalue()

    yield line(COLUMNS)
    yield from (line(visit.fields().values()) for visit in visits)


def check_days(days: float) -> None:
    if not 0 < days < math.inf:
        raise FacediError(f"visits must be kept for more than 0 days, got {days:g}")


def _clamped(number: int) -> int:
    return min(max(number, 0), _LARGEST_ID)


def _instant(moment: Moment, end_of_day: bool = False) -> float:
    """A time with no offset is in this machine's zone."""
    try:
        if isinstance(moment, str):
            has_time = len(moment.strip()) > len("2027-01-31")
            moment = (datetime if has_time else date).fromisoformat(moment.strip())
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days=end_of_day), datetime.min.time())
        return moment.timestamp()
    except ValueError, OverflowError:
        raise BadTime(f"a time is written 2027-01-31 or 2027-01-31T09:30, got {str(moment)[:40]!r}") from None
