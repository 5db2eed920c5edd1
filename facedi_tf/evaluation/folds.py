"""Figures over folds: of a pair list, whose thresholds are chosen on the other folds; or of whole runs."""

from typing import Any

import numpy as np

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Trials

Json = dict[str, Any]


def cross_validated(scores: Trials, fold_of: np.ndarray) -> tuple[list[Json], np.ndarray]:
    """Each fold's figures, and whether each pair was decided rightly. A pair with a failed scan never is."""
    order = np.argsort(-scores.matrix)
    values, same, is_impostor, fold_of = (a[order] for a in (scores.matrix, scores.same, scores.is_impostor, fold_of))
    is_genuine, is_right, folds = same & (values > -np.inf), np.zeros(len(order), bool), []
    for fold in range(fold_of.max() + 1):
        held_out, others = np.flatnonzero(fold_of == fold), (fold_of != fold) & (values > -np.inf)
        thresholds, true, false = _accepted(values[others], is_genuine[others])
        threshold = thresholds[np.argmax(true - false)]
        tested, genuine, impostor = values[held_out], same[held_out], is_impostor[held_out]
        right = is_right[order[held_out]] = np.where(tested >= threshold, genuine, impostor)
        figures = {"threshold": float(threshold) if threshold < np.inf else None, "accuracy": float(right.mean())}
        for rate in metrics.FALSE_ACCEPT_RATES:
            if metrics.supports(rate, false[-1]) and genuine.any() and impostor.any():
                # The highest threshold that accepts all the genuine pairs that this rate allows.
                most = true[np.searchsorted(false, rate * false[-1] + 1e-9, "right") - 1]
                accepted = tested >= thresholds[np.searchsorted(true, most)]
                figures[f"tar_at_far_{rate}"] = float(accepted[genuine].mean())
                figures[f"far_at_far_{rate}"] = float(accepted[impostor].mean())
        folds.append(figures)
    return folds, is_right


def _accepted(falling: np.ndarray, is_genuine: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct threshold, from the one that accepts nothing, with the genuine and impostor pairs it accepts."""
    counts = np.flatnonzero(np.diff(falling, prepend=np.inf, append=-np.inf))
    true = np.concatenate([[0], np.cumsum(is_genuine)])[counts]
    return np.concatenate([[np.inf], falling])[counts], true, counts - true


def mean_and_deviation(folds: list[Json]) -> Json:
    """Of the figures that every fold has. The deviation is the sample's, with n - 1."""
    shared = [key for key in folds[0] if all(isinstance(fold.get(key), float) for fold in folds)]
    values = {key: np.array([fold[key] for fold in folds]) for key in shared}
    deviations = {key: float(each.std(ddof=1)) for key, each in values.items()}
    return {key: float(each.mean()) for key, each in values.items()} | {"deviations": deviations, "folds": folds}
