"""Identification and verification figures. A score equal to a threshold is accepted, and a tie in rank is lost."""

from typing import Any, NamedTuple

import numpy as np

from facedi_tf.evaluation.scores import Scores, Trials

RANKS = (1, 2, 3, 5, 10)
FALSE_ACCEPT_RATES = (0.1, 0.01, 0.001)
OPEN_SET_RATES = (0.1, 0.01)


class Roc(NamedTuple):
    """Rates at rising thresholds; the last threshold accepts nothing."""

    thresholds: np.ndarray
    false_accepts: np.ndarray
    true_accepts: np.ndarray


class Searches(NamedTuple):
    """In NIST's terms, a probe is mated if its person is in the gallery."""

    best: np.ndarray  # the top score; -inf for a mated probe whose own person is not first
    is_mated: np.ndarray
    is_non_mated: np.ndarray  # a failed scan is neither accepted nor credited as rejected


def ranks(scores: Scores) -> np.ndarray:
    """Where each probe's own person stands, from 1; inf for a failed scan, NaN for a stranger."""
    people = scores.by_person
    own = np.where(people.same, people.matrix, -np.inf).max(1)
    rank = np.where(own > -np.inf, (people.matrix >= own[:, None]).sum(1), np.inf)
    return np.where(people.same.any(1), rank, np.nan)


def cmc(scores: Scores) -> np.ndarray:
    """The share of enrolled people's probes that are right by each rank."""
    known = np.sort(ranks(scores))
    known = known[~np.isnan(known)]
    return np.searchsorted(known, np.arange(1, len(set(scores.gallery_subjects)) + 1), "right") / len(known)


def roc(genuine: np.ndarray, impostor: np.ndarray) -> Roc:
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    # The curve turns only at genuine scores and at the impostor scores beside them.
    after = np.searchsorted(impostor, genuine, "right")
    beside = np.concatenate([after, np.searchsorted(impostor, genuine) - 1])
    few = len(impostor) <= 1_000_000
    corners = impostor if few else impostor[beside.clip(0, len(impostor) - 1)]
    thresholds = np.unique(np.concatenate([genuine[genuine > -np.inf], corners, [np.inf]]))
    false_accepts, true_accepts = (accepted(values, thresholds) / max(len(values), 1) for values in (impostor, genuine))
    return Roc(thresholds, false_accepts, true_accepts)


def accepted(sorted_scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return len(sorted_scores) - np.searchsorted(sorted_scores, thresholds.astype(sorted_scores.dtype))


def equal_error_rate(curve: Roc) -> np.ndarray:
    """The mean of the two error rates where they are closest."""
    false_rejects = 1 - curve.true_accepts
    closest = np.abs(curve.false_accepts - false_rejects).argmin(-1)[..., None]
    return np.take_along_axis((curve.false_accepts + false_rejects) / 2, closest, -1)[..., 0]


def true_accept_rate(curve: Roc, false_accept_rate: float) -> np.ndarray:
    """The best rate of any threshold that keeps false accepts within the limit."""
    return np.where(curve.false_accepts <= false_accept_rate + 1e-12, curve.true_accepts, 0).max(-1)


def searches(scores: Scores) -> Searches:
    rank, best = ranks(scores), scores.matrix.max(1)
    return Searches(np.where(rank > 1, -np.inf, best), ~np.isnan(rank), np.isnan(rank) & (best > -np.inf))


def open_set_curve(scores: Scores) -> Roc | None:
    """Its false accepts are NIST's FPIR, and its true accepts are 1 - FNIR at rank 1. None in a closed set."""
    best, is_mated, is_non_mated = searches(scores)
    return roc(best[is_mated], best[is_non_mated]) if is_non_mated.any() else None


def supports(rate: float, negatives: int) -> bool:
    """Whether so many impostors can show a false-accept rate: with none accepted, the rate is still up to 3 in N."""
    return negatives * rate >= 3 - 1e-9


def summary(scores: Trials) -> dict[str, Any]:
    """A figure that the data or the method cannot support is None. A pair list has no ranks."""
    return (_identification(scores) if isinstance(scores, Scores) else {}) | _verification(scores.verification)


def _identification(scores: Scores) -> dict[str, Any]:
    matches = cmc(scores)
    figures: dict[str, Any] = {f"rank_{rank}": float(matches[min(rank, len(matches)) - 1]) for rank in RANKS}
    if curve := open_set_curve(scores):
        figures["non_mated_probes"] = count = int(searches(scores).is_non_mated.sum())
        for rate in OPEN_SET_RATES:
            figures[f"fnir_at_fpir_{rate}"] = (
                float(1 - true_accept_rate(curve, rate)) if supports(rate, count) else None
            )
    return figures


def _verification(pairs: Trials | None) -> dict[str, Any]:
    genuine, impostor = (pairs.genuine, pairs.impostor) if pairs else (np.empty(0), np.empty(0))
    curve = roc(genuine, impostor)
    figures = {"eer": float(equal_error_rate(curve)) if len(impostor) else None}
    for rate in FALSE_ACCEPT_RATES:
        figures[f"tar_at_far_{rate}"] = float(true_accept_rate(curve, rate)) if supports(rate, len(impostor)) else None
    return figures | {"genuine_pairs": len(genuine), "impostor_pairs": len(impostor)}
