"""The model bundle format, and the shipped bundle."""

from facedi_tf.bundles.bundle import PRETRAINED, Bundle
from facedi_tf.bundles.calibration import Calibration

__all__ = ["PRETRAINED", "Bundle", "Calibration"]
