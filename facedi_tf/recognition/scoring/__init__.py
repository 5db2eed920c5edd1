"""The one place that decides who someone is: fusing frames, adapting to a camera and comparing, all in NumPy."""

from facedi_tf.recognition.scoring.comparator import Comparator, Comparison, Verdict, match_all
from facedi_tf.recognition.scoring.evidence import Evidence, Observation, Seen

__all__ = ["Comparator", "Comparison", "Evidence", "Observation", "Seen", "Verdict", "match_all"]
