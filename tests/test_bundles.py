"""The bundle format. Never regenerate a fixture; add a folder for each new format."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facedi_tf import FacediError, Recognizer, read_scan
from facedi_tf.bundles import Bundle, Calibration

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "format_2" / "bundle", tmp_path / "copy")


def test_a_format_2_bundle_opens_whole():
    bundle, first = Bundle.load(FIXTURES / "format_2" / "bundle"), Bundle.load(FIXTURES / "format_1" / "thesis")
    expected = json.loads((FIXTURES / "format_1" / "embeddings.json").read_bytes())["thesis"]
    assert Recognizer(bundle).embed(read_scan(FIXTURES / "format_1" / "probe.png")) @ expected > 0.999
    assert bundle.calibration.threshold == 0.75 and len(bundle.trained_on) == 2
    np.testing.assert_equal(bundle.weights(), first.weights())


@pytest.mark.parametrize("kind", ["compact", "thesis"])
def test_a_format_1_bundle_keeps_its_fingerprint_when_saved_again(kind, tmp_path):
    stored = json.loads((FIXTURES / "format_1" / kind / "bundle.json").read_bytes())["fingerprint"]
    Bundle.load(FIXTURES / "format_1" / kind).copy_to(tmp_path)
    assert Bundle.load(tmp_path).fingerprint == stored and "weights.npz" in Bundle.load(tmp_path).files


def test_swapped_weights_are_refused(folder, tmp_path):
    np.savez(folder / "weights.npz", **{name: -array for name, array in Bundle.load(folder).weights().items()})
    with pytest.raises(FacediError, match="another model's weights"):
        Bundle.load(folder).weights()
    with pytest.raises(FacediError, match="another model's weights"):
        Bundle.load(folder).copy_to(tmp_path / "laundered")


def test_no_flipped_bit_in_the_manifest_goes_unnoticed(folder):
    manifest, good = (folder / "bundle.json").read_bytes(), Bundle.load(folder).manifest
    for bit in range(8 * len(manifest)):
        damaged = bytearray(manifest)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            assert Bundle.parse(bytes(damaged), None, "here").manifest == good
        except FacediError as error:
            assert "damaged" in str(error) or "newer" in str(error)


def test_an_impossible_threshold_is_noticed_in_format_1():
    content = json.loads((FIXTURES / "format_1" / "compact" / "bundle.json").read_bytes())
    content["calibration"]["threshold"] = float("nan")
    with pytest.raises(FacediError, match="threshold is damaged"):
        Bundle.parse(json.dumps(content), None, "here").calibration.check("here")


def test_an_export_folder_loads_and_vouches_only_for_its_own_files(folder, tmp_path):
    bundle, export = Bundle.load(folder), tmp_path / "exported"
    export.mkdir()
    (export / "model_int8.tflite").write_bytes(content := bundle.tflite + bytes(8))
    bundle.save_manifest(export)
    for name in (export, export / "model_int8.tflite"):
        assert (Bundle.load(name).fingerprint, Bundle.load(name).tflite) == (bundle.fingerprint, content)
    replace(Bundle.load(export), calibration=Calibration(0.5, 0.1, 0.01)).copy_to(tmp_path / "calibrated")
    assert Bundle.load(tmp_path / "calibrated").calibration.threshold == 0.5

    (export / "model_int8.tflite").write_bytes(b"other")
    with pytest.raises(FacediError, match="fingerprint"):
        Bundle.load(export)
    (export / "model_float32.tflite").write_bytes(bundle.tflite)
    with pytest.raises(FacediError, match="export it again"):
        Bundle.load(export)
