"""When the tree of a snapshot is grown, and when it is replaced."""

import os
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.resources import Lock, turn
from cbr.search.base import NOTHING, Measure
from cbr.search.bounds import Bound
from cbr.search.tree import Tree, Whole

# Work is counted in the pairs that were scanned. A tree costs about 50 scans of the base to grow,
# and its kernels must be compiled once, which is worth it sooner for a large base.
LEAST_WORK, _LARGE = 10**8, 10**5
FIRST_TREE, NEW_TREE = 8, 48  # scans of the base, before growing a tree and before replacing it
_FEW_COLUMNS = 16  # past this, a sample must show that a tree can prune


def _visited(whole: Whole, queries: Table, bound: Bound) -> int:
    """How many cases the tree reads to find the best two of some queries."""
    lists, bars = np.empty((len(queries), 3), np.int64), np.full(len(queries), np.inf)
    return whole.shortlist(queries, whole.terms(bound), bound, None, NOTHING, 2, lists, bars)


def _prunes(points: Table, bound: Bound) -> bool:
    """Whether the tree of a sample spares a tenth of it, in finding a case's nearest other."""
    sample = points.take(np.arange(0, len(points), min(16, -(-len(points) // 2048))))
    queries = sample.take(np.arange(16) * (len(sample) // 16))
    whole = Whole(Tree.of(sample, bound), sample)
    return _visited(whole, queries, bound) < 0.9 * len(queries) * len(sample)


class Keeper:
    """The tree of one snapshot, which its filters and the measures of its queries share."""

    def __init__(self, points: Table, measure: Measure) -> None:
        self.points, self.measure = points, measure
        self.tree: Tree | None = None
        self._owed = 0  # the work so far that a new tree would have saved
        self._useless_up_to = 0  # cases
        self._whole: Whole | None = None
        self._lock = Lock()
        self._growing_in: int | None = None  # a process, since a fork ends the thread

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Keeper, (self.points, self.measure)

    def successor(self, points: Table, sources: np.ndarray | None) -> "Keeper":
        """See `Search.successor`."""
        later, tree = Keeper(points, self.measure), self.tree
        later.tree = tree if tree is None or sources is None else tree.moved(sources)
        later._owed, later._useless_up_to = self._owed, self._useless_up_to
        return later

    def _is_due(self) -> bool:
        size = len(self.points)
        least = LEAST_WORK if size < _LARGE else LEAST_WORK // 10
        due = size * NEW_TREE if self.tree else max(least, size * FIRST_TREE)
        return self._owed >= due and size > self._useless_up_to

    def ready(self, queries: int) -> Whole | None:
        """For so many more queries, or None if they should scan."""
        size, tree = len(self.points), self.tree
        self._owed += queries * (size if tree is None else size - tree.known + len(tree.strays))
        if tree is not None and self._whole is None:
            with self._lock:
                self._whole = self._whole or Whole(tree, self.points)
        # A lone query does not wait for the thread that grows the tree.
        if self._is_due() and (queries > 1 or self._growing_in != os.getpid()):
            with turn(self), self._lock:
                try:
                    self._growing_in = os.getpid()
                    if self._is_due():
                        self._grow()
                finally:
                    self._growing_in = None
        return self._whole

    def _grow(self) -> None:
        bound = self.measure.bound()
        width = len(bound.columns)
        if not width or (width > _FEW_COLUMNS and not _prunes(self.points, bound)):
            self._useless_up_to = 2 * len(self.points)
            return
        whole = Whole(Tree.of(self.points, bound), self.points)
        _visited(whole, self.points[:1], bound)  # so that no other thread waits for the compiler
        self._whole, self.tree, self._owed = whole, whole.tree, 0
