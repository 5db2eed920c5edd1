"""`facedi evaluate --calibrate`, and what a report says about thresholds."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from facedi_tf import FacediError, Gallery, Recognizer, read_scan
from facedi_tf.bundles import Bundle
from facedi_tf.cli.main import _parser
from facedi_tf.corpora import Record, Split, open_corpus, select
from facedi_tf.corpora.marks import scan_mark
from facedi_tf.errors import ServerError
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.embedding import Embedded
from facedi_tf.evaluation.thresholds import calibrate, describe
from facedi_tf.recognition.scoring import Observation
from tests import faces

THESIS = faces.ROOT / "tests" / "fixtures" / "format_1" / "thesis"
FRONT, PROFILE = np.array([0, 0, 1.0]), np.array([1.0, 0, 0])


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return faces.folder_dataset(tmp_path_factory.mktemp("people"), people=12, takes=2)


def evaluate(*words):
    arguments = _parser().parse_args(["evaluate", *map(str, words)])
    return arguments.handler(arguments)


def embedded(seed, people=60, shared=0.0, profiles=6):
    """Two frontal frames of each person, which all have `shared` in common, and profiles that have not."""
    rng, frames, records = np.random.default_rng(seed), {}, []
    for person, identity in enumerate(rng.normal(size=(people, 48))):
        for take, view in enumerate([FRONT, FRONT] + [PROFILE] * profiles):
            vector = identity + rng.normal(0, 0.4, 48) + shared * view[2]
            records.append(Record(f"{seed}/{person}/{take}", f"{seed}/{person}"))
            frames[records[-1].key] = Observation(vector / np.linalg.norm(vector), view)
    gallery = records[1 + profiles :: 2 + profiles]
    return Embedded(Split(str(seed), "", gallery, [r for r in records if r not in gallery]), frames, {})


def false_matches(part, threshold):
    frontal = [key for key, frame in part.frames.items() if frame.view is FRONT][::2]
    vectors = np.array([part.frames[key].embedding for key in frontal])
    return np.mean((vectors @ vectors.T)[np.tri(len(vectors), k=-1, dtype=bool)] >= threshold)


def test_the_threshold_holds_for_frontal_pairs_of_other_people():
    calibration, check = calibrate([embedded(0, shared=0.8)], 0.01)
    assert 0.001 < false_matches(embedded(1, people=300, shared=0.8), calibration.threshold) < 0.01
    assert "frontal" in check["set_on"] and 0.001 < check["cross_validated_false_match_rate"] < 0.015


def test_the_worst_of_several_protocols_decides():
    easy, hard = embedded(0, people=80, profiles=0), embedded(1, people=20, shared=1, profiles=0)
    assert calibrate([easy, hard], 0.01)[0] == calibrate([hard], 0.01)[0] != calibrate([easy], 0.01)[0]


def test_one_person_under_two_names_is_pointed_out_and_never_lowers_the_threshold():
    part = embedded(0, people=20, profiles=0)
    before = calibrate([part], 0.001)[0].threshold
    part.frames["0/3/1"] = part.frames["0/4/1"]
    calibration, check = calibrate([part], 0.001)
    assert calibration.threshold >= before and "0/3 and 0/4" in " ".join(describe(check))


def test_too_few_people_set_no_threshold():
    with pytest.raises(FacediError, match="a threshold needs 40 pairs"):
        calibrate([embedded(0, people=4, profiles=0)], 0.001)


def test_twelve_people_with_two_scans_calibrate_and_the_report_shows_the_new_threshold(people, tmp_path, capsys):
    evaluate(people, "--calibrate", 0.001, "--output", tmp_path)
    threshold, printed = Bundle.load(tmp_path).calibration.threshold, capsys.readouterr().out
    shown = json.loads((tmp_path / "report.json").read_bytes())["run"]["at_the_bundles_threshold"]["threshold"]
    assert shown == threshold != Bundle.load().calibration.threshold
    assert "too few to measure" in printed and "0.000%" not in printed and "0.1% false" not in printed
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"threshold {threshold:.2f}" in page and "At the bundle&#39;s threshold" in page


@pytest.mark.parametrize("place", ["mine/bundle", "mine"])
def test_calibrating_never_overwrites_or_hides_another_model(people, tmp_path, place):
    shutil.copytree(THESIS, tmp_path / place)
    with pytest.raises(FacediError, match="holds another model"):
        evaluate(people, "--calibrate", 0.001, "--output", tmp_path / "mine")
    assert Bundle.load(tmp_path / "mine").kind == "thesis" and not (tmp_path / "mine" / "report.json").exists()


def test_people_who_trained_a_model_do_not_calibrate_it_and_their_scans_are_not_probes(people, tmp_path):
    def trained_on(name):
        marks = (scan_mark(read_scan(people / "person3" / name)),)
        return replace(Bundle.load(), trained_on=marks).copy_to(tmp_path / name).folder

    copy = shutil.copytree(people, tmp_path / "copy")
    (copy / "person3").rename(copy / "renamed")
    with pytest.raises(FacediError, match=r"renamed.take0.png: trained this model, so its person cannot set"):
        evaluate(copy, "--model", trained_on("take0.png"), "--calibrate", 0.001, "--output", tmp_path / "out")
    with pytest.raises(FacediError, match=r"renamed.take1.png: trained this model, so it cannot be a probe"):
        evaluate(copy, "--model", trained_on("take1.png"), "--output", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_server_error_fails_the_evaluation(people, recognizer):
    def overloaded(signature, **inputs):
        raise ServerError("the server is overloaded")

    corpus = open_corpus("folder", people)
    with pytest.raises(ServerError):
        evaluate_bundle(Recognizer(recognizer.bundle, overloaded), corpus, select(corpus))


def test_a_report_on_sets_of_frames_measures_what_a_gallery_does(tmp_path, recognizer):
    for person in range(8):
        for take, yaw in enumerate((0, 25, -35, 10)):
            taken = faces.shot(person, take, sensor="time_of_flight", distance=1000, yaw=yaw)
            faces.save_frame(tmp_path / "scans" / str(person) / f"{take}.png", taken)
    corpus = open_corpus("folder", tmp_path / "scans")
    split = select(corpus, "open_set+sets")
    results = evaluate_bundle(recognizer, corpus, split)

    with Gallery.open(tmp_path / "people.db") as gallery:
        for record in split.gallery:
            gallery.enroll(record.subject, read_scan(record.path))
        answers = [gallery.identify([read_scan(r.path) for r in frames]) for frames in split.probe_sets.values()]
    scores, rates = results.methods["compact"], results.facts["at_the_bundles_threshold"]
    assert scores.matrix.shape == (8, 4)
    np.testing.assert_allclose(scores.matrix.max(1), [answer.score for answer in answers], atol=0.01)
    assert rates["enrolled_probes_named_rightly"] == np.mean([answers[p].name == str(p) for p in range(0, 8, 2)])
    assert rates["strangers_named"] == np.mean([bool(answer) for answer in answers[1::2]])
