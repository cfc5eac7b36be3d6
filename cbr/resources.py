"""Bounds on threads and memory, and the thread pool that runs the kernels."""

import os
import re
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from cbr.errors import InputError, LimitError, check_count, shown
from cbr.progress import track

T = TypeVar("T")
R = TypeVar("R")

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_WORKER = "cbr-worker"
_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_memory = 2**30
_precompile = False
_pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
# In a thread that has a `turn`, `pools` stands in for those.
_own = threading.local()
_turns: dict[Hashable, Any] = {}


def configure(
    *, threads: int | None = None, memory: int | str | None = None, precompile: bool | None = None
) -> None:
    """Bound what cbr may use in this process. What is not given stays as it is.

    Args:
        threads: the most to run at once; at first, one for each core.
        memory: the most working memory, in bytes or as text such as "500MB"; at first 1 GB. The
            cases themselves do not count against it.
        precompile: compile each routine at its first use, so that a few calls warm an application
            up. At first it is compiled only once that pays, which keeps a first run short.

    Raises:
        InputError: a value is not a count or a size.
    """
    global _threads, _memory, _precompile
    new_threads = _threads if threads is None else check_count("threads", threads)
    _memory = _memory if memory is None else _bytes(memory)
    _threads = new_threads
    _precompile = _precompile if precompile is None else bool(precompile)


def _bytes(memory: int | str) -> int:
    if not isinstance(memory, str):
        return check_count("memory", memory)
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", memory.strip().lower())
    if not found:
        raise InputError(f"memory must be bytes or a size such as '500MB', not {shown(memory)}.")
    return check_count("memory", int(float(found[1]) * _UNITS[found[2]]))


def threads() -> int:
    return _threads


def memory() -> int:
    return _memory


def precompiles() -> bool:
    return _precompile


def machine_memory() -> float:
    """The bytes of the machine or of its container, whichever is less."""
    import psutil

    bounds = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        # Without a limit, version 2 has the word "max" there, and version 1 a huge number.
        with suppress(OSError, ValueError), open(path) as limit:
            bounds.append(int(limit.read()))
    return min(bound for bound in bounds if bound > 0)


def check_memory(needed: float, job: str, way_out: str) -> None:
    """Refuse a job beforehand if it needs more bytes than it may use."""
    if needed > _memory:
        raise LimitError(
            f"{job} needs about {needed / 2**20:,.1f} MB, over the limit of "
            f"{_memory / 2**20:,.1f} MB. {way_out}, or raise the limit with "
            "cbr.configure(memory=) or --memory."
        )


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover range(length)."""
    step = max(1, step)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_all(
    work: Callable[[T], R], items: Sequence[T], *, threaded: bool = True, label: str | None = None
) -> list[R]:
    """`work` on each item, in order, on the pool. Ctrl-C cancels the items not yet begun.

    With a `label`, several items report their progress.
    """
    steps = track(items, label) if label and len(items) > 1 else items
    if (
        len(items) < 2
        or _threads == 1
        or not threaded
        # A worker that waited on its own pool could wait for ever.
        or threading.current_thread().name.startswith(_WORKER)
    ):
        return [work(item) for item in steps]
    # Threads do not survive a fork, so each process has a pool of its own.
    key = (os.getpid(), _threads)
    pools = getattr(_own, "pools", _pools)
    pool = pools.get(key) or pools.setdefault(key, ThreadPoolExecutor(_threads, _WORKER))
    futures = [pool.submit(work, item) for item in items]
    try:
        return [future.result() for _, future in zip(steps, futures, strict=True)]
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def turn(owner: object, *what: Hashable) -> Iterator[None]:
    """One thread at a time, for working out something costly that `owner` then keeps.

    Look for the result before, and again inside. Every worker of the shared pool may be waiting
    for it, so the thread that has the turn gets a pool of its own.
    """
    key = (os.getpid(), id(owner), *what)
    with _turns.setdefault(key, threading.RLock()):
        outer = getattr(_own, "pools", _pools)
        pools: dict[tuple[int, int], ThreadPoolExecutor] = {}
        _own.pools = pools
        try:
            yield
        finally:
            _own.pools = outer
            _turns.pop(key, None)
            for pool in pools.values():
                pool.shutdown(wait=False)


class Lock:
    """A re-entrant lock that starts free in a forked child and in a copy."""

    def __init__(self) -> None:
        self._by_process: dict[int, Any] = {}

    def __enter__(self) -> None:
        self._by_process.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._by_process[os.getpid()].release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Lock, ()
