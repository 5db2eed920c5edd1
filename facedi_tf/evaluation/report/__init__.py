"""A run's results on disk: pages to read, tables and figures for a paper, and score files."""

from facedi_tf.evaluation.report.terminal import as_lines
from facedi_tf.evaluation.report.writing import write_report, write_summary
from facedi_tf.evaluation.results import Results

__all__ = ["Results", "as_lines", "write_report", "write_summary"]
