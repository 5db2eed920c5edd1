"""Everything that decides a training run. This file does not import TensorFlow, so flags are checked at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.descriptors import CHANNELS
from facedi_tf.errors import FacediError

MODES = ("classification", "feature_extraction")
DESCRIPTORS = (*CHANNELS, "rgb")
FROM_NOTHING = "none"  # as --init


@dataclass(frozen=True)
class Takes:
    """A model's recipes, and the flags that it uses beside those for data and folders."""

    recipes: tuple[str, ...]
    flags: tuple[str, ...]


_CABNET_RECIPES = ("quick", "thesis", "shipped")
_CABNET_FLAGS = (
    *("init", "seed", "epochs", "fine_tune_epochs", "batch_size", "bfloat16", "rendered_people"),
    *("descriptors", "own_descriptors", "network", "stretch", "correct_pose"),
)
MODELS = {
    "cabnet_c": Takes(_CABNET_RECIPES, (*_CABNET_FLAGS, "conv_layers")),
    "cabnet_fe": Takes(_CABNET_RECIPES, _CABNET_FLAGS),
    "compact": Takes(("quick", "long", "shipped"), ("init", "seed", "fine_tune_epochs")),
    "svm": Takes(("quick",), ("correct_pose",)),
}
RECIPES = tuple(dict.fromkeys(recipe for takes in MODELS.values() for recipe in takes.recipes))


@dataclass(frozen=True)
class Config:
    """None leaves a choice to the model's recipe."""

    mode: str
    model: str
    output_dir: Path
    recipe: str = "quick"
    dataset: str = "synthetic"
    manual_dir: Path | None = None
    eval_dataset: str | None = None
    eval_manual_dir: Path | None = None
    protocol: str | None = None
    folds: int | None = None
    face_model: str = "procedural"
    cache_dir: Path | None = None
    beam_options: tuple[str, ...] = ()

    init: str | None = None
    seed: int = 0
    epochs: int | None = None
    fine_tune_epochs: int | None = None
    batch_size: int | None = None
    bfloat16: bool = False
    rendered_people: int | None = None
    descriptors: tuple[str, ...] | None = None
    own_descriptors: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    network: Callable[[tuple[int, ...]], Any] | None = None  # an image's shape -> a Keras model that gives features
    conv_layers: int | None = None
    stretch: float | None = None
    correct_pose: bool | None = None

    @classmethod
    def from_flags(cls, **flags: Any) -> Config:
        """With the defaults that depend on other flags. Folders may be given as text."""
        if unknown := flags.keys() - {each.name for each in fields(cls)}:
            raise FacediError(f"there is no flag {min(unknown)!r}")
        flags = {"mode": MODES[0]} | {name: value for name, value in flags.items() if value is not None}
        flags.setdefault("output_dir", f"runs/{flags['mode']}")
        folders = {name: Path(value).expanduser() for name, value in flags.items() if name.endswith("_dir")}
        model = flags.get("model") or _default_model(flags["mode"], flags.get("init"))
        if names := flags.get("descriptors"):
            flags["descriptors"] = tuple(names.split(",") if isinstance(names, str) else names)
        if model == "compact" and flags.get("init") == FROM_NOTHING:
            del flags["init"]
        flags.update(folders, model=model)
        return cls(**flags)

    def __post_init__(self) -> None:
        _check_choice("mode", self.mode, MODES)
        _check_choice("model", self.model, tuple(MODELS))
        _check_choice(f"recipe for --model={self.model}", self.recipe, MODELS[self.model].recipes)
        for name in self.descriptors or ():
            _check_choice("descriptors", name, DESCRIPTORS)
        for name in MODELS["cabnet_c"].flags:
            is_given = getattr(self, name) not in (getattr(Config, name, {}), None)
            if is_given and name not in MODELS[self.model].flags:
                raise FacediError(f"--model={self.model} does not use --{name}")
        if rule := next((rule for broken, rule in self._rules() if broken), None):
            raise FacediError(rule)

    def _rules(self) -> list[tuple[object, str]]:
        classifies, is_synthetic = self.mode == "classification", self.dataset.startswith("synthetic")
        fine_tunes = self.init if self.model == "compact" else classifies
        return [
            (
                self.descriptors is not None and not self.descriptors and not self.own_descriptors,
                "--descriptors needs at least one name",
            ),
            (self.own_descriptors.keys() & DESCRIPTORS, f"{', '.join(DESCRIPTORS)} are facedi's; choose another name"),
            (self.conv_layers not in (None, 1, 2, 3), "--conv_layers must be 1, 2 or 3"),
            (self.conv_layers and self.network, "a network of your own does not use --conv_layers"),
            (self.stretch is not None and not 0 < self.stretch < 100, "--stretch must be a positive number"),
            (min(self.epochs or 0, self.seed) < 0, "--epochs and --seed cannot be negative"),
            (self.fine_tune_epochs is not None and self.fine_tune_epochs < 1, "--fine_tune_epochs must be at least 1"),
            (self.fine_tune_epochs and not fine_tunes, "this run has no fine-tuning, so it has no --fine_tune_epochs"),
            (self.folds is not None and self.folds < 2, "--folds must be at least 2"),
            (self.batch_size is not None and self.batch_size < 2, "--batch_size must be at least 2"),
            (
                self.bfloat16 and (self.recipe != "thesis" or self.network),
                "--bfloat16 is for the thesis recipe's networks",
            ),
            (self.rendered_people is not None and self.rendered_people < 10, "--rendered_people must be at least 10"),
            (self.rendered_people and self.recipe == "thesis", "--recipe=thesis does not use --rendered_people"),
            (self.model == "svm" and not classifies, "--model=svm needs --mode=classification"),
            (
                self.model == "svm" and self.eval_dataset and not is_synthetic,
                "--model=svm trains on the tested gallery alone; give only that dataset, as --dataset",
            ),
            (self.manual_dir and is_synthetic, "--manual_dir needs a --dataset that reads it, such as folder"),
            (self.eval_manual_dir and not self.eval_dataset, "--eval_manual_dir needs --eval_dataset"),
        ]

    @property
    def cache(self) -> Path:
        return self.cache_dir or self.output_dir / "cache"

    def make_cache(self) -> None:
        self.cache.mkdir(0o700, parents=True, exist_ok=True)  # it holds copies of the scans


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise FacediError(f"--{name} must be one of {', '.join(choices)}, got {value!r}")


def _default_model(mode: str, init: str | None) -> str:
    if init in (None, FROM_NOTHING):
        return "cabnet_c" if mode == "classification" else "cabnet_fe"
    bundle = Bundle.load(init)
    return "compact" if bundle.kind == "compact" else bundle.settings["architecture"]["model"]
