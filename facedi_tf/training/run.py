"""One run, from a `Config` to a report and a bundle."""

import time
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.report import Results, write_report, write_summary
from facedi_tf.evaluation.results import SAVED
from facedi_tf.exporting.bundling import bundle_of
from facedi_tf.exporting.quantize import quantize
from facedi_tf.models import weights
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.models.thesis import ThesisModel
from facedi_tf.recognition import Recognizer
from facedi_tf.training import cluster
from facedi_tf.training.cabnet.run import CabnetRun
from facedi_tf.training.compact.stages import compatible_with, train_compact
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import Experiment, folds_of, plan_experiment
from facedi_tf.training.svm import run_svm


def train_and_evaluate(config: Config, with_bundle: bool = True) -> dict[str, Any] | None:
    """Returns the report; None on workers other than the chief."""
    strategy, folds = cluster.strategy(), folds_of(config)
    if not folds:
        return _run(config, None, strategy, with_bundle)
    if (config.output_dir / SAVED).exists():
        raise FacediError(f"{config.output_dir}: holds a run without folds; choose another --output_dir")
    reports = []
    for number, fold in enumerate(folds, 1):
        own = replace(config, output_dir=config.output_dir / f"fold_{number}", cache_dir=config.cache)
        reports.append(_run(own, fold, strategy, with_bundle) or {})
    return write_summary(config.output_dir, reports) if cluster.is_chief() else None


def _run(config: Config, fold: set[str] | None, strategy: Any, with_bundle: bool) -> dict[str, Any] | None:
    start, experiment = time.perf_counter(), plan_experiment(config, fold)
    config.output_dir.mkdir(parents=True, exist_ok=True)
    config.make_cache()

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

    corpus, split = experiment.test_data.corpus, experiment.split
    if model and (with_bundle or config.model == "compact"):
        bundle = _saved_bundle(experiment, model, arrays)
        results.fingerprint = bundle.fingerprint
        if config.model == "compact":
            tested = evaluate_bundle(Recognizer(bundle), corpus, split)
            results.methods, results.angles = tested.methods | results.methods, tested.angles
            results.failures, results.facts = results.failures | tested.failures, tested.facts | results.facts
            results.citations += tested.citations
    if experiment.training:
        results.citations += experiment.training_data.corpus.citations
    results.angles = results.angles or experiment.test_data.angles(split.probes)
    if experiment.copies:
        count, first = len(experiment.copies), experiment.copies[0]
        results.notes.append(f"{count} probes were left out as copies of gallery scans, which train: {first} is one.")
    results.facts = _facts(experiment, results) | results.facts | {"seconds": round(time.perf_counter() - start)}
    return write_report(config.output_dir, corpus, split, results)


def _saved_bundle(experiment: Experiment, model: ThesisModel | CompactModel, arrays: Arrays) -> Bundle:
    if isinstance(model, ThesisModel) and experiment.config.recipe == "shipped":  # small enough for the package
        arrays = weights.rounded(arrays)
        bundle = Bundle.of("thesis", model.settings, quantize(bundle_of(model, arrays).tflite or b"", "dynamic"))
    else:
        bundle = bundle_of(model, arrays)
    bundle = replace(bundle, trained_on=experiment.trained_on(), compatible_with=compatible_with(experiment.config))
    return bundle.save(experiment.config.output_dir / "bundle", arrays)


def _facts(experiment: Experiment, results: Results) -> dict[str, Any]:
    config = experiment.config
    facts = {
        name: getattr(config, name)
        for name in ("mode", "model", "recipe", "seed", "init")
        if getattr(config, name) is not None
    }
    if experiment.training:
        people, corpus = len(experiment.training_people), experiment.training_data.corpus
        facts["trained_on"] = f"{corpus.source}: {len(experiment.training)} scans of {people} people"
    epochs = [epoch for history in results.histories.values() for epoch in history]
    if epochs:
        facts["training_seconds"] = round(sum(epoch["seconds"] for epoch in epochs))
        facts["waiting_for_input"] = (
            f"{sum(e['input_seconds'] for e in epochs) / sum(e['seconds'] for e in epochs):.1%}"
        )
    return facts
