"""Drawing from a table of odds."""

from collections.abc import Mapping

import numpy as np


def pick[Choice](odds: Mapping[Choice, float], rng: np.random.Generator) -> Choice:
    return list(odds)[rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]
