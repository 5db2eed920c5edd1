"""The model bundle format, and the shipped bundles."""

from facedi_tf.bundles.bundle import CABNETS, PRETRAINED, SECOND, Bundle
from facedi_tf.bundles.calibration import Calibration

__all__ = ["CABNETS", "PRETRAINED", "SECOND", "Bundle", "Calibration"]
