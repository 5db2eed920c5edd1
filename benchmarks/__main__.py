"""Time facedi beside its rivals: `python -m benchmarks [SECTION ...]`. Prints Markdown tables."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = (
    "preprocessing",
    "embedding",
    "readers",
    "gallery",
    "live",
    "commands",
    "evaluation",
    "pairs",
    "building",
    "pipelines",
    "workers",
)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
for section in sys.argv[1:] or SECTIONS:
    print(f"\n### {section.capitalize()}\n\n| Work | facedi | Compared with |\n|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"benchmarks.{section}").rows(Path(folder)):
            print(f"| {' | '.join(row)} |", flush=True)
