"""Recognition on a stream of frames: tracks, visits and guided enrolment."""

from facedi_tf.recognition.live.guide import Advice, Guide, guided_enrolment
from facedi_tf.recognition.live.visits import Visit, Watcher, watch

__all__ = ["Advice", "Guide", "Visit", "Watcher", "guided_enrolment", "watch"]
