"""Files written by released versions. Never regenerate a fixture; add a folder for each new format."""

import json
import shutil

import numpy as np
import pytest

from facedi_tf import Gallery, Recognizer, read_scan
from facedi_tf.bundles import Bundle
from tests.galleries import FORMAT_1, another_model

FORMAT_2 = FORMAT_1.with_name("format_2")
SECOND_MODEL = FORMAT_1.with_name("second_model")  # gallery format 2, as release 0.2 writes it by default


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
        for probe, answer in json.loads((SECOND_MODEL / "answers.json").read_text("utf-8"))[file].items():
            assert gallery.identify(read_scan(SECOND_MODEL / probe)).name == answer["name"]
