"""`gallery.watch`, guided enrolment and `facedi watch`."""

import csv
import itertools
import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from facedi_tf import Gallery, Recognizer, Scan, ScanError, read_frames, read_scan
from facedi_tf.bundles import Bundle
from facedi_tf.recognition.live import State, Watcher, guided_enrolment
from facedi_tf.recognition.live.searches import Searches
from tests import faces, recordings

pytest.importorskip("numba")
from facedi_tf.synthesis.walkups import CAMERA, Pose, walk_up  # noqa: E402
from tests.walks import empty, filmed, looking_around, real_video, standing, still, untimed, walker  # noqa: E402

ADA, BEN, STRANGER = 0, 1, 2


@pytest.fixture(scope="module")
def staff_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("staff") / "people.db"
    with Gallery.open(path) as gallery:
        for name, person in (("Ada", ADA), ("Ben", BEN)):
            gallery.enroll(name, [faces.scan(person, take) for take in range(2)])
    return path


@pytest.fixture
def staff(staff_file, tmp_path):
    with Gallery.open(shutil.copy(staff_file, tmp_path)) as gallery:
        yield gallery


@pytest.fixture
def nobody(tmp_path, recognizer):
    with Gallery.open(tmp_path / "new.db", recognizer) as gallery:
        yield gallery


def names(gallery, frames):
    return [visit.name for visit in gallery.watch(frames)]


def test_a_name_comes_at_once_and_a_stranger_when_they_leave(staff):
    frames = filmed(walker(ADA, walk_up()), walker(STRANGER, walk_up()).delayed(3.5))
    watcher = Watcher(staff)
    (named_at, ada), (left_at, stranger) = [(frame.time, visit) for frame in frames for visit in watcher.see(frame)]
    assert (ada.name, stranger.name, bool(ada), bool(stranger)) == ("Ada", None, True, False)
    assert ada.decided == pytest.approx(named_at) and named_at <= 1.25 and ada.score >= ada.threshold
    assert 3.5 <= stranger.arrived < 4.2 and 5.7 < stranger.decided < left_at and stranger.score < stranger.threshold


def test_people_abreast_are_each_followed(staff):
    left, right = walk_up(right=-190, away=850, side=-1), walk_up(right=190, away=850)
    assert names(staff, filmed(walker(BEN, left), walker(STRANGER, right))) == ["Ben", None]


@pytest.mark.parametrize(
    "order, expected",
    [
        ((ADA, STRANGER), ["Ada", None]),
        ((STRANGER, ADA), [None, "Ada"]),
        ((ADA, BEN, ADA), ["Ada", "Ben", "Ada"]),
        ((STRANGER, 3), [None, None]),
    ],
)
def test_the_next_person_in_the_same_place_gets_their_own_visit(order, expected, staff):
    watcher, visits = Watcher(staff), []
    for person, name in zip(order, expected, strict=True):
        for frame in still(person):  # with not one frame between them
            visits += watcher.see(frame)
            assert {track.name for track in watcher.tracker.in_view if not track.is_in_doubt} <= {name, None}
    assert [visit.name for visit in visits + watcher.finish()] == expected


def test_turning_away_being_hidden_or_a_lost_frame_is_still_one_visit(staff):
    turning = [Pose(0), Pose(0.6), Pose(1, yaw=170), Pose(2, right=150, yaw=170), Pose(2.4, right=150), Pose(3, 150)]
    assert names(staff, filmed(walker(STRANGER, turning))) == [None]
    hidden = Scan(depth=np.full_like(empty()[0].depth, 350), camera=CAMERA)
    blank = replace(hidden, depth=0 * hidden.depth)
    assert names(staff, still(ADA) + [hidden] * 20 + still(ADA) + [blank] * 2 + still(ADA)) == ["Ada"]


def test_leaving_and_coming_back_is_two_visits(staff):
    assert names(staff, (still(ADA) + empty()) * 2) == ["Ada", "Ada"]
    assert names(staff, [replace(frame, time=3600 * hour) for hour in (0, 1) for frame in still(ADA)]) == ["Ada"] * 2


@pytest.mark.parametrize("person", [ADA, STRANGER])
@pytest.mark.parametrize("later", [[40, 40.1], [9999, 0.9], [-500, 0.9], [0, 0.1], [np.nan, 0.9]], ids=str)
def test_a_stall_or_a_wrong_time_is_still_one_visit(staff, person, later):
    times = [*np.arange(8) / 10, later[0], *(later[1] + np.arange(8) / 10)]
    (visit,) = staff.watch(replace(frame, time=t) for t, frame in zip(times, itertools.cycle(still(person))))
    assert visit.decided < 45


def test_a_name_follows_the_gallery_while_its_person_is_in_view(staff, tmp_path):
    watcher, frames = Watcher(staff), itertools.cycle(still(ADA))

    def shown(count):
        visits = [visit.name for frame in itertools.islice(frames, count) for visit in watcher.see(frame)]
        return visits, [(track.state, track.name) for track in watcher.tracker.in_view]

    assert shown(2) == ([], [(State.ARRIVING, None)])
    assert shown(6) == (["Ada"], [(State.NAMED, "Ada")])
    with Gallery.open(tmp_path / "people.db") as desk:
        desk.rename("Ada", "Ada L.")
        assert shown(1) == ([], [(State.NAMED, "Ada L.")])
        desk.remove("Ada L.")
        desk.enroll("Ada L.", faces.scan(STRANGER))
        assert shown(1) == ([], [(State.UNNAMED, None)])
        desk.enroll("Ada", faces.scan(ADA))
        assert shown(1) == (["Ada"], [(State.NAMED, "Ada")])


def test_someone_who_is_named_and_turns_away_is_no_stranger(staff):
    for yaw in (35, 55):
        assert names(staff, still(ADA) + untimed(filmed(walker(ADA, standing(0, 1, yaw=yaw)))) + empty()) == ["Ada"]


def test_people_beyond_the_zone_make_no_visit(staff):
    frames = still(ADA) + empty() + still(STRANGER)
    assert [len(list(staff.watch(frames, within=mm))) for mm in (500, 1000)] == [0, 2]


def test_a_visit_shares_one_rate_between_all_its_searches(staff, monkeypatch):
    searches, worths = Searches(), np.random.default_rng(0).random(100_000)
    assert 0.99 < sum(1 / (searches.next(now, worth) or np.inf) for now, worth in enumerate(worths)) < 1
    asked, identify = [], staff.identify
    monkeypatch.setattr(staff, "identify", lambda *a, **k: asked.append(k["chances"]) or identify(*a, **k))
    minute = [replace(frame, time=second) for second, frame in zip(range(60), itertools.cycle(still(STRANGER)))]
    assert names(staff, minute) == [None]
    assert 10 < len(asked) < 30 and sum(1 / chances for chances in asked) < 1


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_sideways_camera_is_worked_out_once(turns, staff, monkeypatch):
    watcher, searches, search = Watcher(staff), [], Recognizer.faces
    monkeypatch.setattr(Recognizer, "faces", lambda *a, **k: searches.append(1) or search(*a, **k))

    def see(frames):
        searches.clear()
        return [visit.name for frame in frames for visit in watcher.see(frame.turned_left(turns))]

    assert see(empty()) == [] and len(searches) == len(empty())
    assert see(still(ADA) * 4 + empty()) == ["Ada"]
    assert see(still(BEN)) == ["Ben"] and len(searches) == 1


def test_floats_in_any_unit_and_clouds_are_followed(staff):
    close = filmed(walker(ADA, standing(0, 1.5, away=310)))  # at which millimetres look like centimetres
    assert names(staff, [Scan.from_depth(frame.depth * (frame.depth < 999), CAMERA) for frame in close[:12]]) == ["Ada"]
    assert names(staff, [Scan.from_points(frame.points * [0.001, -0.001, -0.001]) for frame in still(BEN)]) == ["Ben"]


def test_a_source_that_fails_does_not_lose_the_stranger_in_view(staff):
    def failing():
        yield from still(STRANGER)
        raise ScanError("is damaged")

    visits = staff.watch(failing())
    assert next(visits).name is None
    with pytest.raises(ScanError):
        next(visits)


def test_an_upgrade_while_watching_is_followed(recognizer, tmp_path):
    bundle = recognizer.bundle
    other = replace(
        Bundle.of(bundle.kind, bundle.settings | {"other": 1}, bundle.tflite), calibration=bundle.calibration
    )
    with Gallery.open(tmp_path / "old.db", Recognizer(other), keep_scans=True) as old:
        old.enroll("Ada", faces.scan(ADA))
    with Gallery.open(tmp_path / "old.db") as gallery, Gallery.open(tmp_path / "old.db") as elsewhere:
        watcher = Watcher(gallery)
        elsewhere.upgrade()
        assert [visit.name for frame in still(ADA) * 2 for visit in watcher.see(frame)] == ["Ada"]
    assert watcher.tracker.recognizer.bundle.fingerprint == bundle.fingerprint


def test_the_guide_asks_for_each_pose_and_ends_by_itself(nobody):
    frames = iter(looking_around(ADA))
    advice = list(guided_enrolment(nobody, "Ada", frames))
    codes = [each.code for each in advice if each.code != "no_face"]
    assert codes == ["too_far", "front", "left", "right", "up", "down", "done"]
    assert set(advice[-1].poses.values()) == {1} and 3 <= nobody.scan_counts()["Ada"] <= 15
    assert next(frames, None) is not None
    assert names(nobody, still(ADA) + empty() + still(BEN)) == ["Ada", None]


def test_the_guide_takes_someone_who_cannot_turn(nobody):
    frames = (replace(frame, time=step / 2) for step, frame in enumerate(itertools.cycle(still(ADA))))
    assert list(guided_enrolment(nobody, "Ada", frames))[-1].done and nobody.names() == ["Ada"]


def test_the_guide_does_not_enrol_a_passer_by(nobody):
    list(guided_enrolment(nobody, "Ada", still(BEN) * 2 + empty() + looking_around(ADA)))
    assert names(nobody, still(BEN) + empty() + still(ADA)) == [None, "Ada"]


def test_the_guide_says_why_it_gave_up(nobody):
    pair = filmed(*(walker(person, standing(0, 1, right=x, away=850)) for person, x in ((ADA, -190), (BEN, 190))))
    cases = {
        "several_faces": pair,
        "several_people": still(ADA) + empty() + still(BEN),
        "too_far": filmed(walker(ADA, standing(0, 1, away=1650))),
        "no_face": (replace(empty()[0], time=10 * step) for step in itertools.count()),
    }
    for code, frames in cases.items():
        with pytest.raises(ScanError, match="not enrolled") as refusal:
            list(guided_enrolment(nobody, "Ada", frames))
        assert refusal.value.code == code
    assert nobody.names() == []


def counts(frames):
    return [frame.depth.astype(np.uint16) for frame in frames]


def test_the_commands_enrol_and_keep_a_log(tmp_path):
    recordings.tiff(tmp_path, counts(looking_around(ADA)), CAMERA)
    enrolled = faces.facedi("enroll", "Ada", "walk.tiff", "--fps=8", cwd=tmp_path)
    assert (enrolled.returncode, enrolled.stderr) == (0, "")
    assert "Turn a little to your left\n" in enrolled.stdout and "enrolled as Ada\n" in enrolled.stdout

    recordings.folder(tmp_path / "door", counts(still(ADA) + empty() + still(BEN)), CAMERA)
    (tmp_path / "door" / "f8.png").write_bytes(b"cut")
    watched = faces.facedi("watch", "door", "--json", cwd=tmp_path)
    ada, damage, stranger = map(json.loads, watched.stdout.splitlines())
    assert (ada["name"], damage["code"], stranger["name"]) == ("Ada", "unreadable", None)
    assert datetime.fromisoformat(ada["time"]).tzinfo is not None
    assert watched.returncode == 2 and "f8.png" in watched.stderr


def test_stopping_the_command_logs_whoever_is_in_view(staff_file, tmp_path):
    pair = filmed(*(walker(person, standing(0, 0.3, right=x, away=850)) for person, x in ((ADA, -190), (2, 190))))
    video = recordings.npy(tmp_path, counts(pair[:3]) * 200, CAMERA)
    command = [sys.executable, "-c", "from facedi_tf.cli.main import main; main()", "watch", video]
    with subprocess.Popen([*command, "--gallery", staff_file], cwd=faces.ROOT, stdout=subprocess.PIPE) as watching:
        assert b"Ada" in watching.stdout.readline()
        time.sleep(0.1)
        watching.send_signal(signal.SIGTERM)
        assert b"unknown" in watching.stdout.read() and watching.wait() == 0


@pytest.fixture(scope="module")
def near_people(data, tmp_path_factory):
    path, folder = tmp_path_factory.mktemp("near") / "people.db", data / "rap3df" / "near"
    with Gallery.open(path) as gallery, (folder / "scans.csv").open(encoding="utf-8") as listing:
        for row in csv.DictReader(listing):
            if row["role"] == "gallery":
                with suppress(ScanError):
                    gallery.enroll(row["subject"], read_scan(folder / row["path"]))
        assert len(gallery.names()) >= 25
    return path


def test_the_real_video_is_one_visit_from_every_source(data, near_people, tmp_path):
    video, camera = real_video(data)
    gap = [np.zeros_like(video[0])] * 10
    with Gallery.open(shutil.copy(near_people, tmp_path)) as gallery:
        whole = list(read_frames(recordings.folder(tmp_path / "whole", gap + video + gap, camera)))
        assert names(gallery, whole) == [None]
        assert names(gallery, whole * 2) == [None, None]

        list(guided_enrolment(gallery, "Sam", [Scan.from_depth(frame, camera) for frame in video[::2]]))
        answers = {}
        for kind in ("folder", "tiff", "ros1", "ros2", "realsense"):
            source = recordings.save(kind, tmp_path / kind, (gap + video[1::2] + gap) * 2, camera)
            answers[kind] = list(gallery.watch(read_frames(source)))
    for visits in answers.values():
        assert [visit.name for visit in visits] == ["Sam", "Sam"]
        for visit, expected in zip(visits, answers["folder"], strict=True):
            assert visit.decided == pytest.approx(expected.decided, abs=0.002)
            # A source's own unit changes a depth's last bit, and 8-bit networks can round that either way.
            assert visit.score == pytest.approx(expected.score, abs=0.01)
