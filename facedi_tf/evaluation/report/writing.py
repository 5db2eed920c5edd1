"""Writing a report's files. docs/workbench.md lists them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jinja2

from facedi_tf.corpora import Corpus, Split
from facedi_tf.corpora.protocol_files import LABELS
from facedi_tf.evaluation.report.charts import Chart, charts_of
from facedi_tf.evaluation.report.content import Json, content_of, summary_of
from facedi_tf.evaluation.report.misses import misses_of
from facedi_tf.evaluation.report.score_files import write_score_files
from facedi_tf.evaluation.report.tables import counts_of, tables_of, write_csv, write_table
from facedi_tf.evaluation.results import Results
from facedi_tf.files import replacing

_TITLES = {"at_the_bundles_threshold": "At the bundle's threshold", "rank_1_in_a_gallery": "Rank-1 in a gallery"}
_PAGES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
# What an earlier report in the same folder may have left, and this one may not write again.
_OPTIONAL = (
    *(f"tables/{name}.*" for name in ("by_*", "differences", "folds", "results")),
    *(f"figures/{name}.pdf" for name in ("cmc", "open_set", "roc", "det", "distributions", "learning")),
)


def write_report(folder: Path, corpus: Corpus, split: Split, results: Results) -> Json:
    results = replace(results, methods={name: scores.in_sets(split) for name, scores in results.methods.items()})
    report, charts = content_of(corpus, split, results), list(charts_of(results))
    write_score_files(folder / "scores", split, results.methods)
    results.save(folder, split.digest(corpus))
    _write_protocol(folder / "protocol.csv", split)
    misses, page = misses_of(corpus, split, results)
    write_csv(folder / "misses.csv", misses)
    # Faces are personal data, so they stay out of the report, in a file that only its owner can read.
    _write_text(folder / "failures.html", _PAGES.get_template("failures.html").render(page), private=True)
    return _write_pages(folder, report, charts, has_misses=len(misses) > 1)


def write_summary(folder: Path, reports: list[Json]) -> Json:
    """Of the runs in `folder`/fold_1, fold_2 and so on."""
    return _write_pages(folder, summary_of(reports), [], has_misses=False)


def _write_pages(folder: Path, report: Json, charts: list[Chart], has_misses: bool) -> Json:
    for stale in [path for pattern in _OPTIONAL for path in folder.glob(pattern)]:
        stale.unlink()
    tables = dict(tables_of(report))
    for name, table in tables.items():
        write_table(folder / "tables" / name, table)
    for chart in charts:
        with replacing(folder / "figures" / f"{chart.name}.pdf") as partial:
            partial.write_bytes(chart.pdf)
    _write_text(folder / "references.bib", "\n\n".join(report["references"].values()) + "\n")

    def title(key: str) -> str:
        return key if key in report["results"] else _TITLES.get(key, key.replace("_", " ").capitalize())

    more = {"tables": tables, "charts": charts, "has_misses": has_misses, "counts": counts_of(report["data"])}
    _write_text(folder / "report.html", _PAGES.get_template("report.html").render(report, title=title, **more))
    _write_text(folder / "report.json", json.dumps(report, indent=2))  # last, as it says that a run has finished
    return report


def _write_protocol(path: Path, split: Split) -> None:
    if split.pairs:
        with replacing(path) as partial:
            shutil.copyfile(split.pairs.source, partial)
        return
    roles = {"train": split.training, "gallery": split.gallery, "probe": split.probes}
    labels = [kind for kind in LABELS if kind in split.labels]
    rows = [[f"./{r.key}", role, *(split.label(r, k) for k in labels)] for role, side in roles.items() for r in side]
    write_csv(path, [["path", "role", *labels], *rows])


def _write_text(path: Path, text: str, private: bool = False) -> None:
    with replacing(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_text(text, "utf-8", "replace")
