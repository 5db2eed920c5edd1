"""Identification and verification figures. A score equal to a threshold is accepted, and a tie in rank is lost."""

from typing import Any, NamedTuple

import numpy as np

from facedi_tf.evaluation.scores import Scores

RANKS = (1, 2, 3, 5, 10)
FALSE_ACCEPT_RATES = (0.1, 0.01, 0.001)
_RESAMPLES = 1000
_INTERVAL_THRESHOLDS = 400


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
    false_accepts, true_accepts = (
        _accepted(values, thresholds) / max(len(values), 1) for values in (impostor, genuine)
    )
    return Roc(thresholds, false_accepts, true_accepts)


def _accepted(sorted_scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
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
    return roc(np.where(rank == 1, best, -np.inf)[~stranger], best[stranger]) if stranger.any() else None


def summary(scores: Scores) -> dict[str, Any]:
    curve, matches = roc(scores.genuine, scores.impostor), cmc(scores)
    figures = {f"rank_{rank}": float(matches[min(rank, len(matches)) - 1]) for rank in RANKS}
    figures["eer"] = float(equal_error_rate(curve))
    figures |= {f"tar_at_far_{rate}": float(true_accept_rate(curve, rate)) for rate in FALSE_ACCEPT_RATES}
    if open_set := open_set_curve(scores):
        figures |= {f"open_set_rate_at_{rate}": float(true_accept_rate(open_set, rate)) for rate in (0.1, 0.01)}
    pairs = {"genuine_pairs": int(scores.same.sum()), "impostor_pairs": int(scores.is_impostor.sum())}
    return figures | pairs | {"intervals": intervals(scores, curve)}


def intervals(scores: Scores, curve: Roc) -> dict[str, list[float]]:
    """95% bootstrap intervals that resample people, since one person's probes succeed and fail together."""
    rising = curve.false_accepts[::-1]
    wanted = np.concatenate([np.geomspace(1e-5, 1, _INTERVAL_THRESHOLDS), np.linspace(0, 1, _INTERVAL_THRESHOLDS)])
    thresholds = np.unique(curve.thresholds[::-1][np.searchsorted(rising, wanted, "right") - 1])
    rank, levels = ranks(scores), np.concatenate([[-np.inf], thresholds])
    _, person_of = np.unique(scores.probe_subjects, return_inverse=True)
    counts = []
    for rows in np.split(np.argsort(person_of, kind="stable"), np.cumsum(np.bincount(person_of))[:-1]):
        accepted = [
            _accepted(np.sort(scores.matrix[rows][mask[rows]]), levels) for mask in (scores.is_impostor, scores.same)
        ]
        counts.append(np.concatenate([[np.sum(~np.isnan(rank[rows])), np.sum(rank[rows] == 1)], *accepted]))
    draws = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), _RESAMPLES)
    hits, impostor, genuine = np.split(draws @ np.array(counts, float), [2, 2 + len(levels)], axis=1)
    hits, impostor, genuine = (part[:, 1:] / np.maximum(part[:, :1], 1) for part in (hits, impostor, genuine))
    resampled = Roc(thresholds, impostor, genuine)
    samples = {"rank_1": hits, "eer": equal_error_rate(resampled)}
    samples |= {f"tar_at_far_{rate}": true_accept_rate(resampled, rate) for rate in FALSE_ACCEPT_RATES}
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in samples.items()}
