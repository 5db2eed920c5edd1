"""Export a model bundle as a SavedModel for TF Serving and as TFLite files, checked against Keras."""

import os
from pathlib import Path
from typing import Any

from absl import flags

from facedi_tf.bundles import Bundle
from facedi_tf.cli import absl_main
from facedi_tf.corpora import open_corpus
from facedi_tf.errors import FacediError

_CHOICES = {"format": ("saved_model", "tflite"), "quantize": ("float32", "float16", "dynamic", "int8")}

FLAGS = flags.FlagValues()
_ours: dict[str, Any] = {"flag_values": FLAGS}
flags.DEFINE_string("model_dir", "pretrained", "A bundle, a run's folder, pretrained, cabnet_c or cabnet_fe.", **_ours)
flags.DEFINE_string("output_dir", "exported", "Where the files go.", **_ours)
flags.DEFINE_list("format", list(_CHOICES["format"]), "saved_model, tflite or both.", **_ours)
flags.DEFINE_list("quantize", ["float32"], f"TFLite files to write: any of {', '.join(_CHOICES['quantize'])}.", **_ours)
flags.DEFINE_string("dataset", "synthetic", "The scans that calibrate int8 and check each export.", **_ours)
flags.DEFINE_string("manual_dir", None, "The folder that holds --dataset.", **_ours)


def _export() -> None:
    for name, choices in _CHOICES.items():
        given = getattr(FLAGS, name)
        if not given or not set(given) <= set(choices):
            raise FacediError(f"--{name} takes any of {', '.join(choices)}, got {','.join(given)!r}")
    bundle, corpus = Bundle.load(FLAGS.model_dir), open_corpus(FLAGS.dataset, FLAGS.manual_dir)

    # oneDNN runs a convolution fused with batch norm on its reference kernel, a hundred times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    from facedi_tf.exporting.export import export

    for path, cosine in export(bundle, Path(FLAGS.output_dir), FLAGS.format, FLAGS.quantize, corpus):
        size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
        print(f"{path}: {size / 1e6:.1f} MB, lowest cosine against Keras {cosine:.5f}", flush=True)


def main() -> None:
    absl_main.run(_export, FLAGS, __doc__)
