"""The gallery as its users see it: the enrolled people, and who came by."""

from collections.abc import Iterable, Iterator

from facedi_tf.recognition.gallery import Roster
from facedi_tf.recognition.live import Visit, Watcher
from facedi_tf.scans import Scan


class Gallery(Roster):
    def watch(self, frames: Iterable[Scan], within: float | None = None) -> Iterator[Visit]:
        """One `Visit` each time that someone comes by."""
        watcher = Watcher(self, within)
        try:
            for frame in frames:
                yield from watcher.see(frame)
        except Exception, KeyboardInterrupt:  # whoever is in view still came by
            yield from watcher.finish()
            raise
        yield from watcher.finish()
