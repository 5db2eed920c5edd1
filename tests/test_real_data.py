"""The shipped model on real scans. The floors sit just under the model card's figures, to catch regressions."""

import numpy as np
import pytest

from facedi_tf import read_scan
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.bundles import embed_with, evaluate_bundle
from facedi_tf.evaluation.thresholds import calibrate
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.synthesis.meshes import turn
from tests import scan_files
from tests.delivered import write

# Exact quarter turns: camera axes, z up, sideways, and upside down.
ORIENTATIONS = [turn(*angles).round() for angles in ((0, 0, 0), (180, 0, 180), (0, 90, 0), (0, 0, 90), (0, 0, 180))]


def test_rap3df(data, recognizer):
    corpus = open_corpus("rap3df", data / "rap3df" / "original")
    parts = [embed_with(recognizer, corpus, select(corpus, name)) for name in ("near", "far")]
    near, far = (metrics.cmc(part.cosines())[0] for part in parts)
    assert near > 0.86 and far > 0.72
    calibration, check = calibrate(parts, 0.001)
    assert calibration.threshold == pytest.approx(recognizer.calibration.threshold, abs=0.01)
    assert check["cross_validated_false_match_rate"] <= 0.001


def test_strangers_at_a_door(data, recognizer):
    corpus = open_corpus("folder", data / "rap3df" / "near")
    figures = evaluate_bundle(recognizer, corpus, select(corpus, "open_set")).facts["at_the_bundles_threshold"]
    assert figures["strangers_named"] <= 0.005 and figures["enrolled_probes_named_rightly"] > 0.45


@pytest.mark.parametrize("name", ["head-mm.obj", "room-scene.pcd", "truedepth-fused.ply"])
def test_the_face_is_found(data, recognizer, name):
    face = recognizer.analyse(read_scan(data / "scans" / name))
    assert face.confidence > 0.9 and face.quality > 0.4
    if name == "head-mm.obj":
        assert np.linalg.norm(face.nose_tip - [-8.7, -30.7, 38.3]) < 4
    if name == "room-scene.pcd":
        assert np.linalg.norm(face.nose_tip - [13, -30, -769]) < 20


@pytest.mark.parametrize("name", [*scan_files.CLOUDS, *(f"mesh {name}" for name in scan_files.MESHES)])
def test_one_face_in_every_format_unit_and_orientation(data, recognizer, tmp_path, name):
    frame = read_scan(data / "rap3df" / "near" / "1NDPQ4Y" / "gallery_main.png")
    expected, is_mesh = recognizer.embed(frame), name.startswith("mesh ")
    points, triangles = scan_files.grid_mesh(frame, most_step_mm=100) if is_mesh else (frame.points, None)
    for unit in (1, 10, 1000):
        for index, rotation in enumerate(ORIENTATIONS):
            distant = 1e6 * (index == 4)
            saved = (points.astype(float) @ rotation.T + distant) / unit
            content = scan_files.MESHES[name[5:]](saved, triangles) if is_mesh else scan_files.CLOUDS[name](saved)
            scan = read_scan(write(tmp_path / name, content))
            assert len(scan.points) >= len(points) if is_mesh else len(scan.points) == len(points)
            assert recognizer.embed(scan) @ expected >= 0.95


def test_reports_verify_as_a_recognizer_does(data, recognizer):
    corpus = open_corpus("folder", data / "rap3df" / "near")
    embedded = embed_with(recognizer, corpus, split := select(corpus))
    accepted = embedded.scores().matrix >= embedded.thresholds(recognizer.calibration)
    for row, probe in enumerate(split.probes[:30]):
        for column, enrolled in enumerate(split.gallery):
            pair = (Evidence([embedded.frames[record.key]]) for record in (probe, enrolled))
            assert recognizer.verify(*pair).match == accepted[row, column]
    assert accepted[:30].any()
