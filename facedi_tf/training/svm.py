"""The second paper: an SVM for each hand-crafted feature, and weighted fusion of their probabilities."""

import pickle
import time
from dataclasses import dataclass, replace

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from tqdm import tqdm

from facedi_tf.corpora import Record
from facedi_tf.descriptors.second_paper import second_paper_features
from facedi_tf.evaluation.report import Results
from facedi_tf.evaluation.scores import Scores, weighted_sum
from facedi_tf.preprocessing import Preprocessing, symmetric_fill
from facedi_tf.preprocessing.depth_image import AUGMENTATIONS
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.training.cache import code_in
from facedi_tf.training.data import Mapped
from facedi_tf.training.examples import Example, scan_of
from facedi_tf.training.experiment import Experiment


@dataclass(frozen=True, kw_only=True)
class Recipe:
    penalty: float  # C
    gamma: float
    folds: int  # for calibrating probabilities
    fusions: dict[tuple[str, ...], tuple[float, ...]]


RECIPE = Recipe(
    penalty=100, gamma=1e-3, folds=3, fusions={("3dlbp", "acdn+p"): (0.9, 0.1), ("3dlbp", "haog"): (0.8, 0.2)}
)


def feature_sizes() -> dict[str, int]:
    cloud = np.random.default_rng(0).uniform(-50, 50, (500, 3))
    return {name: len(vector) for name, vector in second_paper_features(cloud, cloud).items()}


def method_names() -> set[str]:
    return {*feature_sizes(), *map(" + ".join, RECIPE.fusions)}


def run_svm(experiment: Experiment) -> Results:
    split, sizes = experiment.split, feature_sizes()
    # With one scan a person there is nothing to calibrate probabilities on, so the gallery is augmented.
    gallery = _features(experiment, split.gallery, sum(sizes.values()), len(AUGMENTATIONS))
    probes = _features(experiment, split.probes, sum(sizes.values()), 1)
    vectors, labels = gallery.for_training(split.people)

    results = Results(failures=gallery.failures | probes.failures, citations=["cardia_marana"])
    alone, megabytes, milliseconds = {}, {}, {}
    for name, stop in tqdm(zip(sizes, np.cumsum(list(sizes.values())), strict=True), "SVMs", len(sizes), unit="SVM"):
        columns = slice(stop - sizes[name], stop)
        svm = CalibratedClassifierCV(SVC(C=RECIPE.penalty, gamma=RECIPE.gamma), cv=RECIPE.folds, ensemble=False)
        model = make_pipeline(MinMaxScaler((-1, 1)), svm).fit(vectors[:, columns], labels)
        matrix, start = np.full((len(split.probes), len(split.people)), -np.inf), time.perf_counter()
        matrix[:, model.classes_] = model.predict_proba(probes.values[:, 0, columns])
        matrix[~probes.usable] = -np.inf
        milliseconds[name] = 1000 * (time.perf_counter() - start) / len(matrix)
        megabytes[name] = len(pickle.dumps(model)) / 1e6
        alone[name] = Scores.of_classifier(matrix, split)
    fused = {" + ".join(names): weighted_sum([alone[n] for n in names], w) for names, w in RECIPE.fusions.items()}
    results.methods = {**fused, **alone}
    results.facts["pose_correction"] = bool(experiment.config.correct_pose)
    results.facts |= {"svm_megabytes": megabytes, "svm_milliseconds_a_probe": milliseconds}
    return results


def _features(experiment: Experiment, records: list[Record], size: int, copies: int) -> Mapped:
    settings = Preprocessing(correct_pose=bool(experiment.config.correct_pose))

    def features(example: Example) -> np.ndarray:
        cropped = thesis_face(scan_of(example), replace(settings, fill=False))
        filled = symmetric_fill(cropped) if settings.fills(len(cropped)) else cropped
        turned = (second_paper_features(filled @ turn.T, cropped @ turn.T) for turn in AUGMENTATIONS[:copies])
        return np.array([np.concatenate(list(vectors.values())) for vectors in turned])

    like = np.zeros((copies, size), np.float32)
    return experiment.test_data.map(
        "hand-crafted features", features, records, like, settings, code_in("training/svm.py")
    )
