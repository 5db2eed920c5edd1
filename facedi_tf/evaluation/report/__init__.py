"""A run's results on disk: pages to read, tables and figures for a paper, and score files."""

from facedi_tf.evaluation.report.writing import as_lines, write_report
from facedi_tf.evaluation.results import Results

__all__ = ["Results", "as_lines", "write_report"]
