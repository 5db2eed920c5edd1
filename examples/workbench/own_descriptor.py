"""A descriptor image under CABNet-C, beside facedi's methods: python own_descriptor.py SCANS [PEOPLE]"""

import sys

import numpy as np

from facedi_tf.evaluation import compare
from facedi_tf.training import train


def slopes(depth: np.ndarray) -> np.ndarray:
    return np.clip(128 + 16 * np.dstack(np.gradient(depth.astype(float))), 0, 255).astype(np.uint8)


data, people = {"dataset": "folder", "manual_dir": sys.argv[1]}, int(sys.argv[2]) if sys.argv[2:] else 4000
mine = train(**data, own_descriptors={"slopes": slopes}, rendered_people=people, output_dir="runs/slopes")
svm = train(**data, model="svm", correct_pose=True, output_dir="runs/svm")
methods = {"slopes": mine, "CABNet-FE": "cabnet_fe", "SVM": svm, "compact": "pretrained"}
report = compare(methods, sys.argv[1], output="runs/compared")
print({name: figures["rank_1"] for name, figures in report["results"].items()})
