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
    finishing: Stage  # of the embedder; its examples are doors
    verifier: Stage
    ordinary_sites: int  # which the embedder sees besides its stage's odd ones


RECIPES = {
    "quick": CompactRecipe(
        finder=Stage(examples=2000, steps=400, batch_size=64),
        locator=Stage(examples=4000, steps=600, batch_size=64),
        embedder=Stage(examples=200, steps=250, batch_size=8, rate=3e-3),
        finishing=Stage(examples=25, steps=25, batch_size=8, rate=1.5e-3),
        verifier=Stage(examples=1000, steps=250, batch_size=64),
        ordinary_sites=50,
    ),
    "shipped": CompactRecipe(
        finder=Stage(examples=28_000, steps=7000, batch_size=64),
        locator=Stage(examples=64_000, steps=7000, batch_size=64),
        embedder=Stage(examples=3600, steps=7000, batch_size=8, rate=3e-3),
        finishing=Stage(examples=800, steps=750, batch_size=8, rate=1.5e-3),
        verifier=Stage(examples=30_000, steps=5000, batch_size=128),
        ordinary_sites=2400,
    ),
}
