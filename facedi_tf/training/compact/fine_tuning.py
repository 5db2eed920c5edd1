"""Adapting a compact model's embedder to a user's camera."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Record
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.report import Results
from facedi_tf.exporting.bundling import keras_model
from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.recognition import Recognizer
from facedi_tf.recognition.scoring.adaptation import whitening
from facedi_tf.training import loop
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.compact.identity import MAIN, Embedded, embedded_with_shared_errors, pair_loss
from facedi_tf.training.compact.muon import fit_with_muon
from facedi_tf.training.data import Dataset
from facedi_tf.training.examples import Example, scan_of
from facedi_tf.training.experiment import Experiment

_EPOCHS, _STEPS_PER_EPOCH, _RATE = 3, 20, 5e-4
_DOUBT_IN_PEOPLE = 2  # the mean and the scatter of a few people are trusted less
_LEAST_SHRINKAGE = 0.5
_CHUNK = 256
_SITES, _PEOPLE, _SCANS = 4, 8, 4  # in a batch


class Maps(NamedTuple):
    images: np.ndarray
    sizes: np.ndarray
    people: np.ndarray  # numbers from 0


def fine_tune(experiment: Experiment) -> tuple[Results, CompactModel]:
    """On the training people, and in classification mode on the gallery too."""
    config, bundle = experiment.config, Bundle.load(experiment.config.init)
    model = keras_model(bundle)
    if not isinstance(model, CompactModel):
        raise FacediError(f"--init={config.init} is not a compact bundle")
    recognizer, results = Recognizer(bundle), Results()
    sources = [(experiment.training_data, experiment.training)]
    if config.mode == "classification":
        sources.append((experiment.test_data, experiment.split.gallery))
    maps, lineage = _face_maps(recognizer, sources, results)

    plan = loop.Plan(config.fine_tune_epochs or _EPOCHS, _STEPS_PER_EPOCH, _SITES, config.seed)
    sites = _sites(maps.people, _SITES * _STEPS_PER_EPOCH * plan.epochs, np.random.default_rng(config.seed))
    title, objective = "embedder fine-tuning", partial(_loss, model=model, maps=maps)
    embedder = model.networks["embedder"]
    results.histories[title] = fit_with_muon(title, embedder, objective, {"rows": sites}, plan, _RATE, config, lineage)
    _fit_last_layer(model, maps)
    before = evaluate_bundle(recognizer, experiment.test_data.corpus, experiment.split)
    results.methods["compact before fine-tuning"] = before.methods["compact"]
    return results, model


def _fit_last_layer(model: CompactModel, maps: Maps) -> None:
    """Take out what the camera adds to everyone, and play down the directions in which one person's scans vary."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(maps.people), _CHUNK)]
    views = (maps.images, maps.images[:, :, ::-1])
    features = np.concatenate(
        [model.features(images[rows].astype(np.float32), maps.sizes[rows, None]) for images in views for rows in chunks]
    )
    people = np.tile(maps.people, len(views))
    centres = np.array([features[people == person].mean(0) for person in range(people.max() + 1)])
    trust = len(centres) / (len(centres) + _DOUBT_IN_PEOPLE)
    directions, gauges = whitening(features - centres[people], _LEAST_SHRINKAGE / trust)
    transform = np.eye(features.shape[1]) - gauges.T @ directions
    layer = model.networks["embedder"].layers[-1]
    kernel, bias = layer.get_weights()
    layer.set_weights([kernel @ transform, (bias - trust * features.mean(0)) @ transform])


def _face_maps(
    recognizer: Recognizer, sources: Sequence[tuple[Dataset, Sequence[Record]]], results: Results
) -> tuple[Maps, str]:
    """With a digest of all that went into them."""
    like = np.zeros((1, face_map.ROWS, face_map.COLUMNS, face_map.CHANNELS + 1), np.float16)

    def map_and_size(example: Example) -> np.ndarray:
        face = recognizer.analyse(scan_of(example))
        return np.dstack([face.descriptor, np.full(face.descriptor.shape[:2], face.size)])[None]

    values, people, names = [], [], []
    for data, records in sources:
        if records:
            mapped = data.map("face maps", map_and_size, records, like, recognizer.bundle.fingerprint)
            results.failures |= mapped.failures
            values += list(mapped.values[mapped.usable, 0])
            people += [f"{data.corpus.source}/{subject}" for subject in np.array(mapped.subjects)[mapped.usable]]
            names.append(mapped.name)
    if len(set(people)) < 2:
        first = next(iter(results.failures.values()), "none")
        raise FacediError(f"fewer than two people have a usable scan; the first failure: {first}")
    packed = np.array(values)
    numbers = np.unique(people, return_inverse=True)[1]
    return Maps(packed[..., :-1], packed[:, 0, 0, -1].astype(np.float32), numbers), digest(
        names, code_in("training/compact")
    )


def _sites(people: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, people, scans) rows of the maps."""
    rows = [np.flatnonzero(people == person) for person in range(people.max() + 1)]
    groups = (np.resize(rng.permutation(len(rows)), _PEOPLE) for _ in range(count))
    return np.array([[np.resize(rng.permutation(rows[person]), _SCANS) for person in group] for group in groups])


def _loss(_: keras.Model, batch: loop.Batch, model: CompactModel, maps: Maps) -> loop.Figures:
    """With shared errors, as in pretraining, so that it does not forget to keep strangers apart."""
    rows = tf.reshape(batch["rows"], (batch["rows"].shape[0], -1))
    embeddings = embedded_with_shared_errors(model, tf.gather(maps.images, rows), tf.gather(maps.sizes, rows), MAIN)
    scans = Embedded(embeddings, tf.gather(maps.people, rows))
    return pair_loss(scans, scans)
