"""Exact top-k, in blocks that stay in cache, on the thread pool."""

from collections.abc import Callable

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.best import keep_best

Keys = Callable[[Table, Table], np.ndarray]

_BLOCK = 2**16  # keys at a time: half a megabyte
_TASK = 2**19  # pairs that are worth a hand-over to a thread
_LONG_LIST = 256  # past this k, sorting beats insertion


def best_of(keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the values of each row's k greatest keys; of equal ones, the earlier."""
    if k > _LONG_LIST:
        positions = np.argsort(-keys, axis=1, kind="stable")[:, :k]
        return np.ascontiguousarray(positions), np.take_along_axis(keys, positions, axis=1)
    positions, best = _unfilled(len(keys), k)
    if k:
        keep_best(keys, 0, best, positions)
    return positions, best


def _unfilled(rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    best = np.empty((rows, k))
    best.fill(-np.inf)
    return np.zeros((rows, k), np.int64), best


def nearest(
    keys: Keys, queries: Table, cases: Table, k: int, *, threaded: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`best_of(keys(queries, cases), k)`, without ever holding all those keys."""
    count, size = len(queries), len(cases)
    if count * size <= _BLOCK:
        return best_of(keys(queries, cases), k)

    def scan(task: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        block, share = queries[task[0]], cases[task[1]]
        if k > _LONG_LIST:
            return best_of(keys(block, share), k)
        positions, best = _unfilled(len(block), k)
        for part in resources.spans(len(share), _BLOCK // len(block)):
            keep_best(keys(block, share[part]), task[1].start + part.start, best, positions)
        return positions, best

    step = _TASK // size if k > _LONG_LIST else max(32, min(256, _TASK // size))
    blocks = resources.spans(count, step)
    # Too few queries to fill the threads: share out the cases instead.
    pieces = 1 if k > _LONG_LIST else min(resources.threads() // len(blocks), count * size // _TASK)
    shares = resources.spans(size, -(-size // max(1, pieces)))
    tasks = [(block, share) for share in shares for block in blocks]
    found = resources.run_all(scan, tasks, threaded=threaded)
    by_share = [found[rows] for rows in resources.spans(len(found), len(blocks))]
    positions, best = (
        np.hstack([np.vstack([pair[side] for pair in share]) for share in by_share])
        for side in (0, 1)
    )
    if len(shares) == 1:
        return positions, best
    winners, best = best_of(best, k)
    return np.take_along_axis(positions, winners, axis=1), best
