"""Run from the repository root: `python -m benchmarks`."""
