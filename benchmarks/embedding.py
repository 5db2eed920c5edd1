from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import layers
from threadpoolctl import threadpool_limits

from benchmarks.inputs import cloud, kinect_frame
from benchmarks.timing import Row, timed, versus
from facedi_tf import Recognizer, Scan
from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.descriptors import CHANNELS
from facedi_tf.exporting.convert import to_saved_model, to_tflite
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.models.thesis import Architecture, ThesisModel
from tests.prediction_service import Service, serve


class Led3dSized:
    """Led3D's layer sizes (Mu et al. 2019) with random weights: 4.6 M parameters, 0.51 G multiply-adds."""

    def __init__(self) -> None:
        x = image = keras.Input((128, 128, 3))
        scales = []
        for filters in (32, 64, 128, 256):
            x = layers.Conv2D(filters, 3, padding="same", activation="relu")(x)
            scales.append(layers.MaxPool2D(x.shape[1] // 8)(x))
            x = layers.MaxPool2D(2)(x)
        x = layers.Conv2D(960, 3, padding="same", activation="relu")(layers.Concatenate()(scales))
        self.networks = {"led3d": keras.Model(image, layers.DepthwiseConv2D(8)(x))}

    def signatures(self) -> dict:
        return {"forward": (lambda image: {"embedding": self.networks["led3d"](image)}, {"image": (1, 128, 128, 3)})}


def untrained_thesis(architecture: Architecture, descriptors: list[str]) -> Bundle:
    """Speed and size do not depend on training."""
    settings = {"architecture": asdict(architecture), "stretch": 0.7593, "preprocessing": {}, "people": None}
    model = ThesisModel(settings, {name: architecture.build(name, 2) for name in descriptors})
    return Bundle.of("thesis", settings, to_tflite(model))


def rows(folder: Path) -> Iterator[Row]:
    frame, recognizer = kinect_frame(), Recognizer.load()
    raw = frame.depth.round().astype(np.uint16)
    thesis = Recognizer(untrained_thesis(Architecture("cabnet_fe", 1), list(CHANNELS)))
    led3d = partial(LiteModel(to_tflite(Led3dSized())), "forward", image=np.ones((1, 128, 128, 3), np.float32))

    def scan() -> Scan:
        return Scan.from_depth(raw, frame.camera)

    with threadpool_limits(1):
        rivals = {
            "fused CABNet-FE, given the nose tip": lambda: thesis.embed(replace(scan(), nose_tip=frame.nose_tip)),
            "Led3D-sized forward pass alone": led3d,
        }
        yield versus("640 x 480 frame to embedding, one thread", lambda: recognizer.embed(scan()), rivals, 30)
    graph = partial(
        LiteModel(recognizer.bundle.tflite), "embed_depth", depth=frame.depth, intrinsics=frame.camera.intrinsics
    )
    yield timed("the TFLite call alone, repeated", graph, 50)
    for count in (50_000, 500_000, 5_000_000):
        yield timed(f"{count:,} points to embedding", partial(recognizer.embed, Scan.from_points(cloud(count))), 3)
    yield timed(
        "500,000 points in unknown axes", partial(recognizer.embed, Scan.from_points(cloud(500_000)[:, [1, 2, 0]])), 3
    )

    to_saved_model(CompactModel.from_arrays(recognizer.bundle.weights()), folder, recognizer.bundle.manifest)
    with serve(Service(folder)) as address:
        yield timed(
            "640 x 480 frame over gRPC, to the tests' Python server",
            partial(Recognizer.connect(address).embed, scan()),
            15,
        )
