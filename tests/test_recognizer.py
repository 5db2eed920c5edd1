import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from facedi_tf import FacediError, Recognizer, Scan, ScanError
from facedi_tf.bundles import PRETRAINED, Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.synthesis import props
from facedi_tf.synthesis.capture import Conditions, capture, photograph
from facedi_tf.synthesis.meshes import blob, panel, turn
from facedi_tf.synthesis.procedural import procedural_model
from tests.faces import head, scan, shot


def test_embeddings_tell_people_apart(recognizer):
    embedding = recognizer.embed(scan(0))
    assert embedding.dtype == np.float32 and np.linalg.norm(embedding) == pytest.approx(1, abs=1e-4)
    assert recognizer.verify(scan(0), scan(0, 1, yaw=10)).match
    assert not recognizer.verify(scan(0), scan(1))


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (55, 0), (-30, 25)])
def test_the_pose_and_nose_are_found_in_a_room(recognizer, yaw, pitch):
    taken = shot(yaw=yaw, pitch=pitch, room=True, field=1500, distance=1400, finest_pixel=3.0, bearing=(12, -5))
    face = recognizer.analyse(Scan.from_depth(taken.depth, taken.camera))
    assert np.linalg.norm(face.nose_tip - taken.nose_tip) < 12
    assert np.trace(face.pose.T @ taken.rotation) > 1 + 2 * np.cos(np.radians(12))


@pytest.mark.parametrize("side", [-1, 1])
def test_the_nearest_of_several_faces_is_taken(recognizer, side):
    places = [[side * 350, 0, 0], [0, 30, -300], [-side * 350, 0, -600]]
    cloud = np.concatenate([shot(person).points + place for person, place in enumerate(places)])
    face = recognizer.analyse(Scan.from_points(cloud))
    assert np.linalg.norm(face.nose_tip - shot(0).nose_tip - places[0]) < 10


def test_every_face_is_listed_and_can_be_followed(recognizer):
    places = np.array([[350, 0, 0], [0, 30, -300], [-350, 0, -600]])

    def crowd(step):
        return Scan.from_points(
            np.concatenate([shot(person).points + place + step for person, place in enumerate(places)])
        )

    found = recognizer.faces(crowd(0))
    assert len(found) == 3
    for person, face in enumerate(found):
        moved = recognizer.follow(crowd([30, -10, 80]), face)
        assert np.linalg.norm(moved.nose_tip - shot(person).nose_tip - places[person] - [30, -10, 80]) < 10
        assert moved.embedding @ face.embedding > 0.9
    empty = Scan(depth=np.zeros((48, 64), np.float32), camera=shot().camera)
    assert recognizer.faces(empty) == [] and recognizer.follow(empty, found[0]) is None


@pytest.mark.parametrize("unit", [1, 10, 1000])
@pytest.mark.parametrize(
    "rotation", [turn(), turn(180, 0, 180), turn(0, 90), turn(roll=90), turn(roll=180), turn(90, 90)]
)
def test_units_and_axes_are_worked_out(recognizer, unit, rotation):
    cloud = (shot().points.astype(float) @ rotation.T + 1e6 * (unit == 1000)) / unit
    assert recognizer.embed(Scan.from_points(cloud)) @ recognizer.embed(scan()) > 0.95


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_sideways_frame_gives_the_upright_result(recognizer, turns):
    camera = shot().camera
    for _ in range(turns):
        camera = camera.turned_left()
    assert recognizer.embed(Scan.from_depth(np.rot90(shot().depth, turns), camera)) @ recognizer.embed(scan()) > 0.9999


@pytest.mark.parametrize("as_points", [False, True])
@pytest.mark.parametrize("thing", ["wall", "ball", "torso", "noise"])
def test_things_that_are_not_faces_are_refused(recognizer, thing, as_points):
    rng = np.random.default_rng(0)
    meshes = {"ball": [blob(0, 95, steps=40)], "torso": props.torso(rng)}.get(thing, [panel(3000, 3000)])
    taken = photograph(
        meshes, Conditions(field=700, finest_pixel=2.5), rng, np.array([0, -200 * (thing == "torso"), 0])
    )
    depth = rng.uniform(500, 1500, taken.depth.shape) if thing == "noise" else taken.depth
    frame = Scan.from_depth(depth, taken.camera)
    with pytest.raises(ScanError, match="no face found"):
        recognizer.embed(Scan.from_points(frame.points) if as_points else frame)


@pytest.mark.parametrize("as_points", [False, True])
def test_a_face_is_found_among_stray_returns(recognizer, as_points):
    rng, depth = np.random.default_rng(0), shot().depth
    speckled = np.where(depth > 0, depth, rng.uniform(650, 1200, depth.shape) * (rng.random(depth.shape) < 0.6))
    frame = Scan.from_depth(speckled, shot().camera)
    assert recognizer.embed(Scan.from_points(frame.points) if as_points else frame) @ recognizer.embed(scan()) > 0.9


@pytest.mark.parametrize(
    ("statistic", "least"),
    [(min, 0.8), pytest.param(np.median, 0.96, marks=pytest.mark.xfail(strict=True, reason="the model gives 0.958"))],
)
def test_hair_and_clothes_hardly_move_the_embedding(recognizer, statistic, least):
    def dressed(person, outfit):
        # The capture's generators for the face, the props and the sensor; only the second one changes.
        rng = SimpleNamespace(spawn=lambda _: [np.random.default_rng(seed) for seed in (0, outfit, 0)])
        taken = capture(procedural_model(), head(person), Conditions("laser", finest_pixel=2.0), rng)
        return recognizer.embed(Scan.from_depth(taken.depth, taken.camera))

    cosines = [dressed(person, 0) @ dressed(person, outfit) for person in range(4) for outfit in range(1, 9)]
    assert statistic(cosines) > least


def test_threads_can_share_a_recognizer(recognizer):
    scans = [scan(person) for person in range(4)] + [Scan.from_points(shot().points)]
    expected = [recognizer.embed(each) for each in scans]
    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(recognizer.embed, scans * 20)), expected * 20)


def test_a_larger_cloud_gets_an_interpreter_of_its_own(monkeypatch):
    model, points, made = LiteModel(Bundle.load().tflite), shot().points.astype(np.float32), []
    monkeypatch.setattr(
        "facedi_tf.bundles.lite.Interpreter", lambda **options: made.append(1) or Interpreter(**options)
    )
    for missing in (40, 80, 40, 0, 80):
        assert model("embed_points", points=points[missing:])["refusal"] == 0
    assert len(made) == 2


def test_a_new_thread_reuses_an_idle_interpreter(recognizer, monkeypatch):
    expected = recognizer.embed(scan())
    monkeypatch.setattr("facedi_tf.bundles.lite.Interpreter", None)
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(recognizer.embed, scan()).result(), expected)


def test_the_shipped_files_are_small():
    assert (PRETRAINED / "model.tflite").stat().st_size <= 2.5e6
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) <= 15e6


def test_changed_or_newer_bundles_are_refused(tmp_path):
    folder = shutil.copytree(PRETRAINED, tmp_path / "copy")
    (folder / "model.tflite").write_bytes(b"other")
    with pytest.raises(FacediError, match="fingerprint"):
        Recognizer.load(folder)
    (folder / "bundle.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FacediError, match="newer facedi"):
        Recognizer.load(folder)


def test_a_bundle_without_a_threshold_decides_nothing(recognizer):
    with pytest.raises(FacediError, match="--calibrate"):
        Recognizer(replace(recognizer.bundle, calibration=None)).verify(scan(), scan())
