"""Enrolled people in one file, and "who is this?"."""

from facedi_tf.recognition.gallery.enrolment import AlreadyEnrolled, BadName, NotEnrolled, clean_name
from facedi_tf.recognition.gallery.results import Candidate, Enrolment, Identification, Status, StoredScan
from facedi_tf.recognition.gallery.roster import Roster

__all__ = [
    "AlreadyEnrolled",
    "BadName",
    "Candidate",
    "Enrolment",
    "Identification",
    "NotEnrolled",
    "Roster",
    "Status",
    "StoredScan",
    "clean_name",
]
