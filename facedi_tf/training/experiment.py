"""Which scans a run trains on, and which it is tested on."""

from dataclasses import dataclass
from pathlib import Path

from facedi_tf.corpora import Record, Split, open_corpus, select
from facedi_tf.errors import FacediError
from facedi_tf.training.config import Config
from facedi_tf.training.data import Dataset


@dataclass(frozen=True)
class Experiment:
    config: Config
    training_data: Dataset
    training: list[Record]
    test_data: Dataset
    split: Split

    @property
    def training_people(self) -> list[str]:
        return sorted({record.subject for record in self.training})


def plan_experiment(config: Config) -> Experiment:
    """No probe is ever trained on, and in feature extraction no tested person is."""

    def dataset(name: str, folder: Path | None) -> Dataset:
        return Dataset(open_corpus(name, folder, config.face_model), folder, config)

    training_data = test_data = dataset(config.dataset, config.manual_dir)
    if config.eval_dataset:
        test_data = dataset(config.eval_dataset, config.eval_manual_dir)
    split = select(test_data.corpus, config.protocol)

    records = [record for record in training_data.corpus.records if record.role != "unused"]
    marked = [record for record in records if record.role == "train"]
    tested = split.gallery + split.probes
    same_source = training_data.corpus.name.split("/")[0] == test_data.corpus.name.split("/")[0] != "folder"
    if not same_source and not _files(records) & _files(tested):
        training = marked or records
    elif config.mode == "feature_extraction":
        people, files = {record.subject for record in tested}, _files(tested)
        training = [r for r in marked or records if r.subject not in people and not _files([r]) & files]
        if len({record.subject for record in training}) < 2:
            training_data, (split, training) = test_data, _halved(split)
    else:
        probes, files = {record.key for record in split.probes}, _files(split.probes)
        training = [record for record in marked if record.key not in probes and not _files([record]) & files]
        if not training and not config.init:  # nothing here is set aside for pretraining
            training_data = dataset("synthetic", None)
            training = [record for record in training_data.corpus.records if record.role == "train"]
    return Experiment(config, training_data, training, test_data, split)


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
