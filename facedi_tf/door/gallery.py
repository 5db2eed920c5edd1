"""The gallery as its users see it: the enrolled people, and who came by."""

from collections.abc import Iterable, Iterator

from facedi_tf.recognition.gallery import Roster
from facedi_tf.recognition.live import Visit, watch
from facedi_tf.scans import Scan


class Gallery(Roster):
    def watch(self, frames: Iterable[Scan]) -> Iterator[Visit]:
        """One `Visit` each time that someone comes by."""
        return watch(self, frames)
