"""How much the compact model's networks train. This file does not import TensorFlow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One network. An example is a scan, or for the embedder a site of 32 scans."""

    examples: int
    steps: int
    batch_size: int
    rate: float = 2e-3


@dataclass(frozen=True)
class CompactRecipe:
    finder: Stage
    locator: Stage
    embedder: Stage
    finishing: Stage  # of the embedder; its examples are ordinary sites, which the main stage sees too
    verifier: Stage


RECIPES = {
    "quick": CompactRecipe(
        finder=Stage(examples=2000, steps=400, batch_size=64),
        locator=Stage(examples=4000, steps=600, batch_size=64),
        embedder=Stage(examples=200, steps=250, batch_size=8, rate=3e-3),
        finishing=Stage(examples=50, steps=25, batch_size=8, rate=1.5e-3),
        verifier=Stage(examples=1000, steps=250, batch_size=64),
    ),
    "shipped": CompactRecipe(
        finder=Stage(examples=28_000, steps=7000, batch_size=64),
        locator=Stage(examples=64_000, steps=7000, batch_size=64),
        embedder=Stage(examples=4300, steps=7500, batch_size=8, rate=3e-3),
        finishing=Stage(examples=1700, steps=500, batch_size=8, rate=1.5e-3),
        verifier=Stage(examples=12_000, steps=2500, batch_size=128),
    ),
}
