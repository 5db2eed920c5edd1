"""The one place that scores: fusing frames, adapting to a camera and choosing thresholds, all in NumPy."""

from facedi_tf.recognition.scoring.evidence import Evidence, Observation, Seen, clearly_differ
from facedi_tf.recognition.scoring.scorer import Scorer, match_all

__all__ = ["Evidence", "Observation", "Scorer", "Seen", "clearly_differ", "match_all"]
