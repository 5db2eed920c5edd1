"""Exact nearest-neighbour search over a gallery's embeddings, kept in memory."""

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.store import Store

_ROWS_AT_ONCE = 4096


class Index:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._forget(removals=-1)

    def _forget(self, removals: int) -> None:
        self._removals, self._last_id = removals, 0
        self._names: list[str] = []
        self._matrix = np.empty((0, 0), np.float32)

    def search(self, embedding: np.ndarray, people: int) -> tuple[list[tuple[str, float]], int]:
        """The best-scoring people, each by their best scan, and how many scans were searched."""
        with self._store.lock:
            self._catch_up(len(embedding))
            names, count = self._names, len(self._names)
            matrix = self._matrix[:count]
        scores = matrix @ embedding if count else np.empty(0)
        best: dict[str, float] = {}
        shortlist = people
        while len(best) < people and shortlist < 8 * count * people:
            shortlist *= 8
            # The shortlist-th best of a sample is a floor for the shortlist, and far cheaper than partitioning all.
            sample = scores[:: max(1, count // (256 * shortlist))]
            rows = np.flatnonzero(scores >= np.sort(sample)[-min(shortlist, len(sample))])
            for row in rows[np.argsort(-scores[rows], kind="stable")]:
                best.setdefault(names[row], float(scores[row]))
                if len(best) == people:
                    break
        return list(best.items()), count

    def _catch_up(self, width: int) -> None:
        """Read what any process has enrolled since the last search; after a removal, start again."""
        with self._store.transaction() as db:
            removals, newest = db.execute("SELECT (SELECT count FROM removals), (SELECT max(id) FROM scans)").fetchone()
            if removals != self._removals:
                self._forget(removals)
            if (newest or 0) == self._last_id:
                return
            needed = (
                len(self._names) + db.execute("SELECT count(*) FROM scans WHERE id > ?", (self._last_id,)).fetchone()[0]
            )
            if needed > len(self._matrix):
                old, self._matrix = self._matrix, np.empty((needed + needed // 4 + 16, width), np.float32)
                self._matrix[: len(old), : old.shape[1]] = old
            cursor = db.execute("SELECT id, name, embedding FROM scans WHERE id > ? ORDER BY id", (self._last_id,))
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                ids, names, blobs = zip(*rows, strict=True)
                try:
                    block = np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), width)
                    if not np.abs(block).max() <= 1.001:
                        raise ValueError
                except (TypeError, ValueError):
                    raise FacediError(f"{self._store.path}: holds a damaged embedding") from None
                self._matrix[len(self._names) : len(self._names) + len(rows)] = block
                self._names += names
                self._last_id = ids[-1]
