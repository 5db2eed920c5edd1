"""How much the compact model's networks train. This file does not import TensorFlow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One network's training. An example is a scan, or for the embedder a site of 32 scans."""

    examples: int
    steps: int
    batch_size: int
    rate: float = 2e-3


@dataclass(frozen=True)
class CompactRecipe:
    finder: Stage | None  # None keeps the weights that it starts with
    locator: Stage
    verifier: Stage
    embedder: Stage
    finishing: Stage  # the embedder's last steps, on fewer sites of each kind
    start: str | None = None  # a bundle to go on from, whose embeddings the new ones can be compared with


# The share of the embedder's sites that is of each kind in `synthesis.sites.SITES`.
SITE_SHARES = {"odd": 0.2, "ordinary": 0.22, "frontal": 0.12, "covered": 0.24, "stereo": 0.14, "faulty": 0.08}

RECIPES = {
    "quick": CompactRecipe(
        finder=Stage(examples=2000, steps=400, batch_size=64),
        locator=Stage(examples=4000, steps=600, batch_size=64),
        verifier=Stage(examples=1000, steps=250, batch_size=64),
        embedder=Stage(examples=250, steps=250, batch_size=8, rate=3e-3),
        finishing=Stage(examples=250, steps=25, batch_size=8, rate=1.5e-3),
    ),
    "long": CompactRecipe(
        finder=Stage(examples=28_000, steps=7000, batch_size=64),
        locator=Stage(examples=64_000, steps=7000, batch_size=64),
        verifier=Stage(examples=30_000, steps=5000, batch_size=128),
        embedder=Stage(examples=7500, steps=7000, batch_size=8, rate=3e-3),
        finishing=Stage(examples=7500, steps=750, batch_size=8, rate=1.5e-3),
    ),
    "shipped": CompactRecipe(
        start="second",
        finder=None,
        locator=Stage(examples=36_000, steps=4000, batch_size=64, rate=1.2e-3),
        verifier=Stage(examples=12_000, steps=4000, batch_size=128, rate=1.5e-3),
        embedder=Stage(examples=2500, steps=1500, batch_size=8, rate=1.2e-3),
        finishing=Stage(examples=2500, steps=250, batch_size=8, rate=6e-4),
    ),
}
