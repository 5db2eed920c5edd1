"""Which model embeds a gallery's probes, and which calibration holds. Choosing them never changes the file."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from facedi_tf.bundles import SECOND, Bundle, Calibration
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.tables import State, Tables
from facedi_tf.recognition.recognizer import Recognizer

type Model = Recognizer | str | Path | None

_shipped = cache(Bundle.load)


def loaded(model: Model) -> Recognizer | None:
    recognizer = model if model is None or isinstance(model, Recognizer) else Recognizer.load(model)
    if recognizer is not None:
        recognizer.calibration  # noqa: B018  (a gallery with no threshold could never identify)
    return recognizer


@dataclass
class Models:
    asked: Recognizer | None
    unsaved_rate: float | None = None  # that a read-only file could not take
    _recalibrated: Calibration | None = None  # the asked model's, if the gallery was made with another
    _running: Recognizer | None = None

    def for_a_new_gallery(self) -> Bundle:
        """A server does not send its model, but it is usually the shipped one."""
        bundle = self.asked.bundle if self.asked else _shipped()
        if bundle.tflite is None and bundle.fingerprint == _shipped().fingerprint:
            return replace(_shipped(), calibration=bundle.calibration)
        return bundle

    def check(self, tables: Tables) -> None:
        """That the asked model suits this gallery."""
        if self.asked is None:
            return
        if not self.asked.bundle.compares_with(tables.state.fingerprint):
            raise FacediError(
                f"{tables.path}: was made with model {tables.state.fingerprint[:12]}, not "
                f"{self.asked.bundle.fingerprint[:12]}; leave the model out to use the gallery's own, "
                "or move to the other with `facedi upgrade`"
            )
        as_it_came = tables.bundle(with_model=False).calibration, _shipped().calibration
        self._recalibrated = None if self.asked.calibration in as_it_came else self.asked.calibration

    def compares_with(self, state: State, fingerprint: str) -> bool:
        """Whether a gallery can take in embeddings of the model that has this fingerprint."""
        bundle = self._bundle(state)
        return fingerprint == state.fingerprint or bool(bundle and bundle.compares_with(fingerprint))

    def fingerprint(self, state: State) -> str:
        return (self._bundle(state) or state).fingerprint

    def recognizer(self, tables: Tables) -> Recognizer:
        running = self._running or self.asked
        if running is None or running.bundle.fingerprint != self.fingerprint(tables.state):
            self.check(tables)
            if (bundle := self._bundle(tables.state) or tables.bundle()).tflite is None:
                raise FacediError(f"{tables.path}: holds no copy of its model, which is large or served; pass it")
            running = Recognizer(bundle)
        self._running = running.calibrated(self.calibration(tables))
        return self._running

    def calibration(self, tables: Tables) -> Calibration:
        """The gallery's own. A model that was calibrated anew can make it stricter, but never looser."""
        state, bundle = tables.state, self._bundle(tables.state)
        state.calibration.check(tables.path)
        candidates = [state.calibration, self._recalibrated]
        if bundle is not None and bundle.calibration is not None and bundle.fingerprint != state.fingerprint:
            candidates = [successors_calibration(state, bundle.calibration), self._recalibrated]
        rate = self.unsaved_rate or state.false_match_rate
        return _strictest([each.at_rate(rate or each.false_match_rate) for each in candidates if each])

    def _bundle(self, state: State) -> Bundle | None:
        """None for the gallery's own copy. The shipped model stands in for any that it can be compared with."""
        bundle = self.asked.bundle if self.asked else _shipped()
        return bundle if bundle.compares_with(state.fingerprint) else None


def successors_calibration(state: State, successors: Calibration) -> Calibration:
    """A compatible model's threshold, at the owner's rate. One that they set on their own camera is never loosened."""
    own = [] if state.calibration == _shipped(SECOND).calibration else [state.calibration]
    return _strictest([successors.at_rate(state.calibration.false_match_rate), *own])


def _strictest(calibrations: list[Calibration]) -> Calibration:
    return max(calibrations, key=lambda calibration: calibration.threshold)
