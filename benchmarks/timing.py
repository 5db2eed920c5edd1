"""Timing that stays fair on a busy machine: rivals take turns, and each reports its median."""

import time
from collections.abc import Callable

import numpy as np


def race(rivals: dict[str, Callable[[], object]], rounds: int = 15) -> dict[str, float]:
    """Milliseconds for each rival, after one call to warm up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * float(np.median(seconds[1:])) for name, seconds in times.items()}
