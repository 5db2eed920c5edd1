"""Running a bundle over a protocol, through the same `Recognizer` and scoring that users call."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.corpora import Corpus, Split
from facedi_tf.errors import ScanError
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.embedding import Answers, Embedded, degrees_turned, embed_split
from facedi_tf.evaluation.leaks import learned_tested_people, refuse_trained_probes
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Trials
from facedi_tf.recognition import Recognizer
from facedi_tf.recognition.scoring import Observation
from facedi_tf.recognition.scoring.evidence import FORWARD
from facedi_tf.scans import Scan

_SLIGHT_DEGREES = 30


def evaluate_bundle(recognizer: Recognizer, corpus: Corpus, split: Split) -> Results:
    return results_of(recognizer.bundle, corpus, embed_with(recognizer, corpus, split))


def embed_with(recognizer: Recognizer, corpus: Corpus, split: Split) -> Embedded:
    def frame(scan: Scan) -> Observation:
        if scan.nose_tip is not None and not recognizer.model.finds_pose:
            with suppress(ScanError):
                return analysed(scan)
            return Observation(recognizer.embed(scan))  # the landmark will do where the locator sees no face
        return analysed(scan)

    def analysed(scan: Scan) -> Observation:
        face = recognizer.analyse(scan)
        return Observation(face.embedding, face.view, face.distance, face.quality)

    refuse_trained_probes(recognizer.bundle, corpus, split)
    return embed_split(frame, corpus, split)


def results_of(bundle: Bundle, corpus: Corpus, embedded: Embedded) -> Results:
    split, calibration = embedded.split, bundle.calibration
    results = Results(
        failures=dict(embedded.failures),
        facts={"model": f"{bundle.kind} {bundle.fingerprint[:12]}", "milliseconds_a_scan": embedded.milliseconds},
        angles={key: degrees_turned(frame.view) for key, frame in embedded.frames.items() if frame.view is not FORWARD},
        fingerprint=bundle.fingerprint,
    )
    results.citations = ["cardia_thesis" if bundle.kind == "thesis" else "ict_facekit"]
    answers = embedded.answers(calibration) if calibration and not split.pairs else None
    if answers and split.sets:  # a gallery adapts its scores to its people
        scores: Trials = replace(answers.scores, saw_gallery=True)
    else:
        scores = replace(embedded.scores(), saw_gallery=learned_tested_people(bundle, corpus, split))
    results.methods[bundle.kind] = scores
    if calibration:
        rates = _named(answers) if answers else {}
        if not split.sets:
            accepted = scores.matrix >= embedded.thresholds(calibration)
            rates = _verified(scores, accepted, _angles(split, results.angles), calibration) | rates
            results.thresholds[bundle.kind] = calibration.threshold
        results.facts["at_the_bundles_threshold"] = rates
    return results


def _angles(split: Split, by_key: dict[str, float]) -> np.ndarray:
    """Of each row's probe, or of the more turned scan in each listed pair."""
    angles = np.array([by_key.get(record.key, np.nan) for record in split.probes], np.float32)
    return np.maximum(angles[split.pairs.first], angles[split.pairs.second]) if split.pairs else angles[:, None]


def _verified(scores: Trials, accepted: np.ndarray, angles: np.ndarray, calibration: Calibration) -> dict[str, float]:
    return {"threshold": calibration.threshold} | _shares(
        false_match_rate=accepted[scores.is_impostor],
        true_accept_rate=accepted[scores.same],
        true_accept_rate_within_30_degrees=accepted[scores.same & (angles < _SLIGHT_DEGREES)],
    )


def _named(answers: Answers) -> dict[str, float]:
    """What a gallery of the protocol's people would do, once it has adapted to them."""
    scores, named = answers
    rank, is_right = metrics.ranks(scores), scores.same[np.arange(len(named)), named]
    known = ~np.isnan(rank)
    return _shares(
        rank_1_in_a_gallery=rank[known] == 1,
        enrolled_probes_named_rightly=((named >= 0) & is_right)[known],
        enrolled_probes_named_wrongly=((named >= 0) & ~is_right)[known],
        strangers_named=(named >= 0)[~known & scores.is_impostor.any(1)],
    )


def _shares(**outcomes: np.ndarray) -> dict[str, float]:
    return {name: float(hits.mean()) for name, hits in outcomes.items() if hits.size}
