"""Timing that stays fair on a busy machine: rivals take turns, and each reports its median."""

import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

Row = tuple[str, str, str]


def race(rivals: dict[str, Callable[[], object]], rounds: int = 15) -> dict[str, float]:
    """Milliseconds for each rival, after one call to warm up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, work in rivals.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * float(np.median(seconds[1:])) for name, seconds in times.items()}


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:.3g} s"


def timed(name: str, work: Callable[[], object], rounds: int = 5) -> Row:
    return name, duration(race({name: work}, rounds)[name]), ""


def versus(name: str, work: Callable[[], object], rivals: dict[str, Callable[[], object]], rounds: int = 15) -> Row:
    times = race({name: work} | rivals, rounds)
    against = [f"{rival}: {duration(times[rival])} ({times[rival] / times[name]:.1f}x)" for rival in rivals]
    return name, duration(times[name]), "; ".join(against)


def in_a_process(name: str, *arguments: object) -> Row:
    """Wall time and peak memory of a new Python process, started by a small one as a child inherits that peak."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.run([sys.executable, "-c", parent, *map(str, arguments)], capture_output=True, text=True)
    if output.returncode:
        raise RuntimeError(output.stderr)
    seconds, kilobytes = map(float, output.stdout.split())
    return name, f"{duration(1000 * seconds)}, {kilobytes * 1024 / 1e6:.0f} MB", ""
