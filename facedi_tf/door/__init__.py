"""A gallery at a door: its record of visits, its tokens, its webhook, and sharing with other doors."""

from facedi_tf.changes import Change, acting_as
from facedi_tf.door.gallery import Gallery
from facedi_tf.door.recorder import Recorder
from facedi_tf.door.tokens import Scope, Token, Tokens
from facedi_tf.door.visits import StoredVisit

__all__ = ["Change", "Gallery", "Recorder", "Scope", "StoredVisit", "Token", "Tokens", "acting_as"]
