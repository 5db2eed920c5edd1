"""The thesis's preprocessing: a cloud and its nose tip -> a 100 x 100 depth image."""

from facedi_tf.preprocessing.depth_image import Preprocessing, depth_images, face_cloud
from facedi_tf.preprocessing.filling import symmetric_fill
from facedi_tf.preprocessing.gridfit import gridfit

__all__ = ["Preprocessing", "depth_images", "face_cloud", "gridfit", "symmetric_fill"]
