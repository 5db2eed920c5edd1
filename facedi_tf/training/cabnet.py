"""The thesis's two modes: pretrain, then either fine-tune on the gallery or match features as they are."""

from dataclasses import asdict

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles import Bundle
from facedi_tf.descriptors import CHANNELS
from facedi_tf.evaluation.report import Results
from facedi_tf.evaluation.scores import Scores, weighted_sum
from facedi_tf.models.thesis import SCORE_WEIGHTS, Architecture, ThesisModel, backbone, score_weights
from facedi_tf.scans import FacediError
from facedi_tf.training import loop
from facedi_tf.training.cache import digest
from facedi_tf.training.config import DESCRIPTORS, Recipe
from facedi_tf.training.data import Mapped
from facedi_tf.training.experiment import Experiment
from facedi_tf.training.images import network_inputs
from facedi_tf.training.muon import muon

_PREDICTION_BATCH = 128


class CabnetRun:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.config, self.split = experiment, experiment.config, experiment.split
        self.classifies = self.config.mode == "classification"
        self.architecture = Architecture(self.config.model, self.config.settings.width, self.config.conv_layers)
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
        networks, features, probabilities, flattened = {}, {}, {}, {}
        for name in sorted(set(self.config.descriptors), key=DESCRIPTORS.index):
            data = self.experiment.test_data
            gallery = network_inputs(
                data, self.split.gallery, name, self.config, self.classifies or self.split.augment_gallery
            )
            probes = network_inputs(data, self.split.probes, name, self.config, augment=False)
            self.results.failures |= gallery.failures | probes.failures
            networks[name] = self._train(name, gallery)
            matched = gallery if self.split.augment_gallery else gallery._replace(values=gallery.values[:, :1])
            features[name] = (_predict(backbone(networks[name]), probes), _predict(backbone(networks[name]), matched))
            if self.classifies:
                head = networks[name].layers[-2:]
                matrix = np.nan_to_num(head[1](head[0](features[name][0])), nan=-np.inf)
                probabilities[name] = Scores(matrix, np.array(probes.subjects), np.array(self.split.people))
            else:
                flattened[f"{name} (flattened, no network)"] = self._nearest(_rows(probes), _rows(matched))

        groups = [(name,) for name in networks] + [group for group in SCORE_WEIGHTS if set(group) <= set(networks)]
        for group in groups if self.classifies else []:
            self.results.methods[" + ".join(group)] = weighted_sum(
                [probabilities[n] for n in group], score_weights(group)
            )
        for group in groups:
            label = " + ".join(group) + (" (cosine)" if self.classifies else "")
            if self.classifies:
                parts = [self._nearest(*features[name]) for name in group]
                self.results.methods[label] = weighted_sum(parts, score_weights(group))
            else:
                sides = zip(*(features[name] for name in group), strict=True)
                self.results.methods[label] = self._nearest(*(np.concatenate(side, 1) for side in sides))
        self.results.methods |= flattened
        return self.results, self._model({name: network for name, network in networks.items() if name in CHANNELS})

    def _nearest(self, probes: np.ndarray, gallery: np.ndarray) -> Scores:
        subjects = np.repeat([record.subject for record in self.split.gallery], len(gallery) // len(self.split.gallery))
        return Scores.cosine(probes, [record.subject for record in self.split.probes], gallery, subjects.tolist())

    def _train(self, name: str, gallery: Mapped) -> keras.Model:
        recipe, experiment = self.config.settings, self.experiment
        network, lineage = self.start_networks.get(name), self.start and self.start.fingerprint
        has_input = name != "rgb" or any(record.colour for record in experiment.training)
        if recipe.epochs and experiment.training and has_input:
            inputs = network_inputs(
                experiment.training_data, experiment.training, name, self.config, recipe.augment_training
            )
            self.results.failures |= inputs.failures
            lineage = digest(
                lineage, inputs.name, recipe.epochs, self.config.recipe, self.architecture, self.config.seed
            )
            network = self._fit(
                f"{name} pretraining", name, network, inputs, experiment.training_people, recipe.epochs, lineage
            )
        if self.classifies:
            lineage = digest(
                lineage, gallery.name, recipe.fine_tune_epochs, self.config.recipe, self.architecture, self.config.seed
            )
            network = self._fit(
                f"{name} fine-tuning", name, network, gallery, self.split.people, recipe.fine_tune_epochs, lineage
            )
        if network is None:
            raise FacediError(f"{experiment.training_data.corpus.source}: has no {name} images to train on")
        return network

    def _fit(
        self,
        title: str,
        name: str,
        start: keras.Model | None,
        inputs: Mapped,
        people: list[str],
        epochs: int,
        lineage: str,
    ) -> keras.Model:
        """Train a network with a new head for `people`, on the backbone of `start`."""
        recipe = self.config.settings
        images, labels = inputs.for_training(people)
        keras.utils.set_random_seed(self.config.seed)
        network = self.architecture.build(name, len(people))
        if start is not None:
            backbone(network).set_weights(backbone(start).get_weights())
        steps = -(-len(labels) // recipe.batch_size)
        self.results.histories[title] = loop.fit(
            network,
            _cross_entropy,
            {"image": images, "label": labels},
            _optimizer(recipe, epochs, steps),
            loop.Plan(epochs, steps, recipe.batch_size, self.config.seed, keep_lowest_loss=True),
            self.config.cache / "checkpoints" / f"{lineage}.npz",
            self.config.output_dir / "tensorboard" / title,
        )
        return network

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


def _optimizer(recipe: Recipe, epochs: int, steps_per_epoch: int) -> keras.Optimizer:
    if recipe.optimizer == "muon":
        return muon(recipe.rate, epochs * steps_per_epoch)
    rate = keras.optimizers.schedules.ExponentialDecay(recipe.rate, 20 * steps_per_epoch, 0.8, staircase=True)
    return keras.optimizers.SGD(rate, momentum=0.5)


def _cross_entropy(network: keras.Model, batch: loop.Batch) -> loop.Figures:
    logits = network.get_layer("output")(backbone(network)(tf.cast(batch["image"], tf.float32), training=True))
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
