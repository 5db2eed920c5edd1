"""The model card's tables: strangers who share a condition, kinds of people, and things that are not faces."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf import Recognizer, Scan
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.makehuman import AGE_GROUPS, ANCESTRIES, SEXES
from facedi_tf.synthesis.sources import load_face_model
from tests import oddities
from tests.strange_things import strange_scan

_PEOPLE_A_GROUP = 150


def real_conditions(recognizer: Recognizer, folder: Path) -> None:
    frames = oddities.frontal_frames(recognizer, folder)
    people, recorded = [frame.person for frame in frames], [frame.scan for frame in frames]
    bare, stored = oddities.embeddings(recognizer, recorded), oddities.second_models_templates(recorded)
    print(f"| {len(frames)} frontal frames | Refused | False matches | True accepts | Against bare frames ", end="")
    print("| False matches, second model's templates | Against its bare templates |")
    for title, condition in (oddities.TRAINED | oddities.UNTRAINED_COVERS | oddities.UNTRAINED).items():
        scans = list(map(condition, frames))
        probes = oddities.embeddings(recognizer, scans)
        alike, against_bare, across, against_stored = (
            oddities.rates(recognizer, people, probes, templates)
            for templates in (probes, bare, oddities.second_models_templates(scans), stored)
        )
        print(f"| {title} | {alike.refused:.0%} | {alike.false_matches:.2%} | {alike.true_accepts:.0%} ", end="")
        print(f"| {against_bare.true_accepts:.0%} | {across.false_matches:.2%} | {against_stored.true_accepts:.0%} |")


def synthetic_groups(recognizer: Recognizer, model: FaceModel) -> None:
    print("| Synthetic group | Refused | False matches | True accepts |")
    for group in (*AGE_GROUPS, *SEXES, *ANCESTRIES):
        probes = oddities.embeddings(recognizer, two_scans_each(model, group))
        rates = oddities.rates(recognizer, np.repeat(range(_PEOPLE_A_GROUP), 2), probes, probes)
        print(f"| {group.capitalize()} | {rates.refused:.0%} | {rates.false_matches:.2%} | {rates.true_accepts:.0%} |")


def two_scans_each(model: FaceModel, group: str) -> Iterator[Scan]:
    """Facing a time-of-flight camera from 0.6 to 0.9 m, once neutral and once smiling."""
    rng = np.random.default_rng(list(group.encode()))
    for _ in range(_PEOPLE_A_GROUP):
        head = model.shapes(model.draw(rng, group)[None])[0]
        for expression in ("neutral", "smile"):
            conditions = Conditions("time_of_flight", rng.uniform(600, 900), *rng.normal(0, [8, 8, 4]))
            taken = capture(model, head, replace(conditions, expression=expression), rng)
            yield Scan.from_depth(taken.depth, taken.camera)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--real", type=Path, help="a folder dataset of depth frames")
    parser.add_argument("--face-model", help="with MakeHuman, as in ict+makehuman")
    parser.add_argument("--things", type=int, default=0, help="how many to render")
    arguments = parser.parse_args()
    recognizer = Recognizer.load(arguments.model)

    if arguments.real:
        real_conditions(recognizer, arguments.real)
    if arguments.face_model:
        synthetic_groups(recognizer, load_face_model(arguments.face_model))
    if arguments.things:
        fooled = [number for number in range(arguments.things) if recognizer.faces(strange_scan(number))]
        print(f"{len(fooled)} of {arguments.things} things got an embedding", *fooled)


if __name__ == "__main__":
    main()
