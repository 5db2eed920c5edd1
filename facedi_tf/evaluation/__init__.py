"""Scores -> figures, curves and reports."""
