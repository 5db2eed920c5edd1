"""Synthetic people for tests, and the files that users would keep them in."""

import itertools
import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from facedi_tf import Scan, ScanError
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.procedural import procedural_model

ROOT = Path(__file__).parent.parent
LITERT_NOTICE = "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"  # it has no switch


def head(person):
    model = procedural_model()
    return model.shapes(np.random.default_rng(person).standard_normal((1, len(model.identity))))[0]


@cache
def shot(person=0, take=0, **conditions):
    conditions = {"sensor": "laser", "finest_pixel": 2.0, "field": 320} | conditions
    return capture(procedural_model(), head(person), Conditions(**conditions), np.random.default_rng([person, take]))


def scan(person=0, take=0, **conditions):
    taken = shot(person, take, **conditions)
    return Scan.from_depth(taken.depth, taken.camera)


def enrol_staff(gallery, count):
    """People from 1 on, named by their numbers. The model takes a few plain heads' eyes for a cover."""
    for person in itertools.count(1):
        if len(gallery.names()) == count:
            return
        with suppress(ScanError):
            gallery.enroll(str(person), scan(person), force=True)


def save_frame(path, taken):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(taken.depth).astype(np.uint16)).save(path)
    (path.parent / "camera.json").write_text(json.dumps(asdict(taken.camera)))
    return path


def folder_dataset(folder, people=4, takes=2):
    for person in range(people):
        for take in range(takes):
            save_frame(folder / f"person{person}" / f"take{take}.png", shot(person, take))
    return folder


def python(*arguments, cwd=ROOT, env=None, timeout=900):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout)
    result.stderr = result.stderr.replace(LITERT_NOTICE, "")
    return result


def facedi(*arguments, **options):
    return python("-c", "from facedi_tf.cli.main import main; main()", *arguments, **options)
