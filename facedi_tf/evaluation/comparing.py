"""Any methods on one dataset and protocol, in one report."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.bundle import fingerprint_in
from facedi_tf.corpora import Corpus, Split, open_corpus, select
from facedi_tf.errors import FacediError
from facedi_tf.evaluation import handed_in
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.embedding import angles_of, embed_split
from facedi_tf.evaluation.report import write_report
from facedi_tf.evaluation.results import SAVED, Results
from facedi_tf.recognition import Recognizer
from facedi_tf.recognition.scoring import Observation
from facedi_tf.scans import Scan

Method = Callable[[Scan], Any] | Recognizer | str | Path
PICK, EVERY = "#", "*"  # runs/mine#3dlbp is one method of a finished run, and runs/mine#* is all of them


def compare(
    methods: Mapping[str, Method],
    folder: str | Path | None = None,
    *,
    output: str | Path = "runs/compare",
    dataset: str = "folder",
    protocol: str | Path | None = None,
    saw_gallery: Collection[str] = (),
    face_model: str = "procedural",
) -> dict[str, Any]:
    """Writes one report to `output`, and returns the content of its report.json.

    A method is a function from a `Scan` to a vector; a `Recognizer`; or the path of a bundle, of a finished run,
    or of a file of embeddings or scores. A function that cannot use a scan raises `ScanError` or returns None.
    `saw_gallery` names the functions and files whose method learned from the tested people.
    """
    if not isinstance(methods, Mapping) or not methods:
        raise FacediError('compare takes methods by name, as in {"mine": scan_to_vector, "shipped": "pretrained"}')
    saw_gallery = {saw_gallery} if isinstance(saw_gallery, str) else set(saw_gallery)
    if unknown := saw_gallery - methods.keys():
        raise FacediError(f"no method is named {min(unknown)!r}, so it cannot have seen the gallery")
    output = Path(output).expanduser()
    if (output / "bundle").exists() or output.resolve() in [_run_and_pick(m)[0].resolve() for m in _paths(methods)]:
        raise FacediError(f"{output}: holds a run, whose report would be lost; choose another output")
    corpus = open_corpus(dataset, folder, face_model)
    split = select(corpus, protocol)
    # Files and bundles go first, so that a mistyped path is not reported after an hour of someone's function.
    order = sorted(methods, key=lambda name: callable(methods[name]))
    measured = {name: _measure(name, methods[name], corpus, split) for name in order}

    results = Results()
    for name in methods:
        _merge(results, str(name), measured[name], name in saw_gallery)
    results.angles = results.angles or ({} if split.sets or split.pairs else angles_of(corpus, split.probes))
    return write_report(output, corpus, split, results)


def _paths(methods: Mapping[str, Method]) -> list[str | Path]:
    return [method for method in methods.values() if isinstance(method, str | Path)]


def _measure(name: str, method: Method, corpus: Corpus, split: Split) -> Results:
    if isinstance(method, Recognizer):
        return evaluate_bundle(method, corpus, split)
    if callable(method):
        return _of_function(name, method, corpus, split)
    if not isinstance(method, str | Path):
        raise FacediError(f"{name!r} must be a function, a Recognizer or a path, got {type(method).__name__}")
    path, pick = _run_and_pick(method)
    if path.suffix.lower() in handed_in.SUFFIXES and not path.is_dir():
        return handed_in.read_results(path, corpus, split)
    bundled = fingerprint_in(path / "bundle")
    saved = Results.load(path, split.digest(corpus))
    if saved and (pick or bundled is None or saved.fingerprint == bundled):
        return _picked(saved, path, pick)
    if pick or (bundled is None and (path / SAVED).exists()):
        raise FacediError(f"{path}: holds no finished run on the same scans and protocol as this comparison")
    return evaluate_bundle(Recognizer(Bundle.load(method)), corpus, split)


def _run_and_pick(method: str | Path) -> tuple[Path, str]:
    whole, (run, _, pick) = Path(method).expanduser(), str(method).rpartition(PICK)
    return (Path(run).expanduser(), pick) if run and not whole.exists() else (whole, "")


def _picked(saved: Results, run: Path, pick: str) -> Results:
    names = list(saved.methods) if pick == EVERY else [pick or next(iter(saved.methods))]
    if names[0] not in saved.methods:
        raise FacediError(f"{run}: has no method {pick!r}; choose from {', '.join(saved.methods)}")
    facts = {"finished_run": str(run)} | ({} if pick == EVERY else {"method": names[0]})
    return replace(saved, methods={name: saved.methods[name] for name in names}, facts=facts)


def _of_function(name: str, function: Callable[[Scan], Any], corpus: Corpus, split: Split) -> Results:
    lengths: set[int] = set()

    def frame(scan: Scan) -> Observation:
        vector = function(scan)
        if vector is not None and (np.asarray(vector).dtype.kind not in "biuf" or np.size(vector) < 2):
            raise FacediError(f"{scan.source}: {name!r} must return a vector of numbers, got {type(vector).__name__}")
        found = handed_in.unit_frame(vector)
        lengths.add(len(found.embedding))
        if len(lengths) > 1:
            raise FacediError(f"{scan.source}: {name!r} returned vectors of different lengths, {sorted(lengths)}")
        return found

    embedded = embed_split(frame, corpus, split, threads=1)  # it may not be safe on threads
    return Results({name: embedded.scores()}, embedded.failures, facts={"milliseconds_a_scan": embedded.milliseconds})


def _merge(results: Results, name: str, measured: Results, saw_gallery: bool) -> None:
    for method, scores in measured.methods.items():
        label = name if len(measured.methods) == 1 else f"{name}: {method}"
        if label in results.methods:
            raise FacediError(f"two methods are named {label!r}")
        results.methods[label] = replace(scores, saw_gallery=True) if saw_gallery else scores
        if method in measured.thresholds:
            results.thresholds[label] = measured.thresholds[method]
    for key, cause in measured.failures.items():
        results.failures[key] = f"{results.failures.get(key, cause)} [{name}]"
    results.facts[name] = measured.facts
    results.citations += measured.citations
    results.angles = measured.angles | results.angles
