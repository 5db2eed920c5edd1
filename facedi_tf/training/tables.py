"""The papers' tables, measured. `tables.json` holds each one's runs and published figures."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from facedi_tf.corpora import open_corpus, select
from facedi_tf.descriptors import CHANNELS
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.report import write_report
from facedi_tf.evaluation.report.tables import Figure, Row, Table, write_table
from facedi_tf.recognition import Recognizer
from facedi_tf.training import svm
from facedi_tf.training.cabnet.methods import method_names
from facedi_tf.training.cache import code_in, digest
from facedi_tf.training.config import DESCRIPTORS, FROM_NOTHING, Config
from facedi_tf.training.run import train_and_evaluate

Json = dict[str, Any]
TABLES: Json = json.loads(files(__package__).joinpath("tables.json").read_bytes())
_OURS = {"label": "facedi's compact model", "method": "compact"}


class Workbench:
    """`folders` maps dataset names to their folders. Without FRGC, pretraining is on synthetic faces."""

    def __init__(self, folders: dict[str, Path], recipe: str, output: Path) -> None:
        self.folders, self.recipe, self.output = folders, recipe, output
        self.corpora = {name: open_corpus(name, folder) for name, folder in folders.items()}
        self.fingerprints = {name: corpus.fingerprint() for name, corpus in self.corpora.items()}
        self.pretraining = "frgc" if "frgc" in folders else "synthetic"
        self.recognizer = Recognizer.load()

    def write(self, only: list[str] | None) -> Iterator[tuple[Json, list[str]]]:
        """Yields each table as it finishes, with its Markdown, and keeps `tables.md` and `tables.json` up to date."""
        possible = [name for name, table in TABLES.items() if table["dataset"] in self.folders]
        if unknown := set(only or []) - set(possible):
            raise FacediError(f"no table {min(unknown)} for these datasets; choose from {', '.join(possible)}")
        for name in only or possible:
            check_table(name, TABLES[name])
        tables = []
        for name in only or possible:
            tables.append(self._measure(name))
            (self.output / "tables.json").write_text(json.dumps(tables, indent=2), "utf-8")
            markdown = "\n".join(line for table in tables for line in _markdown(table))
            (self.output / "tables.md").write_text(markdown, "utf-8")
            write_table(self.output / "tables" / name, _for_a_paper(tables[-1]))
            yield tables[-1], _markdown(tables[-1])

    def _measure(self, name: str) -> Json:
        table = TABLES[name]
        corpus, columns, rows = self.corpora[table["dataset"]], table["columns"], []
        for row in [*table["rows"], _OURS]:
            measured = []
            for column in columns:
                run = None if row is _OURS else table["run"] | row.get("run", {})
                figures = self._report(table["dataset"], column["protocol"], run)["results"].get(row["method"])
                measured.append(figures and round(100 * figures[column.get("figure", "rank_1")], 2))
            published = row.get("published") if corpus.is_published_set else None
            rows.append({"label": row.get("label", row["method"]), "measured": measured, "published": published})
        headings = [f"{column['title']}, {len(select(corpus, column['protocol']).probes)} probes" for column in columns]
        comparison = (
            "Published figures are in brackets."
            if corpus.is_published_set
            else "This is not the whole published dataset, so no published figures are shown."
        )
        pretrained = table["run"]["model"] != "svm" and table["run"].get("epochs") != 0
        note = (
            f"Percent, on {corpus.source}. {comparison}"
            + f" Recipe {self.recipe}, pretrained on {self.pretraining}." * pretrained
        )
        return {"table": name, "title": table["title"], "note": note, "columns": headings, "rows": rows}

    def _report(self, dataset: str, protocol: str, run: Json | None) -> Json:
        """A finished run is read back. Unfinished ones share a cache, so each network is pretrained once."""
        model = run["model"] if run else "compact"
        inputs = (
            run,
            self.recipe,
            code_in("."),
            self.recognizer.bundle.fingerprint,
            self.fingerprints[dataset],
            self.fingerprints.get("frgc"),
        )
        folder = self.output / f"{dataset}-{protocol}-{model}-{digest(*inputs)[:8]}"
        if (folder / "report.json").exists():
            return json.loads((folder / "report.json").read_bytes())
        corpus = self.corpora[dataset]
        if run is None:
            split = select(corpus, protocol)
            return write_report(folder, corpus, split, evaluate_bundle(self.recognizer, corpus, split))

        return train_and_evaluate(self._config(run, dataset, protocol, folder), with_bundle=False) or {}

    def _config(self, run: Json, dataset: str, protocol: str, folder: Path) -> Config:
        flags: Json = run | {"protocol": protocol, "output_dir": folder, "cache_dir": self.output / "cache"}
        if run["model"] == "svm":
            return Config(**flags, dataset=dataset, manual_dir=self.folders[dataset])
        needs_colour = [dataset] + [self.pretraining] * (run["mode"] == "feature_extraction")
        has_colour = all(
            name in self.corpora and any(r.colour for r in self.corpora[name].records) for name in needs_colour
        )
        flags["descriptors"] = tuple(run.get("descriptors", [*CHANNELS] + ["rgb"] * has_colour))
        return Config(
            **flags,
            recipe=self.recipe,
            init=FROM_NOTHING,  # a quick trial still follows the thesis's steps
            correct_pose=False,
            dataset=self.pretraining,
            manual_dir=self.folders.get("frgc"),
            eval_dataset=dataset,
            eval_manual_dir=self.folders[dataset],
        )


def check_table(name: str, table: Json) -> None:
    """Before any training, so that "not run" only ever means that the dataset has no colour images."""
    for row in table["rows"]:
        run = table["run"] | row.get("run", {})
        config = Config.from_flags(**run)
        known = (
            svm.method_names()
            if config.model == "svm"
            else method_names(config.descriptors or DESCRIPTORS, config.mode)
        )
        if row["method"] not in known:
            raise FacediError(f"table {name} has no method {row['method']!r}; choose from {', '.join(sorted(known))}")


def _for_a_paper(table: Json) -> Table:
    rows = []
    for row in table["rows"]:
        for suffix, figures in (("", row["measured"]), (", published", row["published"])):
            if figures:
                rows.append(Row(row["label"] + suffix, [Figure(figure and figure / 100) for figure in figures]))
    return Table(table["title"], "Method", table["columns"], rows)


def _markdown(table: Json) -> list[str]:
    def cell(measured: float | None, published: float | None) -> str:
        return ("not run" if measured is None else f"{measured:.1f}") + (
            "" if published is None else f" ({published:.1f})"
        )

    lines = [f"## Table {table['table']}: {table['title']}", "", f"| Method | {' | '.join(table['columns'])} |"]
    lines.append("|---" * (len(table["columns"]) + 1) + "|")
    for row in table["rows"]:
        cells = map(cell, row["measured"], row["published"] or [None] * len(row["measured"]), strict=False)
        lines.append(f"| {row['label']} | {' | '.join(cells)} |")
    return [*lines, "", table["note"], ""]
