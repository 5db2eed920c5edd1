import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import FacediError, Gallery, Recognizer, ScanError
from facedi_tf.bundles import Bundle
from facedi_tf.recognition.index import Index
from facedi_tf.recognition.store import Store
from tests.faces import scan


@pytest.fixture
def path(tmp_path):
    return tmp_path / "people.db"


def random_rows(seed, count, people):
    rng = np.random.default_rng(seed)
    embeddings = rng.normal(size=(count, 128)).astype(np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return [
        (f"<person {person}>", row) for person, row in zip(rng.integers(people, size=count), embeddings, strict=True)
    ]


def test_enrol_identify_and_remove(path):
    with Gallery.open(path) as gallery, Gallery.open(path) as other_process:
        assert gallery.identify(scan(0)).name is None
        for name, person, take in [("Ada", 0, 0), ("Ada", 0, 1), ("Grace", 1, 0)]:
            other_process.enroll(name, scan(person, take))
        found = gallery.identify(scan(0, 2))
        assert found.name == "Ada" and [name for name, _ in found.candidates] == ["Ada", "Grace"]
        assert not gallery.identify(scan(2))
        other_process.remove("Ada")
        assert gallery.identify(scan(0, 2)).name is None and gallery.names() == ["Grace"]
        with pytest.raises(FacediError, match="nobody named 'Ada'"):
            gallery.remove("Ada")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["Robert'); DROP TABLE scans;--", "=1+1", '<b>"x"</b>', "李雷", "007"])
def test_names_stay_text(path, name):
    with Gallery.open(path) as gallery:
        gallery.enroll(name, scan())
        assert gallery.identify(scan()).name == name


def test_names_that_look_the_same_are_one_person(path):
    with Gallery.open(path) as gallery:
        gallery.enroll("Jose\u0301 ", scan())
        gallery.remove("Jos\u00e9")
        for name in (" ", "a\nb", "x" * 300):
            with pytest.raises(FacediError, match="a name needs"):
                gallery.enroll(name, scan())


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        ({"yaw": 45}, "turned too far"),
        ({"distance": 1900}, "too far away"),
        ({"occluder": "paper", "take": 1}, "covered"),
    ],
)
def test_poor_scans_are_not_enrolled(path, conditions, reason):
    with Gallery.open(path) as gallery:
        with pytest.raises(ScanError, match=reason):
            gallery.enroll("Ada", scan(**conditions))
        assert gallery.names() == []


def test_a_gallery_keeps_its_own_model(path, recognizer):
    other = replace(Bundle.of("compact", {"other": 1}, recognizer.bundle.tflite), calibration=recognizer.calibration)
    Gallery.open(path, Recognizer(other)).close()
    with Gallery.open(path) as gallery:
        assert gallery.recognizer.bundle.fingerprint == other.fingerprint
    with pytest.raises(FacediError, match="leave the model out"):
        Gallery.open(path, recognizer)


def test_other_files_are_left_alone(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE accounts (id)")
    for content, cause in ((path.read_bytes(), "not a facedi gallery"), (b"my notes" * 99, "not a database")):
        path.write_bytes(content)
        with pytest.raises(FacediError, match=cause):
            Gallery.open(path)
        assert path.read_bytes() == content


def test_a_newer_format_is_refused(path):
    Gallery.open(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(FacediError, match="newer facedi"):
        Gallery.open(path)


def test_removal_leaves_no_bytes(path):
    rows = random_rows(0, 3000, people=40)
    with Gallery.open(path) as gallery, closing(Store(path)) as store:
        store.add(rows)
        for gone in ("<person 3>", "<person 17>", "<person 39>"):
            gallery.remove(gone)
            content = b"".join(file.read_bytes() for file in path.parent.iterdir())
            assert gone.encode() not in content
            assert not any(row.tobytes()[-32:] in content for name, row in rows if name == gone)
        assert len(gallery.names()) == 37


@given(st.integers(0, 999), st.sampled_from([1, 9, 300, 25_000]), st.sampled_from([1, 3, 9000]), st.integers(1, 6))
def test_search_is_exact(tmp_path_factory, seed, count, people, wanted):
    (_, query), *rows = random_rows(seed, count + 1, people)
    with closing(Store(tmp_path_factory.mktemp("search") / "people.db")) as store:
        store.create(Bundle("compact", {}, ""))
        index = Index(store)
        for part in (rows[: count // 2], rows[count // 2 :]):
            store.add(part)
            found, searched = index.search(query, wanted)
    best = dict(sorted(((name, row @ query) for name, row in rows), key=lambda pair: pair[1]))
    assert [name for name, _ in found] == sorted(best, key=best.get, reverse=True)[:wanted] and searched == count
