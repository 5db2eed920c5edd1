"""The stored visits, the log of changes, the tokens and the webhook."""

import csv
import io
import json
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import standardwebhooks

from facedi_tf import FacediError, Gallery
from facedi_tf.door import Recorder, Scope, Tokens, acting_as
from facedi_tf.door.webhook import Webhook
from tests import walks
from tests.doors import PROCESSES, bytes_in, come_by, eventually, free_port, receiver, visit
from tests.faces import ROOT, facedi, scan
from tests.galleries import crowd, fill

DAY = timedelta(days=1)


@pytest.fixture
def gallery(tmp_path, recognizer):
    with Gallery.open(tmp_path / "people.db", recognizer) as gallery:
        fill(gallery.path, dict(zip(("Ada Lovelace", "Grace"), crowd(0, 2, recognizer).values(), strict=True)))
        yield gallery


def names(visits):
    return [each.name for each in visits]


def come_by_earlier(monkeypatch, gallery, ago, *who):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - ago.total_seconds())
        come_by(gallery, *who)


def test_a_visit_is_stored_before_it_is_yielded_and_outlasts_a_restart(gallery):
    gallery.enroll("Eve", walks.still(0)[0])
    start, frames = datetime.now(UTC) - timedelta(milliseconds=1), walks.still(0) + walks.empty() + walks.still(1)
    for _ in range(2):
        with Gallery.open(gallery.path) as door:
            for each in door.watch(frames):
                assert gallery.visits()[-1].fields() == each.fields() and start <= each.time <= datetime.now(UTC)
    assert [(each.id, each.name) for each in gallery.visits()] == [(1, "Eve"), (2, None), (3, "Eve"), (4, None)]
    assert gallery.record.path.stat().st_mode & 0o077 == 0


def test_a_visit_has_the_time_at_which_they_came(gallery):
    with Recorder(gallery) as recorder:
        time.sleep(0.5)
        left = datetime.now(UTC)
        recorder.add(visit(), now=visit().arrived + 0.4)
    assert (left - gallery.visits()[0].time).total_seconds() == pytest.approx(0.4, abs=0.1)


def test_search_and_pages(gallery, monkeypatch):
    come_by_earlier(monkeypatch, gallery, 2 * DAY, "Grace", None)
    come_by(gallery, "Ada Lovelace", "Grace", "Grace")
    then = gallery.visits()[0].time

    def ids(*arguments, **options):
        return [each.id for each in gallery.visits(*arguments, **options)]

    assert ids("Grace") == ids(" Grace ") == [1, 4, 5] and ids("Nobody") == ids("' OR 1 --") == []
    assert ids(since=then.date(), until=then.date()) == ids(until=str(then.date())) == [1, 2]
    assert ids("Grace", since=then + DAY) == ids("Grace", (then + DAY).isoformat()) == [4, 5]
    assert ids(until=then) == ids(since=date(2999, 1, 1)) == ids(after=10**30) == []
    assert ids(after=1, limit=2) == [2, 3] and ids(before=5, limit=2, newest=True) == [3, 4]
    assert ids("Grace", limit=2, newest=True) == [4, 5]
    for bad in ("yesterday", "31/01/2027", "2027-13-01", ""):
        with pytest.raises(FacediError, match="2027-01-31"):
            gallery.visits(since=bad)


def test_visits_expire_and_their_ids_are_not_used_again(gallery, monkeypatch):
    come_by_earlier(monkeypatch, gallery, 31 * DAY, "Grace")
    come_by_earlier(monkeypatch, gallery, 29 * DAY, "Grace")
    with Gallery.open(gallery.path) as later:
        assert [each.id for each in later.visits()] == [2]
    with Recorder(gallery, keep_days=7):
        eventually(lambda: not gallery.visits())
    come_by_earlier(monkeypatch, gallery, 8 * DAY, "Grace")
    come_by(gallery, "Grace")
    with Gallery.open(gallery.path) as later:
        assert [each.id for each in later.visits()] == [4]
    with pytest.raises(FacediError, match="more than 0 days"):
        Recorder(gallery, keep_days=0)


def test_a_rename_carries_over_and_a_removal_leaves_nothing(gallery, tmp_path):
    come_by(gallery, *["Ada Lovelace"] * 300, source="videos/Ada Lovelace/1.png")
    come_by(gallery, "Grace", None)
    gallery.rename("Ada Lovelace", "Countess")
    assert len(gallery.visits("Countess")) == 300 and not gallery.visits("Ada Lovelace")
    gallery.remove("Countess")
    assert b"Lovelace" not in bytes_in(tmp_path) and b"Countess" not in bytes_in(tmp_path)
    gallery.enroll("Countess", scan())
    assert not gallery.visits("Countess")
    last = [(each.name, each.removed, bool(each)) for each in gallery.visits()[-3:]]
    assert last == [(None, True, False), ("Grace", False, True), (None, False, False)]


def test_joining_two_names_joins_their_visits(gallery):
    come_by(gallery, "Ada Lovelace", "Grace")
    gallery.rename("Ada Lovelace", "Grace", force=True)
    assert names(gallery.visits("Grace")) == ["Grace", "Grace"]


def test_a_restored_backup_does_not_bring_anyone_back(gallery, tmp_path):
    backup = gallery.path.read_bytes()
    come_by(gallery, "Ada Lovelace")
    gallery.remove("Ada Lovelace")
    gallery.path.write_bytes(backup)
    with Gallery.open(gallery.path) as restored:
        assert restored.names() == ["Grace"]
    with Recorder(gallery):  # and under a door that is running
        (tmp_path / "copy").write_bytes(backup)
        (tmp_path / "copy").replace(gallery.path)
        eventually(lambda: gallery.names() == ["Grace"])
    assert b"Lovelace" not in bytes_in(tmp_path)


def test_a_locked_record_delays_visits_and_not_the_camera(gallery, tmp_path):
    gallery.enroll("Eve", walks.still(0)[0])
    [seen], told = gallery.watch(walks.still(0)), []
    with Recorder(gallery, told.append) as recorder:
        with closing(sqlite3.connect(gallery.record.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            for each in (visit("Grace"), seen, visit()):
                recorder.add(each)
            assert not recorder.flush(0.3) and not told
            gallery.rename("Eve", "Eva")
            gallery.enroll("Eve", scan(1))
        assert recorder.flush(20)
    assert names(told) == ["Grace", "Eva", None]


def test_a_reader_that_blocks_delays_nothing_and_is_told_no_removed_name(gallery):
    unblocked, told = threading.Event(), []
    with Recorder(gallery, lambda each: (unblocked.wait(), told.append(each))) as recorder:
        for name in ("Grace", "Ada Lovelace", None):
            recorder.add(visit(name))
        eventually(lambda: recorder.latest == 3)
        gallery.remove("Ada Lovelace")
        unblocked.set()
    assert names(told) == ["Grace", None, None]


def door_on_a_full_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    told, (_, most) = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, most))
    with Gallery.open(path) as gallery, Recorder(gallery, told.append, door="front") as recorder:
        for number in range(50):
            recorder.add(visit("Grace", str(number)))
        eventually(lambda: "people.db.visits" in (recorder.problem or ""))
        assert not told
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        assert recorder.flush(20) and recorder.problem is None and len(told) == 50


def test_a_disk_that_is_full_and_then_freed_loses_no_visit(gallery):
    (process := PROCESSES.Process(target=door_on_a_full_disk, args=(gallery.path,))).start()
    process.join()
    assert process.exitcode == 0 and [each.source for each in gallery.visits()] == list(map(str, range(50)))


def busy_door(path, url, pipe):
    with Gallery.open(path) as gallery, Recorder(gallery, lambda each: pipe.send(each.fields())) as recorder:
        Webhook(recorder, url).__enter__()
        while True:
            recorder.add(visit("Grace"))
            recorder.flush()


def test_every_visit_that_was_told_outlasts_kills(gallery):
    told = []
    with receiver() as hook:
        for delay in np.random.default_rng(0).uniform(0, 0.03, 30):
            pipe, far_end = PROCESSES.Pipe(duplex=False)
            (process := PROCESSES.Process(target=busy_door, args=(gallery.path, hook.url, far_end))).start()
            far_end.close()
            told.append(pipe.recv())
            time.sleep(delay)
            process.kill()
            process.join()
            with suppress(EOFError):
                while True:
                    told.append(pipe.recv())
        with Recorder(gallery) as recorder, Webhook(recorder, hook.url) as webhook:
            eventually(lambda: not webhook.backlog, 60)
    stored = {each.id: each.fields() for each in gallery.visits()}
    assert len({each["id"] for each in told}) == len(told) and len({each["key"] for each in told}) == len(told)
    assert all(stored[each["id"]] == each for each in told + [post.visit for post in hook.posts])
    assert list(dict.fromkeys(post.visit["id"] for post in hook.posts)) == list(stored)


def test_an_unwritable_folder_is_refused_with_a_way_out(gallery, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEDI_RECORD", str(tmp_path / "missing" / "visits"))
    with Gallery.open(gallery.path) as door, pytest.raises(FacediError, match="FACEDI_RECORD"):
        next(door.watch(walks.still(0)))
    (tmp_path / "missing").mkdir()
    with Gallery.open(gallery.path) as door:
        assert names(door.watch(walks.still(0))) == names(door.visits()) == [None] and not gallery.visits()


def test_a_damaged_record_is_named_and_keeps_nobody_from_being_removed(gallery, tmp_path):
    gallery.record.path.write_bytes(b"not a database" * 100)
    with pytest.warns(UserWarning, match="people.db.visits"), Gallery.open(gallery.path) as door:
        with pytest.raises(FacediError, match="people.db.visits"):
            door.visits()
        door.remove("Grace")
    assert gallery.names() == ["Ada Lovelace"]


def test_changes_say_who_and_when_but_not_the_names_of_the_removed(gallery):
    start = datetime.now(UTC) - timedelta(milliseconds=1)
    with acting_as("reception"):
        gallery.enroll("Eve", scan())
        gallery.rename("Grace", "G. Hopper")
        Tokens(gallery.record).add("lock", ["watch"])
    time.sleep(0.002)
    with acting_as("manager"):
        gallery.remove("Eve")
        Tokens(gallery.record).revoke("lock")
    changes = gallery.changes(limit=5)
    assert [(each.who, each.action, each.name) for each in changes] == [
        ("reception", "enrolled", None),
        ("reception", "renamed", "G. Hopper"),
        ("reception", "added token", "lock"),
        ("manager", "removed", None),
        ("manager", "revoked token", "lock"),
    ]
    assert changes[0].person == changes[3].person != changes[1].person
    assert all(start <= datetime.fromisoformat(each.time) <= datetime.now(UTC) for each in changes)


def test_tokens(gallery, tmp_path):
    service, elsewhere = Tokens(gallery.record, owner="the token of today"), Tokens(gallery.record)
    assert all(map(service.holder("the token of today").allows, Scope)) and not elsewhere.holder("")
    secret = elsewhere.add("lock", ["identify", "watch"])
    assert [service.holder(secret).allows(scope) for scope in Scope] == [True, True, False]
    assert secret.encode() not in bytes_in(tmp_path) and service.holder(secret[:-1]) is None
    for name, scopes in [("lock", ["watch"]), ("owner", ["watch"]), ("new", ["all"]), ("new", []), ("", ["watch"])]:
        with pytest.raises(FacediError):
            elsewhere.add(name, scopes)
    elsewhere.revoke("lock")
    assert service.holder(secret) is None and not service.all()
    assert service.holder(elsewhere.add("lock", ["admin"])).name == "lock" and service.holder(secret) is None


def test_the_commands(gallery, tmp_path):
    def run(*arguments):
        result = facedi(*arguments, cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    gallery.rename("Grace", '=cmd|"x", Zoë')
    come_by(gallery, *["Ada Lovelace"] * 1001, '=cmd|"x", Zoë', None, door="front")
    table = list(csv.DictReader(io.StringIO(run("visits", "--csv"))))
    assert [int(row["id"]) for row in table] == list(range(1, 1004))
    assert [(row["name"], row["door"]) for row in table[-2:]] == [('\'=cmd|"x", Zoë', "front"), ("", "front")]
    lines = run("visits", "--json", "--name=Ada Lovelace", "--after=7", "--limit=2", f"--since={date.today() - DAY}")
    assert list(map(json.loads, lines.splitlines())) == [each.fields() for each in gallery.visits(after=7, limit=2)]
    secret = run("token", "add", "lock").strip()
    assert Tokens(gallery.record).holder(secret).scopes == (Scope.WATCH,) and "lock: watch" in run("token", "list")
    run("token", "revoke", "lock")
    assert run("changes").splitlines()[-1].endswith("revoked token lock")
    assert facedi("token", "revoke", "lock", cwd=tmp_path).returncode == 2


def test_the_webhook_is_signed_in_order_and_retried(gallery, tmp_path):
    come_by(gallery, "Grace")  # before there was a webhook
    answers = [500, 302, 204, 404]
    with receiver(lambda _: answers.pop(0) if answers else 204) as hook:
        with Recorder(gallery) as recorder, Webhook(recorder, hook.url) as webhook:
            for name in ("Ada Lovelace", None, "Grace"):
                recorder.add(visit(name))
            eventually(lambda: len(hook.posts) == 3 and webhook.problem is None)
        come_by(gallery, None)  # while it was off
        with Recorder(gallery) as recorder, Webhook(recorder, hook.url):
            pass
    verifier = standardwebhooks.Webhook((tmp_path / "people.db.webhook-secret").read_text("ascii").strip())
    posted = [verifier.verify(post.body, post.headers) for post in hook.posts]
    assert posted == [each.fields() for each in gallery.visits(after=1)]
    assert (tmp_path / "people.db.webhook-secret").stat().st_mode & 0o077 == 0


def test_a_webhook_that_hangs_delays_no_visit(gallery):
    released = threading.Event()
    with receiver(lambda _: released.wait() and 204) as hook:
        with Recorder(gallery) as recorder, Webhook(recorder, hook.url) as webhook:
            for name in ("Grace", "Ada Lovelace"):
                recorder.add(visit(name))
                assert recorder.flush(5)
            gallery.remove("Ada Lovelace")
            assert webhook.backlog == 2
            released.set()
        assert [post.visit["name"] for post in hook.posts] == ["Grace", None]


@pytest.mark.parametrize("url", ["", "127.0.0.1/a", "file:///a", "http://", "http://a:b@127.0.0.1", "http://[::1]:x/"])
def test_a_bad_webhook_is_refused_at_once(gallery, url):
    with pytest.raises(FacediError, match="needs a URL"):
        Webhook(Recorder(gallery), url)


def test_the_example_unlocks_for_fresh_signed_names_alone(gallery, tmp_path, monkeypatch):
    port, secret = free_port(), tmp_path / "people.db.webhook-secret"
    url = f"http://127.0.0.1:{port}/"
    Webhook(Recorder(gallery), url)
    come_by_earlier(monkeypatch, gallery, timedelta(minutes=1), "Grace")
    come_by(gallery, None, "Ada Lovelace")
    command = [sys.executable, ROOT / "examples" / "unlock.py", shutil.copy(secret, tmp_path / "theirs"), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lock:
        try:
            with closing(socket.socket()) as probe:
                eventually(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
            with Recorder(gallery) as recorder, Webhook(recorder, url) as webhook:
                eventually(lambda: not webhook.backlog)
            secret.unlink()
            with Recorder(gallery) as recorder, Webhook(recorder, url) as forged:
                recorder.add(visit("Grace"))
                eventually(lambda: "401" in (forged.problem or ""))
        finally:
            lock.kill()
        assert lock.stdout.read() == "unlocked for Ada Lovelace\n"
