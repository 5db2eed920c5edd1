"""What a run of the thesis's networks does: a named recipe, then the starting bundle, then the user's flags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.descriptors import CHANNELS
from facedi_tf.descriptors.images import LOGISTIC_STRETCH
from facedi_tf.errors import FacediError
from facedi_tf.preprocessing import Preprocessing
from facedi_tf.training.config import DESCRIPTORS, FROM_NOTHING, Config

FRONTAL = Preprocessing(radius_mm=85.0, fill=False, correct_pose=True, fixed_frame=True)
_FRONTAL_STRETCH = 0.222  # the authors' usual value; on smooth images the plain logistic saturates at gentle slopes


@dataclass(frozen=True, kw_only=True)
class Recipe:
    as_published: bool  # SGD from Keras's initial weights, in every stage; or else Adam, and gentle fine-tuning
    width: float
    dropout: float
    rate: float
    batch_size: int
    jitter: int  # the most pixels that a training image is shifted by
    epochs: int  # on a dataset's training scans
    augment_training: bool  # the gallery is always augmented
    fine_tune_epochs: int
    rendered_people: int  # who stand in for training scans, where a dataset has none
    rendered_epochs: int
    always_renders: bool = False  # and not only where a dataset has none

    bfloat16: bool = False
    conv_layers: int = 3
    descriptors: tuple[str, ...] = tuple(CHANNELS)
    stretch: float = LOGISTIC_STRETCH
    preprocessing: Preprocessing = Preprocessing()
    blends: bool = False  # each face with its mirror image, and the networks by weight; see models/thesis.py
    start: Bundle | None = field(default=None, repr=False)
    own_descriptors: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict, repr=False)


_QUICK = Recipe(
    as_published=False,
    width=1 / 8,
    dropout=0.0,
    rate=1e-3,
    batch_size=50,
    jitter=4,
    epochs=25,
    augment_training=False,
    fine_tune_epochs=15,
    rendered_people=4000,
    rendered_epochs=6,
)
RECIPES = {
    "quick": _QUICK,
    "thesis": Recipe(
        as_published=True,
        width=1,
        dropout=0.5,
        rate=0.01,
        batch_size=50,
        jitter=0,
        epochs=200,
        augment_training=True,
        fine_tune_epochs=100,
        rendered_people=0,
        rendered_epochs=0,
    ),
    "shipped": replace(_QUICK, rendered_people=40_000, rendered_epochs=7, always_renders=True),
}


def recipe_for(config: Config) -> Recipe:
    recipe = RECIPES[config.recipe]
    has_real_scans = not all(name.startswith("synthetic") for name in (config.dataset, config.eval_dataset) if name)
    by_default = not recipe.as_published and (has_real_scans or config.recipe == "shipped")
    if config.correct_pose and recipe.as_published:
        recipe = replace(recipe, preprocessing=Preprocessing(correct_pose=True))
    elif by_default if config.correct_pose is None else config.correct_pose:
        recipe = replace(recipe, preprocessing=FRONTAL, stretch=_FRONTAL_STRETCH)
    if start := _start(config):
        recipe = _continuing(recipe, start, config)

    flags = ("conv_layers", "stretch", "epochs", "fine_tune_epochs", "batch_size", "bfloat16", "rendered_people")
    given: dict[str, Any] = {name: getattr(config, name) for name in flags if getattr(config, name) is not None}
    if config.epochs is not None and not recipe.as_published:
        given["rendered_epochs"] = config.epochs
    if config.rendered_people:
        given["always_renders"] = True
    names = config.descriptors or (() if config.own_descriptors else recipe.descriptors)
    descriptors = (*sorted(set(names), key=DESCRIPTORS.index), *config.own_descriptors)
    recipe = replace(recipe, **given, descriptors=descriptors, own_descriptors=config.own_descriptors)
    if recipe.epochs == 0 and config.mode != "classification" and not start:
        raise FacediError("--epochs=0 leaves nothing trained")
    return recipe


def _start(config: Config) -> Bundle | None:
    """On real scans, the quick recipe starts from the shipped networks unless the flags describe other ones."""
    if config.init:
        name = config.model if config.init == "pretrained" else config.init
        return None if name == FROM_NOTHING else Bundle.load(name)
    describes_others = (
        config.conv_layers not in (None, _QUICK.conv_layers)
        or config.stretch not in (None, _FRONTAL_STRETCH)
        or config.correct_pose is False
        or config.face_model != Config.face_model
        or config.rendered_people
        or config.own_descriptors
        or config.network
        or "rgb" in (config.descriptors or ())
    )
    is_real = not config.dataset.startswith("synthetic")
    return Bundle.load(config.model) if config.recipe == "quick" and is_real and not describes_others else None


def _continuing(recipe: Recipe, start: Bundle, config: Config) -> Recipe:
    """Networks are of no use on other images than they were trained for, so the bundle's settings hold."""
    settings, source = start.settings, f"--init={config.init or config.model}"
    if start.kind != "thesis" or settings["architecture"]["model"] != config.model:
        raise FacediError(f"{source} is not a {config.model} bundle")
    if missing := {*(config.descriptors or ()), *config.own_descriptors} - set(settings["descriptors"]):
        raise FacediError(f"{source} has no network for {', '.join(sorted(missing))}")
    if config.network or config.rendered_people:
        raise FacediError(f"{source} is already pretrained, so it takes no network or --rendered_people")
    stored = settings["architecture"] | settings["preprocessing"] | {"stretch": settings["stretch"]}
    for name in ("conv_layers", "stretch", "correct_pose"):
        if getattr(config, name) not in (None, stored[name]):
            raise FacediError(f"{source} was trained with --{name}={stored[name]}; leave that flag out")
    return replace(
        recipe,
        **{name: stored[name] for name in ("width", "dropout", "conv_layers", "stretch")},
        preprocessing=Preprocessing(**settings["preprocessing"]),
        descriptors=tuple(settings["descriptors"]),
        blends="blend" in settings and not recipe.as_published,
        start=start,
    )
