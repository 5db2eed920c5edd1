"""A run's results on disk: `report.json`, a self-contained `report.html`, and score files."""

import json
import re
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from facedi_tf.corpora import Corpus, Split
from facedi_tf.evaluation import charts, metrics
from facedi_tf.evaluation.scores import Scores
from facedi_tf.files import replacing

_MOST_WRITTEN_IMPOSTORS = 5_000_000


@dataclass
class Results:
    methods: dict[str, Scores] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by record key
    histories: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # whatever else the reader should know


def write_report(folder: Path, corpus: Corpus, split: Split, results: Results) -> dict[str, Any]:
    report = {
        "data": {
            "dataset": corpus.name,
            "source": corpus.source,
            "synthetic": corpus.synthetic,
            "is_published_set": corpus.is_published_set,
            "protocol": split.name,
            "description": split.description,
            "people": len(split.people),
            "gallery_scans": len(split.gallery),
            "probes": len(split.probes),
        },
        "run": results.facts,
        "results": {name: metrics.summary(scores) for name, scores in results.methods.items()},
        "failed_scans": results.failures,
        "learning_curves": results.histories,
    }
    figures = {"Curves": charts.curves(results.methods), "Score distributions": charts.distributions(results.methods)}
    if results.histories:
        figures["Learning curves"] = charts.learning_curves(results.histories)
    page = jinja2.Environment(autoescape=True).from_string(files(__package__).joinpath("report.html").read_text())
    for name, text in (
        ("report.json", json.dumps(report, indent=2)),
        ("report.html", page.render(report, figures=figures)),
    ):
        with replacing(folder / name) as path:
            path.write_text(text, "utf-8", "replace")
    for stale in (folder / "scores").glob("*.scores"):
        stale.unlink()
    for name, scores in results.methods.items():
        _write_scores(folder / "scores" / (re.sub(r"\W+", "_", name).strip("_") + ".scores"), scores)
    return report


def _write_scores(path: Path, scores: Scores) -> None:
    """bob.measure's two columns: 1 for genuine or -1 for impostor, then the score. NaN is a failed scan."""
    impostor = scores.impostor
    impostor = impostor[:: len(impostor) // _MOST_WRITTEN_IMPOSTORS + 1]
    with replacing(path) as partial, partial.open("w") as file:
        for label, values in ((1, np.where(scores.genuine > -np.inf, scores.genuine, np.nan)), (-1, impostor)):
            file.write(f"{label} %.9g\n" * len(values) % tuple(values.tolist()))


def as_lines(report: dict[str, Any]) -> list[str]:
    data = report["data"]
    lines = [f"{data['source']}, protocol {data['protocol']}: {data['people']} people, {data['probes']} probes"]
    width = max(map(len, report["results"]))
    lines.append(f"{'':{width}}  rank-1 (95% interval)    EER  true accepts at 0.1% false")
    for name, figures in report["results"].items():
        low, high = figures["intervals"]["rank_1"]
        rank_1 = f"{figures['rank_1']:6.1%} ({low:4.0%} to {high:4.0%})"
        lines.append(f"{name:{width}}  {rank_1}  {figures['eer']:5.1%}  {figures['tar_at_far_0.001']:6.1%}")
    if failed := list(report["failed_scans"].values()):
        lines.append(f"{len(failed)} scans failed; those that are probes count as misses:")
        lines += [f"  {cause}" for cause in failed[:5]] + ["  (the report lists the rest)"] * (len(failed) > 5)
    if data["synthetic"]:
        lines.append("The data is synthetic: these figures say nothing about real faces.")
    return lines
