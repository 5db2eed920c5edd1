"""The commands that work on datasets."""

import logging
import re
import runpy
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from facedi_tf.bundles import CABNETS, Bundle
from facedi_tf.bundles.bundle import fingerprint_in
from facedi_tf.bundles.calibration import check_rate
from facedi_tf.cli import options
from facedi_tf.cli.batch import show
from facedi_tf.cli.console import Exit, prepare_for_training
from facedi_tf.cli.options import chosen_model
from facedi_tf.corpora import Corpus, Split, open_corpus, select
from facedi_tf.errors import FacediError
from facedi_tf.recognition import Recognizer

_PROTOCOL = "a name, or a CSV file of roles or of pairs; perhaps with +open_set or +sets"


def register(commands: options.Commands) -> None:
    command = commands.add(
        "evaluate", evaluate, "test a model on a dataset, and set its threshold", options.dataset, options.model
    )
    command.add_argument("--protocol", action="append", help=f"{_PROTOCOL}; may be repeated")
    command.add_argument(
        "--calibrate",
        type=float,
        metavar="RATE",
        help="write <output>/bundle with a threshold for this false-match rate",
    )
    _add_output_and_faces(command, "evaluate")

    command = commands.add("compare", compare, "test several methods on one dataset, in one report", options.dataset)
    command.add_argument(
        "--model",
        action="append",
        required=True,
        metavar="[NAME=]METHOD",
        help="a bundle, a finished run, a file of embeddings or scores, or file.py:function; may be repeated",
    )
    command.add_argument("--protocol", action="append", help=_PROTOCOL)
    command.add_argument(
        "--saw-gallery",
        action="append",
        default=[],
        metavar="NAME",
        help="a function or file whose method learned from the tested people; may be repeated",
    )
    _add_output_and_faces(command, "compare")

    command = commands.add("pretrain", pretrain, "rebuild the pretrained CABNets from rendered people")
    _add_output_and_faces(command, "pretrain", "ict+makehuman")
    commands.add("check-dataset", check_dataset, "read a dataset and report what looks wrong", options.dataset)
    command = commands.add("tables", tables, "run the papers' tables, beside the published figures")
    for name in ("frgc", "bosphorus", "eurecom"):
        command.add_argument(f"--{name}", type=Path, metavar="FOLDER")
    command.add_argument("--recipe", default="thesis", help="thesis, or quick for a trial")
    command.add_argument("--only", nargs="+", metavar="TABLE", help="such as 6.2 IV depth stretch")
    command.add_argument("--output", type=Path, default=Path("runs/tables"), help="default: runs/tables")


def _add_output_and_faces(command: options.Parser, name: str, face_model: str = "procedural") -> None:
    command.add_argument("--output", type=Path, default=Path("runs", name), help=f"default: runs/{name}")
    command.add_argument("--face-model", default=face_model, help=f"for synthetic people (default: {face_model})")


def evaluate(arguments: Namespace) -> int:
    from facedi_tf.evaluation import thresholds
    from facedi_tf.evaluation.bundles import embed_with, results_of
    from facedi_tf.evaluation.report import write_report

    corpus = open_corpus(arguments.dataset, arguments.folder, arguments.face_model)
    splits = [select(corpus, name) for name in dict.fromkeys(arguments.protocol or [None])]
    recognizer, output = chosen_model(arguments) or Recognizer.load(), arguments.output
    bundle, check = recognizer.bundle, None
    if arguments.calibrate is not None:
        _check_calibration(arguments, bundle, corpus, splits)
    parts = [embed_with(recognizer, corpus, split) for split in splits]
    if arguments.calibrate is not None:
        calibration, check = thresholds.calibrate(parts, arguments.calibrate)
        bundle = replace(bundle, calibration=calibration).copy_to(output / "bundle")

    for part in parts:
        folder = output / re.sub(r"\W+", "_", part.split.name) if len(parts) > 1 else output
        results = results_of(bundle, corpus, part)
        if check:
            results.facts["calibration"] = check
            results.notes.append("These people set the threshold, so their false matches at it are not a test of it.")
        _show_report(arguments, write_report(folder, corpus, part.split, results), folder)
    if check:
        show(arguments, check, *thresholds.describe(check), f"Bundle: {output / 'bundle'}")
    return Exit.OK


def _check_calibration(arguments: Namespace, bundle: Bundle, corpus: Corpus, splits: list[Split]) -> None:
    from facedi_tf.evaluation.leaks import refuse_trained_people

    if arguments.server:
        raise FacediError("--calibrate writes a bundle, so it needs --model and not --server")
    check_rate(arguments.calibrate)
    # A new bundle/ would also hide a bundle or an export that lies in the folder itself.
    for folder in (arguments.output / "bundle", arguments.output):
        if fingerprint_in(folder) not in (None, bundle.fingerprint):
            raise FacediError(f"{folder}: holds another model; calibrate that with --model, or choose another --output")
    for split in splits:
        refuse_trained_people(bundle, corpus, split)


def _show_report(arguments: Namespace, report: dict[str, Any], folder: Path) -> None:
    from facedi_tf.evaluation.report import as_lines

    show(arguments, report, *as_lines(report), f"Report: {folder / 'report.html'}")


def compare(arguments: Namespace) -> int:
    from facedi_tf import evaluation

    protocol, *others = arguments.protocol or [None]
    if others:
        raise FacediError("a comparison has one --protocol")
    methods = {}
    for given in arguments.model:
        name, _, method = given.partition("=") if "=" in given and not Path(given).exists() else (given, "", given)
        if name in methods:
            raise FacediError(f"two methods are named {name!r}; name them, as in --model NAME={method}")
        methods[name] = _function(method) if ".py:" in method else method
    choices = {name: vars(arguments)[name] for name in ("output", "dataset", "face_model", "saw_gallery")}
    report = evaluation.compare(methods, arguments.folder, protocol=protocol, **choices)
    _show_report(arguments, report, arguments.output)
    return Exit.OK


def _function(method: str) -> Any:
    """As `python file.py` would, it can import the files beside it."""
    file, _, name = method.rpartition(":")
    sys.path.insert(0, str(Path(file).resolve().parent))
    if not callable(function := runpy.run_path(file).get(name)):
        raise FacediError(f"{file}: has no function {name!r}")
    return function


def pretrain(arguments: Namespace) -> int:
    _prepare()
    from facedi_tf.training.config import Config
    from facedi_tf.training.run import train_and_evaluate

    for model in CABNETS:
        folder, shared = (
            arguments.output / model,
            {"face_model": arguments.face_model, "cache_dir": arguments.output / "cache"},
        )
        if report := train_and_evaluate(Config("feature_extraction", model, folder, "shipped", **shared)):
            _show_report(arguments, report, folder)
    return Exit.OK


def _prepare() -> None:
    prepare_for_training()
    logging.disable(logging.WARNING)  # TFDS warns of its own deprecated calls


def check_dataset(arguments: Namespace) -> int:
    from facedi_tf.evaluation import dataset_check

    findings = dataset_check.check(open_corpus(arguments.dataset, arguments.folder))
    lines = [f"{name}: {value}" for name, value in findings["facts"].items()]
    lines += dataset_check.file_lines(findings["files"])
    lines += [f"problem: {problem}" for problem in findings["problems"]] or ["No problems found."]
    show(arguments, findings, *lines)
    return Exit.NO if findings["problems"] else Exit.OK


def tables(arguments: Namespace) -> int:
    folders = {name: vars(arguments)[name] for name in ("frgc", "bosphorus", "eurecom") if vars(arguments)[name]}
    if not folders.keys() - {"frgc"}:
        raise FacediError("the tables are measured on --eurecom or --bosphorus; give at least one")

    _prepare()
    from facedi_tf.training.tables import Workbench

    for table, lines in Workbench(folders, arguments.recipe, arguments.output).write(arguments.only):
        show(arguments, table, *lines)
    return Exit.OK
