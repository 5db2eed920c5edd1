import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facedi_tf import Embedding, FacediError, Gallery, Recognizer, Scan, ScanError, read_scan
from facedi_tf.recognition.gallery import NotEnrolled
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.scoring import Evidence, Observation, match_all
from facedi_tf.recognition.scoring.evidence import template_of
from tests.faces import scan
from tests.galleries import FORMAT_1, another_model, crowd, fill, poses, unit_vectors


@pytest.fixture
def path(tmp_path):
    return tmp_path / "people.db"


def test_enrol_identify_and_remove(path):
    with Gallery.open(path) as gallery, Gallery.open(path) as other_process:
        assert gallery.identify(scan(0)).name is None
        for name, person, take in [("Ada", 0, 0), ("Ada", 0, 1), ("Grace", 1, 0)]:
            other_process.enroll(name, scan(person, take))
        found = gallery.identify(scan(0, 2))
        assert found.name == "Ada" and [name for name, _ in found.candidates] == ["Ada", "Grace"]
        assert found.face.angle < 10 and not gallery.identify(scan(2))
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
    other = another_model(recognizer).bundle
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
        db.execute("PRAGMA user_version = 4")
    with pytest.raises(FacediError, match="newer facedi"):
        Gallery.open(path)


def test_a_list_may_hold_turned_and_empty_frames(path, recognizer):
    wall = Scan.from_points(np.random.default_rng(0).uniform([-200, -200, -801], [200, 200, -799], (3000, 3)), "mm")
    turned = [scan(0, 1, yaw=45), scan(0, 2, yaw=-45)]
    with Gallery.open(path) as gallery:
        with pytest.raises(ScanError, match="turned too far"):
            gallery.enroll("Ada", turned)
        done = gallery.enroll("Ada", iter([*turned, wall, recognizer.analyse(scan(0))]))
        assert (done.stored, [error.code for error in done.refused]) == (3, ["no_face"])
        found = gallery.identify([scan(0, 3, yaw=40), wall, scan(0, 4)])
        assert found.name == "Ada" and found.face.angle < 10
        for nothing in ([], [wall]):
            with pytest.raises(ScanError):
                gallery.identify(nothing)
        with pytest.raises(TypeError, match="expected a Scan"):
            gallery.identify("door.png")


def test_a_list_of_two_people_is_refused(path, recognizer):
    both = [*poses(0), *poses(1)]
    with Gallery.open(path) as gallery:
        for call in (gallery.identify, partial(gallery.enroll, "Ada"), partial(recognizer.verify, scan(0))):
            with pytest.raises(ScanError) as refusal:
                call(both)
            assert refusal.value.code == "several_people"
    assert recognizer.verify(poses(0), scan(0, 9)) and not recognizer.verify(poses(0), poses(1))


def test_someone_else_does_not_enrol_under_a_name(path):
    with Gallery.open(path) as gallery:
        gallery.enroll("Ada", scan(0))
        with pytest.raises(ScanError, match="not the one enrolled as 'Ada';"):
            gallery.enroll("Ada", scan(1))
        gallery.enroll("Grace", scan(1))
        with pytest.raises(ScanError, match="but matches 'Grace'"):
            gallery.enroll("Ada", scan(1, 1))
        assert gallery.scan_counts() == {"Ada": 1, "Grace": 1}
        assert gallery.enroll("Ada", scan(2), force=True).weak_match and gallery.scan_counts()["Ada"] == 2


def test_a_face_under_two_names_is_refused_and_if_forced_gets_neither(path):
    with Gallery.open(path) as gallery:
        for person in range(6):
            assert gallery.enroll(f"person {person}", scan(person)).already_enrolled_as is None
        with pytest.raises(ScanError, match="already enrolled as 'person 0'") as refusal:
            gallery.enroll("Ada", scan(0, 1))
        assert (refusal.value.code, refusal.value.name) == ("already_enrolled", "person 0")
        assert gallery.identify(scan(0, 2)).name == "person 0"
        assert gallery.enroll("Ada", scan(0), force=True).already_enrolled_as == "person 0"
        found = gallery.identify(scan(0, 2), candidates=1)
        assert found.name is None and found.ambiguous and gallery.identify(scan(1, 1)).name == "person 1"
        gallery.rename("person 0", "Ada")
        assert gallery.identify(scan(0, 2)).name == "Ada" and gallery.scan_counts()["Ada"] == 1


def test_repeats_are_stored_once_and_near_copies_leave_the_threshold(path):
    with Gallery.open(path) as gallery:
        gallery.enroll("Ada", scan())
        before = gallery.status().threshold
        done = gallery.enroll("Ada", [scan(), scan(0, 1), scan(0, 1)])
        assert (done.stored, done.repeated) == (1, 2)
        gallery.enroll("Ada", [scan(0, take) for take in range(2, 20)])
        assert gallery.status().threshold == pytest.approx(before, abs=0.01)


def test_a_face_from_another_model_is_embedded_again(path, recognizer):
    stale = another_model(recognizer).analyse(scan(1))
    stale = replace(stale, embedding=recognizer.embed(scan(0)))
    with Gallery.open(path) as gallery:
        gallery.enroll("Ada", scan(0))
        assert gallery.identify(stale).name is None
        with pytest.raises(FacediError, match="another model"):
            gallery.identify(Evidence([stale]))


def test_a_threshold_is_stored_only_when_asked(path, recognizer):
    def threshold(*model, **settings):
        with Gallery.open(path, *model, **settings) as gallery:
            gallery.enroll("Ada", scan())
            assert gallery.identify(scan()).threshold == pytest.approx(gallery.status().threshold)
            return gallery.recognizer.calibration.threshold

    usual = threshold()
    own = recognizer.calibrated(replace(recognizer.calibration, threshold=usual + 0.05))
    lax, before = recognizer.calibrated(replace(recognizer.calibration, threshold=usual - 0.05)), path.read_bytes()
    with Gallery.open(path, own) as stricter, Gallery.open(path, lax) as laxer:
        applied = [each.recognizer.calibration.threshold for each in (stricter, laxer)]
        assert applied == pytest.approx([usual + 0.05, usual])
        assert stricter.status().threshold > laxer.status().threshold + 0.04
        assert path.read_bytes() == before
        stricter.set_threshold(own)
    assert threshold() == threshold(recognizer) == threshold(lax) == pytest.approx(usual + 0.05)
    assert threshold(false_match_rate=1e-5) == threshold() == threshold(own) > usual + 0.1
    with pytest.raises(FacediError, match="false-match rate must be"):
        Gallery.open(path.with_name("other.db"), false_match_rate=5)
    assert not path.with_name("other.db").exists()


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile], ids=["replaced", "overwritten"])
def test_an_open_gallery_follows_its_file(path, put):
    """The two copies make the same number of changes, so SQLite's own counter cannot tell them apart."""
    copy = path.with_name("copy.db")
    with Gallery.open(path) as door:
        fill(path, crowd(0, 8, door.recognizer))
        shutil.copy(path, copy)
        door.enroll("Ada", scan(0))
        assert door.identify(scan(0, 1)).name == "Ada"
        with Gallery.open(copy) as desk:
            desk.enroll("Eve", scan(1))
        put(copy, path)
        assert [door.identify(scan(person, 1)).name for person in (0, 1)] == [None, "Eve"]
        door.enroll("Grace", scan(2))
        with Gallery.open(path) as again:
            assert "Grace" in again.names()
        path.unlink()
        with pytest.raises(FacediError, match="no such gallery"):
            door.identify(scan(1, 1))


def test_only_an_enrolment_makes_an_empty_file_a_gallery(path):
    path.touch()
    with pytest.raises(FacediError, match="is empty"):
        Gallery.open(path, create=False)
    with Gallery.open(path) as gallery:
        with pytest.raises(FacediError, match="is empty"):
            gallery.identify(scan())
        assert path.stat().st_size == 0
        gallery.enroll("Ada", scan())
        assert gallery.identify(scan()).name == "Ada" and path.stat().st_mode & 0o777 == 0o600


def test_a_flipped_bit_gives_the_same_answers_or_an_error(path, recognizer):
    served = Recognizer(replace(recognizer.bundle, tflite=None), graph=print)  # so that the file is small
    people = crowd(0, 7, recognizer, frames=3)
    Gallery.open(path, served).close()
    fill(path, people)
    probes = [Evidence(frames[:1]) for frames in (people["<person 1>"], *crowd(1, 1, recognizer).values())]

    def answers():
        with Gallery.open(path, served, create=False) as gallery:
            return [gallery.identify(probe) for probe in probes]

    expected, whole, refused = answers(), path.read_bytes(), 0
    content = np.frombuffer(whole, np.uint8)
    settings = whole.rindex(b'"threshold"', 0, whole.index(b'"keep_scans"'))
    rng = np.random.default_rng(0)
    for place in [*range(100), *range(settings, settings + 60), *rng.choice(np.flatnonzero(content), 500)]:
        damaged = content.copy()
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            assert answers() == expected
        except FacediError as error:
            assert "people.db" in str(error)
            refused += 1
    assert refused >= 60


@pytest.mark.parametrize("own", [b"0.5094", b"0.6894"])
def test_a_threshold_that_was_set_in_format_1_is_kept(path, own):
    path.write_bytes((FORMAT_1 / "people.db").read_bytes().replace(b"0.5894", own))
    with Gallery.open(path) as gallery:
        assert gallery.recognizer.calibration.threshold == pytest.approx(float(own), abs=1e-4)


def test_an_impossible_threshold_in_format_1_names_nobody(path):
    path.write_bytes((FORMAT_1 / "people.db").read_bytes().replace(b"0.5894", b"0.1894"))
    with Gallery.open(path) as gallery:
        with pytest.raises(FacediError, match="threshold is damaged"):
            gallery.identify(scan())
        gallery.set_threshold(FORMAT_1 / "compact")
        assert gallery.identify(read_scan(FORMAT_1 / "probe.png")).name == "synthetic 0"


def test_a_claimed_name_is_verified(path):
    with Gallery.open(path) as gallery:
        gallery.enroll("Ada  Byron", poses(0))
        gallery.enroll("Grace", poses(1))
        assert gallery.verify("Ada Byron", scan(0, 5)).match and not gallery.verify("Grace", [scan(0, 5), scan(0, 6)])
        assert gallery.verify("Grace", scan(1, 5)).threshold < gallery.identify(scan(1, 5)).threshold
        with pytest.raises(NotEnrolled, match="nobody named 'Eve'"):
            gallery.verify("Eve", scan(0))


def test_an_embedding_is_taken_only_with_the_models_fingerprint(path, recognizer):
    vector, fingerprint = recognizer.embed(scan(0, 1)).tolist(), recognizer.bundle.fingerprint
    with Gallery.open(path) as gallery:
        gallery.enroll("Ada", scan(0))
        assert gallery.identify(Embedding(vector, fingerprint)).name == "Ada"
        assert gallery.verify("Ada", [Embedding(vector, fingerprint)] * 2)
        wrong = [(vector, "0" * 64), ([0] * len(vector), fingerprint), ([np.nan], fingerprint), ([1, 0], fingerprint)]
        for (numbers, model), cause in zip(wrong, ["is from model", "length", "length", "2 numbers"], strict=True):
            with pytest.raises(ScanError, match=cause):
                gallery.identify(Embedding(numbers, model))


def test_every_frame_of_a_list_passes_every_check(path):
    others = {"mismatch": scan(1, 1, yaw=42), "too_far": scan(0, 1, yaw=42, distance=1900)}
    with Gallery.open(path) as gallery:
        for code, other in others.items():
            done = gallery.enroll("Ada", [scan(0), other])
            assert [error.code for error in done.refused] == [code] and gallery.scan_counts() == {"Ada": 1}


def test_a_gallery_answers_as_a_report_would(path, recognizer):
    people = crowd(0, 40, recognizer, frames=4, noise=1.2)
    enrolled = {name: frames[:3] for name, frames in list(people.items())[:30]}
    probes = [Evidence(frames[3:]) for frames in people.values()]
    with Gallery.open(path) as gallery:
        fill(path, enrolled)
        found = [gallery.identify(probe) for probe in probes]
    scores, named = match_all([Evidence(frames) for frames in enrolled.values()], probes, recognizer.calibration)
    assert [each.name for each in found] == [list(enrolled)[row] if row >= 0 else None for row in named]
    np.testing.assert_allclose([each.score for each in found], scores.max(1), atol=1e-4)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([1, 9, 300, 5000]), st.integers(1, 12))
def test_search_is_exact(tmp_path_factory, recognizer, seed, count, wanted):
    path = tmp_path_factory.mktemp("search") / "people.db"
    query, *vectors = unit_vectors(seed, count + 1, recognizer)
    probe, people = (
        Evidence([Observation(query)]),
        [(str(row), [Observation(vector)]) for row, vector in enumerate(vectors)],
    )
    with Gallery.open(path) as gallery:
        for part in (people[: count - count // 50], people[count - count // 50 :]):  # the second is too few to refit
            fill(path, dict(part))
            found = gallery.identify(probe, wanted)
    with closing(Store(path)) as store, store.transaction() as tables:
        adaptation = tables.fit().adaptation
    scores = adaptation.scores(probe.template, np.array([template_of(frames) for _, frames in people]))
    assert [int(name) for name, _ in found.candidates] == np.argsort(-scores)[:wanted].tolist()
    np.testing.assert_allclose([score for _, score in found.candidates], -np.sort(-scores)[:wanted], atol=1e-5)
