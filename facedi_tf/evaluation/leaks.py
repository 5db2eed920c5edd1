"""Refusing to measure a model on what trained it."""

from collections.abc import Sequence
from functools import partial

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.marks import Marks, mark_of
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.embedding import in_parallel


def marks_of(corpus: Corpus, records: Sequence[Record]) -> dict[str, str]:
    """By record key. A scan that cannot be read has none."""
    marks = in_parallel(partial(mark_of, corpus), records, "checking for copies", 1 if corpus.synthetic else None)
    return {record.key: mark for record, mark in zip(records, marks, strict=True) if isinstance(mark, str)}


def refuse_trained_probes(bundle: Bundle, corpus: Corpus, split: Split) -> None:
    if trained := _trained(bundle, corpus, split.probes):
        raise FacediError(
            f"{_name(trained[0])}: trained this model, so it cannot be a probe ({len(trained)} such scans); "
            f"test on other scans{_advice(bundle)}"
        )


def refuse_trained_people(bundle: Bundle, corpus: Corpus, split: Split) -> None:
    """A model keeps the people that it learned far apart, so a threshold set on them lets strangers in."""
    if trained := _trained(bundle, corpus, _of_tested_people(corpus, split)):
        count = len({record.subject for record in trained})
        raise FacediError(
            f"{_name(trained[0])}: trained this model, so its person cannot set the threshold ({count} such people); "
            f"calibrate on other people{_advice(bundle)}"
        )


def learned_tested_people(bundle: Bundle, corpus: Corpus, split: Split) -> bool:
    """By any scan of theirs that is no probe; or, in a classifier without marks, by the names in its head."""
    if not bundle.trained_on:
        return bool({*(bundle.settings.get("people") or ())} & {r.subject for r in split.gallery + split.probes})
    probes = {record.key for record in split.probes}
    return bool(_trained(bundle, corpus, [r for r in _of_tested_people(corpus, split) if r.key not in probes]))


def _of_tested_people(corpus: Corpus, split: Split) -> list[Record]:
    people = {record.subject for record in split.gallery + split.probes}
    return [record for record in corpus.records if record.subject in people]


def _trained(bundle: Bundle, corpus: Corpus, records: Sequence[Record]) -> list[Record]:
    if not bundle.trained_on:
        return []
    known, marks = Marks((mark, mark) for mark in bundle.trained_on), marks_of(corpus, records)
    return [record for record in records if record.key in marks and known.find(marks[record.key])]


def _name(record: Record) -> object:
    return record.path or record.key


def _advice(bundle: Bundle) -> str:
    held_out = bundle.folder and bundle.folder.parent / "protocol.csv"
    return f" (--protocol {held_out} is the split that its run was tested on)" if held_out and held_out.exists() else ""
