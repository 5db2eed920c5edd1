"""Recognition without TensorFlow: embed, verify, enrol and identify."""

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.gallery import Candidate, Gallery, Identification
from facedi_tf.recognition.recognizer import Recognizer, ServerError, Verification

__all__ = ["Candidate", "Face", "Gallery", "Identification", "Recognizer", "ServerError", "Verification"]
