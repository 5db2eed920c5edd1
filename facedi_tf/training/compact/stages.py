"""Training the compact model: from nothing on rendered faces, or onward from a bundle on a user's scans."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.corpora import Record
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.report import Results
from facedi_tf.exporting.convert import to_tflite
from facedi_tf.files import replacing
from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.recognition import Recognizer
from facedi_tf.synthesis.sources import load_face_model
from facedi_tf.training import cluster, loop
from facedi_tf.training.cache import digest
from facedi_tf.training.compact import examples, objectives
from facedi_tf.training.compact.margin import MarginModel, margin_loss
from facedi_tf.training.compact.muon import muon
from facedi_tf.training.compact.pieces import Pieces
from facedi_tf.training.compact.shards import Examples, rendered
from facedi_tf.training.compact.template import fit_template
from facedi_tf.training.config import Config, Stage
from facedi_tf.training.data import Dataset
from facedi_tf.training.examples import scan_of
from facedi_tf.training.experiment import Experiment

_STEPS_PER_EPOCH = 250  # rendered data has no natural epoch; this is how often a checkpoint is written
_RATE, _EMBEDDER_RATE, _FINE_TUNING_RATE = 2e-3, 3e-3, 1e-4


def train_compact(experiment: Experiment) -> tuple[Results, CompactModel]:
    config, results = experiment.config, Results()
    keras.utils.set_random_seed(config.seed)
    if config.init:
        return results, _fine_tune(experiment, results)
    if not config.dataset.startswith("synthetic") or config.mode == "classification":
        raise FacediError(
            "from nothing, the compact model trains on rendered faces with --mode=feature_extraction; "
            "to adapt it to your scans, add --init=pretrained"
        )
    return results, _pretrain(config, results)


def _pretrain(config: Config, results: Results) -> CompactModel:
    recipe = config.settings
    model = CompactModel(fit_template(load_face_model(config.face_model)))

    def render(source: Examples, stage: Stage, lineage: str) -> Arrays:
        folder = config.cache / cluster.worker_name() / "rendered" / lineage
        if not (graph := folder / "graph.tflite").exists():
            copy = CompactModel.from_arrays(model.arrays())
            with replacing(graph) as partial:
                partial.write_bytes(to_tflite(Pieces(copy.template, copy.networks)))
        return rendered(source, stage.scans, config.face_model, graph, folder / source.__name__, config.seed)

    def fit(
        name: str,
        network: keras.Model,
        objective: Callable,
        data: Arrays,
        stage: Stage,
        batch: int,
        rate: float,
        lineage: str,
    ) -> None:
        steps = min(stage.steps, _STEPS_PER_EPOCH)
        plan = loop.Plan(stage.steps // steps, steps, batch, config.seed)
        results.histories[name] = _fit(name, network, objective, data, plan, rate, config, digest(lineage, stage))

    source = digest(config.face_model, config.seed)
    for name, stage, stream, objective in (
        ("finder", recipe.finder, examples.finder_examples, objectives.finder_loss),
        ("locator", recipe.locator, examples.locator_examples, objectives.locator_loss),
    ):
        fit(name, model.networks[name], objective, render(stream, stage, source), stage, 64, _RATE, source)
    source = digest(source, recipe.locator)
    data = render(examples.embedder_examples, recipe.embedder, source)
    margin = MarginModel(model.networks["embedder"], data["descriptor"], data["code"], one_hot=False)
    fit("embedder", margin, margin_loss, data, recipe.embedder, 128, _EMBEDDER_RATE, source)

    others = render(examples.verifier_examples, recipe.verifier, digest(source, recipe.finder))["descriptor"]
    maps = np.concatenate([others, data["descriptor"][: 2 * len(others)]])
    data = {"descriptor": maps, "is_face": (np.arange(len(maps)) >= len(others)).astype(np.float32)}
    fit("verifier", model.networks["verifier"], objectives.verifier_loss, data, recipe.verifier, 64, _RATE, source)
    return model


def _fine_tune(experiment: Experiment, results: Results) -> CompactModel:
    """Only the embedder learns. Classification mode trains it on the gallery; feature extraction, on others."""
    config, bundle = experiment.config, Bundle.load(experiment.config.init)
    if bundle.kind != "compact":
        raise FacediError(f"--init={config.init} is not a compact bundle")
    data: Dataset = experiment.training_data
    records: Sequence[Record] = experiment.training
    if config.mode == "classification":
        data, records = experiment.test_data, experiment.split.gallery
    recognizer, like = Recognizer(bundle), np.zeros((1, face_map.ROWS, face_map.COLUMNS, face_map.CHANNELS), np.float16)
    maps = data.map(
        "face maps", lambda e: recognizer.analyse(scan_of(e)).descriptor[None], records, like, bundle.fingerprint
    )
    results.failures |= maps.failures

    people = sorted(set(maps.subjects))
    descriptors, labels = maps.for_training(people)
    model, one_hot = CompactModel.from_arrays(bundle.weights()), np.eye(len(people), dtype=np.float16)
    margin = MarginModel(model.networks["embedder"], descriptors, one_hot[labels], one_hot=True)
    batch = config.settings.batch_size
    plan = loop.Plan(config.settings.fine_tune_epochs, -(-len(labels) // batch), batch, config.seed)
    arrays = {"descriptor": descriptors, "code": one_hot[labels]}
    title = "embedder fine-tuning"
    results.histories[title] = _fit(title, margin, margin_loss, arrays, plan, _FINE_TUNING_RATE, config, maps.name)
    return model


def _fit(
    title: str,
    network: keras.Model,
    objective: Callable,
    data: Arrays,
    plan: loop.Plan,
    rate: float,
    config: Config,
    lineage: str,
) -> loop.History:
    checkpoint = config.cache / "checkpoints" / f"{digest(lineage, title, plan)}.npz"
    optimizer = muon(rate, plan.epochs * plan.steps_per_epoch)
    return loop.fit(network, objective, data, optimizer, plan, checkpoint, config.output_dir / "tensorboard" / title)
