"""A removal leaves nothing in the file, and no copy of the gallery undoes it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import FacediError, Gallery, sqlite
from facedi_tf.recognition.gallery.people import Entry, Person, new_key
from facedi_tf.recognition.scoring import Evidence, Observation
from tests.faces import scan
from tests.galleries import FORMAT_1, crowd, fill, poses, unit_vectors

OLD_GALLERIES = [FORMAT_1 / "people.db", FORMAT_1.with_name("second_model") / "with_crops.db"]


def traces(gallery, name):
    """A piece of everything that the file holds about this person."""
    with gallery.searching() as search:
        tables = search.tables
        person = tables.people.find(name, crops=True)
        place, size = tables.place_of(person.key), len(tables.block(0)) // 128
        pieces = [tables.templates([place])[1][0], tables.block(place // size).reshape(size, -1)[place % size]]
        pieces += [entry.frame.embedding for entry in person.entries]
    kept = [each for entry in person.entries for each in (entry.file.encode(), entry.crop[:24], entry.crop[-24:])]
    return {piece.tobytes()[start:][:24] for piece in pieces for start in (0, 100)} | {name.encode(), *kept}


def test_nothing_is_left_after_a_long_history(tmp_path, recognizer):
    path, rng = tmp_path / "people.db", np.random.default_rng(0)
    vectors, gone = iter(unit_vectors(0, 2000, recognizer)), set()

    def text():
        return f"<{rng.bytes(rng.integers(6, 100)).hex()}>"

    def enrol(names):
        with gallery.searching(write=True) as search:
            for name in names:
                entry = Entry(Observation(next(vectors)), new_key(), None, text(), rng.bytes(rng.integers(50, 9000)))
                search.tables.people.enrol(name, [entry])

    with Gallery.open(path, recognizer) as gallery:
        enrol(text() for _ in range(600))
        for _ in range(15):
            one, other, third, fourth, *more = map(str, rng.choice(gallery.names(), 9, replace=False))
            enrol([text(), text(), one, *more])
            gone |= traces(gallery, one) | traces(gallery, other) | traces(gallery, fourth) | {third.encode()}
            gallery.rename(one, other, force=True)
            gallery.rename(third, text())
            gone |= traces(gallery, other)
            gallery.remove(other)
            for each in gallery.scans(fourth):
                gallery.remove_scan(each.id)
        content = path.read_bytes()
        assert not [piece for piece in gone if piece in content]
        for name in rng.choice(gallery.names(), 20):
            with gallery.searching() as search:
                frames = [entry.frame for entry in search.tables.people.find(str(name)).entries]
            assert gallery.identify(Evidence(frames)).name == name
        assert gallery.status().scans == sum(gallery.scan_counts().values()) == len(gallery.scans())


def test_a_removal_rewrites_little_of_a_large_gallery(tmp_path, recognizer):
    with Gallery.open(path := tmp_path / "people.db", recognizer) as gallery:
        fill(path, crowd(0, 3000, recognizer))
        before = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 4096)
        gallery.remove("<person 1>")
    after = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 4096)
    assert (before != after[: len(before)]).any(1).mean() < 0.03


@pytest.mark.parametrize("old", OLD_GALLERIES, ids=["format 1", "format 2"])
def test_merging_an_older_copy_brings_nobody_back(tmp_path, old):
    with Gallery.open(shutil.copy(old, tmp_path / "people.db")) as gallery:
        thinned, gone, *_ = sorted(gallery.names(), key=gallery.scan_counts().get, reverse=True)
        gallery.rename(gone, "Renamed first")
        gallery.remove("Renamed first")
        gallery.remove_scan(gallery.scans(thinned)[0].id)
        gallery.rename(thinned, "Renamed")
        counts, done = gallery.scan_counts(), gallery.merge(old)
        assert (done.people, done.stored, done.left_out) == (0, 0, 1) and gallery.scan_counts() == counts
    assert gone.encode() not in gallery.path.read_bytes()


def test_merging_a_newer_copy_takes_its_removals_and_spares_a_new_namesake(tmp_path):
    with Gallery.open(tmp_path / "old.db") as old:
        old.enroll("Ada", poses(0))
        old.enroll("Grace", scan(1))
        with Gallery.open(shutil.copy(old.path, tmp_path / "new.db")) as new:
            new.remove("Ada")
            new.enroll("Ada", scan(2))
            new.enroll("Grace", scan(1, 1))
            assert new.merge(old.path).stored == 0
        done = old.merge(new.path)
        assert (done.removed, done.people, done.stored) == (1, 1, 2) and old.scan_counts() == {"Ada": 1, "Grace": 2}
        assert [old.identify(scan(person, 5)).name for person in (0, 2)] == [None, "Ada"]


def test_a_rename_in_a_copy_does_not_join_two_faces(tmp_path):
    with Gallery.open(tmp_path / "ours.db") as ours:
        ours.enroll("Ada", scan(0))
        with Gallery.open(shutil.copy(ours.path, tmp_path / "theirs.db")) as theirs:
            theirs.rename("Ada", "Sam")
        ours.enroll("Sam", scan(1))
        with pytest.raises(FacediError, match="'Sam' has another face"):
            ours.merge(theirs.path)
        assert ours.names() == ["Ada", "Sam"]


def test_two_galleries_that_enrolled_one_scan_can_merge_each_other_for_ever(tmp_path):
    with Gallery.open(tmp_path / "a.db") as one, Gallery.open(tmp_path / "b.db") as other:
        for gallery in (one, other):
            gallery.enroll("Ada", scan(0))
        for _ in range(3):
            copies = [shutil.copy(gallery.path, f"{gallery.path}.copy") for gallery in (other, one)]
            for gallery, copy in zip((one, other), copies, strict=True):
                gallery.merge(copy)
                assert gallery.scan_counts() == {"Ada": 1}


@st.composite
def accounts(draw):
    known = draw(st.sets(st.integers(1, 6), min_size=1))
    entries = [Entry(Observation(np.eye(4)[key % 4]), key) for key in draw(st.sets(st.sampled_from(sorted(known))))]
    return Person(0, frozenset({0, *known}), "Ada", draw(st.integers(0, 2))).with_entries(entries)


@given(accounts(), accounts())
def test_doors_agree_whichever_hears_first(one, other):
    def summary(person):
        return person.keys, person.name, person.renames, {entry.key for entry in person.entries}

    both = one.joined(other)
    assert summary(both) == summary(other.joined(one)) == summary(both.joined(one)) == summary(other.joined(both))


def test_a_unc_path_reaches_sqlite_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    share = PureWindowsPath(r"\\server\share\Zoë #1?%41.db")
    (tmp_path / str(share)).touch()  # elsewhere than on Windows, that is one file's name
    with closing(sqlite3.connect(sqlite.address_of(share), uri=True)) as db:
        assert db.execute("PRAGMA database_list").fetchone()[2] == str(tmp_path / str(share))
