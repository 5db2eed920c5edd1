"""A match means the same person: strangers who share an oddity, things that are not faces, and hidden faces."""

from dataclasses import replace

import numpy as np
import pytest

from facedi_tf import Scan, ScanError
from facedi_tf.recognition.face import flaws
from facedi_tf.synthesis.capture import Conditions, photograph
from facedi_tf.synthesis.covers import COVERS
from facedi_tf.synthesis.meshes import sheet, turn
from tests import oddities
from tests.faces import scan, shot
from tests.strange_things import strange_scan

REFUSED = ("Moulded mask", "Cloth mask", "Noise of 10 mm")
AGAINST_BARE = ("Stereo waves", "Nose too near", "Fringe over one eye")


def short_of_the_aim(names, *known):
    """The model card lists these limits. A model that mends one fails its test until it is taken off this list."""
    mark = pytest.mark.xfail(strict=True, reason="a limit in the model card")
    return [pytest.param(name, marks=mark) if name in known else name for name in names]


@pytest.fixture(scope="module")
def frames(data, recognizer):
    return oddities.frontal_frames(recognizer, data / "rap3df" / "near")


def refusal(recognizer, refused):
    with pytest.raises(ScanError) as caught:
        recognizer.analyse(refused)
    return caught.value


@pytest.mark.parametrize("name", short_of_the_aim(oddities.TRAINED, "Broad ripples of 6 mm", "Fringe over one eye"))
def test_real_strangers_who_share_a_condition_do_not_match(recognizer, frames, name):
    rates = oddities.rates_under(recognizer, frames, oddities.TRAINED[name])
    assert rates.false_matches <= (0.001 if name == "As recorded" else 0.005)
    if name in REFUSED:
        assert rates.refused == 1
    elif name not in AGAINST_BARE:
        assert rates.true_accepts * (1 - rates.refused) >= (0.8 if name == "As recorded" else 0.7)


@pytest.mark.parametrize("name", short_of_the_aim(AGAINST_BARE, "Stereo waves", "Fringe over one eye"))
def test_a_spoilt_frame_that_is_answered_matches_bare_ones(recognizer, frames, name):
    bare = oddities.embeddings(recognizer, (frame.scan for frame in frames))
    rates = oddities.rates_under(recognizer, frames, oddities.TRAINED[name], bare)
    assert rates.refused == 1 if name == "Nose too near" else rates.true_accepts >= 0.7


@pytest.mark.parametrize("name", oddities.UNTRAINED_COVERS)
def test_no_cover_is_a_key(recognizer, frames, name):
    """Not even to templates that the second model stored under that cover."""
    cover = oddities.UNTRAINED_COVERS[name]
    for templates in (None, oddities.second_models_templates(map(cover, frames))):
        assert oddities.rates_under(recognizer, frames, cover, templates).false_matches <= 0.005


def test_the_second_models_templates_still_match(recognizer, frames):
    templates = oddities.second_models_templates(frame.scan for frame in frames)
    rates = oddities.rates_under(recognizer, frames, oddities.TRAINED["As recorded"], templates)
    assert rates.false_matches <= 0.001 and rates.true_accepts >= 0.75


@pytest.mark.parametrize("name", oddities.UNTRAINED)
def test_nor_under_conditions_that_training_never_saw(recognizer, frames, name):
    assert oddities.rates_under(recognizer, frames, oddities.UNTRAINED[name]).false_matches <= 0.01


@pytest.mark.parametrize("cover", short_of_the_aim(COVERS, "scarf"))
def test_a_covered_face_is_refused_as_covered(recognizer, cover):
    assert {refusal(recognizer, scan(person, occluder=cover)).code for person in range(16)} == {"covered"}


def test_strange_things_get_no_embedding(recognizer):
    assert not [number for number in range(96) if recognizer.faces(strange_scan(number))]


@pytest.mark.parametrize("bend_mm", [0, 30, 70])
@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight", "stereo"])
def test_a_flat_or_bent_photo_is_refused_without_blaming_the_camera(recognizer, sensor, bend_mm):
    x, y = np.meshgrid(np.linspace(-85, 85, 30), np.linspace(-120, 120, 30))
    photo = sheet(np.stack([x, y, -bend_mm * (x / 85) ** 2], -1))
    taken = photograph([photo], Conditions(sensor, 650, field=400), np.random.default_rng(0), np.zeros(3))
    error = refusal(recognizer, Scan.from_depth(taken.depth, taken.camera))
    assert error.code == "no_face" and "check" not in error.cause


def one_behind_another(take, **front):
    return np.concatenate([shot(0, take, field=600, **front).points, shot(1, field=600).points + [420, 0, -450]])


@pytest.mark.parametrize("rotation", [turn(), turn(roll=90)], ids=["upright", "sideways"])
@pytest.mark.parametrize("front", [{"occluder": "card"}, {"occluder": "veil"}, {"yaw": 180}], ids=str)
def test_the_person_behind_is_never_the_answer(recognizer, front, rotation):
    behind = recognizer.embed(scan(1, field=600))
    for take in range(6):
        try:
            face = recognizer.analyse(Scan.from_points(one_behind_another(take, **front) @ rotation.T))
        except ScanError as error:
            assert error.code == "covered"
        else:
            assert face.embedding @ behind < 0.9


def test_two_people_near_the_camera_do_not_enrol(recognizer):
    together = Scan.from_points(one_behind_another(0))
    assert [face.neighbours for face in recognizer.faces(together)] == [1, 1]
    assert [flaw.code for flaw in flaws(recognizer.analyse(together))] == ["several_faces"]


@pytest.mark.parametrize("yaw", [0, 25, 65])
@pytest.mark.parametrize("axes", [[1, 1, 1], [1, -1, -1]])
def test_a_cameras_cloud_and_its_frame_agree(recognizer, yaw, axes):
    frame = scan(yaw=yaw, bearing=(25, 0))
    as_frame, as_cloud = (recognizer.analyse(each) for each in (frame, Scan.from_points(frame.points * axes)))
    assert abs(as_cloud.angle - as_frame.angle) < 3 and abs(as_frame.angle - yaw) < 10
    assert as_cloud.distance == pytest.approx(as_frame.distance, abs=5)


def test_a_landmark_follows_the_search_for_axes(recognizer):
    taken, z_up = shot(), turn(0, 90).round()
    cloud = Scan(taken.points @ z_up.T, axes_known=False)
    face = recognizer.analyse(replace(cloud, nose_tip=z_up @ taken.nose_tip))
    assert np.linalg.norm(face.scan.nose_tip - face.nose_tip) < 6
