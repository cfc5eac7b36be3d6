"""Times and memory, for the jobs of speed.py."""

import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Result(NamedTuple):
    """Seconds for us and for the baseline, and our peak memory in MB before any peer ran."""

    ours: float
    baseline: float | None
    peak: float
    note: str = ""


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def best(work: Callable[[], Any], repeats: int = 5) -> float:
    """The least time of some runs, after one that compiles and fills the caches."""
    work()
    return min(timed(work)[0] for _ in range(repeats))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_turns(*works: Callable[[], Any], turns: int = 3) -> list[float]:
    """The best time of each, taken in turns so that a slow spell of the machine falls on all."""
    for work in works:
        work()
    times = [[timed(work)[0] for work in works] for _ in range(turns)]
    return list(map(min, zip(*times, strict=True)))
