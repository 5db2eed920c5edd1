"""The compact model from nothing, on rendered faces. Each stage learns from what the ones before it really do."""

from collections.abc import Callable
from functools import partial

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
from facedi_tf.training.compact.identity import FINISHING, MAIN, Learner, site_loss
from facedi_tf.training.compact.muon import fit_with_muon
from facedi_tf.training.compact.pieces import Pieces
from facedi_tf.training.compact.recipe import RECIPES, Stage
from facedi_tf.training.compact.shards import Examples, rendered
from facedi_tf.training.compact.template import fit_template
from facedi_tf.training.config import Config

_STEPS_PER_EPOCH = 250  # rendered data has no natural epoch; this is how often a checkpoint is written
_FACES_A_NON_FACE, _NON_FACES_A_CLOTH = 2, 6
# A change to the embedder's loss, say, keeps the scans and the networks that came before it.
_RENDERING_CODE = (
    "synthesis",
    "models/compact",
    *(f"training/compact/{name}.py" for name in ("maps", "pieces", "shards", "template", "views")),
)
_FITTING_CODE = ("training/compact/augment.py", "training/compact/muon.py", "training/compact/pretraining.py")


class Pretraining:
    def __init__(self, config: Config) -> None:
        self.config, self.recipe = config, RECIPES[config.recipe]
        self.model = CompactModel.untrained(fit_template(load_face_model(config.face_model)))
        self.histories: dict[str, loop.History] = {}
        self._lineage = digest(config.face_model, config.seed, code_in(*_RENDERING_CODE))  # of all so far

    def run(self) -> CompactModel:
        self.train_locator()
        sites = self.render_sites()
        self.train_finder()
        self.train_verifier(sites)
        self.train_embedder(sites)
        return self.model

    def train_locator(self) -> None:
        data = self._render(views.locator_examples, self.recipe.locator.examples)
        self._fit("locator", self.model.networks["locator"], objectives.locator_loss, data, self.recipe.locator)

    def render_sites(self) -> Arrays:
        return self._render(maps.embedder_examples, self.recipe.embedder.examples)

    def train_finder(self) -> None:
        data = self._render(views.finder_examples, self.recipe.finder.examples)
        self._fit("finder", self.model.networks["finder"], objectives.finder_loss, data, self.recipe.finder)

    def train_verifier(self, sites: Arrays) -> None:
        stage = self.recipe.verifier
        others = self._render(maps.verifier_examples, stage.examples)["descriptor"]
        clinging = self._render(maps.clinging_examples, stage.examples // _NON_FACES_A_CLOTH)["descriptor"]
        faces, is_masked = sites["descriptor"].reshape(-1, *others.shape[1:]), sites["masked"].ravel() > 0
        bare = faces[np.flatnonzero(~is_masked)[:: max(1, len(faces) // (_FACES_A_NON_FACE * len(others)))]]
        parts = [others, bare, faces[is_masked], clinging]
        data = {
            "descriptor": np.concatenate(parts),
            "is_face": np.repeat(np.array([0, 1, 1, 1], np.float32), list(map(len, parts))),
            "masked": np.repeat(np.array([0, 0, 1, 1], np.float32), list(map(len, parts))),
        }
        self._fit("verifier", self.model.networks["verifier"], objectives.verifier_loss, data, stage)

    def train_embedder(self, odd: Arrays) -> None:
        """A short last stage takes doors, odd sites and ordinary ones in equal parts."""
        main, finishing = self.recipe.embedder, self.recipe.finishing
        ordinary = self._render(maps.ordinary_examples, self.recipe.ordinary_sites)
        doors = self._render(maps.door_examples, finishing.examples)
        sites = _joined([odd, ordinary])
        learner = Learner(self.model, sites["code"])
        self._fit("embedder", learner, partial(site_loss, lesson=MAIN), sites, main)
        sites = _joined([doors, odd, ordinary], most=finishing.examples)
        self._fit("finishing", learner, partial(site_loss, lesson=FINISHING), sites, finishing)

    def _render(self, source: Examples, count: int) -> Arrays:
        folder = self.config.cache / cluster.worker_name() / "rendered" / self._lineage
        if not (graph := folder / "graph.tflite").exists():
            with replacing(graph) as path:
                path.write_bytes(to_tflite(Pieces(CompactModel.from_arrays(self.model.arrays()))))
        shards = folder / str(count) / source.__name__
        return rendered(source, count, self.config.face_model, graph, shards, self.config.seed)

    def _fit(self, name: str, network: keras.Model, objective: Callable, data: Arrays, stage: Stage) -> None:
        steps = min(stage.steps, _STEPS_PER_EPOCH)
        plan = loop.Plan(stage.steps // steps, steps, stage.batch_size, self.config.seed)
        loss_code = "training/compact/identity.py" if isinstance(network, Learner) else "training/compact/objectives.py"
        shapes = [values.shape for values in data.values()]
        self._lineage = digest(self._lineage, name, stage, shapes, code_in(loss_code, *_FITTING_CODE))
        self.histories[name] = fit_with_muon(
            name, network, objective, data, plan, stage.rate, self.config, self._lineage
        )


def _joined(parts: list[Arrays], most: int | None = None) -> Arrays:
    return {name: np.concatenate([part[name][:most] for part in parts]) for name in parts[0]}
