"""A bundle -> files to deploy, each checked against Keras and the bundle's own file before it is put in place."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.bundles.served import predict_request
from facedi_tf.corpora import Corpus, open_corpus
from facedi_tf.errors import FacediError
from facedi_tf.exporting import convert
from facedi_tf.exporting.bundling import keras_model
from facedi_tf.exporting.quantize import quantize
from facedi_tf.exporting.samples import Sample, samples
from facedi_tf.exporting.vectors import write_board_example
from facedi_tf.files import replacing

_LEAST_COSINE = {"float32": 0.999, "float16": 0.999, "dynamic": 0.99, "int8": 0.99}
_LEAST_OWN_COSINE = 0.99  # a bundle's own file may have 8-bit weights
_SAMPLES = 96  # a quarter check, and the others calibrate


class Exported(NamedTuple):
    path: Path
    cosine: float  # the lowest against Keras and against the bundle's own file


def export(
    bundle: Bundle, folder: Path, formats: Sequence[str], precisions: Sequence[str], corpus: Corpus | None = None
) -> Iterator[Exported]:
    if bundle.kind == "compact" and "tflite" in formats and "int8" in precisions:
        raise FacediError("the compact model has no int8 export; use dynamic, which multiplies in int8 already")
    folder.mkdir(parents=True, exist_ok=True)
    _refuse_to_mix(bundle, folder, precisions if "tflite" in formats else ())
    model = keras_model(bundle)
    inputs = samples(bundle, corpus or open_corpus("synthetic"), _SAMPLES)
    checked, calibration = inputs[: len(inputs) // 4], inputs[len(inputs) // 4 :]
    functions = convert.functions(model)

    def answers(run: Callable[..., Arrays]) -> list[Arrays]:
        return [run(name, **arrays) for name, arrays in checked]

    # Galleries and thresholds hold for the bundle's own file, so the weights must agree with that first.
    exact, own = answers(lambda name, **arrays: functions[name](**arrays)), answers(LiteModel(bundle.tflite))
    if not (cosine := _lowest_cosine(own, exact)) >= _LEAST_OWN_COSINE:
        raise FacediError(f"{bundle.folder}: weights.npz is not the model in model.tflite (cosine {cosine:.4f})")

    def agreement(run: Callable[..., Arrays], precision: str, what: str) -> float:
        exported = answers(run)
        cosine, least = _lowest_cosine(exported, exact), _LEAST_COSINE[precision]
        if not cosine >= least:
            raise FacediError(f"the {what} differs from Keras (cosine {cosine:.4f}, under {least}); it was not written")
        return min(cosine, _lowest_cosine(exported, own))

    if "saved_model" in formats:
        # TensorFlow Serving loads a numbered folder as soon as it appears, so it is built elsewhere.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            staged = Path(scratch, "model")
            convert.to_saved_model(model, staged, bundle.manifest)
            _write_warmup(staged, samples(bundle, open_corpus("synthetic/tiny"), 8))
            loaded = tf.saved_model.load(str(staged))
            cosine = agreement(lambda name, **arrays: loaded.signatures[name](**arrays), "float32", "SavedModel")
            path = staged.rename(_next_version(folder / "saved_model"))
        yield Exported(path, cosine)
    if "tflite" in formats:
        unquantised = convert.to_tflite(model)
        for precision in precisions:
            content = quantize(unquantised, precision, calibration)
            cosine = agreement(LiteModel(content), precision, f"{precision} TFLite")
            with replacing(path := _tflite_path(folder, precision)) as partial:
                partial.write_bytes(content)
            yield Exported(path, cosine)
        if bundle.kind == "compact":
            write_board_example(folder / "board", LiteModel(bundle.tflite))
    bundle.save_manifest(folder)


def _tflite_path(folder: Path, precision: str) -> Path:
    return folder / f"model_{precision}.tflite"


def _refuse_to_mix(bundle: Bundle, folder: Path, precisions: Sequence[str]) -> None:
    """One bundle.json gives the threshold for every TFLite file in a folder, so they must be of one model."""
    manifest = folder / "bundle.json"
    if not manifest.exists() or Bundle.parse(manifest.read_bytes(), None, folder).fingerprint == bundle.fingerprint:
        return
    if (folder / "model.tflite").exists():
        raise FacediError(f"{folder}: is another model's bundle; choose another --output_dir")
    for precision in _LEAST_COSINE:
        if precision not in precisions and (path := _tflite_path(folder, precision)).exists():
            raise FacediError(f"{path}: is of another model; export {precision} too, or choose another --output_dir")


def _lowest_cosine(actual: list[Arrays], expected: list[Arrays]) -> float:
    return float(np.min([_cosine(*pair) for pair in zip(actual, expected, strict=True)]))


def _cosine(actual: Arrays, expected: Arrays) -> float:
    """The lower of the embeddings' and, for a classifier, the scores'; for a finder, its beliefs'."""
    pairs = [(actual[name], expected[name]) for name in ("embedding", "scores") if name in expected]
    pairs = pairs or [(actual["person"], expected["person"])]
    return float(np.min([np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12) for a, b in pairs]))


def _next_version(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return folder / str(1 + max((int(path.name) for path in folder.iterdir() if path.name.isdigit()), default=0))


def _write_warmup(folder: Path, synthetic: list[Sample]) -> None:
    """One request for each signature. The faces are synthetic, so that nobody's ships with the model."""
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for name, arrays in dict(synthetic).items():
            log = prediction_log_pb2.PredictLog(request=predict_request("facedi", name, arrays))
            writer.write(prediction_log_pb2.PredictionLog(predict_log=log).SerializeToString())
