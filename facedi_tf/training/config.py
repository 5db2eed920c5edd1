"""Everything that decides a training run. This file does not import TensorFlow, so flags are checked at once."""

from dataclasses import dataclass, replace
from pathlib import Path

from facedi_tf.descriptors import CHANNELS
from facedi_tf.descriptors.images import LOGISTIC_STRETCH
from facedi_tf.errors import FacediError
from facedi_tf.preprocessing import Preprocessing

MODES = ("classification", "feature_extraction")
MODELS = ("cabnet_c", "cabnet_fe", "compact", "svm")
DESCRIPTORS = (*CHANNELS, "rgb")


@dataclass(frozen=True)
class Stage:
    """One of the compact model's networks: how many scans are rendered for it, and how long it trains."""

    scans: int
    steps: int


@dataclass(frozen=True)
class Recipe:
    width: float
    dropout: float
    jitter: int  # the most pixels that a training image is shifted by
    optimizer: str  # "adam" also starts from weights that are centred on the data
    rate: float
    epochs: int
    fine_tune_epochs: int
    augment_training: bool  # the gallery is always augmented
    batch_size: int
    finder: Stage
    locator: Stage
    embedder: Stage
    verifier: Stage


_QUICK = Recipe(
    1 / 8,
    0.0,
    4,
    "adam",
    1e-3,
    25,
    15,
    False,
    50,
    Stage(2000, 400),
    Stage(4000, 600),
    Stage(6000, 500),
    Stage(1000, 250),
)
_FULL = replace(
    _QUICK,
    finder=Stage(14_000, 2500),
    locator=Stage(40_000, 4000),
    embedder=Stage(100_000, 6000),
    verifier=Stage(6000, 1500),
)
RECIPES = {
    "quick": _QUICK,
    "thesis": replace(
        _FULL,
        width=1,
        dropout=0.5,
        jitter=0,
        optimizer="sgd",
        rate=0.01,
        epochs=200,
        fine_tune_epochs=100,
        augment_training=True,
    ),
    "shipped": _FULL,
}


@dataclass(frozen=True)
class Config:
    mode: str
    model: str
    output_dir: Path
    recipe: str = "quick"
    dataset: str = "synthetic"
    manual_dir: Path | None = None
    eval_dataset: str | None = None
    eval_manual_dir: Path | None = None
    protocol: str | None = None
    init: str | None = None
    face_model: str = "procedural"
    descriptors: tuple[str, ...] = tuple(CHANNELS)
    conv_layers: int = 3
    stretch: float = LOGISTIC_STRETCH
    preprocessing: Preprocessing = Preprocessing()
    epochs: int | None = None
    fine_tune_epochs: int | None = None
    seed: int = 0
    cache_dir: Path | None = None
    beam_options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value, choices in [
            ("mode", self.mode, MODES),
            ("model", self.model, MODELS),
            ("recipe", self.recipe, tuple(RECIPES)),
            *(("descriptors", name, DESCRIPTORS) for name in self.descriptors),
        ]:
            if value not in choices:
                raise FacediError(f"--{name} must be one of {', '.join(choices)}, got {value!r}")
        for broken, rule in [
            (not self.descriptors, "--descriptors needs at least one name"),
            (self.conv_layers not in (1, 2, 3), "--conv_layers must be 1, 2 or 3"),
            (self.conv_layers != 3 and self.model != "cabnet_c", "--conv_layers applies to --model=cabnet_c only"),
            (not 0 < self.stretch < 100, "--stretch must be a positive number"),
            (min(self.epochs or 0, self.seed) < 0, "--epochs and --seed cannot be negative"),
            (self.fine_tune_epochs is not None and self.fine_tune_epochs < 1, "--fine_tune_epochs must be at least 1"),
            (self.epochs == 0 and self.mode != "classification" and not self.init, "--epochs=0 leaves nothing trained"),
            (
                self.model == "svm" and (self.mode != "classification" or self.init),
                "--model=svm needs --mode=classification and no --init",
            ),
            (
                self.manual_dir and self.dataset.startswith("synthetic"),
                "--manual_dir needs a --dataset that reads it, such as folder",
            ),
            (self.eval_manual_dir and not self.eval_dataset, "--eval_manual_dir needs --eval_dataset"),
        ]:
            if broken:
                raise FacediError(rule)

    @property
    def settings(self) -> Recipe:
        recipe = RECIPES[self.recipe]
        epochs = recipe.epochs if self.epochs is None else self.epochs
        return replace(recipe, epochs=epochs, fine_tune_epochs=self.fine_tune_epochs or recipe.fine_tune_epochs)

    @property
    def cache(self) -> Path:
        return self.cache_dir or self.output_dir / "cache"
