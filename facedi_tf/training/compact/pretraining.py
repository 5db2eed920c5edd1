"""The compact model from nothing, on rendered faces. Each stage learns from what the ones before it really do."""

from collections.abc import Callable

import keras
import numpy as np

from facedi_tf.bundles.lite import Arrays
from facedi_tf.exporting.convert import to_tflite
from facedi_tf.files import replacing
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.synthesis.sources import load_face_model
from facedi_tf.training import cluster, loop
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.compact import maps, objectives, views
from facedi_tf.training.compact.identity import Learner, site_loss
from facedi_tf.training.compact.muon import fit_with_muon
from facedi_tf.training.compact.pieces import Pieces
from facedi_tf.training.compact.recipe import RECIPES, Stage
from facedi_tf.training.compact.shards import Examples, rendered
from facedi_tf.training.compact.template import fit_template
from facedi_tf.training.config import Config

_STEPS_PER_EPOCH = 250  # rendered data has no natural epoch; this is how often a checkpoint is written
_FACES_A_NON_FACE = 2
_SOURCES = ("synthesis", "models/compact", "training/compact")


class Pretraining:
    def __init__(self, config: Config) -> None:
        self.config, self.recipe = config, RECIPES[config.recipe]
        self.model = CompactModel.untrained(fit_template(load_face_model(config.face_model)))
        self.histories: dict[str, loop.History] = {}
        self._lineage = digest(config.face_model, config.seed, code_in(*_SOURCES))  # of everything trained so far

    def run(self) -> CompactModel:
        self.train_locator()
        sites = self.render_sites()
        self.train_finder()
        self.train_verifier(sites)
        self.train_embedder(sites)
        return self.model

    def train_locator(self) -> None:
        data = self._render(views.locator_examples, self.recipe.locator)
        self._fit("locator", self.model.networks["locator"], objectives.locator_loss, data, self.recipe.locator)

    def render_sites(self) -> Arrays:
        return self._render(maps.embedder_examples, self.recipe.embedder)

    def train_finder(self) -> None:
        data = self._render(views.finder_examples, self.recipe.finder)
        self._fit("finder", self.model.networks["finder"], objectives.finder_loss, data, self.recipe.finder)

    def train_verifier(self, sites: Arrays) -> None:
        others = self._render(maps.verifier_examples, self.recipe.verifier)["descriptor"]
        faces, masked = sites["descriptor"].reshape(-1, *others.shape[1:]), sites["masked"].ravel()
        usual = np.arange(len(faces)) % max(1, len(faces) // (_FACES_A_NON_FACE * len(others))) == 0
        chosen, nothing = usual | (masked > 0), np.zeros(len(others), np.float32)
        data = {
            "descriptor": np.concatenate([others, faces[chosen]]),
            "is_face": np.concatenate([nothing, np.ones(chosen.sum(), np.float32)]),
            "masked": np.concatenate([nothing, masked[chosen]]),
        }
        self._fit("verifier", self.model.networks["verifier"], objectives.verifier_loss, data, self.recipe.verifier)

    def train_embedder(self, sites: Arrays) -> None:
        self._fit("embedder", Learner(self.model, sites["code"]), site_loss, sites, self.recipe.embedder)

    def _render(self, source: Examples, stage: Stage) -> Arrays:
        folder = self.config.cache / cluster.worker_name() / "rendered" / self._lineage
        if not (graph := folder / "graph.tflite").exists():
            with replacing(graph) as partial:
                partial.write_bytes(to_tflite(Pieces(CompactModel.from_arrays(self.model.arrays()))))
        return rendered(
            source, stage.examples, self.config.face_model, graph, folder / source.__name__, self.config.seed
        )

    def _fit(self, name: str, network: keras.Model, objective: Callable, data: Arrays, stage: Stage) -> None:
        steps = min(stage.steps, _STEPS_PER_EPOCH)
        plan = loop.Plan(stage.steps // steps, steps, stage.batch_size, self.config.seed)
        self._lineage = digest(self._lineage, name, stage)
        self.histories[name] = fit_with_muon(
            name, network, objective, data, plan, stage.rate, self.config, self._lineage
        )
