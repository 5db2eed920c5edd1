"""The ways that one descriptor's network learns. Each gives a network with a new head, and its lineage."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import keras
import numpy as np

from facedi_tf.bundles import SECOND, Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError
from facedi_tf.models.cabnet import with_head
from facedi_tf.models.thesis import Architecture, backbone
from facedi_tf.recognition.scoring.evidence import unit
from facedi_tf.training import cluster, loop
from facedi_tf.training.cabnet import objectives
from facedi_tf.training.cabnet.images import content_of, encoded
from facedi_tf.training.cabnet.initialise import centre_on, read_bit_planes
from facedi_tf.training.cabnet.rendering import rendered_people
from facedi_tf.training.cabnet_recipe import Recipe
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.compact.muon import muon
from facedi_tf.training.compact.shards import rendered
from facedi_tf.training.config import Config
from facedi_tf.training.data import Mapped

_PREDICTION_BATCH = 128
_RENDERED_BATCH, _RENDERED_RATE = 192, 2e-3
_FIRST_CENTRES_FROM = 1024  # images
# Under this gradient Adam slows down, so that a small loss makes a small change.
_GENTLE_RATE, _GENTLE_EPSILON = 5e-5, 1e-3


class State(NamedTuple):
    network: keras.Model | None = None
    lineage: str | None = None  # a digest of all its training so far, which names its checkpoint


class Stages:
    def __init__(self, config: Config, recipe: Recipe) -> None:
        self.config, self.recipe = config, recipe
        self.architecture = Architecture(config.model, recipe.width, recipe.dropout, recipe.conv_layers)
        self.histories: dict[str, loop.History] = {}

    def on_rendered_people(self, name: str) -> State:
        """A mirrored face is the same person: cameras add more asymmetry than faces have."""
        (source, people), recipe = self._rendered, self.recipe
        images = encoded(name, np.concatenate([people["image"], people["image"][..., ::-1]]), recipe)
        codes = people["code"].astype(np.float32)
        codes = (codes - codes.mean(0)) / (codes.std(0) + 0.1)
        network, built = self._new_network(name, images, 1, State())
        sample = images[: min(len(codes), _FIRST_CENTRES_FROM)]
        first = backbone(network)(sample.astype(np.float32), training=True)
        batch = min(_RENDERED_BATCH, len(codes))
        plan = loop.Plan(recipe.rendered_epochs, len(codes) // batch, batch, self.config.seed)
        lineage = self._fit(
            f"{name} pretraining",
            objectives.CodeCentres(backbone(network), np.asarray(first), codes),
            objectives.margin_over_rivals,
            {"image": images, "label": np.tile(np.arange(len(codes), dtype=np.int32), 2)},
            muon(_RENDERED_RATE, plan.epochs * plan.steps_per_epoch),
            plan,
            (source, built, content_of(sample)),
        )
        if not self.config.network:  # a cosine loss leaves the features' length to chance, and concatenation feels it
            last, length = backbone(network).layers[-1], np.linalg.norm(features_of(network, sample), axis=1).mean()
            last.set_weights([weights / length for weights in last.get_weights()])
        return State(network, lineage)

    def on_scans(self, name: str, stage: str, start: State, inputs: Mapped, epochs: int) -> State:
        recipe, people = self.recipe, sorted(set(inputs.subjects))
        images, labels = inputs.for_training(people)
        network, built = self._new_network(name, images, len(people), start)
        steps, gently = -(-len(labels) // recipe.batch_size), start.network is not None and not recipe.as_published
        objective = partial(objectives.cross_entropy, jitter=recipe.jitter)
        if gently:
            # One scan a person cannot show how people vary, so pushing them further apart only costs rank-1.
            objective = partial(objectives.cosine_entropy, only_mistakes=len(inputs.records) == len(people))
            unturned = inputs._replace(values=inputs.values[:, : 1 + recipe.blends])
            length = _imprint(network, *unturned.for_training(people))
        if recipe.bfloat16:
            _compute_in(network, "mixed_bfloat16")
        lineage = self._fit(
            f"{name} {stage}",
            network,
            objective,
            {"image": images, "label": labels},
            self._optimizer(gently, epochs, steps),
            loop.Plan(epochs, steps, recipe.batch_size, self.config.seed, keep_lowest_loss=True),
            (start.lineage, built, inputs.name),
        )
        if recipe.bfloat16:  # what is tested and saved is float32
            _compute_in(network, "float32")
        if gently:  # the head is an ordinary one from here on
            kernel = network.get_layer("output").kernel
            kernel.assign(unit(kernel.numpy().T).T * objectives.COSINE_SCALE / (1 if recipe.blends else length))
        return State(network, lineage)

    @cached_property
    def _rendered(self) -> tuple[str, Arrays]:
        """Rendered once for all networks, and for all runs that share the cache."""
        config, recipe = self.config, self.recipe
        code = code_in("synthesis", "preprocessing", "training/cabnet/rendering.py")
        name = digest(code, Bundle.load(SECOND).fingerprint, config.face_model, config.seed, recipe.preprocessing)
        folder = config.cache / cluster.worker_name() / "rendered" / digest(name, recipe.rendered_people) / "people"
        examples = partial(rendered_people, preprocessing=recipe.preprocessing)
        locator = SECOND / "model.tflite"  # as `earlier.locator_of` will use
        return name, rendered(examples, recipe.rendered_people, config.face_model, locator, folder, config.seed)

    def _new_network(self, name: str, images: np.ndarray, classes: int, start: State) -> tuple[keras.Model, str]:
        """On the backbone of `start`, if it has one. The text tells a user's network from an edited one."""
        keras.utils.set_random_seed(self.config.seed)
        sample, built = images[:: len(images) // _PREDICTION_BATCH + 1], self.config.model
        if self.config.network:
            network = _own_network(self.config.network, images.shape[1:], classes)
            layers = [{**layer.get_config(), "name": None} for layer in backbone(network).layers[-1].layers]
            built = digest(layers, features_of(network, sample[:2]).round(4).tolist())
        else:
            network = self.architecture.build(name, classes, images.shape[-1])
        if start.network is not None:
            backbone(network).set_weights(backbone(start.network).get_weights())
        elif not self.recipe.as_published and not self.config.network:
            if name in ("3dlbp", "sigmoid"):
                read_bit_planes(backbone(network))
            centre_on(backbone(network), sample)
        return network, built

    def _optimizer(self, gently: bool, epochs: int, steps_per_epoch: int) -> keras.Optimizer:
        schedules, steps = keras.optimizers.schedules, epochs * steps_per_epoch
        if self.recipe.as_published:
            schedule = schedules.ExponentialDecay(self.recipe.rate, 20 * steps_per_epoch, 0.8, staircase=True)
            return keras.optimizers.SGD(schedule, momentum=0.5)
        rate, options = (_GENTLE_RATE, {"epsilon": _GENTLE_EPSILON}) if gently else (self.recipe.rate, {})
        schedule = schedules.CosineDecay(0.0, steps, warmup_target=rate, warmup_steps=steps // 10 + 1)
        return keras.optimizers.Adam(schedule, **options)

    def _fit(
        self,
        title: str,
        model: keras.Model,
        objective: Callable,
        data: Arrays,
        optimizer: keras.Optimizer,
        plan: loop.Plan,
        sources: tuple[str | None, ...],
    ) -> str:
        # The plan has this stage's length, so another stage's length or descriptor does not redo this one.
        recipe = replace(self.recipe, epochs=0, fine_tune_epochs=0, rendered_epochs=0, descriptors=(), stretch=0)
        code = code_in("models/cabnet.py", "training/cabnet", "training/loop.py", "training/compact/muon.py")
        lineage = digest(sources, title, recipe, plan, code)
        checkpoint, logs = self.config.cache / "checkpoints" / f"{lineage}.npz", self.config.output_dir / "tensorboard"
        self.histories[title] = loop.fit(model, objective, data, optimizer, plan, checkpoint, logs / title)
        return lineage


def features_of(network: keras.Model, images: np.ndarray) -> np.ndarray:
    parts = (images[start : start + _PREDICTION_BATCH] for start in range(0, len(images), _PREDICTION_BATCH))
    return np.concatenate([backbone(network)(part.astype(np.float32)) for part in parts])


def _compute_in(network: keras.Model, policy: str) -> None:
    """The weights, the head and the loss stay in float32."""
    for layer in backbone(network).layers:
        layer.dtype_policy = policy


def _imprint(network: keras.Model, images: np.ndarray, labels: np.ndarray) -> float:
    """Start the head at each person's mean feature, so that it matches by cosine. Returns a feature's usual length.

    A random head sends large, meaningless gradients into the backbone, and those are what destroy it.
    """
    features, head = features_of(network, images), network.get_layer("output")
    kernel = head.kernel
    if head.use_bias:
        head.bias.trainable = False  # a cosine has none
    means = np.zeros(kernel.shape[::-1], np.float32)
    np.add.at(means, labels, unit(features))
    kernel.assign(unit(means).T)
    return float(np.linalg.norm(features, axis=1).mean())


def _own_network(build: Callable[[tuple[int, ...]], keras.Model], shape: tuple[int, ...], classes: int) -> keras.Model:
    image, theirs = keras.Input(shape), build(shape)
    features = theirs(keras.layers.Rescaling(1 / 255)(image)) if isinstance(theirs, keras.Model) else None
    if len(getattr(features, "shape", ())) != 2:
        raise FacediError(f"network must return a Keras model from images of shape {shape} to one vector each")
    return with_head(image, features, classes, "own", use_bias=False)
