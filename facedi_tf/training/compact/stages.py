"""Training the compact model: on rendered faces, or onward from a bundle on a user's scans."""

import keras

from facedi_tf.bundles import Bundle
from facedi_tf.errors import FacediError
from facedi_tf.evaluation.report import Results
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.training.compact.fine_tuning import fine_tune
from facedi_tf.training.compact.pretraining import Pretraining
from facedi_tf.training.compact.recipe import RECIPES
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import Experiment


def train_compact(experiment: Experiment) -> tuple[Results, CompactModel]:
    config = experiment.config
    keras.utils.set_random_seed(config.seed)
    if config.init:
        return fine_tune(experiment)
    if not config.dataset.startswith("synthetic") or config.mode == "classification":
        raise FacediError(
            "from nothing, the compact model trains on rendered faces with --mode=feature_extraction; "
            "to adapt it to your scans, add --init=pretrained"
        )
    pretraining = Pretraining(config)
    model = pretraining.run()
    return Results(histories=pretraining.histories), model


def compatible_with(config: Config) -> tuple[str, ...]:
    """The fingerprint of the model whose templates a run trained against, if it did."""
    start = config.model == "compact" and not config.init and RECIPES[config.recipe].start
    return (Bundle.load(start).fingerprint,) if start else ()
