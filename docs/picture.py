"""Draws the README's picture from a synthetic face: `python docs/picture.py ICT_FACEKIT`."""

import sys
from pathlib import Path

import numpy as np

from facedi_tf import Recognizer, Scan
from facedi_tf.evaluation.inspection import draw
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.sources import load_face_model

model, rng = load_face_model(sys.argv[1]), np.random.default_rng(5)
shape = model.shapes(rng.standard_normal((1, len(model.identity))))[0]
shot = capture(model, shape, Conditions("laser", 1000, yaw=20, pitch=-6, roll=7, field=400), rng)
face = Recognizer.load().analyse(Scan.from_depth(shot.depth, shot.camera))
draw(face.scan, face, Path(__file__).with_name("inspect.jpg"))
