"""Setting a threshold on the condition with the most false matches, and checking it on other people."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from facedi_tf.bundles import Calibration
from facedi_tf.errors import FacediError
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.embedding import Embedded, degrees_turned

FRONTAL_DEGREES = 20
_MOST_SCANS = 1500  # of a condition, which gives a million pairs
_HALVINGS = 50


class _Condition(NamedTuple):
    """Every pair among some scans, whatever their roles."""

    name: str
    subjects: np.ndarray
    cosines: np.ndarray

    def among(self, people: np.ndarray) -> _Condition:
        inside = np.flatnonzero(np.isin(self.subjects, people))
        return _Condition(self.name, self.subjects[inside], self.cosines[inside][:, inside])

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Of impostor pairs, and of genuine pairs."""
        once, same = np.tri(len(self.subjects), k=-1, dtype=bool), self._same()
        return self.cosines[once & ~same], self.cosines[once & same]

    def most_alike(self) -> tuple[list[str], float]:
        """The two people with the highest impostor score, and that score."""
        impostors = np.where(self._same(), -1, self.cosines)
        pair = np.unravel_index(impostors.argmax(), impostors.shape)
        return sorted(self.subjects[list(pair)].tolist()), float(impostors[pair])

    def _same(self) -> np.ndarray:
        _, labels = np.unique(self.subjects, return_inverse=True)
        return labels[:, None] == labels


def calibrate(parts: Sequence[Embedded], false_match_rate: float) -> tuple[Calibration, dict[str, Any]]:
    """The strictest threshold that any protocol, or its frontal scans alone, calls for; and how that rule does.

    Impostors who both face the camera match more often than turned ones, and that is how people present themselves.
    For the check, people are halved at random many times, and one half sets a threshold for the other.
    """
    conditions = [condition for part in parts for condition in _conditions(part)]
    people = np.unique(np.concatenate([condition.subjects for condition in conditions]))
    calibration, deciding = _strictest(conditions, false_match_rate)

    rng = np.random.default_rng(0)
    accepted, pairs = np.zeros((2, len(conditions), 2))  # by condition, of impostor and genuine pairs
    for _ in range(_HALVINGS):
        setters, others = np.array_split(rng.permutation(people), 2)
        with suppress(FacediError):  # half of a few people may give too few pairs
            threshold = _strictest([each.among(setters) for each in conditions], false_match_rate)[0].threshold
            for index, condition in enumerate(conditions):
                sides = condition.among(others).scores()
                accepted[index] += [np.sum(scores >= threshold) for scores in sides]
                pairs[index] += [len(scores) for scores in sides]
    false_matches = (accepted[:, 0] / np.maximum(pairs[:, 0], 1)).max()
    everything = [index for index, condition in enumerate(conditions) if condition.name.endswith("all scans")]
    true_accepts = accepted[everything, 1].sum() / max(pairs[everything, 1].sum(), 1)
    impostor_pairs = len(deciding.scores()[0])
    pair, score = max((condition.most_alike() for condition in conditions), key=lambda found: found[1])
    return calibration, {
        "threshold": calibration.threshold,
        "set_on": deciding.name,
        "impostor_pairs": impostor_pairs,
        "most_alike": {"people": " and ".join(pair), "score": score},
        "enough_pairs": metrics.supports(false_match_rate, impostor_pairs),
        "cross_validated_false_match_rate": float(false_matches) if pairs[:, 0].any() else None,
        "cross_validated_true_accept_rate": float(true_accepts) if pairs[:, 1].any() else None,
    }


def describe(check: dict[str, Any]) -> list[str]:
    lines = [f"Threshold {check['threshold']:.3f}, set on {check['set_on']} ({check['impostor_pairs']} pairs)."]
    if (pair := check["most_alike"])["score"] >= check["threshold"]:
        lines.append(f"The most alike, {pair['people']}, match at {pair['score']:.2f}; if they are one, join them.")
    false_matches, true_accepts = check["cross_validated_false_match_rate"], check["cross_validated_true_accept_rate"]
    rates = [f"{false_matches:.3%} false matches in the worst condition"] if false_matches is not None else []
    if not check["enough_pairs"]:
        lines.append("Those are too few to measure that rate, so the threshold rests on the scores' normal tail.")
        rates = rates if false_matches else []  # none seen would say nothing
    rates += [f"{true_accepts:.1%} true accepts"] if true_accepts is not None else []
    return lines + [f"On people who did not set it: {', and '.join(rates)}."] * bool(rates)


def _conditions(part: Embedded) -> Iterator[_Condition]:
    usable = [record for record in part.split.gallery + part.split.probes if record.key in part.frames]
    frontal = [record for record in usable if degrees_turned(part.frames[record.key].view) < FRONTAL_DEGREES]
    enrolled = [record for record in part.split.gallery if record.key in part.frames]
    # The gallery often comes from one sitting or a finer sensor, which impostors then have in common.
    for name, records in {"all scans": usable, "frontal scans": frontal, "gallery scans": enrolled}.items():
        if chosen := [records[index] for index in np.random.default_rng(0).permutation(len(records))[:_MOST_SCANS]]:
            vectors, subjects = part.vectors(chosen), np.array([record.subject for record in chosen])
            yield _Condition(f"protocol {part.split.name}'s {name}", subjects, vectors @ vectors.T)


def _strictest(conditions: list[_Condition], false_match_rate: float) -> tuple[Calibration, _Condition]:
    """A condition with too few pairs is passed over, unless it is the largest."""
    largest, *others = sorted(conditions, key=lambda condition: -len(condition.subjects))
    fits = [(Calibration.fit(largest.scores()[0], false_match_rate), largest)]
    for condition in others:
        with suppress(FacediError):
            fits.append((Calibration.fit(condition.scores()[0], false_match_rate), condition))
    return max(fits, key=lambda fit: fit[0].threshold)
