"""Recognition without TensorFlow: embed, verify, enrol and identify."""

from facedi_tf.errors import ServerError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.recognizer import Embedding, Recognizer, Verification

__all__ = ["Embedding", "Face", "Recognizer", "ServerError", "Verification"]
