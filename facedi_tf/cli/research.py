"""The commands that work on datasets."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from facedi_tf.cli import options
from facedi_tf.cli.batch import show
from facedi_tf.cli.console import Exit, prepare_for_training
from facedi_tf.cli.options import chosen_model
from facedi_tf.corpora import open_corpus, select
from facedi_tf.errors import FacediError
from facedi_tf.recognition import Recognizer


def register(commands: options.Commands) -> None:
    command = commands.add(
        "evaluate", evaluate, "test a model on a dataset, and set its threshold", options.dataset, options.model
    )
    command.add_argument("--protocol", action="append", help="a name, open_set or a CSV file; may be repeated")
    command.add_argument("--output", type=Path, default=Path("runs/evaluate"), help="default: runs/evaluate")
    command.add_argument(
        "--calibrate",
        type=float,
        metavar="RATE",
        help="write <output>/bundle with a threshold for this false-match rate",
    )
    command.add_argument("--face-model", default="procedural", help="for the synthetic dataset")
    commands.add("check-dataset", check_dataset, "read a dataset and report what looks wrong", options.dataset)
    command = commands.add("tables", tables, "run the papers' tables, beside the published figures")
    for name in ("frgc", "bosphorus", "eurecom"):
        command.add_argument(f"--{name}", type=Path, metavar="FOLDER")
    command.add_argument("--recipe", default="thesis", help="thesis, or quick for a trial")
    command.add_argument("--only", nargs="+", metavar="TABLE", help="such as 6.2 IV depth stretch")
    command.add_argument("--output", type=Path, default=Path("runs/tables"), help="default: runs/tables")


def evaluate(arguments: Namespace) -> int:
    from facedi_tf.evaluation.bundles import evaluate_bundle
    from facedi_tf.evaluation.report import as_lines, write_report
    from facedi_tf.evaluation.scores import Scores
    from facedi_tf.evaluation.thresholds import calibrate

    if arguments.calibrate is not None and arguments.server:
        raise FacediError("--calibrate writes a bundle, so it needs --model and not --server")
    corpus = open_corpus(arguments.dataset, arguments.folder, arguments.face_model)
    splits = [select(corpus, name) for name in arguments.protocol or [None]]
    recognizer = chosen_model(arguments) or Recognizer.load()
    scores: list[Scores] = []
    for split in splits:
        folder = arguments.output / re.sub(r"\W+", "_", split.name) if len(splits) > 1 else arguments.output
        results = evaluate_bundle(recognizer, corpus, split)
        report = write_report(folder, corpus, split, results)
        show(arguments, report, *as_lines(report), f"Report: {folder / 'report.html'}")
        scores += results.methods.values()

    if arguments.calibrate is not None:
        calibration, check = calibrate(scores, arguments.calibrate)
        replace(recognizer.bundle, calibration=calibration).save(
            arguments.output / "bundle", recognizer.bundle.weights()
        )
        threshold, false_matches, true_accepts = check.values()
        rates = f"{false_matches:.3%} false matches and {true_accepts:.1%} true accepts"
        summary = f"Threshold {threshold:.3f}; on people who did not set it, {rates}"
        show(arguments, check, summary, f"Bundle: {arguments.output / 'bundle'}")
    return Exit.OK


def check_dataset(arguments: Namespace) -> int:
    from facedi_tf.evaluation import dataset_check

    findings = dataset_check.check(open_corpus(arguments.dataset, arguments.folder))
    lines = [f"{name}: {value}" for name, value in findings["facts"].items()]
    lines += [f"problem: {problem}" for problem in findings["problems"]] or ["No problems found."]
    show(arguments, findings, *lines)
    return Exit.NO if findings["problems"] else Exit.OK


def tables(arguments: Namespace) -> int:
    folders = {name: vars(arguments)[name] for name in ("frgc", "bosphorus", "eurecom") if vars(arguments)[name]}
    if not folders.keys() - {"frgc"}:
        raise FacediError("the tables are measured on --eurecom or --bosphorus; give at least one")

    prepare_for_training()
    from facedi_tf.training.tables import Workbench

    for table, lines in Workbench(folders, arguments.recipe, arguments.output).write(arguments.only):
        show(arguments, table, *lines)
    return Exit.OK
