"""Recognition on a stream of frames: tracks, visits and guided enrolment."""

from facedi_tf.recognition.live.guide import Advice, Guide, guided_enrolment
from facedi_tf.recognition.live.track import State
from facedi_tf.recognition.live.visits import Visit, Watcher

__all__ = ["Advice", "Guide", "State", "Visit", "Watcher", "guided_enrolment"]
