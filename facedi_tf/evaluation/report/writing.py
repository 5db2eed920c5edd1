"""Putting a report together. docs/workbench.md lists its files."""

import itertools
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from facedi_tf.corpora import Corpus, Split
from facedi_tf.evaluation import intervals, metrics
from facedi_tf.evaluation.embedding import in_parallel
from facedi_tf.evaluation.report import breakdown
from facedi_tf.evaluation.report.charts import charts_of
from facedi_tf.evaluation.report.portraits import portrait
from facedi_tf.evaluation.report.score_files import write_score_files
from facedi_tf.evaluation.report.tables import Figure, tables_of, write_csv, write_table
from facedi_tf.evaluation.results import Results
from facedi_tf.files import replacing

Json = dict[str, Any]
_MOST_METHODS_IN_PAIRS = 5  # more are each set against the first
_MOST_PICTURES, _MOST_SHOWN_MISSES = 1000, 500  # misses.csv has them all
_TITLES = {"at_the_bundles_threshold": "At the bundle's threshold", "rank_1_in_a_gallery": "Rank-1 in a gallery"}
_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)


def write_report(folder: Path, corpus: Corpus, split: Split, results: Results) -> Json:
    results = replace(results, methods={name: scores.in_sets(split) for name, scores in results.methods.items()})
    report = _figures(corpus, split, results)
    tables, charts = dict(tables_of(report)), list(charts_of(results))
    for stale in (
        *folder.glob("tables/by_*.*"),
        *folder.glob("tables/differences.*"),
        *folder.glob("figures/learning.pdf"),
    ):
        stale.unlink()
    for name, table in tables.items():
        write_table(folder / "tables" / name, table)
    for chart in charts:
        with replacing(folder / "figures" / f"{chart.name}.pdf") as partial:
            partial.write_bytes(chart.pdf)
    write_score_files(folder / "scores", split, results.methods)
    results.save(folder, split.digest(corpus))
    roles = [[f"./{r.key}", role] for role, side in (("gallery", split.gallery), ("probe", split.probes)) for r in side]
    write_csv(folder / "protocol.csv", [["path", "role"], *roles])
    missed = _write_misses(folder, corpus, split, results)

    def title(key: str) -> str:
        return key if key in results.methods else _TITLES.get(key, key.replace("_", " ").capitalize())

    page = _PAGES.get_template("report.html").render(report, tables=tables, charts=charts, missed=missed, title=title)
    _write_text(folder / "report.html", page)
    _write_text(folder / "report.json", json.dumps(report, indent=2))  # last, as it says that a run has finished
    return report


def _figures(corpus: Corpus, split: Split, results: Results) -> Json:
    figures = {name: metrics.summary(scores) for name, scores in results.methods.items()}
    draws = {
        name: {key: each for key, each in intervals.resample(scores).items() if figures[name][key] is not None}
        for name, scores in results.methods.items()
    }
    for name in figures:
        figures[name]["intervals"] = {key: each.interval for key, each in draws[name].items()}

    def difference(first: str, second: str) -> Json:
        shared = [key for key in draws[first] if key in draws[second]]
        return (
            {"method": first, "minus": second}
            | {key: figures[first][key] - figures[second][key] for key in shared}
            | {"intervals": {key: draws[first][key].minus(draws[second][key]).interval for key in shared}}
        )

    pairs = list(itertools.combinations(figures, 2))
    return {
        "data": {
            "dataset": corpus.name,
            "source": corpus.source,
            "synthetic": corpus.synthetic,
            "is_published_set": corpus.is_published_set,
            "protocol": split.name,
            "description": split.description,
            "people": len(split.people),
            "gallery_scans": len(split.gallery),
            "probes": len(split.probe_sets),
        },
        "notes": results.notes,
        "run": results.facts,
        "results": figures,
        "differences": [
            difference(*pair)
            for pair in (pairs if len(figures) <= _MOST_METHODS_IN_PAIRS else pairs[: len(figures) - 1])
        ],
        "conditions": breakdown.conditions(split, results),
        "failed_scans": results.failures,
        "learning_curves": results.histories,
    }


def _write_misses(folder: Path, corpus: Corpus, split: Split, results: Results) -> int:
    """Faces are personal data, so they stay out of the report, in a file that only its owner can read."""
    missed = {name: list(breakdown.misses(split, scores)) for name, scores in results.methods.items()}
    rows: list[list[Any]] = [
        ["method", "probe", "person", "rank", "own score", "taken for", "their scan", "their score"]
    ]
    for name, misses in missed.items():
        for key, frames, rank, own, rival in misses:
            other = [rival.scan.subject, rival.scan.key, rival.score] if rival else []
            rows.append(
                [name, key, frames[0].subject, *([int(rank), own.score] if rank < math.inf else ["", ""]), *other]
            )
    write_csv(folder / "misses.csv", rows)

    shown = {name: misses[:_MOST_SHOWN_MISSES] for name, misses in missed.items()}
    scans = dict.fromkeys(
        scan
        for miss in itertools.chain(*shown.values())
        for scan in (miss.frames[0], miss.own.scan, *([miss.taken_for.scan] if miss.taken_for else []))
    )
    records = list(scans)[:_MOST_PICTURES]
    drawn = in_parallel(lambda record: portrait(corpus.read(record).scan), records, "drawing misses")
    pictures = {record.key: picture for record, picture in zip(records, drawn, strict=True) if isinstance(picture, str)}
    page = _PAGES.get_template("failures.html").render(
        source=corpus.source,
        missed=missed,
        shown=shown,
        pictures=pictures,
        numbers={key: number for number, key in enumerate(pictures)},
        causes=results.failures,
        angles=results.angles,
        infinity=math.inf,
    )
    _write_text(folder / "failures.html", page, private=True)
    return len(rows) - 1


def _write_text(path: Path, text: str, private: bool = False) -> None:
    with replacing(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_text(text, "utf-8", "replace")


def as_lines(report: Json) -> list[str]:
    def shown(row: Json, key: str, signed: bool = False) -> str:
        figure = Figure(row.get(key), row["intervals"].get(key), signed)
        return f"{f'{figure.text:>5} ({figure.range})' if figure.text else '    -':21}"

    data, results = report["data"], report["results"]
    rates = [
        rate
        for rate in metrics.FALSE_ACCEPT_RATES
        if any(row[f"tar_at_far_{rate}"] is not None for row in results.values())
    ]
    columns = {"rank_1": "rank-1", "eer": "EER"} | {
        f"tar_at_far_{r}": f"true accepts at {100 * r:g}% false" for r in rates[-1:]
    }
    rows = [(name, row, False) for name, row in results.items()]
    if len(results) <= _MOST_METHODS_IN_PAIRS:
        rows += [(f"{row['method']} minus {row['minus']}", row, True) for row in report["differences"]]
    heading = "% (95% interval)"
    width = max(len(heading), *(len(name) for name, *_ in rows))
    lines = [f"{data['source']}, protocol {data['protocol']}: {data['people']} people, {data['probes']} probes"]
    lines.append(f"{heading:{width}}  {' '.join(f'{title:21}' for title in columns.values())}".rstrip())
    lines += [
        f"{name:{width}}  {' '.join(shown(row, key, sign) for key in columns)}".rstrip() for name, row, sign in rows
    ]
    if (rates := report["run"].get("at_the_bundles_threshold")) and "enrolled_probes_named_rightly" in rates:
        strangers = f", and names {rates['strangers_named']:.1%} of strangers'" if "strangers_named" in rates else ""
        lines.append(
            f"A gallery names {rates['enrolled_probes_named_rightly']:.1%} of its people's probes rightly{strangers}."
        )
    if failed := list(report["failed_scans"].values()):
        lines.append(f"{len(failed)} scans failed; those that are probes count as misses:")
        lines += [f"  {cause}" for cause in failed[:5]] + ["  (the report lists the rest)"] * (len(failed) > 5)
    if data["synthetic"]:
        lines.append("The data is synthetic: these figures say nothing about real faces.")
    return lines + report["notes"]
