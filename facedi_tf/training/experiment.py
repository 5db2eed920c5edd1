"""Which scans a run trains on, and which it is tested on."""

from dataclasses import dataclass, replace
from pathlib import Path

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Record, Split, open_corpus, select
from facedi_tf.corpora.marks import Marks
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.leaks import refuse_trained_probes
from facedi_tf.training.cabnet.recipe import Recipe, recipe_for
from facedi_tf.training.config import Config
from facedi_tf.training.data import Dataset


@dataclass(frozen=True)
class Experiment:
    config: Config
    training_data: Dataset
    training: list[Record]
    test_data: Dataset
    split: Split
    start: Bundle | None = None
    copies: tuple[str, ...] = ()  # probes that were left out, as they are copies of gallery scans

    @property
    def training_people(self) -> list[str]:
        return sorted({record.subject for record in self.training})

    def trained_on(self) -> tuple[str, ...]:
        """The marks of every scan that the finished model has learned from."""
        gallery = self.split.gallery if self.config.mode == "classification" else []
        marks = [*self.training_data.marks(self.training).values(), *self.test_data.marks(gallery).values()]
        return tuple(dict.fromkeys([*(self.start.trained_on if self.start else ()), *marks]))


def plan_experiment(config: Config) -> Experiment:
    """No probe is ever trained on, and in feature extraction no tested person is."""
    recipe = recipe_for(config) if config.model.startswith("cabnet") else None
    start = recipe.start if recipe else Bundle.load(config.init) if config.init else None
    preprocessing = recipe.preprocessing if recipe else None

    def dataset(name: str, folder: Path | None) -> Dataset:
        return Dataset(open_corpus(name, folder, config.face_model), folder, config, preprocessing)

    training_data = test_data = dataset(config.dataset, config.manual_dir)
    if config.eval_dataset:
        test_data = dataset(config.eval_dataset, config.eval_manual_dir)
    split = select(test_data.corpus, config.protocol)
    training = _set_aside(config, training_data, test_data, split) if _learns_from_scans(config, recipe) else []

    if _uses_shipped_as_they_are(config, recipe):
        training = [record for record in training if record.role == "train"]
    if not training and _needs_scans(config, recipe):
        if config.mode == "feature_extraction":
            training_data, (split, training) = test_data, _halved(split)
        elif not start:
            training_data = dataset("synthetic", None)
            training = [record for record in training_data.corpus.records if record.role == "train"]
        elif config.epochs:
            raise FacediError("no scans have the role train, so --epochs has no use; --init=none pretrains anew")
    if start:
        refuse_trained_probes(start, test_data.corpus, split)
    return _without_copies(Experiment(config, training_data, training, test_data, split, start))


def _learns_from_scans(config: Config, recipe: Recipe | None) -> bool:
    """Other than the gallery's."""
    if recipe is None:
        return config.model == "compact" and bool(config.init)
    has_better_faces = config.dataset.startswith("synthetic") and recipe.always_renders
    return recipe.epochs > 0 and not has_better_faces


def _uses_shipped_as_they_are(config: Config, recipe: Recipe | None) -> bool:
    """People whom a protocol merely leaves out were not offered for training, and a few can make the networks worse."""
    return bool(recipe and recipe.start) and not (config.init or config.epochs or config.eval_dataset)


def _needs_scans(config: Config, recipe: Recipe | None) -> bool:
    """Where none are set aside, the shipped networks or rendered people will do, unless the flags ask for training."""
    if not _learns_from_scans(config, recipe):
        return False
    return recipe is None or recipe.as_published or bool(recipe.start and (config.init or config.epochs))


def _set_aside(config: Config, training_data: Dataset, test_data: Dataset, split: Split) -> list[Record]:
    records = [record for record in training_data.corpus.records if record.role != "unused"]
    marked = [record for record in records if record.role == "train"]
    tested = split.gallery + split.probes
    same_source = training_data.corpus.name.split("/")[0] == test_data.corpus.name.split("/")[0] != "folder"
    if not same_source and not _files(records) & _files(tested):
        return marked or records
    if config.mode == "classification":
        probes, files = {record.key for record in split.probes}, _files(split.probes)
        return [record for record in marked if record.key not in probes and not _files([record]) & files]
    people, files = {record.subject for record in tested}, _files(tested)
    others = [record for record in marked or records if record.subject not in people and not _files([record]) & files]
    return others if len({record.subject for record in others}) >= 2 else []


def _files(records: list[Record]) -> set[Path]:
    return {record.path.resolve() for record in records if record.path}


def _halved(split: Split) -> tuple[Split, list[Record]]:
    """Every other person trains, with all their scans, and the rest are tested."""
    if len(split.people) < 4:
        raise FacediError(
            f"feature extraction tests on people it did not train on, so it needs 4; got {len(split.people)}"
        )
    trained = split.only(set(split.people[1::2]))
    everyone = {record.subject for record in split.gallery + split.probes}
    return split.only(everyone - set(trained.people)), trained.gallery + trained.probes


def _without_copies(experiment: Experiment) -> Experiment:
    """Paths and names cannot show that a scan was copied or converted, so its content is compared."""
    split, classifies = experiment.split, experiment.config.mode == "classification"
    if not (experiment.training or classifies):
        return experiment

    def marks(data: Dataset, records: list[Record]) -> list[tuple[str, str]]:
        found = data.marks(records)
        return [(found[record.key], str(record.path or record.key)) for record in records if record.key in found]

    probes, gallery = marks(experiment.test_data, split.probes), marks(experiment.test_data, split.gallery)
    trained = Marks(marks(experiment.training_data, experiment.training))
    for mark, name in probes if classifies else probes + gallery:
        if original := trained.find(mark):
            raise FacediError(f"{name}: is tested, but is the same scan as {original}, which would train; remove one")
    enrolled = Marks(gallery if classifies else [])
    copies = {name for mark, name in probes if enrolled.find(mark)}
    kept = [record for record in split.probes if str(record.path or record.key) not in copies]
    if not {record.subject for record in kept} & set(split.people):
        raise FacediError(f"{min(copies)}: is a copy of a gallery scan, which trains, and so is every other probe")
    return replace(experiment, split=replace(split, probes=kept), copies=tuple(sorted(copies)))
