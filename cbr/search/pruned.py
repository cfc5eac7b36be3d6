"""Exact search by way of a cheap bound: make a shortlist, score it in full, and check it."""

import abc
from collections.abc import Iterator
from typing import Self

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.cases.query.filters import Filter
from cbr.kernels.search.best import keep_listed
from cbr.search.base import Found, LeftOut, Search

SPARE = 8  # places on a shortlist past k, for near ties
_LONGEST = 1024
SCORED = 2**19  # values of listed cases at a time


class Pruned(Search):
    """Scores only the cases that a bound cannot rule out, or else leaves the work to `fallback`.

    The keys are always the measure's own. The bound decides only which cases are scored, so if it
    is loose the search is slower, and no less exact.
    """

    def __init__(self, fallback: Search) -> None:
        super().__init__(fallback.measure, fallback.points)
        self.fallback = fallback

    def among(self, filter: Filter) -> Self:
        narrower = super().among(filter)
        narrower.fallback = self.fallback.among(filter)
        return narrower

    @abc.abstractmethod
    def _pays(self, queries: int) -> bool:
        """Whether to use the bound for that many queries. If so, it is ready."""

    @abc.abstractmethod
    def _settled(self, queries: Table, k: int, left_out: LeftOut) -> tuple[Found, np.ndarray]:
        """`_best` for a block of queries, and the rows in which it may be wrong."""

    def _ranked(self, queries: Table, lists: np.ndarray, k: int) -> Found:
        """The best k of each query's list of positions, which ends at the first −1."""
        count, listed = len(lists), self.points.take(np.maximum(lists, 0).ravel())
        scored = self.measure.grouped_keys(queries, listed, (count, 1, lists.shape[1]))
        positions, keys = np.empty((count, k), np.int64), np.empty((count, k))
        keep_listed(scored[:, 0], lists, keys, positions)
        return positions, keys

    def _blocks(self, count: int, k: int) -> tuple[list[slice], bool]:
        """The queries of each task, and whether threads may share them."""
        step = min(256, SCORED // ((k + SPARE) * len(self.points.array)))
        step = min(step, max(16, -(-count // resources.threads())))
        return resources.spans(count, step), self.measure.compiled

    def _best(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        if k > min(_LONGEST, len(self.points) // 32) or not self._pays(len(queries)):
            return self.fallback._best(queries, k, left_out)
        if len(queries) == 1:
            return self._checked(queries, k, left_out)
        blocks, threaded = self._blocks(len(queries), k)
        route = self._route(queries) if len(queries) > 512 else None
        if route is not None:
            queries, left_out = queries.take(route), left_out[route]
        found = resources.run_all(
            lambda rows: self._checked(queries[rows], k, left_out[rows]),
            blocks,
            threaded=threaded,
            label="Searching",
        )
        positions, keys = (np.vstack(side) for side in zip(*found, strict=True))
        if route is not None:
            positions[route], keys[route] = positions.copy(), keys.copy()
        return positions, keys

    def _route(self, queries: Table) -> np.ndarray | None:
        """A faster order to take many queries in."""
        return None

    def _checked(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        (positions, keys), rows = self._settled(queries, k, left_out)
        if len(rows):
            positions[rows], keys[rows] = self.fallback._best(queries.take(rows), k, left_out[rows])
        return positions, keys

    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        return self.fallback.tied(queries, keys, left_out)
