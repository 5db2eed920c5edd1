"""Setting a threshold on some people and checking it on others."""

from collections.abc import Sequence

import numpy as np

from facedi_tf.bundles import Calibration
from facedi_tf.evaluation.scores import Scores

_HALVINGS = 50


def calibrate(parts: Sequence[Scores], false_match_rate: float) -> tuple[Calibration, dict[str, float]]:
    """The threshold from all impostor pairs, and how that rule does on people who did not set it.

    For the check, people are halved at random many times; one half sets a threshold for the other.
    """
    calibration = Calibration.fit(np.concatenate([part.impostor for part in parts]), false_match_rate)
    people = np.unique(np.concatenate([side for p in parts for side in (p.probe_subjects, p.gallery_subjects)]))
    rng, accepted, pairs = np.random.default_rng(0), np.zeros(2), np.zeros(2)
    for _ in range(_HALVINGS):
        setters = rng.permutation(people)[: len(people) // 2]
        impostor, _ = _among(parts, setters)
        threshold = Calibration.fit(impostor, false_match_rate).threshold
        for index, scores in enumerate(_among(parts, np.setdiff1d(people, setters))):
            accepted[index] += np.sum(scores >= threshold)
            pairs[index] += len(scores)
    false_matches, true_accepts = (accepted / np.maximum(pairs, 1)).tolist()
    return calibration, {
        "threshold": calibration.threshold,
        "cross_validated_false_match_rate": false_matches,
        "cross_validated_true_accept_rate": true_accepts,
    }


def _among(parts: Sequence[Scores], people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The impostor and genuine scores of pairs where both sides are in `people`."""
    inside = [np.isin(p.probe_subjects, people)[:, None] & np.isin(p.gallery_subjects, people) for p in parts]
    impostor = [part.matrix[mask & part.is_impostor] for part, mask in zip(parts, inside, strict=True)]
    genuine = [part.matrix[mask & part.same] for part, mask in zip(parts, inside, strict=True)]
    return np.concatenate(impostor), np.concatenate(genuine)
