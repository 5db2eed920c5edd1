"""The main methods on RAP3DF's development half: `python -m benchmarks.rap3df_table RAP3DF OUTPUT`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.open3d_icp import icp_scores
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import compare
from facedi_tf.evaluation.report import Results, write_report
from facedi_tf.evaluation.report.tables import Figure
from facedi_tf.training.config import Config
from facedi_tf.training.run import train_and_evaluate

FOLDER, OUTPUT = map(Path, sys.argv[1:3])
PROTOCOLS = ("near_development", "far_development")
FUSED = "depth + 3dlbp + sigmoid"
DESCRIPTORS = ("depth", "3dlbp", "sigmoid")


def methods(protocol: str) -> Iterator[tuple[str, Any]]:
    """Finished runs are reused."""

    def run(name: str, **flags: Any) -> Path:
        if not ((folder := OUTPUT / protocol / name) / "report.json").exists():
            data = {"dataset": "rap3df", "manual_dir": FOLDER, "protocol": protocol, "cache_dir": OUTPUT / "cache"}
            train_and_evaluate(Config.from_flags(**data, **flags, output_dir=folder), with_bundle=False)
        return folder

    if not ((icp := OUTPUT / protocol / "icp") / "report.json").exists():
        corpus = open_corpus("rap3df", FOLDER)
        split = select(corpus, protocol)
        write_report(icp, corpus, split, Results({"icp": icp_scores(corpus, split)[0]}))
    features, classifier = run("features", mode="feature_extraction"), run("classifier", mode="classification")
    yield "Compact model", "pretrained"
    yield "CABNet-FE, `feature_extraction`", features
    yield "CABNet-C, `classification`", classifier
    yield "Open3D ICP", icp
    yield "SVM, 3DLBP + ACDN+P, with `--correct_pose`", run("svm", model="svm", correct_pose=True)
    yield "CABNet-C before fine-tuning", f"{classifier}#{FUSED} (before fine-tuning)"
    yield from ((f"CABNet-FE on {name} alone", f"{features}#{name}") for name in DESCRIPTORS)
    yield "The depth image with no network", f"{features}#depth (flattened, no network)"


def cell(figures: dict[str, Any]) -> str:
    rank_1 = Figure(figures["rank_1"], figures["intervals"]["rank_1"])
    eer = "" if figures["eer"] is None else f"{100 * figures['eer']:.1f}"  # an SVM has no embedding to verify with
    return f"{rank_1.text} ({rank_1.range}) | {eer}"


reports = [
    compare(dict(methods(name)), FOLDER, dataset="rap3df", protocol=name, output=OUTPUT / name / "compared")
    for name in PROTOCOLS
]
print("| Method | near: rank-1 | EER | far: rank-1 | EER |\n" + "|---" * 5 + "|")
for method in reports[0]["results"]:
    print(f"| {method} | {' | '.join(cell(report['results'][method]) for report in reports)} |")
