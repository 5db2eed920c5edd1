"""Which scans a run trains on, and which it is tested on."""

from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Record, Split, open_corpus, select
from facedi_tf.corpora.marks import Marks
from facedi_tf.corpora.protocols import checked
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.leaks import learned_tested_people, refuse_trained_probes
from facedi_tf.training.cabnet_recipe import Recipe, recipe_for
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

    def pretrains_on_tested_people(self) -> bool:
        """Whether the networks know any of them before they meet the gallery."""
        corpus, tested = self.test_data.corpus, self.split.gallery + self.split.probes
        shares_names = _shares_people(self.training_data, self.test_data)
        if shares_names and {record.subject for record in tested} & set(self.training_people):
            return True
        return bool(self.start and learned_tested_people(self.start, corpus, self.split))

    def trained_on(self) -> tuple[str, ...]:
        """The marks of every scan that the finished model has learned from."""
        gallery = self.split.gallery if self.config.mode == "classification" else []
        marks = [*self.training_data.marks(self.training).values(), *self.test_data.marks(gallery).values()]
        return tuple(dict.fromkeys([*(self.start.trained_on if self.start else ()), *marks]))


def folds_of(config: Config) -> list[set[str]]:
    """The people whom each fold tests, by --folds or the protocol's `fold` column. Most runs have none."""
    folder = config.eval_manual_dir if config.eval_dataset else config.manual_dir
    split = select(open_corpus(config.eval_dataset or config.dataset, folder, config.face_model), config.protocol)
    if split.pairs:
        raise FacediError(f"{split.name}: training needs a gallery; test the finished run on pairs with facedi compare")
    if not (split.folds or config.folds):
        return []
    if config.eval_dataset:
        raise FacediError("in folds, the other folds' people train; give one dataset, and no --eval_dataset")
    if split.folds and config.folds:
        raise FacediError(f"{split.name}: has a fold column, so leave out --folds")
    people = split.people + sorted({record.subject for record in split.probes} - set(split.people))
    fold_of = {person: place % config.folds for place, person in enumerate(people)} if config.folds else split.folds
    folds = [{p for p in people if fold_of[p] == fold} for fold in natsorted({fold_of[p] for p in people})]
    if len(folds) < 2 or min(len(fold & set(split.people)) for fold in folds) < 2:
        raise FacediError(f"needs two folds or more, each with two of the gallery's {len(split.people)} people")
    return folds


def plan_experiment(config: Config, fold: set[str] | None = None) -> Experiment:
    """No probe is ever trained on. In feature extraction no tested person is, unless a protocol file says so."""
    recipe = recipe_for(config) if config.model.startswith("cabnet") else None
    start = recipe.start if recipe else Bundle.load(config.init) if config.init else None
    preprocessing = recipe.preprocessing if recipe else None

    def dataset(name: str, folder: Path | None) -> Dataset:
        return Dataset(open_corpus(name, folder, config.face_model), folder, config, preprocessing)

    training_data = test_data = dataset(config.dataset, config.manual_dir)
    if config.eval_dataset:
        test_data = dataset(config.eval_dataset, config.eval_manual_dir)
    split = select(test_data.corpus, config.protocol)
    if split.training and config.eval_dataset:
        raise FacediError(f"{split.name}: has train rows, but with --eval_dataset it is --dataset that trains")
    training = split.training or _set_aside(config, training_data, test_data, split)
    if not split.training and _uses_shipped_as_they_are(config, recipe):
        training = [record for record in training if record.role == "train"]
    if fold:
        training = [record for record in training + split.gallery + split.probes if record.subject not in fold]
        split = checked(test_data.corpus, replace(split.only(fold), training=[], folds={}))
    if not _learns_from_scans(config, recipe):
        note = "This run learns from no scans but the gallery's, so those set aside for training were not used."
        split = replace(split, notes=(*split.notes, note)) if split.training or fold else split
        training = []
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
    if not _shares_people(training_data, test_data):
        return marked or records
    if config.mode == "classification":
        probes, files = {record.key for record in split.probes}, _files(split.probes)
        return [record for record in marked if record.key not in probes and not _files([record]) & files]
    people, files = {record.subject for record in tested}, _files(tested)
    others = [record for record in marked or records if record.subject not in people and not _files([record]) & files]
    return others if len({record.subject for record in others}) >= 2 else []


def _shares_people(training_data: Dataset, test_data: Dataset) -> bool:
    """Whether a subject's name means one person in both."""
    first, second = training_data.corpus, test_data.corpus
    same_source = first.name.split("/")[0] == second.name.split("/")[0] != "folder"
    return same_source or bool(_files(first.records) & _files(second.records))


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
