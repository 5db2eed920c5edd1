"""Training the compact model on rendered faces. Each stage trains on what the ones before it really give."""

import zlib
from collections.abc import Callable
from functools import partial

import keras
import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.exporting.convert import to_tflite
from facedi_tf.files import replacing
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.synthesis.sources import load_face_model
from facedi_tf.training import cluster, loop
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.compact import identity, locating, maps, verifying, views
from facedi_tf.training.compact.muon import fit_with_muon
from facedi_tf.training.compact.pieces import Pieces
from facedi_tf.training.compact.recipe import RECIPES, SITE_SHARES, Stage
from facedi_tf.training.compact.shards import Examples, rendered
from facedi_tf.training.compact.template import fit_template
from facedi_tf.training.config import Config

_STEPS_PER_EPOCH = 250  # rendered data has no natural epoch; this is how often a checkpoint is written
_SITES_A_SHARD, _SCANS_A_SHARD = 50, 500
_SHARED_SEED = 0  # of all but the embedder, so that runs with several seeds share their scans
_RENDERING_CODE = (
    "synthesis",
    "models/compact",
    *(f"training/compact/{name}.py" for name in ("maps", "pieces", "shards", "template", "views")),
)
_FITTING_CODE = ("training/compact/augment.py", "training/compact/muon.py")


class Pretraining:
    """Each stage is cached under a digest of its weights, data and code, so an edit repeats only what it changes."""

    def __init__(self, config: Config) -> None:
        self.config, self.recipe = config, RECIPES[config.recipe]
        keras.utils.set_random_seed(_SHARED_SEED)
        if self.recipe.start:
            self.model = CompactModel.from_arrays(Bundle.load(self.recipe.start).weights())
        else:
            self.model = CompactModel.untrained(fit_template(load_face_model(config.face_model)))
        self._start = self.model.arrays()
        self.histories: dict[str, loop.History] = {}

    def run(self) -> CompactModel:
        self.train_on_views("locator", views.locator_examples, locating.locator_loss, self.recipe.locator)
        sites = self.render_sites(self.recipe.embedder.examples)
        self.train_embedder(sites)
        self.train_on_views("finder", views.finder_examples, locating.finder_loss, self.recipe.finder)
        self.train_verifier(sites)
        return self.model

    def train_on_views(self, name: str, examples: Examples, loss: Callable, stage: Stage | None) -> None:
        if stage:
            data = self._render(examples.__name__, examples, stage.examples)
            self._fit(name, self.model.networks[name], loss, "locating.py", data, stage)

    def render_sites(self, count: int) -> Arrays:
        parts = [
            self._render(f"{kind}_sites", partial(maps.site_examples, kind), round(share * count), _SITES_A_SHARD)
            for kind, share in SITE_SHARES.items()
        ]
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}

    def train_embedder(self, sites: Arrays) -> None:
        learner, seed = identity.Learner(self.model, sites), self.config.seed
        for name, settings in (("embedder", identity.MAIN), ("finishing", identity.FINISHING)):
            loss = partial(identity.site_loss, settings=settings, compatible=bool(self.recipe.start))
            self._fit(name, learner, loss, "identity.py", sites, getattr(self.recipe, name), seed)

    def train_verifier(self, sites: Arrays) -> None:
        stage = self.recipe.verifier
        non_faces, *faces = (
            self._render(examples.__name__, examples, round(share * stage.examples))
            for examples, share in verifying.SOURCES.items()
        )
        data = verifying.labelled(non_faces, faces, sites)
        self._fit("verifier", self.model.networks["verifier"], verifying.verifier_loss, "verifying.py", data, stage)

    def _render(self, name: str, examples: Examples, count: int, shard: int = _SCANS_A_SHARD) -> Arrays:
        config = self.config
        used = [array for key, array in self.model.arrays().items() if key.startswith(("finder", "locator"))]
        inputs = digest(config.face_model, code_in(*_RENDERING_CODE), _digest_of(*used, *self._start.values()))
        folder, size = config.cache / cluster.worker_name() / "rendered" / inputs, min(max(count, 1), shard)
        if not (graph := folder / "graph.tflite").exists():
            with replacing(graph) as path:
                path.write_bytes(to_tflite(Pieces(*map(CompactModel.from_arrays, (self.model.arrays(), self._start)))))
        shards = folder / str(size) / name
        return rendered(examples, max(count, 1), config.face_model, graph, shards, _SHARED_SEED, size)

    def _fit(
        self,
        name: str,
        network: keras.Model,
        loss: Callable,
        loss_file: str,
        data: Arrays,
        stage: Stage,
        seed: int = _SHARED_SEED,
    ) -> None:
        steps = min(stage.steps, _STEPS_PER_EPOCH)
        plan = loop.Plan(stage.steps // steps, steps, stage.batch_size, seed)
        code = code_in(f"training/compact/{loss_file}", *_FITTING_CODE)
        inputs = digest(code, _digest_of(*network.get_weights(), *data.values()))
        keras.utils.set_random_seed(seed)  # or a stage would depend on which earlier ones were cached
        self.histories[name] = fit_with_muon(name, network, loss, data, plan, stage.rate, self.config, inputs)


def _digest_of(*arrays: np.ndarray) -> str:
    return digest(*(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays))
