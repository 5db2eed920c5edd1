"""No acknowledged enrolment is lost. Writers are real processes that call `Gallery.enroll`."""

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

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__])


class KnownFace(Recognizer):
    """Skips the model, so that nearly all of a writer's time is inside the database."""

    def __init__(self, face):
        super().__init__(Recognizer.load().bundle)
        self.face = face

    def analyse(self, scan):
        return self.face


def writer(path, face, prefix, count, acknowledge, file_limit=None):
    with Gallery.open(path, KnownFace(face)) as gallery:
        if file_limit:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
        for number in itertools.islice(itertools.count(), count):
            try:
                gallery.enroll(f"{prefix}-{number}", face.scan)
            except FacediError as error:
                return acknowledge.send(error)
            acknowledge.send(f"{prefix}-{number}")


def start(*arguments, **options):
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=writer, args=(*arguments, sender), kwargs=options)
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
    *acknowledged, error = drain(*start(path, face, "a", None, file_limit=path.stat().st_size + 30_000))
    assert isinstance(error, FacediError) and "people.db" in str(error) and acknowledged
    assert_whole(path, acknowledged)
