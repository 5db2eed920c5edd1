"""The thesis's two modes: pretrain, then either fine-tune on the gallery or match features as they are."""

from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles import Bundle
from facedi_tf.descriptors import CHANNELS
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.report import Results
from facedi_tf.evaluation.scores import Scores, weighted_sum
from facedi_tf.models.thesis import SCORE_WEIGHTS, Architecture, ThesisModel, backbone, score_weights
from facedi_tf.preprocessing.depth_image import SIZE
from facedi_tf.training import loop
from facedi_tf.training.cache import digest
from facedi_tf.training.config import DESCRIPTORS
from facedi_tf.training.data import Mapped
from facedi_tf.training.experiment import Experiment
from facedi_tf.training.images import network_inputs
from facedi_tf.training.initialise import centre_on

_PREDICTION_BATCH = 128


class _State(NamedTuple):
    network: keras.Model | None
    lineage: str | None  # a digest of all its training so far, which names its checkpoint


class _Trained(NamedTuple):
    network: keras.Model
    probes: np.ndarray  # features
    gallery: np.ndarray
    scores: Scores  # a classifier's softmax; otherwise the baseline of matching the images themselves


class CabnetRun:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.config, self.split = experiment, experiment.config, experiment.split
        self.classifies = self.config.mode == "classification"
        recipe = self.config.settings
        self.architecture = Architecture(self.config.model, recipe.width, recipe.dropout, self.config.conv_layers)
        self.start = Bundle.load(self.config.init) if self.config.init else None
        self.start_networks: dict[str, keras.Model] = {}
        if self.start:
            settings = self.start.settings
            if self.start.kind != "thesis" or settings["architecture"]["model"] != self.config.model:
                raise FacediError(f"--init={self.config.init} is not a {self.config.model} bundle")
            if missing := set(self.config.descriptors) - set(settings["descriptors"]):
                raise FacediError(f"--init={self.config.init} has no network for {', '.join(sorted(missing))}")
            self.architecture = Architecture(**settings["architecture"])
            self.start_networks = ThesisModel.from_arrays(settings, self.start.weights()).networks
        self.results = Results()

    def run(self) -> tuple[Results, ThesisModel | None]:
        names = sorted(set(self.config.descriptors), key=DESCRIPTORS.index)
        trained = {name: self._train_and_apply(name) for name in names}
        for group in [(name,) for name in names] + [group for group in SCORE_WEIGHTS if set(group) <= set(names)]:
            self.results.methods |= self._fuse(
                " + ".join(group), [trained[name] for name in group], score_weights(group)
            )
        if not self.classifies:
            self.results.methods |= {f"{name} (flattened, no network)": each.scores for name, each in trained.items()}
        return self.results, self._model({name: trained[name].network for name in names if name in CHANNELS})

    def _train_and_apply(self, name: str) -> _Trained:
        data, split = self.experiment.test_data, self.split
        gallery = network_inputs(data, split.gallery, name, self.config, self.classifies or split.augment_gallery)
        probes = network_inputs(data, split.probes, name, self.config, augment=False)
        self.results.failures |= gallery.failures | probes.failures
        network = self._train(name, gallery)
        matched = gallery if split.augment_gallery else gallery._replace(values=gallery.values[:, :1])
        features = _predict(backbone(network), probes), _predict(backbone(network), matched)
        if not self.classifies:
            return _Trained(network, *features, self._nearest(_rows(probes), _rows(matched)))
        probabilities = np.nan_to_num(tf.nn.softmax(network.get_layer("output")(features[0])), nan=-np.inf)
        return _Trained(network, *features, Scores(probabilities, np.array(probes.subjects), np.array(split.people)))

    def _fuse(self, label: str, parts: list[_Trained], weights: tuple[float, ...]) -> dict[str, Scores]:
        if not self.classifies:
            return {label: self._nearest(np.hstack([p.probes for p in parts]), np.hstack([p.gallery for p in parts]))}
        return {
            label: weighted_sum([part.scores for part in parts], weights),
            f"{label} (cosine)": weighted_sum([self._nearest(part.probes, part.gallery) for part in parts], weights),
        }

    def _nearest(self, probes: np.ndarray, gallery: np.ndarray) -> Scores:
        subjects = np.repeat([record.subject for record in self.split.gallery], len(gallery) // len(self.split.gallery))
        return Scores.cosine(probes, [record.subject for record in self.split.probes], gallery, subjects.tolist())

    def _train(self, name: str, gallery: Mapped) -> keras.Model:
        recipe, data, records = self.config.settings, self.experiment.training_data, self.experiment.training
        state = _State(self.start_networks.get(name), self.start.fingerprint if self.start else None)
        if recipe.epochs and records and (name != "rgb" or any(record.colour for record in records)):
            inputs = network_inputs(data, records, name, self.config, recipe.augment_training)
            self.results.failures |= inputs.failures
            state = self._fit(name, "pretraining", state, inputs, recipe.epochs)
        if self.classifies:
            state = self._fit(name, "fine-tuning", state, gallery, recipe.fine_tune_epochs)
        if state.network is None:
            raise FacediError(f"{data.corpus.source}: has no {name} images to train on")
        return state.network

    def _fit(self, name: str, stage: str, start: _State, inputs: Mapped, epochs: int) -> _State:
        """Train a network with a new head for the people in `inputs`, on the backbone of `start` if it has one."""
        recipe, seed, people = self.config.settings, self.config.seed, sorted(set(inputs.subjects))
        images, labels = inputs.for_training(people)
        keras.utils.set_random_seed(seed)
        network = self.architecture.build(name, len(people))
        if start.network is not None:
            backbone(network).set_weights(backbone(start.network).get_weights())
        elif recipe.optimizer == "adam":
            centre_on(backbone(network), images[:: len(images) // _PREDICTION_BATCH + 1])

        steps = -(-len(labels) // recipe.batch_size)
        lineage = digest(start.lineage, inputs.name, epochs, recipe.optimizer, recipe.rate, self.architecture, seed)
        self.results.histories[f"{name} {stage}"] = loop.fit(
            network,
            partial(_cross_entropy, jitter=recipe.jitter),
            {"image": images, "label": labels},
            _optimizer(recipe.optimizer, recipe.rate, epochs, steps),
            loop.Plan(epochs, steps, recipe.batch_size, seed, keep_lowest_loss=True),
            self.config.cache / "checkpoints" / f"{lineage}.npz",
            self.config.output_dir / "tensorboard" / f"{name} {stage}",
        )
        return _State(network, lineage)

    def _model(self, networks: dict[str, keras.Model]) -> ThesisModel | None:
        if not networks:
            return None
        settings = {
            "architecture": asdict(self.architecture),
            "descriptors": list(networks),
            "stretch": self.config.stretch,
            "preprocessing": asdict(self.config.preprocessing),
            "classes": next(iter(networks.values())).output_shape[-1],
            "people": self.split.people if self.classifies else None,
        }
        return ThesisModel(settings, networks)


def _optimizer(kind: str, rate: float, epochs: int, steps_per_epoch: int) -> keras.Optimizer:
    if kind == "adam":
        steps = epochs * steps_per_epoch
        return keras.optimizers.Adam(
            keras.optimizers.schedules.CosineDecay(0.0, steps, warmup_target=rate, warmup_steps=steps // 10 + 1)
        )
    schedule = keras.optimizers.schedules.ExponentialDecay(rate, 20 * steps_per_epoch, 0.8, staircase=True)
    return keras.optimizers.SGD(schedule, momentum=0.5)


def _cross_entropy(network: keras.Model, batch: loop.Batch, jitter: int) -> loop.Figures:
    images = batch["image"]
    for axis in (1, 2) if jitter else ():
        shifts = tf.random.uniform((images.shape[0], 1), -jitter, jitter + 1, tf.int32)
        images = tf.gather(images, tf.clip_by_value(tf.range(SIZE) + shifts, 0, SIZE - 1), axis=axis, batch_dims=1)
    logits = network.get_layer("output")(backbone(network)(tf.cast(images, tf.float32), training=True))
    return {
        "loss": tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"], logits)),
        "accuracy": tf.reduce_mean(tf.cast(tf.argmax(logits, 1, tf.int32) == batch["label"], tf.float32)),
    }


def _predict(network: keras.Model, inputs: Mapped) -> np.ndarray:
    images = inputs.values.reshape(-1, *inputs.values.shape[2:])
    parts = [images[start : start + _PREDICTION_BATCH] for start in range(0, len(images), _PREDICTION_BATCH)]
    return _rows(inputs, np.concatenate([network(part.astype(np.float32)) for part in parts]))


def _rows(inputs: Mapped, values: np.ndarray | None = None) -> np.ndarray:
    """One vector for each copy of each record; NaN for a record that failed."""
    copies = inputs.values.shape[1]
    rows = np.array(inputs.values if values is None else values, np.float32).reshape(len(inputs.records) * copies, -1)
    rows[np.repeat(~inputs.usable, copies)] = np.nan
    return rows
