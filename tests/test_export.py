import ctypes
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow_serving.apis import prediction_log_pb2

from facedi_tf import FacediError
from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.exporting import export as exporting
from facedi_tf.models.thesis import ThesisModel
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from tests.faces import ROOT, python, scan, shot

WITHOUT_TENSORFLOW = """
import json, sys
sys.modules["tensorflow"] = None
import numpy as np
from ai_edge_litert.interpreter import Interpreter
run = Interpreter(sys.argv[1]).get_signature_runner("embed_image")
print(json.dumps(run(depth_image=np.load(sys.argv[2]))["embedding"].tolist()))
"""


def operations(path):
    model = flatbuffer_utils.read_model(str(path))
    return {flatbuffer_utils.opcode_to_name(model, index) for index in range(len(model.operatorCodes))}


def test_thesis_exports_match_keras_without_tensorflow(classifier, tmp_path):
    bundle = Bundle.load(classifier)
    (tmp_path / "saved_model" / "7").mkdir(parents=True)
    saved, *files = exporting.export(bundle, tmp_path, ["saved_model", "tflite"], ["float32", "dynamic", "int8"])
    assert saved.path == tmp_path / "saved_model" / "8"
    assert files[2].path.stat().st_size < files[0].path.stat().st_size / 3

    image = depth_images(face_cloud(shot().points, shot().nose_tip, Preprocessing()))[0].astype(np.float32)
    np.save(tmp_path / "image.npy", image)
    expected = ThesisModel.from_arrays(bundle.settings, bundle.weights()).embed(image)
    assert np.sum(expected["scores"]) == pytest.approx(1, abs=1e-5)
    for file, least in zip(files, (0.999, 0.99, 0.99), strict=True):
        embedding = json.loads(python("-c", WITHOUT_TENSORFLOW, file.path, tmp_path / "image.npy").stdout)
        assert np.dot(embedding, expected["embedding"]) >= least
        assert "CUSTOM" not in operations(file.path)
    assert "QUANTIZE" in operations(files[2].path)


def test_int8_covers_the_whole_range_of_its_calibration_inputs(classifier):
    tflite = Bundle.load(classifier).tflite
    face = depth_images(face_cloud(shot().points, shot().nose_tip, Preprocessing()))[0].astype(np.float32)
    inputs = [("embed_image", {"depth_image": image}) for image in [face, *[np.zeros_like(face)] * 60]]
    exact, quantised = (
        LiteModel(content)("embed_image", depth_image=face)["embedding"]
        for content in (tflite, exporting.quantize(tflite, "int8", inputs))
    )
    assert exact @ quantised > 0.998


def test_an_export_that_differs_is_not_written(classifier, tmp_path, monkeypatch):
    def damaged(tflite, *_):
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(tflite))
        largest = max(model.buffers, key=lambda buffer: 0 if buffer.data is None else len(buffer.data))
        largest.data = np.full(len(largest.data) // 4, 0.5, np.float32).view(np.uint8)
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    monkeypatch.setattr(exporting, "quantize", damaged)
    monkeypatch.setattr(exporting, "_SAMPLES", 8)
    with pytest.raises(FacediError, match="differs from Keras"):
        list(exporting.export(Bundle.load(classifier), tmp_path, ["tflite"], ["float32"]))
    assert not list(tmp_path.iterdir())


def test_weights_that_are_not_the_bundles_own_are_not_exported(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/fixtures/format_1/thesis", tmp_path / "bundle")  # it has no digest of them
    weights, rng = dict(np.load(folder / "weights.npz")), np.random.default_rng(0)
    np.savez(folder / "weights.npz", **{name: rng.permuted(values) for name, values in weights.items()})
    monkeypatch.setattr(exporting, "_SAMPLES", 8)
    with pytest.raises(FacediError, match="weights.npz is not the model"):
        list(exporting.export(Bundle.load(folder), tmp_path / "exported", ["tflite"], ["float32"]))
    assert not list((tmp_path / "exported").iterdir())


def test_an_earlier_model_is_not_exported_as_todays(tmp_path):
    with pytest.raises(FacediError, match="still runs as it is"):
        list(exporting.export(Bundle.load(ROOT / "tests/fixtures/format_1/compact"), tmp_path, ["tflite"], ["float32"]))


@pytest.mark.parametrize("name", ["model_int8.tflite", "model.tflite"])
def test_an_export_leaves_no_other_model_under_its_threshold(classifier, recognizer, tmp_path, name):
    recognizer.bundle.save_manifest(tmp_path)
    (tmp_path / name).touch()
    with pytest.raises(FacediError, match="another model"):
        list(exporting.export(Bundle.load(classifier), tmp_path, ["tflite"], ["float32"]))
    assert (tmp_path / "bundle.json").read_text() == recognizer.bundle.manifest


@pytest.mark.parametrize("precision", ["float32", "dynamic"])
def test_compact_exports_match_the_shipped_file(exported, recognizer, precision):
    path = exported / f"model_{precision}.tflite"
    outputs = LiteModel(path.read_bytes())("embed_points", points=scan().points)
    assert outputs["embedding"] @ recognizer.embed(scan()) > 0.98
    assert "CUSTOM" not in operations(path) | operations(recognizer.bundle.folder / "model.tflite")


def test_the_compact_model_has_no_int8_export(recognizer, tmp_path):
    with pytest.raises(FacediError, match="use dynamic"):
        list(exporting.export(recognizer.bundle, tmp_path, ["tflite"], ["int8"]))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_compiled_example_passes_its_vectors_and_fails_on_wrong_ones(exported, tmp_path):
    runtime, program = Path(flatbuffer_utils.__file__).parents[1], tmp_path / "embed"
    linking = [f"-L{runtime}", "-lLiteRt", f"-Wl,-rpath,{runtime}"]
    subprocess.run(["cc", "-Wall", "-Werror", exported / "board" / "embed.c", *linking, "-o", program], check=True)

    def run(precision, *vectors):
        command = [program, exported / f"model_{precision}.tflite", *vectors]
        return subprocess.run(command, capture_output=True, text=True)

    for precision in ("float32", "dynamic"):
        result = run(precision, *exported.glob("board/vector_*.bin"))
        assert (result.returncode, result.stdout.count(": ok"), result.stdout.count("refusal 0")) == (0, 4, 2)
    frontal, turned = ((exported / "board" / f"vector_{name}.bin").read_bytes() for name in ("frontal", "turned"))
    (tmp_path / "mixed.bin").write_bytes(frontal[:540] + turned[540:])  # one's answer, and the other's depth
    assert run("dynamic", tmp_path / "mixed.bin").returncode == 1


def test_saved_model_cli_shows_the_named_signatures(exported):
    shown = python(
        "-m",
        "tensorflow.python.tools.saved_model_cli",
        "show",
        "--dir",
        exported / "saved_model" / "1",
        "--tag_set",
        "serve",
    )
    assert all(f'"{name}"' in shown.stdout for name in ("embed_depth", "embed_points", "manifest"))


def test_warmup_requests_run(exported):
    folder = exported / "saved_model" / "1"
    model, names = tf.saved_model.load(str(folder)), set()
    for record in tf.data.TFRecordDataset(str(folder / "assets.extra" / "tf_serving_warmup_requests")):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        names.add(request.model_spec.signature_name)
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = model.signatures[request.model_spec.signature_name](**inputs)
        assert np.max(outputs["confidence" if "confidence" in outputs else "person"]) > 0.5
    assert names == set(model.signatures) - {"manifest"}


def test_the_cpp_loader_opens_the_saved_model(exported):
    """This is the loader that TensorFlow Serving uses."""
    api = ctypes.CDLL(str(next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))))

    def call(name, *arguments):
        function = getattr(api, name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    status, graph, tags = call("TF_NewStatus"), call("TF_NewGraph"), (ctypes.c_char_p * 1)(b"serve")
    folder = bytes(exported / "saved_model" / "1")
    session = call(
        "TF_LoadSessionFromSavedModel", call("TF_NewSessionOptions"), None, folder, tags, 1, graph, None, status
    )
    assert session.value and api.TF_GetCode(status) == 0
    assert call("TF_GraphOperationByName", graph, b"embed_depth_intrinsics").value
