"""Identification and verification figures. A score equal to a threshold is accepted, and a tie in rank is lost."""

from typing import Any, NamedTuple

import numpy as np

from facedi_tf.evaluation.scores import Scores

RANKS = (1, 2, 3, 5, 10)
FALSE_ACCEPT_RATES = (0.1, 0.01, 0.001)
OPEN_SET_RATES = (0.1, 0.01)


class Roc(NamedTuple):
    """Rates at rising thresholds; the last threshold accepts nothing."""

    thresholds: np.ndarray
    false_accepts: np.ndarray
    true_accepts: np.ndarray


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


def open_set_curve(scores: Scores) -> Roc | None:
    """Right names against strangers who are named, if any probes are strangers."""
    rank, best = ranks(scores), scores.matrix.max(1)
    stranger = np.isnan(rank)
    seen = stranger & (best > -np.inf)
    return roc(np.where(rank == 1, best, -np.inf)[~stranger], best[seen]) if stranger.any() else None


def supports(rate: float, negatives: int) -> bool:
    """Whether so many impostors can show a false-accept rate: with none accepted, the rate is still up to 3 in N."""
    return negatives * rate >= 3 - 1e-9


def summary(scores: Scores) -> dict[str, Any]:
    """A figure that the data cannot support is None."""
    curve, matches = roc(scores.genuine, scores.impostor), cmc(scores)
    pairs = {"genuine_pairs": int(scores.same.sum()), "impostor_pairs": int(scores.is_impostor.sum())}

    def rates_on(curve: Roc, name: str, rates: tuple[float, ...], negatives: int) -> dict[str, float | None]:
        return {f"{name}_{r}": float(true_accept_rate(curve, r)) if supports(r, negatives) else None for r in rates}

    figures: dict[str, Any] = {f"rank_{rank}": float(matches[min(rank, len(matches)) - 1]) for rank in RANKS}
    figures["eer"] = float(equal_error_rate(curve)) if pairs["impostor_pairs"] else None
    figures |= rates_on(curve, "tar_at_far", FALSE_ACCEPT_RATES, pairs["impostor_pairs"])
    if open_set := open_set_curve(scores):
        strangers = np.isnan(ranks(scores)) & scores.is_impostor.any(1)
        figures |= rates_on(open_set, "open_set_rate_at", OPEN_SET_RATES, int(strangers.sum()))
    return figures | pairs
