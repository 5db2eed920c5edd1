"""A function from a scan to a vector, beside the shipped model: python own_vector.py SCANS"""

import sys

import numpy as np

from facedi_tf import Recognizer, Scan
from facedi_tf.evaluation import compare

shipped = Recognizer.load()


def distances_from_the_nose(scan: Scan) -> np.ndarray:
    face = shipped.analyse(scan)  # where there is no face it raises ScanError, which counts as a miss
    x, y, z = ((face.scan.points - face.nose_tip) @ face.pose).T
    counts, _, _ = np.histogram2d(np.hypot(x, y), z, bins=12, range=[(0, 70), (-60, 5)])
    return np.sqrt(counts).ravel()


report = compare({"mine": distances_from_the_nose, "shipped": shipped}, sys.argv[1], output="runs/compared")
print({name: figures["rank_1"] for name, figures in report["results"].items()})
