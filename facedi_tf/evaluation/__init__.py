"""Testing methods on datasets: scores, metrics, reports and comparisons."""

from facedi_tf.evaluation.comparing import compare

__all__ = ["compare"]
