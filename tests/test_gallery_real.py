"""Galleries of real people. The floors sit under the figures in docs/galleries.md, to catch regressions."""

import pytest

from facedi_tf import Recognizer
from tests import gallery_protocols, oddities
from tests.galleries import FORMAT_1


@pytest.fixture(scope="module")
def near(data, recognizer):
    return gallery_protocols.people_in(data / "rap3df" / "original", "near_development", recognizer)


def test_adapting_takes_a_third_off_the_error(near, recognizer):
    figures = gallery_protocols.single_frames(near, recognizer, splits=4)
    assert figures["EER, adapted"] < 2 / 3 * figures["EER, not adapted"]


def test_lists_of_frames(near, recognizer):
    figures = gallery_protocols.naming(near, gallery_protocols.one_frame_then_poses, recognizer, splits=4)
    assert figures["rank-1"] > 0.92 and figures["named rightly"] > 0.7 and figures["named wrongly"] == 0


def test_people_who_enrol_several_poses_are_named_and_strangers_are_not(near, recognizer):
    figures = gallery_protocols.naming(near, gallery_protocols.poses_then_one_frame, recognizer, splits=8)
    assert figures["named rightly"] > 0.9 and figures["strangers named"] <= 0.005 and figures["named wrongly"] == 0


@pytest.mark.parametrize("condition", ["Moulded mask", "Heads 15% smaller"])
def test_adapting_protects_the_first_model(data, condition):
    first_model = Recognizer.load(FORMAT_1 / "compact")
    frames = oddities.frontal_frames(first_model, data / "rap3df" / "near")
    assert max(gallery_protocols.among_the_alike(frames, condition, first_model, splits=3).values()) <= 0.02
