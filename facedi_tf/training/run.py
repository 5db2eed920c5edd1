"""One run, from a `Config` to a report and a bundle."""

import time
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.report import Results, write_report
from facedi_tf.exporting.bundling import bundle_of
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.models.thesis import ThesisModel
from facedi_tf.recognition import Recognizer
from facedi_tf.training import cluster
from facedi_tf.training.cabnet import CabnetRun
from facedi_tf.training.compact.stages import train_compact
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import Experiment, plan_experiment
from facedi_tf.training.svm import run_svm


def train_and_evaluate(config: Config, with_bundle: bool = True) -> dict[str, Any] | None:
    """Returns the report; None on workers other than the chief."""
    start, strategy = time.perf_counter(), cluster.strategy()
    experiment = plan_experiment(config)
    config.output_dir.mkdir(parents=True, exist_ok=True)
    config.cache.mkdir(0o700, parents=True, exist_ok=True)  # it holds copies of the scans

    model: ThesisModel | CompactModel | None = None
    # tf.data already uses every core, and BLAS threads on top of it only spin.
    with strategy.scope(), threadpool_limits(1, "blas"):
        if config.model == "svm":
            results = run_svm(experiment)
        elif config.model == "compact":
            results, model = train_compact(experiment)
        else:
            results, model = CabnetRun(experiment).run()
        arrays = model.arrays() if model else {}
    if not cluster.is_chief():
        return None

    if model and (with_bundle or config.model == "compact"):
        bundle = bundle_of(model, arrays)
        if config.model == "compact":
            tested = evaluate_bundle(Recognizer(bundle), experiment.test_data.corpus, experiment.split)
            results = replace(tested, histories=results.histories, failures=results.failures | tested.failures)
        bundle.save(config.output_dir / "bundle", arrays)
    results.facts = _facts(experiment, results) | results.facts | {"seconds": round(time.perf_counter() - start)}
    return write_report(config.output_dir, experiment.test_data.corpus, experiment.split, results)


def _facts(experiment: Experiment, results: Results) -> dict[str, Any]:
    config = experiment.config
    facts = {
        name: getattr(config, name)
        for name in ("mode", "model", "recipe", "seed", "init")
        if getattr(config, name) is not None
    }
    if any("pretraining" in title for title in results.histories):
        people, corpus = len(experiment.training_people), experiment.training_data.corpus
        facts["pretrained_on"] = f"{corpus.source}: {len(experiment.training)} scans of {people} people"
    if config.model != "compact":
        facts["pose_correction"] = config.preprocessing.correct_pose
    epochs = [epoch for history in results.histories.values() for epoch in history]
    if epochs:
        facts["training_seconds"] = round(sum(epoch["seconds"] for epoch in epochs))
        facts["waiting_for_input"] = (
            f"{sum(e['input_seconds'] for e in epochs) / sum(e['seconds'] for e in epochs):.1%}"
        )
    return facts
