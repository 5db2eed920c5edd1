"""The model bundle format, and the shipped bundles."""

from facedi_tf.bundles.bundle import CABNETS, PRETRAINED, Bundle
from facedi_tf.bundles.calibration import Calibration

__all__ = ["CABNETS", "PRETRAINED", "Bundle", "Calibration"]
