"""Removing, renaming, merging, upgrading and migrating."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from facedi_tf import FacediError, Gallery, Recognizer, Scan, ScanError
from facedi_tf.recognition.gallery import NotEnrolled
from facedi_tf.recognition.scoring import Evidence, Observation
from facedi_tf.scans.crops import crop_of, scan_of
from tests.faces import ROOT, save_frame, scan, shot
from tests.galleries import FORMAT_1, another_model, crowd, fill, poses, unit_vectors, write_format_1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "people.db"


@pytest.fixture(scope="module")
def first_model():
    return Recognizer.load(FORMAT_1 / "compact")


def made(path, people, *model, **settings):
    gallery = Gallery.open(path, *model, **settings)
    for name, person in people.items():
        gallery.enroll(name, poses(person))
    return gallery


def table(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def test_removal_leaves_no_bytes(path, recognizer):
    people = crowd(0, 40, recognizer, frames=12)
    with made(path, {"Ada": 0}, keep_scans=True) as gallery:
        fill(path, people)
        for gone in ("<person 3>", "Ada", "<person 39>"):
            theirs = f"person = (SELECT key FROM people JOIN names ON id = name_id WHERE name = '{gone}')"
            traces = table(path, f"SELECT embedding, coalesce(crop, embedding) FROM scans WHERE {theirs}")
            traces += table(path, f"SELECT template FROM templates WHERE {theirs}")
            assert len(traces) > 2
            gallery.remove(gone)
            content = b"".join(file.read_bytes() for file in path.parent.iterdir())
            assert f"{gone}".encode().ljust(8) not in content and gone not in gallery.names()
            assert not any(blob[len(blob) // 2 :][:32] in content for row in traces for blob in row)
        assert len(gallery.names()) == 38


def test_after_a_removal_it_is_as_if_they_had_never_enrolled(tmp_path):
    paths = tmp_path / "with.db", tmp_path / "without.db"
    with made(paths[0], {"Ada": 0, "Eve": 1, "Grace": 2}) as gallery, made(paths[1], {"Ada": 0, "Grace": 2}):
        gallery.remove("Eve")
    for query in ("SELECT * FROM adaptation", "SELECT * FROM blocks", "SELECT template FROM templates WHERE place < 2"):
        assert table(paths[0], query) == table(paths[1], query)


def test_removal_writes_nothing_to_the_temp_folder(path, recognizer):
    """SQLite deletes its temporary files as it opens them, which leaves a mark only on the folder's time."""
    Gallery.open(path).close()
    fill(path, crowd(0, 3000, recognizer))
    (temp := path.with_name("temp")).mkdir()
    before = temp.stat().st_mtime_ns
    script = "import sys, facedi_tf; facedi_tf.Gallery.open(sys.argv[1]).remove('<person 1>')"
    subprocess.run([sys.executable, "-c", script, path], env={"SQLITE_TMPDIR": temp}, cwd=ROOT, check=True)
    assert temp.stat().st_mtime_ns == before


def test_single_scans_are_listed_and_removed(path):
    with made(path, {"Ada": 0, "Grace": 1}) as gallery:
        first, *others = gallery.scans("Ada")
        assert first.angle < 10 < others[0].angle and not first.kept and len(gallery.scans()) == 6
        gallery.remove_scan(first.id)
        assert gallery.scans("Ada") == others
        for each in others:
            gallery.remove_scan(each.id)
        assert gallery.names() == ["Grace"] and not gallery.identify(scan(0))
        with pytest.raises(NotEnrolled, match="no scan"):
            gallery.remove_scan(first.id)


def test_rename(path):
    with made(path, {"Ada": 0, "Grace": 1}, keep_scans=True) as gallery, Gallery.open(path) as door:
        before = door.identify(scan(0, 5))
        gallery.rename("Ada", "Ada L.")
        after = door.identify(scan(0, 5))
        assert (after.name, after.score) == ("Ada L.", before.score) and gallery.scans("Ada L.")[0].kept
        with pytest.raises(NotEnrolled):
            gallery.rename("Ada", "Eve")
        with pytest.raises(ScanError, match="does not match"):
            gallery.rename("Ada L.", "Grace")
        assert gallery.scan_counts() == {"Ada L.": 3, "Grace": 3}


def test_care_needs_no_model(path, recognizer):
    Gallery.open(path, Recognizer(replace(another_model(recognizer).bundle, tflite=None), graph=print)).close()
    fill(path, crowd(0, 3, recognizer))
    with Gallery.open(path) as gallery:
        gallery.remove("<person 0>")
        gallery.rename("<person 1>", "Ada")
        gallery.merge(path)
        assert gallery.names() == ["<person 2>", "Ada"] and gallery.status().people == 2
        with pytest.raises(FacediError, match="holds no copy of its model"):
            gallery.identify(scan())


def test_merge(path, tmp_path):
    other = tmp_path / "other.db"
    with made(other, {"Eve": 2, "G. Hopper": 1}, keep_scans=True) as source:
        source.enroll("Ada", [scan(0), scan(0, 7)])
    before = other.read_bytes()
    with made(path, {"Ada": 0, "Grace": 1}) as gallery:
        with pytest.raises(FacediError, match="'G. Hopper' is enrolled here as 'Grace'"):
            gallery.merge(other)
        done = gallery.merge(other, force=True)
        assert (done.people, done.stored, done.already_enrolled_as) == (2, 7, {"G. Hopper": "Grace"})
        assert gallery.scan_counts() == {"Ada": 4, "Eve": 3, "G. Hopper": 3, "Grace": 3}
        assert gallery.identify(scan(2, 9)).name == "Eve" and not any(each.kept for each in gallery.scans())
        assert gallery.merge(other).stored == 0 and other.read_bytes() == before


def test_a_merge_that_would_mix_people_or_models_changes_nothing(path, tmp_path, recognizer):
    made(tmp_path / "namesake.db", {"Ada": 1, "Eve": 2}).close()
    made(tmp_path / "model.db", {"Eve": 2}, another_model(recognizer)).close()
    with made(path, {"Ada": 0}) as gallery:
        for other, cause in [("namesake", "do not match.*'Ada'"), ("model", "upgrade them"), ("lost", "no such")]:
            with pytest.raises(FacediError, match=cause):
                gallery.merge(tmp_path / f"{other}.db")
        assert gallery.scan_counts() == {"Ada": 3} and not (tmp_path / "lost.db").exists()


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_crop_gives_the_same_face(recognizer, as_cloud):
    whole = scan(0, room=True, field=600, bearing=(15, 5))
    face = recognizer.analyse(Scan.from_points(whole.points) if as_cloud else whole)
    again = recognizer.analyse(scan_of(crop_of(face.scan, face.nose_tip)))
    assert again.embedding @ face.embedding > 0.97 and again.distance == pytest.approx(face.distance, abs=3)
    assert np.linalg.norm(again.scan.points - face.nose_tip, axis=1).max() < 171


def test_upgrade_from_kept_scans(path, recognizer, first_model):
    new = another_model(recognizer)
    with made(path, {"Ada": 0, "Grace": 1}, first_model, keep_scans=True, false_match_rate=1e-4) as gallery:
        with Gallery.open(path) as door:
            assert door.identify(scan(0, 5)).name == "Ada" and door.status().why_upgrade
            ids, old = [each.id for each in gallery.scans()], table(path, "SELECT embedding FROM scans")
            assert gallery.upgrade(model=new).scans == 6 and not gallery.upgrade(model=new).changed
            for each in (gallery, door):
                assert each.identify(scan(0, 5)).name == "Ada" and not each.identify(scan(2))
            status = door.status()
        assert (status.model, status.false_match_rate, status.why_upgrade) == (new.bundle.fingerprint, 1e-4, None)
        assert [each.id for each in gallery.scans()] == ids
    assert not any(blob in path.read_bytes() for (blob,) in old)


def test_upgrade_from_a_folder(path, tmp_path, recognizer, first_model):
    new, folder = another_model(recognizer), tmp_path / "scans"
    for name, person in {"Jose\u0301": 0, "Grace": 3, "Removed": 2}.items():
        save_frame(folder / name / "front.png", shot(person, 4))
    with made(path, {"Jos\u00e9": 0, "Grace": 1, "Eve": 4}, first_model) as gallery:
        before = path.read_bytes()
        with pytest.raises(FacediError, match=r"'Eve' \(no folder.*'Grace' \(their folder does not match"):
            gallery.upgrade(folder, new)
        with pytest.raises(FacediError, match="nothing was changed"):
            gallery.upgrade(model=new, drop_missing=True)
        assert path.read_bytes() == before
        save_frame(folder / "Grace" / "front.png", shot(1, 4))
        assert list(gallery.upgrade(folder, new, drop_missing=True, keep_scans=True).dropped) == ["Eve"]
        assert [gallery.identify(scan(person, 5)).name for person in (0, 1, 2, 4)] == ["Jos\u00e9", "Grace", None, None]
        assert gallery.upgrade(model=first_model).people == 2


def test_upgrade_drops_no_scan_unasked(path, tmp_path, recognizer):
    with Gallery.open(tmp_path / "other.db") as other:
        other.enroll("Ada", scan(0, 7))
    with made(path, {"Ada": 0}, keep_scans=True) as gallery:
        gallery.merge(tmp_path / "other.db")
        with pytest.raises(FacediError, match="no kept scan, for 1 of 4 scans"):
            gallery.upgrade(model=another_model(recognizer))
        assert gallery.scan_counts() == {"Ada": 4}
        done = gallery.upgrade(model=another_model(recognizer), drop_missing=True)
        assert (done.scans, list(done.thinned), done.dropped) == (3, ["Ada"], {})


def test_keeping_scans_is_chosen_once(path):
    made(path, {"Ada": 0}).close()
    assert table(path, "SELECT count(crop) FROM scans") == [(0,)]
    with pytest.raises(FacediError, match="keep no scans"):
        Gallery.open(path, keep_scans=True)


def test_a_damaged_scan_stops_searches_until_it_is_removed(path, first_model):
    good, bad = unit_vectors(0, 2, first_model)
    with Gallery.open(write_format_1(path, [("Ada", good), ("Eve", 9 * bad), ("Mal", bad[:7])])) as gallery:
        for _ in range(2):
            with pytest.raises(FacediError, match=r"damaged embedding.*--scan (\d+)") as refusal:
                gallery.identify(scan())
            gallery.remove_scan(int(str(refusal.value).split()[-1].strip("`")))
        assert gallery.identify(Evidence([Observation(good)])).name == "Ada"


def test_a_program_on_the_old_release_cannot_write_half_an_enrolment(path):
    Gallery.open(shutil.copy(FORMAT_1 / "people.db", path)).close()
    with pytest.raises(sqlite3.OperationalError):
        table(path, "INSERT INTO scans (name, embedding) VALUES ('Ada', x'00')")


def test_a_read_only_format_1_gallery_opens(path):
    mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*mounted, path.parent, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    shutil.copy(FORMAT_1 / "people.db", path)

    def run(*arguments):
        program = [sys.executable, "-c", "from facedi_tf.cli.main import main; main()", *arguments, "--gallery", path]
        return subprocess.run([*mounted, path.parent, *program], cwd=ROOT, capture_output=True, text=True)

    assert "synthetic 0 (score" in run("identify", FORMAT_1 / "probe.png").stdout
    assert "readonly" in run("remove", "synthetic 0").stderr
    assert "readonly" in run("threshold", "--false-match-rate", "1e-5").stderr
    assert path.read_bytes() == (FORMAT_1 / "people.db").read_bytes()
