"""Fusing, adapting and thresholds, on made-up embeddings whose truth is known."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import FacediError
from facedi_tf.bundles import Calibration
from facedi_tf.recognition.scoring import Comparator, Evidence, Observation, Verdict, match_all
from facedi_tf.recognition.scoring.evidence import template_of, unit
from facedi_tf.recognition.scoring.impostors import Fit
from facedi_tf.recognition.scoring.rates import Rate, Rates

WIDTH = 40
CALIBRATION = Calibration.fit(unit(np.random.default_rng(0).normal(size=(20_000, WIDTH)))[:, 0])
STRANGER_RATE = 0.005


class Camera:
    """It adds an offset to everyone, an error that grows with yaw, and noise along a few directions of its own."""

    def __init__(self, seed, offset=0.0, errors=0.0):
        self.rng = np.random.default_rng(seed)
        self.offset, self.with_yaw = offset * self.people(1)[0], errors * self.people(1)[0]
        self.noise = 0.4 * errors * self.people(4)

    def people(self, count):
        return unit(self.rng.normal(size=(count, WIDTH)))

    def sees(self, person, *yaws):
        frames = []
        for yaw in np.radians(yaws or [0]):
            error = abs(yaw) * self.with_yaw + self.rng.normal(size=4) @ self.noise + 0.35 * self.people(1)[0]
            frames.append(Observation(unit(person + self.offset + error), np.array([np.sin(yaw), 0, np.cos(yaw)]), 800))
        return Evidence(frames)


def rates(enrolling, door, people, yaws=(0,), strangers=300, calibration=CALIBRATION, adapt=True, probe_yaw=0):
    """The shares of the enrolled who are named rightly, and of strangers who are named."""
    everyone = enrolling.people(people + strangers)
    gallery = [enrolling.sees(person, *yaws) for person in everyone[:people]]
    _, named = match_all(gallery, [door.sees(person, probe_yaw) for person in everyone], calibration, adapt)
    return np.array([np.mean(named[:people] == np.arange(people)), np.mean(named[people:] >= 0)])


def test_thirty_near_copies_are_one_sample():
    front, side = Camera(0).people(2)
    turned = Observation(side, np.array([0.5, 0, 0.87]))
    copies = [Observation(unit(front + 0.1 * noise)) for noise in Camera(1).people(30)]
    assert Evidence([*copies, turned]).embedding @ Evidence([Observation(front), turned]).embedding > 0.999


def test_a_poor_frame_counts_for_less():
    good, poor = Camera(0).people(2)
    fused = Evidence([Observation(good), Observation(poor, quality=0.3)]).embedding
    assert fused @ good > 0.99


@given(st.integers(0, 999), st.sampled_from([1, 2, 200]))
def test_any_stream_takes_bounded_memory(seed, count):
    frames = [
        Observation(vector, unit(vector[:3]), 500 + seed, abs(vector[3])) for vector in Camera(seed).people(count)
    ]
    evidence = Evidence(frames)
    assert evidence.frames == count and len(evidence.samples.rows) <= 48
    assert np.linalg.norm(evidence.embedding) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(template_of(frames), evidence.template, atol=1e-6)


@pytest.mark.parametrize("rate", [0.002, 0.02])
def test_same_is_said_of_two_people_at_about_the_rate_asked_for(rate):
    camera, comparator = Camera(0), Comparator(CALIBRATION)
    templates = [camera.sees(person).template for person in camera.people(120)]
    verdicts = [comparator.compare(*pair, Rate(rate)).verdict for pair in itertools.combinations(templates, 2)]
    assert rate / 3 < verdicts.count(Verdict.SAME) / len(verdicts) < 1.5 * rate


def test_a_poor_view_is_unsure_where_a_clear_one_is_different():
    one, other = np.eye(WIDTH)[:2]
    frontal, comparator = template_of([Observation(one)]), Comparator(CALIBRATION)
    views = Observation(other), Observation(other, np.array([0.8, 0, 0.6])), Observation(other, distance=2500)
    verdicts = [comparator.compare(frontal, template_of([view]), Rate(0.001)).verdict for view in views]
    assert verdicts == [Verdict.DIFFERENT, Verdict.UNSURE, Verdict.UNSURE]


def test_a_chain_of_poses_vouches_for_a_turned_frame():
    def at(degrees):  # the embedding turns twice as far as the head
        yaw = np.radians(degrees)
        embedding = np.cos(2 * yaw) * np.eye(WIDTH)[0] + np.sin(2 * yaw) * np.eye(WIDTH)[1]
        return Observation(embedding, np.array([np.sin(yaw), 0, np.cos(yaw)]))

    comparator = Comparator(CALIBRATION)
    assert comparator.one_person([at(0), at(50)], anchors=[0]) == {0}
    assert comparator.one_person([at(50), at(0), at(25)], anchors=[1]) == {0, 1, 2}


def test_one_person_teaches_nothing():
    camera = Camera(0, offset=1, errors=1)
    person, probe = camera.sees(camera.people(1)[0], 0, 30, -30), camera.sees(camera.people(1)[0], 20)
    np.testing.assert_allclose(Fit.of([person.samples], 0.2).adaptation.adapted(probe.template), probe.embedding)


@pytest.mark.parametrize("people", [5, 15])
def test_what_everyone_shares_is_not_likeness(people):
    cameras = [Camera(seed, offset=1) for seed in range(8)]
    unadapted = np.array([cameras[0].sees(person).embedding for person in cameras[0].people(100)])
    assert np.mean(unadapted[:50] @ unadapted[50:].T >= CALIBRATION.threshold) > 0.2
    named, strangers = np.mean([rates(camera, camera, people) for camera in cameras], axis=0)
    assert named > 0.85 and strangers <= STRANGER_RATE


def test_several_poses_teach_the_cameras_errors():
    camera = Camera(0, errors=1)
    plain, adapted = (rates(camera, camera, 100, (0, 30, -30, 50), adapt=each, probe_yaw=50) for each in (False, True))
    assert adapted[0] > plain[0] + 0.2 and adapted[1] <= 0.01


def test_adapting_does_no_harm_at_another_camera():
    def named(adapt):
        pairs = [(Camera(seed, 0.6, 0.6), Camera(seed + 99, 0.6, 0.6)) for seed in range(5)]
        return np.mean([rates(*pair, 40, (0, 30, -30), adapt=adapt) for pair in pairs], axis=0)

    assert named(True)[0] >= named(False)[0] and named(True)[1] <= STRANGER_RATE


@pytest.mark.parametrize("people", [1, 30, 3000])
@pytest.mark.parametrize("rate", [0.001, 0.01])
def test_strangers_are_named_under_five_times_the_rate(people, rate):
    camera, calibration = Camera(0), CALIBRATION.at_rate(rate)
    assert Rates(rate).strangers_named == 5 * rate
    assert rates(camera, camera, people, strangers=3000, calibration=calibration)[1] <= 5 * rate


def test_a_few_lookalikes_do_not_let_in_more_of_their_kind():
    adults, children = Camera(0), Camera(1, offset=1.5)
    people = adults.people(400)
    gallery = [(children if row < 6 else adults).sees(person) for row, person in enumerate(people[:100])]
    probes = [adults.sees(person) for person in people[6:100]] + [children.sees(person) for person in people[100:]]
    _, named = match_all(gallery, probes, CALIBRATION)
    assert np.mean(named[:94] == np.arange(6, 100)) > 0.9 and np.mean(named[94:] >= 0) < 0.02


@pytest.mark.parametrize("numbers", [(0.19, 0.177, 0.001), (1.5, 0.177, 0.001), (0.6, np.nan, 0.001), (0.6, 0.17, 0)])
def test_an_impossible_calibration_is_refused(numbers):
    CALIBRATION.check("fitted")
    with pytest.raises(FacediError, match="threshold is damaged"):
        Calibration(*numbers).check("bundle")
