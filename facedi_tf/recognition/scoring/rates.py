"""The error rate that each decision about identity asks for. They differ in nothing else."""

from dataclasses import dataclass

from facedi_tf.bundles.calibration import MARGIN

_CHANCES_IN_A_SEARCH = 5
_SEARCH_MARGIN = 1.5  # a search aims this many times under its promise: real faces have more lookalikes than chance


@dataclass(frozen=True)
class Rate:
    false_match: float  # how often `same` may be said of two people
    false_non_match: float = 0.005  # how often `different` may be said of one


@dataclass(frozen=True)
class Rates:
    chosen: float  # the owner's false match rate between two people

    in_a_list = Rate(0.01)  # a frame against the others that were given with it
    # A face against the frames before it. Missing a newcomer costs more than a visit too many.
    in_a_track = Rate(0.001, false_non_match=0.05)

    @property
    def two_scans(self) -> Rate:
        """With no gallery to show how this camera scores, which is what the bundle's threshold is set for."""
        return Rate(self.chosen / MARGIN)

    @property
    def claimed_name(self) -> Rate:
        return Rate(self.chosen)

    @property
    def adding_to_a_name(self) -> Rate:
        return Rate(min(self.strangers_named, self.in_a_list.false_match))

    @property
    def strangers_named(self) -> float:
        """By a search, however many people are enrolled."""
        return min(1.0, _CHANCES_IN_A_SEARCH * self.chosen)

    def search(self, people: int, chances: float = 1) -> Rate:
        """Against each of `people`, in one of `chances` searches that the same stranger gets."""
        return Rate(self.strangers_named / _SEARCH_MARGIN / max(people, 2 * _CHANCES_IN_A_SEARCH) / chances)
