"""Enrolled people in one file, and "who is this?"."""

from facedi_tf.recognition.gallery.enrolment import Enrolment, PoorScans
from facedi_tf.recognition.gallery.gallery import Roster
from facedi_tf.recognition.gallery.names import BadName, NotEnrolled, clean_name
from facedi_tf.recognition.gallery.search import Candidate, Identification
from facedi_tf.recognition.gallery.status import Status, StoredScan

__all__ = [
    "BadName",
    "Candidate",
    "Enrolment",
    "Roster",
    "Identification",
    "NotEnrolled",
    "PoorScans",
    "Status",
    "StoredScan",
    "clean_name",
]
