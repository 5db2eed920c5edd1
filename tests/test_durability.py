"""No acknowledged enrolment is lost. Writers are real processes that call `Gallery`."""

import itertools
import multiprocessing
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from facedi_tf import FacediError, Gallery, Recognizer
from tests.faces import scan
from tests.galleries import FORMAT_1, another_model, crowd, fill, unit_vectors, write_format_1

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__])


def limit_files(size):
    if size:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def writer(path, face, prefix, count, acknowledge, file_limit=None):
    with Gallery.open(path) as gallery:
        limit_files(file_limit)
        for number in itertools.islice(itertools.count(), count):
            try:
                gallery.enroll(f"{prefix}-{number}", face, force=True)  # one face under many names
            except FacediError as error:
                return acknowledge.send(error)
            acknowledge.send(f"{prefix}-{number}")


def start(*arguments, target=writer, **options):
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=target, args=(*arguments, sender), kwargs=options)
    process.start()
    sender.close()
    return process, receiver


def drain(process, receiver):
    messages = []
    with pytest.raises(EOFError):
        while True:
            messages.append(receiver.recv())
    process.join()
    return messages


def assert_whole(path, acknowledged):
    with Gallery.open(path) as gallery:
        assert set(acknowledged) <= set(gallery.names())
        assert gallery.identify(scan()).score > 0.999
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture
def face(recognizer):
    """A writer is given a face and no scan, so that nearly all of its time is inside the database."""
    return recognizer.analyse(scan())


def test_200_kills(tmp_path, face):
    path, acknowledged, in_a_write = tmp_path / "people.db", [], 0
    for round_, delay in enumerate(np.random.default_rng(0).uniform(0, 0.01, 200)):
        process, receiver = start(path, face, round_, None)
        acknowledged.append(receiver.recv())
        time.sleep(delay)
        os.kill(process.pid, signal.SIGKILL)
        acknowledged += drain(process, receiver)
        in_a_write += (tmp_path / "people.db-journal").exists()
    assert in_a_write > 0
    assert_whole(path, acknowledged)


def test_four_writers_on_a_new_file(tmp_path, face):
    writers = [start(tmp_path / "people.db", face, prefix, 50) for prefix in "abcd"]
    acknowledged = [name for each in writers for name in drain(*each)]
    assert len(set(acknowledged)) == 200
    assert_whole(tmp_path / "people.db", acknowledged)


def test_a_file_that_cannot_grow(tmp_path, face):
    path = tmp_path / "people.db"
    Gallery.open(path).close()
    *acknowledged, error = drain(*start(path, face, "a", None, file_limit=path.stat().st_size + 100_000))
    assert isinstance(error, FacediError) and "people.db" in str(error) and acknowledged
    assert_whole(path, acknowledged)


def change(path, kind, acknowledge, file_limit=None):
    new = another_model(Recognizer.load())
    limit_files(file_limit)
    acknowledge.send("ready")
    try:
        with Gallery.open(path) as gallery:
            if kind == "migrate":
                gallery.rename("0", "0")  # opening alone would make do with a copy in memory
            elif kind == "merge":
                gallery.merge(path.with_name("other.db"))
            else:
                gallery.upgrade(model=new)
    except FacediError as error:
        return acknowledge.send(error)
    acknowledge.send("done")


def content(path):
    """As SQLite finds it, so that looking migrates nothing."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (version,) = db.execute("PRAGMA user_version").fetchone()
        scans = "scans" if version < 3 else "scans JOIN people ON person = people.key JOIN names ON names.id = name_id"
        queries = "SELECT manifest FROM model", f"SELECT scans.id, name, embedding FROM {scans} ORDER BY 1"
        return [version, *(db.execute(query).fetchall() for query in queries)]


@pytest.fixture(params=["migrate", "merge", "upgrade"])
def waiting(request, tmp_path, recognizer):
    """A kind of change, and a gallery that is ready for it."""
    path, first_model = tmp_path / "people.db", Recognizer.load(FORMAT_1 / "compact")
    if request.param == "migrate":
        write_format_1(path, ((str(row), vector) for row, vector in enumerate(unit_vectors(0, 400, first_model))))
        return request.param, path
    with Gallery.open(path, first_model, keep_scans=True) as gallery:
        for person in range(3):
            gallery.enroll(str(person), scan(person + 1))
    Gallery.open(tmp_path / "other.db", first_model).close()
    fill(tmp_path / "other.db", crowd(0, 60, first_model))
    return request.param, path


def test_a_change_that_is_killed_is_whole_or_undone(waiting):
    kind, path = waiting
    journal, original, before = path.with_name("people.db-journal"), path.read_bytes(), content(path)
    assert drain(*start(path, kind, target=change)) == ["ready", "done"]
    after, undone = content(path), 0
    for delay in (0, 0, *np.geomspace(0.0005, 0.15, 8)):
        path.write_bytes(original)
        process, receiver = start(path, kind, target=change)
        while not journal.exists() and process.is_alive():
            time.sleep(0.0002)
        time.sleep(delay)
        process.kill()
        drain(process, receiver)
        undone += content(path) == before
        assert content(path) in (before, after)
        with Gallery.open(path) as gallery:
            assert gallery.identify(scan()).candidates
        journal.unlink(missing_ok=True)  # SQLite leaves one that it had not begun to use
    assert undone and after != before


def test_a_change_that_finds_the_disk_full_is_undone(waiting):
    kind, path = waiting
    before = content(path)
    for room in (8192, path.stat().st_size // 2):
        _, error = drain(*start(path, kind, target=change, file_limit=room))
        assert isinstance(error, FacediError) and "people.db" in str(error) and content(path) == before


def test_a_change_loses_nothing_of_four_writers(waiting):
    kind, path = waiting
    face, names = Recognizer.load(FORMAT_1 / "compact").analyse(scan()), {row[1] for row in content(path)[2]}
    writers = [start(path, face, prefix, 12) for prefix in "abcd"]
    changers = [start(path, kind, target=change) for _ in range(2)]
    assert [drain(*each) for each in changers] == [["ready", "done"]] * 2
    acknowledged = [name for each in writers for name in drain(*each)]
    with Gallery.open(path) as gallery:
        merged = 60 * (kind == "merge")
        assert names | set(acknowledged) <= set(gallery.names()) and gallery.status().scans == len(names) + 48 + merged
        assert gallery.identify(scan()).candidates[0].name[0] in "abcd"
