import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import roc_curve, top_k_accuracy_score

from facedi_tf.evaluation import folds, intervals, metrics
from facedi_tf.evaluation.scores import Scores, Trials

seeds, decimals = st.integers(0, 2**32 - 1), st.sampled_from([0, 1, 6])  # rounding makes ties


def random_scores(seed, digits=6, people=12):
    probes, gallery = np.repeat(np.arange(people), 5), np.arange(people)
    matrix = np.random.default_rng(seed).normal(0, 1, (len(probes), people)) + 1.5 * (probes[:, None] == gallery)
    return Scores(matrix.round(digits), probes, gallery)


@given(seeds, decimals)
def test_roc_eer_and_operating_points_agree_with_scikit_learn(seed, digits):
    scores = random_scores(seed, digits)
    false, true, _ = (a[::-1] for a in roc_curve(scores.same.ravel(), scores.matrix.ravel(), drop_intermediate=False))
    curve, figures = metrics.roc(scores.genuine, scores.impostor), metrics.summary(scores)
    np.testing.assert_allclose([curve.false_accepts, curve.true_accepts], [false, true])
    closest = np.abs(false - (1 - true)).argmin()
    assert figures["eer"] == pytest.approx((false[closest] + 1 - true[closest]) / 2)
    for rate in metrics.FALSE_ACCEPT_RATES:
        assert metrics.true_accept_rate(curve, rate) == pytest.approx(true[false <= rate].max())


@given(seeds, decimals)
def test_cmc_agrees_with_scikit_learn(seed, digits):
    scores = random_scores(seed, digits)
    # scikit-learn gives a tie to the later column, so with each probe's own person first, ties are lost.
    own_first = np.array(
        [np.roll(row, -person) for row, person in zip(scores.matrix, scores.probe_subjects, strict=True)]
    )
    expected = [top_k_accuracy_score(np.zeros(60, int), own_first, k=k, labels=range(12)) for k in range(1, 12)]
    np.testing.assert_allclose(metrics.cmc(scores)[:-1], expected)


def test_failed_scans_are_misses_and_reject_no_impostors():
    probes = np.array([[1, 0], [np.nan, np.nan]])
    scores = Scores.cosine(probes, ["a", "b"], np.array([[1, 0], [1, 1], [0, 1]]), ["a", "a", "b"])
    figures = metrics.summary(scores)
    assert (figures["rank_1"], figures["rank_10"], figures["impostor_pairs"]) == (0.5, 0.5, 1)
    assert metrics.true_accept_rate(metrics.roc(scores.genuine, scores.impostor), 0.001) == pytest.approx(2 / 3)


@given(seeds, decimals)
def test_open_set_figures_agree_with_scikit_learn(seed, digits):
    everyone = random_scores(seed, digits, people=24)
    scores = Scores(everyone.matrix[:, :12], everyone.probe_subjects, np.arange(12))
    mated, best = scores.probe_subjects < 12, scores.matrix.max(1)
    is_first = (
        mated & (np.sum(scores.matrix == best[:, None], 1) == 1) & (scores.matrix.argmax(1) == scores.probe_subjects)
    )
    # A mated search whose own person is not first is missed at any threshold.
    fpir, found, _ = roc_curve(mated, np.where(mated & ~is_first, -99, best), drop_intermediate=False)
    figures = metrics.summary(scores)
    assert figures["fnir_at_fpir_0.1"] == pytest.approx(1 - found[fpir <= 0.1].max())
    assert figures["fnir_at_fpir_0.01"] is None and figures["non_mated_probes"] == 60
    low, high = intervals.resample(scores)["fnir_at_fpir_0.1"].interval
    assert low <= figures["fnir_at_fpir_0.1"] <= high


@given(seeds, decimals)
def test_a_folds_rates_at_the_other_folds_threshold_agree_with_scikit_learn(seed, digits):
    grid = random_scores(seed, digits)
    sides = np.broadcast_arrays(grid.matrix, grid.probe_subjects[:, None], grid.gallery_subjects)
    pairs, fold_of = Trials(*(side.ravel() for side in sides)), np.arange(grid.matrix.size) % 5
    for fold, figures in enumerate(folds.cross_validated(pairs, fold_of)[0]):
        others, tested = fold_of != fold, fold_of == fold
        false, true, thresholds = roc_curve(pairs.same[others], pairs.matrix[others], drop_intermediate=False)
        accepted = pairs.matrix[tested] >= thresholds[np.where(false <= 0.1, true, -1).argmax()]
        assert figures["tar_at_far_0.1"] == accepted[pairs.same[tested]].mean()
        assert figures["far_at_far_0.1"] == accepted[~pairs.same[tested]].mean()


def test_intervals_resample_people_and_not_probes():
    probes = np.repeat(np.arange(10), 100)
    matrix = np.eye(10)[np.where(probes < 5, probes, 0)]  # five people always match, and five never do
    low, high = intervals.resample(Scores(matrix, probes, np.arange(10)))["rank_1"].interval
    assert low <= 0.3 and high >= 0.7


def perfect(people, probes_each):
    probes = np.repeat(np.arange(people), probes_each)
    noise = np.random.default_rng(0).uniform(0, 0.5, (len(probes), people))
    return Scores(np.eye(people)[probes] + noise, probes, np.arange(people))


def test_a_perfect_score_has_an_interval_that_narrows_with_people_and_not_with_probes():
    def ends(people, probes_each):
        draws = intervals.resample(perfect(people, probes_each))
        return draws["rank_1"].interval, draws["eer"].interval, draws["tar_at_far_0.01"].interval

    rank_1, eer, accepts = ends(24, 4)
    assert rank_1 == pytest.approx([beta.ppf(0.025, 24, 0.5), 1], abs=0.015) == accepts
    assert eer[0] == pytest.approx(0, abs=0.005) and 0.03 < eer[1] < 0.15
    assert ends(24, 40)[0] == pytest.approx(rank_1) and ends(240, 4)[0][0] > 0.98


@pytest.mark.parametrize("truth", [0.6, 0.9, 0.99])
def test_intervals_cover_the_true_rate(truth):
    rng, covered = np.random.default_rng(0), 0
    probes = np.repeat(np.arange(12), 3)
    for _ in range(40):
        right = rng.random(len(probes)) < rng.beta(2 * truth, 2 * (1 - truth), 12)[probes]  # people differ widely
        scores = Scores(np.eye(12)[np.where(right, probes, probes - 1)], probes, np.arange(12))
        low, high = intervals.resample(scores)["rank_1"].interval
        covered += low <= truth <= high
    assert covered >= 36


def test_differences_are_paired():
    """One method is right wherever the other is, and for a fifth more people. Their own intervals overlap."""
    people = np.arange(60)
    better, worse = (
        intervals.resample(Scores(np.eye(60)[np.where(people < right, people, 0)], people, people))["rank_1"]
        for right in (36, 24)
    )
    assert worse.interval[1] > better.interval[0] and 0.05 < better.minus(worse)[0] < 0.2


def test_rates_that_the_data_cannot_support_are_left_out():
    figures = metrics.summary(perfect(18, 3))
    assert figures["impostor_pairs"] == 918
    assert figures["tar_at_far_0.001"] is None and figures["tar_at_far_0.01"] == 1
