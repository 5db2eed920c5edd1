import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve, top_k_accuracy_score

from facedi_tf.bundles import Calibration
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.report import Results, write_report
from facedi_tf.evaluation.scores import Scores
from facedi_tf.evaluation.thresholds import calibrate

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
        assert figures[f"tar_at_far_{rate}"] == pytest.approx(true[false <= rate].max())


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
    figures = metrics.summary(Scores.cosine(probes, ["a", "b"], np.array([[1, 0], [1, 1], [0, 1]]), ["a", "a", "b"]))
    assert (figures["rank_1"], figures["rank_10"], figures["impostor_pairs"]) == (0.5, 0.5, 1)
    assert figures["tar_at_far_0.001"] == pytest.approx(2 / 3)


def test_open_set_figures():
    matrix = np.array([[0.9, 0.1], [0.2, 0.4], [0.5, 0.3]])
    figures = metrics.summary(Scores(matrix, np.array(["a", "b", "stranger"]), np.array(["a", "b"])))
    assert (figures["rank_1"], figures["open_set_rate_at_0.01"]) == (1, 0.5)


def test_intervals_resample_people_and_not_probes():
    probes = np.repeat(np.arange(10), 100)
    matrix = np.eye(10)[np.where(probes < 5, probes, 0)]  # five people always match, and five never do
    low, high = metrics.summary(Scores(matrix, probes, np.arange(10)))["intervals"]["rank_1"]
    assert low <= 0.3 and high >= 0.7


def test_calibration_holds_on_other_people_and_rises_with_the_gallery():
    scores = random_scores(0, people=100)
    calibration, check = calibrate(
        [Scores(np.tanh(scores.matrix / 5), scores.probe_subjects, scores.gallery_subjects)], 0.01
    )
    assert 0.001 < check["cross_validated_false_match_rate"] < 0.01
    thresholds = [Calibration(0.6, 0.15, 0.001).search_threshold(size) for size in (0, 1, 100, 10**6)]
    assert thresholds[0] == thresholds[1] == pytest.approx(0.6) and thresholds[1] < thresholds[2] < thresholds[3] < 1
    assert calibration.threshold == check["threshold"]


def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path):
    records, scores = [Record(str(person), str(person)) for person in range(12)], random_scores(0)
    corpus = Corpus("folder", "<script>x</script>", records, {}, synthetic=True)
    results = Results({"a + b": scores}, {"k": "<img src=x>"}, {"a": [{"loss": 2.0}, {"loss": 1.0}]})
    write_report(tmp_path, corpus, Split("p", "d", records, records), results)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "<img" not in page and "This data is synthetic" in page and page.count("<svg") == 3
    assert json.loads((tmp_path / "report.json").read_text())["failed_scans"] == {"k": "<img src=x>"}
    labels, values = np.loadtxt(tmp_path / "scores" / "a_b.scores").T
    np.testing.assert_allclose(values[labels == 1], scores.genuine)
    np.testing.assert_allclose(values[labels == -1], scores.impostor)
