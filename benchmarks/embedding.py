from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import layers
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.inputs import cloud, kinect_frame
from benchmarks.timing import Row, timed, versus
from facedi_tf import Camera, Recognizer, Scan
from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.descriptors import CHANNELS
from facedi_tf.exporting.bundling import keras_model
from facedi_tf.exporting.convert import to_saved_model, to_tflite
from facedi_tf.exporting.quantize import quantize
from facedi_tf.models.thesis import Architecture, ThesisModel
from facedi_tf.preprocessing import Preprocessing
from facedi_tf.video.frames import pixels_of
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
        backbone = keras.Model(image, layers.DepthwiseConv2D(8)(x), name="backbone")  # the name that `quantize` takes
        self.networks = {"led3d": backbone}

    def signatures(self) -> dict:
        return {"forward": (lambda image: {"embedding": self.networks["led3d"](image)}, {"image": (1, 128, 128, 3)})}


def led3d_input(depth: np.ndarray, camera: Camera, nose_tip: np.ndarray) -> np.ndarray:
    """The least that Led3D needs, given the nose tip: a 128 x 128 crop of depth, and two angles of its normals."""
    (column, row), reach = pixels_of(nose_tip, camera), 90 * camera.fx / -nose_tip[2]
    box = column - reach, row - reach, column + reach, row + reach
    crop = np.asarray(Image.fromarray(depth).crop(box).convert("F").resize((128, 128), Image.Resampling.BILINEAR))
    crop = np.clip(crop + np.float32(nose_tip[2]), 0, 100)
    down, across = np.gradient(crop)
    return np.dstack([crop / 100, np.arctan2(down, across), np.arctan(np.hypot(down, across))])[None]


def untrained_thesis(architecture: Architecture, descriptors: list[str]) -> Bundle:
    """Speed and size do not depend on training."""
    settings = {
        "architecture": asdict(architecture),
        "stretch": 0.7593,
        "preprocessing": asdict(Preprocessing()),
        "people": None,
    }
    model = ThesisModel(settings, {name: architecture.build(name, 2) for name in descriptors})
    return Bundle.of("thesis", settings, to_tflite(model))


def rows(folder: Path) -> Iterator[Row]:
    frame, recognizer = kinect_frame(), Recognizer.load()
    raw = frame.depth.round().astype(np.uint16)
    thesis = Recognizer(untrained_thesis(Architecture("cabnet_fe", 1), list(CHANNELS)))
    prepared = partial(led3d_input, raw, frame.camera, frame.nose_tip)
    unquantised, image = to_tflite(Led3dSized()), prepared()
    led3d = {
        precision: partial(LiteModel(quantize(unquantised, precision, [("forward", {"image": image})])), "forward")
        for precision in ("float32", "dynamic", "int8")
    }
    led3d_rival = {f"Led3D-sized {name} alone": partial(network, image=image) for name, network in led3d.items()}
    with_input = {
        f"{name} with its crop and normals": lambda network=network: network(image=prepared())
        for name, network in led3d.items()
    }

    def scan() -> Scan:
        return Scan.from_depth(raw, frame.camera)

    face = recognizer.analyse(scan())
    empty = Scan.from_depth(np.where(frame.depth > 1100, raw, 0), frame.camera)
    with threadpool_limits(1):
        thesis_rival = {
            "full-width fused CABNet-FE, given the nose tip": lambda: thesis.embed(
                replace(scan(), nose_tip=frame.nose_tip)
            )
        }
        rivals = led3d_rival | with_input
        yield versus("640 x 480 frame to embedding, one thread", lambda: recognizer.embed(scan()), rivals, 100)
        yield versus("the same", lambda: recognizer.embed(scan()), thesis_rival)
        yield versus("`follow` in such a frame", lambda: recognizer.follow(scan(), face), led3d_rival, 100)
        yield timed("`faces` in an empty frame, with no search", partial(recognizer.faces, empty, search=False), 50)
        turned = {f"on its side, {times} quarter turns": scan().turned_left(times) for times in (1, 2, 3)}
        rivals = {name: partial(recognizer.embed, each) for name, each in turned.items()}
        yield versus("`embed` of an upright frame", partial(recognizer.embed, scan()), rivals, 100)
    for count in (50_000, 5_000_000):
        yield timed(f"{count:,} points to embedding", partial(recognizer.embed, Scan.from_points(cloud(count))), 3)
    points = cloud(500_000)
    unknown = {
        "z up": points[:, [0, 2, 1]] * [1, -1, 1],
        "x forward": points[:, [2, 0, 1]],
        "y forward, x up": points[:, [1, 2, 0]],
    }
    rivals = {
        f"in unknown axes, {name}": partial(recognizer.embed, Scan.from_points(turned))
        for name, turned in unknown.items()
    }
    yield versus("500,000 points to embedding", partial(recognizer.embed, Scan.from_points(points)), rivals, 9)

    to_saved_model(keras_model(recognizer.bundle), folder, recognizer.bundle.manifest)
    with serve(Service(folder)) as address:
        yield timed(
            "640 x 480 frame over gRPC, to the tests' Python server",
            partial(Recognizer.connect(address).embed, scan()),
            15,
        )
