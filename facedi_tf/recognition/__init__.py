"""Recognition without TensorFlow: embed, verify, enrol and identify."""

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.recognizer import Recognizer, ServerError, Verification

__all__ = ["Face", "Recognizer", "ServerError", "Verification"]
