"""Measuring a real `Gallery` on a dataset's people, for tests and benchmarks. A refusal counts as a miss."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedi_tf import Gallery, Recognizer, ScanError
from facedi_tf.corpora import Record, open_corpus, select
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Scores
from facedi_tf.recognition import Face
from facedi_tf.recognition.recognizer import Frames
from tests import oddities

SPLITS = 20


class Person(NamedTuple):
    first: list[Face]
    probes: list[Face]
    refused: int  # probes with no face


type Use = Callable[[Person], tuple[list[Face], list[list[Face]]]]


def people_in(rap3df: Path, protocol: str, recognizer: Recognizer) -> dict[str, Person]:
    corpus = open_corpus("rap3df", rap3df)
    split = select(corpus, protocol)

    def faces(records: Sequence[Record], name: str) -> Iterator[Face]:
        for record in (record for record in records if record.subject == name):
            with suppress(ScanError):
                yield recognizer.analyse(corpus.read(record).scan)

    people, counts = {}, Counter(record.subject for record in split.probes)
    for name in dict.fromkeys(record.subject for record in split.gallery):
        probes = list(faces(split.probes, name))
        people[name] = Person(list(faces(split.gallery, name)), probes, counts[name] - len(probes))
    return people


@contextmanager
def gallery_of(people: Iterable[tuple[str, Frames]], recognizer: Recognizer) -> Iterator[Gallery]:
    with tempfile.TemporaryDirectory() as folder, Gallery.open(Path(folder, "people.db"), recognizer) as gallery:
        for name, frames in people:
            with suppress(ScanError):
                gallery.enroll(name, frames)
        yield gallery


def halves(people: Mapping[str, Person], splits: int) -> Iterator[tuple[list[str], list[str]]]:
    for seed in range(splits):
        names = np.random.default_rng(seed).permutation(list(people)).tolist()
        yield names[len(names) // 2 :], names[: len(names) // 2]


def single_frames(people: Mapping[str, Person], recognizer: Recognizer, splits: int = SPLITS) -> dict[str, float]:
    """Half of the people enrol in all of their poses. The others enrol one frame, and each of their probes is tried."""
    figures = []
    for tested, teachers in halves(people, splits):
        enrolled = {name: people[name].first + (people[name].probes if name in teachers else []) for name in people}
        probes = [(name, face) for name in tested for face in people[name].probes]
        lost = [name for name in tested for _ in range(people[name].refused)]
        with gallery_of(enrolled.items(), recognizer) as gallery:
            names, found = gallery.names(), [gallery.identify(face, len(people)) for _, face in probes]
        plain = np.array([recognizer.evidence(enrolled[name]).embedding for name in names])
        matrices = {
            "adapted": np.array([[dict(each.candidates)[name] for name in names] for each in found]),
            "not adapted": np.array([face.embedding for _, face in probes]) @ plain.T,
        }
        truth, row = np.array([name for name, _ in probes] + lost), {}
        for label, matrix in matrices.items():
            matrix = np.vstack([matrix, np.full((len(lost), len(names)), -np.inf)])
            for among, columns in (("everyone", np.ones(len(names), bool)), ("the tested", np.isin(names, tested))):
                best = np.array(names)[columns][matrix[:, columns].argmax(1)]
                row[f"rank-1 among {among}, {label}"] = np.mean((best == truth) & (matrix[:, 0] > -np.inf))
            row[f"EER, {label}"] = metrics.summary(Scores(matrix, truth, np.array(names)))["eer"]
        figures.append(row)
    return {key: float(np.mean([row[key] for row in figures])) for key in sorted(figures[0])}


def one_frame(person: Person) -> tuple[list[Face], list[list[Face]]]:
    """What they enrol, and their visits. Here, each frame that faces the camera, or was refused, is a visit."""
    return person.first, [[face] for face in person.probes if face.angle < 30] + [[]] * person.refused


def poses_then_one_frame(person: Person) -> tuple[list[Face], list[list[Face]]]:
    probes = sorted(person.probes, key=lambda face: face.angle)
    return person.first + probes[1:], [probes[:1]]


def one_frame_then_poses(person: Person) -> tuple[list[Face], list[list[Face]]]:
    return person.first, [person.probes]


def naming(people: Mapping[str, Person], use: Use, recognizer: Recognizer, splits: int = SPLITS) -> dict[str, float]:
    """Half of the people enrol, and everyone comes."""
    tally: Counter[str] = Counter()
    for known, _ in halves(people, splits):
        with gallery_of(((name, use(people[name])[0]) for name in known), recognizer) as gallery:
            tally += tried(gallery, ((name, visit) for name in people for visit in use(people[name])[1]), known)
    return shares(tally)


def verifying(people: Mapping[str, Person], recognizer: Recognizer) -> dict[str, float]:
    """Each person enrols one frame, alone, and everyone claims their name with all of their other frames."""
    accepted = np.zeros((len(people), len(people)))
    for row, owner in zip(accepted, people.values(), strict=True):
        with gallery_of([("owner", owner.first)], recognizer) as gallery:
            for column, claimant in enumerate(people.values() if gallery.names() else ()):
                with suppress(ScanError):
                    row[column] = gallery.verify("owner", claimant.probes).match
    is_own = np.eye(len(people), dtype=bool)
    return {"accepted": accepted[is_own].mean(), "others accepted": accepted[~is_own].mean()}


def among_the_alike(
    frames: Sequence[oddities.Frame], condition: str, recognizer: Recognizer, splits: int = SPLITS
) -> dict[str, float]:
    """The strangers' frames that are named, when they and the enrolled all share one oddity."""
    faces: dict[str, list[Face]] = {frame.person: [] for frame in frames}
    for frame in frames:
        with suppress(ScanError):
            faces[frame.person].append(recognizer.analyse(oddities.TRAINED[condition](frame)))
    figures = {}
    for size in (5, 15):
        named = 0.0
        for seed in range(splits):
            names = np.random.default_rng(seed).permutation(list(faces)).tolist()
            with gallery_of(((name, faces[name][:1]) for name in names[:size]), recognizer) as gallery:
                count = sum(bool(gallery.identify(face)) for name in names[size:] for face in faces[name])
            named += count / sum(frame.person in names[size:] for frame in frames)
        figures[f"strangers named by {size} people"] = named / splits
    return figures


def tried(gallery: Gallery, visits: Iterable[tuple[str, Frames]], known: Sequence[str]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for name, frames in visits:
        tally["enrolled" if name in known else "strangers"] += 1
        with suppress(ScanError):
            found = gallery.identify(frames)
            if name in known:
                tally["rank-1"] += found.candidates[0].name == name
                tally["named rightly"] += found.name == name
                tally["named wrongly"] += found.name not in (name, None)
            else:
                tally["strangers named"] += bool(found)
    return tally


def shares(tally: Counter[str]) -> dict[str, float]:
    enrolled = {key: tally[key] / tally["enrolled"] for key in ("rank-1", "named rightly", "named wrongly")}
    return enrolled | {"strangers named": tally["strangers named"] / tally["strangers"]}
