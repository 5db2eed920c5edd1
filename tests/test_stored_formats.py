"""Files written by released versions. Never regenerate a fixture; add a folder for each new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from facedi_tf import Gallery, Recognizer, read_scan
from facedi_tf.bundles import Bundle
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.models.thesis import ThesisModel

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"


def test_a_format_1_gallery_opens_whole(tmp_path):
    with Gallery.open(shutil.copy(FORMAT_1 / "people.db", tmp_path)) as gallery:
        assert gallery.scan_counts() == {"synthetic 0": 2, "synthetic 1": 1}
        assert gallery.identify(read_scan(FORMAT_1 / "probe.png")).name == "synthetic 0"


@pytest.mark.parametrize("kind", ["compact", "thesis"])
def test_format_1_bundles_open_whole(kind):
    bundle, expected = Bundle.load(FORMAT_1 / kind), json.loads((FORMAT_1 / "embeddings.json").read_text())[kind]
    assert Recognizer(bundle).embed(read_scan(FORMAT_1 / "probe.png")) @ expected > 0.999
    weights = bundle.weights()
    model = (
        CompactModel.from_arrays(weights) if kind == "compact" else ThesisModel.from_arrays(bundle.settings, weights)
    )
    np.testing.assert_equal(model.arrays(), weights)
