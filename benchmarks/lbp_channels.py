"""Do 3DLBP channels help the compact model? `python -m benchmarks.lbp_channels COMPACT_RUN RAP3DF`

Trains a short embedder with and without them, on face maps that the run has cached.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

from facedi_tf import Recognizer
from facedi_tf.corpora import open_corpus, select
from facedi_tf.descriptors import lbp3d
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Scores
from facedi_tf.models.compact import face_map, networks
from facedi_tf.recognition.locating import _look
from facedi_tf.training import loop
from facedi_tf.training.compact.margin import MarginModel, margin_loss
from facedi_tf.training.compact.muon import muon

_STEPS, _SHARDS = 400, 25


def with_lbp() -> keras.Model:
    image = keras.Input((face_map.ROWS, face_map.COLUMNS, face_map.CHANNELS))
    levels = keras.ops.cast(keras.ops.clip(128 + 3.3 * image[..., 0], 0, 255), "int32")  # the thesis's levels a mm
    codes = keras.ops.cast(lbp3d(levels, keras.ops), "float32") / 255
    return keras.Model(image, networks.embedder(face_map.CHANNELS + 4)(keras.ops.concatenate([image, codes], -1)))


shards = [np.load(path) for path in sorted(Path(sys.argv[1]).rglob("embedder_examples/0*.npz"))[:_SHARDS]]
data = {name: np.concatenate([shard[name] for shard in shards]) for name in ("descriptor", "code")}
corpus, graph = open_corpus("rap3df", sys.argv[2]), Recognizer.load(sys.argv[1])._graph
for title, build in (("without 3DLBP", networks.embedder), ("with 3DLBP", with_lbp)):
    keras.utils.set_random_seed(0)
    embedder = build()
    model = MarginModel(embedder, data["descriptor"], data["code"], one_hot=False)
    with tempfile.TemporaryDirectory() as folder:
        loop.fit(
            model,
            margin_loss,
            data,
            muon(3e-3, _STEPS),
            loop.Plan(1, _STEPS, 128, 0),
            Path(folder, "c.npz"),
            Path(folder),
        )
    for protocol in ("near_development", "far_development"):
        split, sides = select(corpus, protocol), []
        for records in (split.probes, split.gallery):
            maps = np.array([_look(graph, corpus.read(record).scan).descriptor for record in records])
            sides += [np.asarray(embedder(maps)), [record.subject for record in records]]
        figures = metrics.summary(Scores.cosine(*sides))
        print(f"{title}, {protocol}: rank-1 {figures['rank_1']:.1%}, EER {figures['eer']:.1%}", flush=True)
