"""The thesis's two modes: pretrain, then either fine-tune on the gallery or match features as they are."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy.special import softmax

from facedi_tf.bundles import SECOND, Bundle
from facedi_tf.descriptors import CHANNELS
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores, weighted_sum
from facedi_tf.models.thesis import ThesisModel, blend_weights, score_weights
from facedi_tf.recognition.scoring.evidence import unit
from facedi_tf.training.cabnet.images import network_inputs
from facedi_tf.training.cabnet.methods import BEFORE, COSINE, FLATTENED, fusions, label
from facedi_tf.training.cabnet.stages import Stages, State, features_of
from facedi_tf.training.cabnet_recipe import recipe_for
from facedi_tf.training.data import Mapped
from facedi_tf.training.experiment import Experiment


class _Features(NamedTuple):
    """One row for each copy of each record; NaN for a record that failed."""

    probes: np.ndarray
    gallery: np.ndarray


class _Trained(NamedTuple):
    network: keras.Model
    features: _Features
    before: _Features | None = None  # fine-tuning on the gallery
    logits: np.ndarray | None = None  # of a classifier
    flattened: Scores | None = None  # the baseline of matching the images themselves


class CabnetRun:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.config, self.split = experiment, experiment.config, experiment.split
        self.classifies = self.config.mode == "classification"
        self.recipe = recipe_for(self.config)
        if self._renders and self.recipe.preprocessing.fixed_frame and "rgb" not in self.recipe.descriptors:
            self.recipe = replace(self.recipe, blends=True)
        self.stages = Stages(self.config, self.recipe)
        self.starts: dict[str, State] = {}
        if start := self.recipe.start:
            networks = ThesisModel.from_arrays(start.settings, start.weights()).networks
            self.starts = {name: State(network, start.fingerprint) for name, network in networks.items()}
        self.results = Results(histories=self.stages.histories, citations=["cardia_thesis"])

    def run(self) -> tuple[Results, ThesisModel | None]:
        names, methods = self.recipe.descriptors, self.results.methods
        trained = {name: self._train_and_apply(name) for name in names}
        saw_gallery = self.experiment.pretrains_on_tested_people()
        for index, group in enumerate(fusions(names)):
            parts, weights = [trained[name] for name in group], self._weights(group)
            features = [part.features for part in parts]
            if self.classifies:
                logits = [part.logits for part in parts]
                methods[label(group)] = self._classified(logits, weights, self._embedded(features, weights))
                methods[label(group) + COSINE] = replace(self._fused(features, weights), saw_gallery=True)
            else:
                methods[label(group)] = replace(self._embedded(features, weights), saw_gallery=saw_gallery)
            if index == 0 and len(before := [part.before for part in parts if part.before]) == len(parts):
                methods[label(group) + BEFORE] = replace(self._fused(before, weights), saw_gallery=saw_gallery)
        methods |= {name + FLATTENED: each.flattened for name, each in trained.items() if each.flattened}
        self._describe()
        return self.results, self._model({name: trained[name].network for name in names if name in CHANNELS})

    def _weights(self, group: Sequence[str]) -> Sequence[float]:
        return blend_weights(group) if self.recipe.blends else score_weights(group)

    def _classified(self, logits: list[Any], weights: Sequence[float], embedding: Scores) -> Scores:
        if self.recipe.blends:
            probabilities = softmax(np.average(logits, 0, weights), -1)
        else:
            probabilities = np.average(softmax(logits, -1), 0, weights)
        return Scores.of_classifier(np.nan_to_num(probabilities, nan=-np.inf), self.split, embedding)

    def _fused(self, parts: list[_Features], weights: Sequence[float]) -> Scores:
        return weighted_sum([self._nearest(*part) for part in parts], weights)

    def _embedded(self, parts: list[_Features], weights: Sequence[float]) -> Scores:
        """The cosines of the bundle's own embedding."""
        if self.recipe.blends:
            return self._fused(parts, weights)
        return self._nearest(*map(np.hstack, zip(*parts, strict=True)))

    def _train_and_apply(self, name: str) -> _Trained:
        data, split, recipe = self.experiment.test_data, self.split, self.recipe
        gallery = network_inputs(data, split.gallery, name, recipe, self.classifies or split.augment_gallery)
        probes = network_inputs(data, split.probes, name, recipe, augment=False)
        self.results.failures |= gallery.failures | probes.failures
        views = 1 + recipe.blends
        sides = probes, gallery if split.augment_gallery else gallery._replace(values=gallery.values[:, :views])

        def features(network: keras.Model) -> _Features:
            rows = (_rows(side, features_of(network, side.flat)) for side in sides)
            return _Features(*(unit(unit(each[::2]) + unit(each[1::2])) if recipe.blends else each for each in rows))

        state = self._pretrained(name)
        if not self.classifies:
            if state.network is None:
                raise FacediError(f"{data.corpus.source}: has no {name} images to train on")
            flattened = self._nearest(*(_rows(side, side.flat)[::views] for side in sides))
            return _Trained(state.network, features(state.network), flattened=flattened)
        before = None if state.network is None else features(state.network)
        network = self.stages.on_scans(name, "fine-tuning", state, gallery, recipe.fine_tune_epochs).network
        assert network is not None
        after = features(network)
        return _Trained(network, after, before, np.asarray(network.get_layer("output")(after.probes)))

    def _pretrained(self, name: str) -> State:
        recipe, data, records = self.recipe, self.experiment.training_data, self.experiment.training
        state = self.starts.get(name, State())
        if self._renders and name != "rgb":
            state = self.stages.on_rendered_people(name)
        if records and (name != "rgb" or any(record.colour for record in records)):
            inputs = network_inputs(data, records, name, recipe, recipe.augment_training)
            self.results.failures |= inputs.failures
            state = self.stages.on_scans(
                name, "training" if self._renders else "pretraining", state, inputs, recipe.epochs
            )
        return state

    @property
    def _renders(self) -> bool:
        recipe = self.recipe
        return (
            not recipe.start and recipe.rendered_epochs > 0 and (recipe.always_renders or not self.experiment.training)
        )

    def _nearest(self, probes: np.ndarray, gallery: np.ndarray) -> Scores:
        subjects = np.repeat([record.subject for record in self.split.gallery], len(gallery) // len(self.split.gallery))
        return Scores.cosine(probes, [record.subject for record in self.split.probes], gallery, subjects.tolist())

    def _describe(self) -> None:
        recipe, results = self.recipe, self.results
        results.facts |= {"pose_correction": recipe.preprocessing.correct_pose}
        if "sigmoid" in recipe.descriptors:
            results.facts["stretch"] = recipe.stretch
        if self.config.network:
            results.facts["model"] = "your own network"
        if self._renders:
            results.facts["pretrained_on"] = f"{recipe.rendered_people} rendered people, one scan each"
        elif recipe.start and not self.config.init:
            results.facts["init"] = self.config.model
            results.citations.append("ict_facekit")
            results.notes.append(
                f"It started from the pretrained {self.config.model}; --init=none starts from nothing."
            )

    def _model(self, networks: dict[str, keras.Model]) -> ThesisModel | None:
        """A bundle holds no code, so it cannot hold a user's own network or descriptor."""
        if not networks or self.config.network:
            return None
        settings = {
            "architecture": asdict(self.stages.architecture),
            "descriptors": list(networks),
            "stretch": self.recipe.stretch,
            "preprocessing": asdict(self.recipe.preprocessing),
            "locator": Bundle.load(SECOND).fingerprint,
            "classes": next(iter(networks.values())).output_shape[-1],
            "people": self.split.people if self.classifies else None,
        }
        return ThesisModel(
            settings | ({"blend": blend_weights(list(networks))} if self.recipe.blends else {}), networks
        )


def _rows(inputs: Mapped, values: np.ndarray) -> np.ndarray:
    copies = inputs.values.shape[1]
    rows = np.array(values, np.float32).reshape(len(inputs.records) * copies, -1)
    rows[np.repeat(~inputs.usable, copies)] = np.nan
    return rows
