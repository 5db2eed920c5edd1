"""Doors that share their people through a real PostgreSQL: that of the PG* variables, or else a throwaway one."""

import json
import os
import secrets
import shutil
import sys
import time
from contextlib import ExitStack

import pytest

from facedi_tf import FacediError, Gallery, Recognizer
from facedi_tf.door import Recorder, acting_as
from tests.doors import bytes_in, cluster, come_by, eventually, free_port, postgres_programs
from tests.faces import facedi, scan
from tests.galleries import FORMAT_1, another_model, crowd, fill, poses

psycopg = pytest.importorskip("psycopg")
from facedi_tf.door.sync import Sync  # noqa: E402
from tests import chaos  # noqa: E402

SECOND_MODEL = FORMAT_1.with_name("second_model")


@pytest.fixture(scope="module")
def own_server():
    if not postgres_programs() or sys.platform == "win32":
        pytest.skip("needs PostgreSQL's server")
    with cluster() as server:
        yield server


@pytest.fixture
def server(own_server):
    """One that a test may crash."""
    query(own_server.url, "DROP SCHEMA IF EXISTS facedi CASCADE")
    return own_server


@pytest.fixture
def url(request):
    if "PGHOST" not in os.environ:
        yield request.getfixturevalue("server").url
        return
    database = f"facedi_test_{secrets.token_hex(4)}"
    query("postgresql://", f"CREATE DATABASE {database}")
    yield f"postgresql:///{database}"
    query("postgresql://", f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture
def door(tmp_path, recognizer):
    with ExitStack() as stack:

        def opened(name, model=recognizer, **settings):
            (tmp_path / name).mkdir(exist_ok=True)
            return stack.enter_context(Gallery.open(tmp_path / name / "people.db", model, **settings))

        yield opened


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.description and cursor.fetchall()


def settle(url, *doors):
    for each in doors * 2:
        each.sync(url, each.path.parent.name)
    assert all(chaos.accounts(each) == chaos.accounts(doors[0]) for each in doors)
    assert not any(done.fetched or done.sent or done.visits for done in (each.sync(url) for each in doors))


def test_people_and_visits_are_shared(door, url):
    front, back, name = door("front", keep_scans=True), door("back"), "Zoë'); DROP TABLE\\N %s"
    with acting_as("reception"):
        front.enroll("Ada", poses(0))
    come_by(front, "Ada", None, door="front")
    settle(url, front, back)
    assert back.identify(scan(0, 5)).name == "Ada" and not any(each.kept for each in back.scans())
    back.rename("Ada", name)
    back.remove_scan(back.scans()[0].id)
    settle(url, back, front, side := door("side", keep_scans=True))
    assert [(each.name, each.kept) for each in side.scans()] == [(name, True)] * 2
    collected = query(url, "SELECT door, id, name, removed FROM facedi.named_visits ORDER BY id")
    assert collected == [("front", 1, name, False), ("front", 2, None, False)]
    assert ("reception", "enrolled", "front") in query(url, "SELECT who, action, door FROM facedi.changes")


def test_a_removal_wins_over_an_offline_door_and_leaves_the_name_nowhere(door, url, tmp_path):
    front, back = door("front"), door("back")
    front.enroll("Lovelace", scan(0))
    front.enroll("Grace", scan(1))
    settle(url, front, back)
    for each in (front, back):
        come_by(each, "Lovelace", source="Lovelace/1.png")
    front.sync(url)
    front.remove("Lovelace")
    back.enroll("Lovelace", scan(0, 1))
    back.rename("Lovelace", "Countess Lovelace")
    settle(url, front, back)
    assert back.names() == ["Grace"] and not back.identify(scan(0, 2))
    assert b"Lovelace" not in bytes_in(tmp_path) and "Lovelace" not in chaos.rows_in(url)
    assert query(url, "SELECT person FROM facedi.visits") == [(0,), (0,)]
    back.enroll("Lovelace", scan(0))
    settle(url, back, front)
    assert front.identify(scan(0, 2)).name == "Lovelace" and not front.visits("Lovelace")


def test_a_removal_wins_over_a_restored_gallery_and_a_restored_database(door, url):
    front, back = door("front"), door("back")
    front.enroll("Ada", scan(0))
    settle(url, front, back)
    tables = ("revisions", "people", "scans", "visits")
    query(url, "".join(f"CREATE TABLE facedi.old_{name} AS TABLE facedi.{name};" for name in tables))
    backup = back.path.read_bytes()
    front.remove("Ada")
    front.enroll("Grace", scan(1))
    come_by(front, "Grace")
    settle(url, front, back)
    back.path.write_bytes(backup)
    back.record.path.unlink()
    assert back.names() == ["Ada"] and back.sync(url).fetched == 2 and back.names() == ["Grace"]

    restore = "TRUNCATE facedi.{0}; INSERT INTO facedi.{0} TABLE facedi.old_{0};"
    query(url, "".join(map(restore.format, tables)))
    side = door("side")
    for person in (2, 3):  # past the numbers of the revisions that were lost
        side.enroll(str(person), scan(person))
        side.sync(url)
    settle(url, front, back, side)
    assert side.names() == ["2", "3", "Grace"] and query(url, "SELECT name FROM facedi.named_visits") == [("Grace",)]


def test_one_name_at_two_doors_is_joined_only_for_one_face(door, url):
    front, back = door("front"), door("back")
    for each, (take, namesake) in ((front, (0, 1)), (back, (1, 2))):
        each.enroll("Ada", scan(0, take))
        each.enroll("Sam", scan(namesake))
    come_by(back, "Ada", "Sam")
    front.sync(url)
    assert back.sync(url).renamed == {"Sam": "Sam (2)"}
    settle(url, front, back)
    assert front.scan_counts() == {"Ada": 2, "Sam": 1, "Sam (2)": 1}
    assert [front.identify(scan(person, 5)).name for person in range(3)] == ["Ada", "Sam", "Sam (2)"]
    assert [each.name for each in back.visits()] == ["Ada", "Sam (2)"]


def test_names_can_be_swapped_and_the_last_door_to_sync_settles_a_tie(door, url, recognizer):
    front, back = door("front"), door("back")
    fill(front.path, dict(zip("abc", crowd(0, 3, recognizer).values(), strict=True)))
    settle(url, front, back)
    was_a = front.keys_of("a")
    for name, new_name in ("ax", "ba", "xb", "cd"):
        front.rename(name, new_name)
    back.rename("c", "e")
    settle(url, front, back)
    assert back.keys_of("b") == was_a and front.names() == ["a", "b", "e"]


def test_copies_of_one_old_gallery_are_the_same_people(door, url, tmp_path):
    for name in ("front", "back"):
        (tmp_path / name).mkdir()
        shutil.copy(SECOND_MODEL / "without_crops.db", tmp_path / name / "people.db")
    front, back = door("front", None), door("back", None)
    counts = back.scan_counts()
    front.remove(gone := front.names()[0])
    settle(url, back, front)
    assert back.scan_counts() == {name: count for name, count in counts.items() if name != gone}


def test_a_gallery_can_be_copied_over_another_door_s(door, url):
    front, back = door("front"), door("back")
    front.enroll("Ada", scan(0))
    settle(url, front, back)
    back.enroll("Grace", scan(1))
    back.sync(url)
    back.remove("Ada")
    front.enroll("Eve", scan(2))
    shutil.copy(front.path, back.path)
    settle(url, back, front)
    assert front.names() == ["Eve", "Grace"]


def test_an_upgrade_spreads_and_removals_cross_models_meanwhile(door, url, recognizer):
    old, new = Recognizer.load(FORMAT_1 / "compact"), another_model(recognizer)
    door("empty").sync(url)
    front, back = (door(name, old, keep_scans=True) for name in ("front", "back"))
    for person, name in enumerate(("Ada", "Eve", "Grace")):
        front.enroll(name, scan(person))
    settle(url, front, back)
    front.upgrade(model=new)
    front.remove("Eve")
    front.sync(url)
    back.enroll("Sam", scan(3))
    back.remove("Grace")
    with pytest.raises(FacediError, match="facedi upgrade"):
        back.sync(url)
    front.sync(url)
    assert (front.names(), back.names()) == (["Ada"], ["Ada", "Sam"])
    back.upgrade(model=new)
    settle(url, back, front)
    assert [front.identify(scan(person, 5)).name for person in range(4)] == ["Ada", None, None, "Sam"]
    assert front.scan_counts() == {"Ada": 1, "Sam": 1}


def test_collected_visits_expire(door, url, monkeypatch):
    front = door("front")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 3 * 86400)
        come_by(front, None, door="front")
    come_by(front, None)
    assert front.sync(url).visits == 2
    come_by(front, keep_days=2)
    eventually(lambda: front.record.setting("keep days") == 2)
    front.sync(url)
    assert query(url, "SELECT id FROM facedi.visits") == [(2,)]


def test_a_door_with_no_database_goes_on_and_says_how_stale_it_is(door, url):
    front, nowhere = door("front"), f"postgresql://facedi:hunter2@127.0.0.1:{free_port()}/facedi"
    front.enroll("Ada", scan(0))
    assert Sync(front, url).age is None
    front.sync(url)
    with Sync(front, nowhere) as sync, Recorder(front):
        come_by(front, front.identify(scan(0, 1)).name)
        eventually(lambda: sync.problem)
        assert "last in step: 2" in sync.problem and "hunter2" not in sync.problem and 0 < sync.age < 60
    assert front.sync(url).visits == 1
    with pytest.raises(FacediError, match="cannot read the URL") as refusal:
        front.sync("mysql://facedi:hunter2@127.0.0.1/facedi")
    assert "hunter2" not in str(refusal.value)


def test_the_command_starts_a_new_door(door, url, tmp_path):
    (front := door("front")).enroll("Ada", scan(0))
    front.sync(url)
    settings = psycopg.conninfo.conninfo_to_dict(url)
    variables = {f"PG{key.replace('dbname', 'database').upper()}": value for key, value in settings.items()}
    result = facedi("sync", "postgresql://", "--json", "--door=back", cwd=tmp_path, env=variables)
    assert (result.returncode, json.loads(result.stdout)["fetched"]) == (0, 1), result.stderr
    with Gallery.open(tmp_path / "people.db") as back:
        assert back.identify(scan(0, 1)).name == "Ada" and Recorder(back).door == "back"


def test_three_doors_agree_after_chaos(server, tmp_path):
    done = chaos.run(tmp_path, server, seed=0, steps=120)
    assert all(done[action] for action in ("enrol", "rename", "remove", "kill", "cut", "crash", "visits"))
