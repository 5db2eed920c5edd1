"""What a report says: the content of report.json, from which every other form is made."""

import itertools
from typing import Any

from facedi_tf.corpora import Corpus, Split
from facedi_tf.corpora.citations import REFERENCES
from facedi_tf.evaluation import folds, intervals, metrics
from facedi_tf.evaluation.intervals import Draws
from facedi_tf.evaluation.report import breakdown
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores, Trials

Json = dict[str, Any]
NOTHING, GALLERY = "nothing", "gallery"
SAW = {NOTHING: "Methods that saw none of the tested people", GALLERY: "Methods that saw the gallery's people"}
_FOLDS_TOGETHER = "The protocol's folds of people are for training runs; here they were all tested together."
MOST_METHODS_IN_PAIRS = 5  # more are each set against the first of their kind


def saw(scores: Trials) -> str:
    return GALLERY if scores.saw_gallery else NOTHING


def content_of(corpus: Corpus, split: Split, results: Results) -> Json:
    rows, draws, over_folds = {}, {}, {}
    for name, scores in results.methods.items():
        figures, resampled = metrics.summary(scores), intervals.resample(scores)
        if split.pairs and split.pairs.folds is not None:
            each_fold, is_right = folds.cross_validated(scores, split.pairs.folds)
            over_folds[name] = {"saw": saw(scores)} | folds.mean_and_deviation(each_fold)
            figures["accuracy"] = over_folds[name]["accuracy"]
            resampled["accuracy"] = intervals.of_accuracy(scores, is_right)
        draws[name] = {key: each for key, each in resampled.items() if figures[key] is not None}
        about = {"saw": saw(scores), "classifier": isinstance(scores, Scores) and scores.classifies}
        rows[name] = about | figures | {"intervals": {key: each.interval for key, each in draws[name].items()}}
    return {
        "data": _data(corpus, split),
        "notes": [*split.notes, *([_FOLDS_TOGETHER] if split.folds else []), *results.notes],
        "run": results.facts,
        "results": rows,
        "folds": over_folds,
        "differences": differences(rows, draws),
        "conditions": {} if split.pairs else breakdown.conditions(split, results),
        "failed_scans": results.failures,
        "learning_curves": results.histories,
        "references": {key: REFERENCES[key] for key in (*corpus.citations, *results.citations, "facedi")},
    }


def _data(corpus: Corpus, split: Split) -> Json:
    data = {"dataset": corpus.name, "source": corpus.source, "synthetic": corpus.synthetic}
    data |= {"is_published_set": corpus.is_published_set, "protocol": split.name, "description": split.description}
    if split.pairs:
        people = len({record.subject for record in split.probes})
        return data | {"people": people, "scans": len(split.probes), "pairs": len(split.pairs.first)}
    return data | {"people": len(split.people), "gallery_scans": len(split.gallery), "probes": len(split.probe_sets)}


def differences(rows: dict[str, Json], draws: dict[str, dict[str, Draws]]) -> list[Json]:
    """Between methods that saw the same. The chance that any is significant by luck is under 5% for the report."""
    pairs: list[tuple[str, str]] = []
    for kind in SAW:
        names = [name for name, row in rows.items() if row["saw"] == kind]
        every = list(itertools.combinations(names, 2))
        pairs += every if len(names) <= MOST_METHODS_IN_PAIRS else every[: len(names) - 1]
    shared = {(first, second): [key for key in draws[first] if key in draws[second]] for first, second in pairs}
    comparisons = sum(map(len, shared.values()))

    def difference(first: str, second: str, keys: list[str]) -> Json:
        ranges = {key: draws[first][key].minus(draws[second][key], comparisons) for key in keys}
        return (
            {"method": first, "minus": second, "saw": rows[first]["saw"]}
            | {key: rows[first][key] - rows[second][key] for key in keys}
            | {"intervals": ranges, "significant": [key for key, (low, high) in ranges.items() if low * high > 0]}
        )

    return [difference(*pair, keys) for pair, keys in shared.items()]


def summary_of(reports: list[Json]) -> Json:
    """Of one run on each fold of people."""
    first, over_folds = reports[0], {}
    for name in first["results"]:
        if all(name in report["results"] for report in reports):
            rows = [report["results"][name] for report in reports]
            kind = GALLERY if any(row["saw"] == GALLERY for row in rows) else NOTHING
            over_folds[name] = {"saw": kind, "classifier": rows[0]["classifier"]} | folds.mean_and_deviation(rows)
    counts = {key: sum(report["data"][key] for report in reports) for key in ("people", "gallery_scans", "probes")}
    return {
        "data": first["data"] | counts | {"folds": len(reports)},
        "notes": list(dict.fromkeys(note for report in reports for note in report["notes"])),
        "run": {key: value for key, value in first["run"].items() if all(r["run"].get(key) == value for r in reports)},
        "results": {},
        "folds": over_folds,
        "differences": [],
        "conditions": {},
        "failed_scans": {key: cause for report in reports for key, cause in report["failed_scans"].items()},
        "references": first["references"],
    }
