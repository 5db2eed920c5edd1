"""Files written by released versions. Never regenerate a fixture; add a folder for each new format."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from facedi_tf import FacediError, Gallery, Recognizer, read_scan
from facedi_tf.bundles import Bundle
from tests.galleries import FORMAT_1, another_model

FORMAT_2 = FORMAT_1.with_name("format_2")
SECOND_MODEL = FORMAT_1.with_name("second_model")  # gallery format 2, as release 0.2 writes it by default
FORMAT_3 = FORMAT_1.with_name("format_3")
ANSWERS = json.loads((SECOND_MODEL / "answers.json").read_text("utf-8"))


def test_a_format_1_gallery_opens_whole(tmp_path):
    with Gallery.open(shutil.copy(FORMAT_1 / "people.db", tmp_path)) as gallery:
        assert gallery.scan_counts() == {"synthetic 0": 2, "synthetic 1": 1}
        assert gallery.identify(read_scan(FORMAT_1 / "probe.png")).name == "synthetic 0"


def test_a_format_2_gallery_opens_whole(tmp_path):
    """It holds no copy of its model, which is the first, to keep the fixture small."""
    first_model, probe = Recognizer.load(FORMAT_1 / "compact"), read_scan(FORMAT_1 / "probe.png")
    with Gallery.open(shutil.copy(FORMAT_2 / "people.db", tmp_path), first_model) as gallery:
        status = gallery.status()
        assert gallery.scan_counts() == {"synthetic 0": 2, "synthetic 1": 2, "synthetic 2": 2}
        assert (status.adapted, status.false_match_rate, status.keeps_scans) == ("to the camera", 0.0005, True)
        assert gallery.identify(probe).name == "synthetic 0"
        assert gallery.upgrade(model=another_model(Recognizer.load())).scans == 6
        assert gallery.identify(probe).name == "synthetic 0"


@pytest.mark.parametrize("kind", ["compact", "thesis"])
def test_format_1_bundles_open_whole(kind):
    bundle, expected = Bundle.load(FORMAT_1 / kind), json.loads((FORMAT_1 / "embeddings.json").read_text())[kind]
    assert Recognizer(bundle).embed(read_scan(FORMAT_1 / "probe.png")) @ expected > 0.999
    np.testing.assert_equal(bundle.weights(), dict(np.load(FORMAT_1 / kind / "weights.npz")))


@pytest.mark.parametrize(("file", "rate"), [("with_crops.db", 0.001), ("without_crops.db", 0.0005)])
def test_a_gallery_on_the_second_model_gives_its_old_answers(file, rate, tmp_path):
    with Gallery.open(shutil.copy(SECOND_MODEL / file, tmp_path)) as gallery:
        status = gallery.status()
        assert (status.people, status.scans, status.adapted, status.false_match_rate) == (6, 17, "to the camera", rate)
        assert [scan.kept for scan in gallery.scans()] == [file == "with_crops.db"] * 17
        for probe, answer in ANSWERS[file].items():
            assert gallery.identify(read_scan(SECOND_MODEL / probe)).name == answer["name"]
        assert status.model == Bundle.load().fingerprint


def test_the_second_model_gives_its_old_embeddings_and_names(tmp_path):
    second = Recognizer.load("second")
    with Gallery.open(shutil.copy(SECOND_MODEL / "with_crops.db", tmp_path), second) as gallery:
        for probe, answer in ANSWERS["with_crops.db"].items():
            assert second.embed(scan := read_scan(SECOND_MODEL / probe)) @ ANSWERS["embeddings"][probe] > 0.999
            assert gallery.identify(scan).name == answer["name"]


def test_the_second_models_gallery_upgrades_with_no_scans_and_keeps_its_rate(tmp_path):
    with Gallery.open(path := shutil.copy(SECOND_MODEL / "without_crops.db", tmp_path)) as gallery:
        before, done = gallery.status(), gallery.upgrade()
    assert (done.changed, done.people, done.scans, done.dropped, done.thinned) == (True, 6, 17, {}, {})
    with Gallery.open(path) as gallery:
        assert gallery.status().threshold == pytest.approx(before.threshold) and not gallery.upgrade().changed
        assert gallery.status().false_match_rate == 0.0005
        assert gallery.identify(read_scan(SECOND_MODEL / "probe_3.png")).name == "synthetic 3"


def test_a_format_3_gallery_and_its_record_open_whole(tmp_path):
    """It holds no copy of its model, which is the second."""
    folder = shutil.copytree(FORMAT_3, tmp_path / "copy")
    with Gallery.open(folder / "people.db") as gallery:
        assert gallery.scan_counts() == {"synthetic 0": 3, "synthetic 3": 2}
        assert (gallery.status().false_match_rate, gallery.status().keeps_scans) == (0.0005, True)
        assert gallery.identify(read_scan(SECOND_MODEL / "probe_3.png")).name == "synthetic 3"
        visits = [(visit.id, visit.name, visit.removed) for visit in gallery.visits()]
        assert visits == [(1, "synthetic 0", False), (2, None, True), (3, None, False)]
        assert [change.action for change in gallery.changes()] == ["enrolled"] * 3 + ["renamed", "removed"]


def test_a_thesis_bundle_refuses_a_locator_that_is_not_its_own():
    bundle = Bundle.load("cabnet_c")
    with pytest.raises(FacediError, match="locator"):
        Recognizer(replace(bundle, settings=bundle.settings | {"locator": "another"}))
