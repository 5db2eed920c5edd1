"""Drawing from a table of odds."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

Choice = TypeVar("Choice")


def pick(odds: Mapping[Choice, float], rng: np.random.Generator) -> Choice:
    return list(odds)[rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]
