"""Every method on RAP3DF's development half: `python -m benchmarks.rap3df_table RAP3DF ICT OUTPUT`."""

import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.embedding import untrained_thesis
from benchmarks.open3d_icp import icp_scores
from benchmarks.timing import race
from facedi_tf import Recognizer
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.corpora import open_corpus, select
from facedi_tf.descriptors.second_paper import second_paper_features
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.models.thesis import Architecture
from facedi_tf.preprocessing import Preprocessing, depth_images
from facedi_tf.recognition.thesis_model import thesis_face
from facedi_tf.training.config import RECIPES, Config
from facedi_tf.training.run import train_and_evaluate

FOLDER, FACE_MODEL, OUTPUT = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
PROTOCOLS = ("near_development", "far_development")
RUNS = {
    "CABNet-C, fine-tuned": ("classification", "cabnet_c"),
    "CABNet-C features": ("feature_extraction", "cabnet_c"),
    "CABNet-FE features": ("feature_extraction", "cabnet_fe"),
    "SVM": ("classification", "svm"),
}
corpus = open_corpus("rap3df", FOLDER)


def report(mode: str, model: str, protocol: str, correct_pose: bool) -> dict:
    folder = OUTPUT / f"{mode}-{model}-{protocol}-{correct_pose}"
    if not (folder / "report.json").exists():
        data = {"face_model": FACE_MODEL, "eval_dataset": "rap3df", "eval_manual_dir": FOLDER, "protocol": protocol}
        preprocessing = Preprocessing(correct_pose=correct_pose)
        train_and_evaluate(
            Config(mode, model, folder, **data, preprocessing=preprocessing, cache_dir=OUTPUT / "cache"), False
        )
    return json.loads((folder / "report.json").read_text())


@cache
def network_cost(model: str, descriptor: str) -> np.ndarray:
    """Milliseconds on LiteRT, and megabytes."""
    tflite = untrained_thesis(Architecture(model, RECIPES["quick"].width), [descriptor]).tflite
    forward = partial(LiteModel(tflite), "embed_image", depth_image=np.zeros((100, 100), np.float32))
    return np.array([race({"": forward})[""], len(tflite) / 1e6])


@cache
def preprocessing_cost(model: str) -> float:
    scan = corpus.read(select(corpus, PROTOCOLS[0]).gallery[0]).scan
    finish = (lambda face: second_paper_features(face, face)) if model == "svm" else depth_images
    return race({"": lambda: finish(thesis_face(scan, Preprocessing()))})[""]


def cells(figures: dict) -> str:
    return f"{100 * figures['rank_1']:.0f} / {100 * figures['eer']:.0f}"


def rows() -> Iterator[list[str]]:
    recognizer, splits = Recognizer.load(), [select(corpus, name) for name in PROTOCOLS]
    ours = [cells(metrics.summary(evaluate_bundle(recognizer, corpus, split).methods["compact"])) for split in splits]
    milliseconds = race({"": partial(recognizer.embed, corpus.read(splits[0].gallery[0]).scan)})[""]
    yield [
        "**Compact model**",
        "",
        ours[0],
        "",
        ours[1],
        f"{milliseconds:.0f}",
        f"{len(recognizer.bundle.tflite) / 1e6:.1f}",
    ]
    (near, milliseconds), (far, _) = (icp_scores(corpus, split) for split in splits)
    yield [
        "Open3D ICP",
        "",
        cells(metrics.summary(near)),
        "",
        cells(metrics.summary(far)),
        f"{milliseconds:.0f}",
        "none",
    ]

    for title, (mode, model) in RUNS.items():
        reports = [
            report(mode, model, protocol, correct_pose) for protocol in PROTOCOLS for correct_pose in (False, True)
        ]
        print(f"{title}: trained for {reports[0]['run'].get('training_seconds', 0)} s", file=sys.stderr)
        for method in reports[0]["results"]:
            if model == "svm":
                run = reports[0]["run"]
                costs = [
                    [run["svm_milliseconds_a_probe"][name], run["svm_megabytes"][name]] for name in method.split(" + ")
                ]
            elif "flattened" not in method:
                costs = [network_cost(model, name) for name in method.removesuffix(" (cosine)").split(" + ")]
            elif model == "cabnet_fe":
                costs = [[0, 0]]
            else:
                continue
            milliseconds, megabytes = np.sum(costs, axis=0)
            figures = [cells(each["results"][method]) for each in reports]
            name = method if "flattened" in method else f"{title}: {method}"
            yield [name, *figures, f"{preprocessing_cost(model) + milliseconds:.0f}", f"{megabytes:.1f}"]


print("| Method | near | near, posed | far | far, posed | ms a probe | MB |\n" + "|---" * 7 + "|")
for row in rows():
    print(f"| {' | '.join(row)} |", flush=True)
