"""Run from the repository root: `python -m benchmarks`."""

import os

os.environ["NO_GCE_CHECK"] = "true"  # or TensorFlow asks a cloud metadata server for credentials
