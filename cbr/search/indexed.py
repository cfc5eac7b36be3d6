"""The search that uses a tree while that pays."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from cbr.cases import Table
from cbr.cases.query.filters import Filter
from cbr.search.base import Found, LeftOut, Measure, Search, unfilled
from cbr.search.bounds import Bound
from cbr.search.keeper import Keeper
from cbr.search.products import Products
from cbr.search.pruned import SPARE, Pruned
from cbr.search.scan import Scan, best_of

FEWEST_CASES = 2048
ONE_QUERY = 2**17  # values that a scan reads in the time of the tree's extra steps
RETRY = 64  # calls that scan, before a tree that did not pay gets another chance
_MOST_COLUMNS = 128
_CACHE = 2**20  # bytes


class _Record:
    """The mean share of a scan's work that recent queries took. Threads may lose an update."""

    def __init__(self, share: float = 0.0) -> None:
        self.share, self.skipped = share, 0

    def note(self, queries: int, share: float) -> None:
        self.share += (share - self.share) * min(1.0, queries / 16)

    def favours_tree(self) -> bool:
        if self.share < 0.5:
            return True
        self.skipped += 1
        if self.skipped >= RETRY:
            self.share, self.skipped = 0.49, 0
        return self.share < 0.5


class Indexed(Pruned):
    """For a measure with a `Bound`. See docs/speed.md for when the tree is grown and used."""

    def __init__(self, fallback: Search, keeper: Keeper | None = None) -> None:
        super().__init__(fallback)
        self._keeper, self._record = keeper or Keeper(self.points, self.measure), _Record()
        self._memo: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_memo": {}}

    def among(self, filter: Filter) -> Self:
        narrower = super().among(filter)
        # A filter that few pass says nothing of other queries.
        narrower._record = _Record(self._record.share)
        return narrower

    @property
    def _bound(self) -> Bound:
        if "bound" not in self._memo:
            self._memo["bound"] = self.measure.bound()
        return self._memo["bound"]

    def _pays(self, queries: int) -> bool:
        width = len(self._bound.columns)
        return (
            len(self.points) * queries * width >= ONE_QUERY
            and width <= _MOST_COLUMNS
            and self._record.favours_tree()
            and self._keeper.ready(queries) is not None
        )

    def _run(
        self, queries: Table, k: int, left_out: LeftOut, room: int, bars: np.ndarray
    ) -> np.ndarray:
        ready, bound, size = self._keeper.ready(0), self._bound, len(self.points)
        assert ready is not None
        known = self._memo.get("terms")
        if known is None or known[0] is not ready.frame:
            known = self._memo["terms"] = ready.frame, ready.terms(bound)
        lists = np.empty((len(bars), room), np.int64)
        visited = ready.shortlist(queries, known[1], bound, self.filter, left_out, k, lists, bars)
        lost = np.count_nonzero(bars == -np.inf) if len(bars) > 1 else bars[0] == -np.inf
        self._record.note(len(bars), (visited / size + lost) / len(bars))
        return lists

    def _route(self, queries: Table) -> np.ndarray | None:
        tree = self._keeper.tree
        return tree.route(queries, self._bound) if tree and tree.values.nbytes > _CACHE else None

    def _settled(self, queries: Table, k: int, left_out: LeftOut) -> tuple[Found, np.ndarray]:
        if self._record.share >= 0.5:  # since an earlier block of the same batch
            return unfilled(len(queries), k), np.arange(len(queries))
        bars = np.empty(len(queries))
        bars.fill(np.inf)
        positions, keys = self._ranked(queries, self._run(queries, k, left_out, k + SPARE, bars), k)
        reach = self._bound.reach(keys[:, -1])
        unsure = (bars < reach).nonzero()[0]
        if not len(unsure):
            return (positions, keys), unsure
        for row in unsure[bars[unsure] > -np.inf].tolist():
            one = slice(row, row + 1)
            if found := self._within(queries[one], reach[row], left_out[one]):
                positions[one], keys[one] = best_of(found[1][None], k, found[0][None])
                bars[row] = np.inf
        return (positions, keys), (bars < reach).nonzero()[0]

    def _within(self, query: Table, bar: float | np.ndarray, left_out: LeftOut) -> Found | None:
        """The rising positions and the keys of the cases below a bar; None if they are too many."""
        bars = np.array([bar])
        (listed,) = self._run(query, 0, left_out, len(self.points) // 16, bars)
        if bars[0] == -np.inf:
            return None
        positions = np.sort(listed[: (listed < 0).argmax()])
        return positions, self.measure.keys(query, self.points.take(positions))[0]

    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        hidden, done = LeftOut.of(left_out), 0
        while done < len(queries) and self._pays(len(queries) - done):
            for row in range(done, done := min(done + 16, len(queries))):
                one = slice(row, row + 1)
                if found := self._within(queries[one], self._bound.reach(keys[row]), hidden[one]):
                    yield found[0][found[1] == keys[row]]
                else:
                    yield from self.fallback.tied(queries[one], keys[one], hidden[one])
        yield from self.fallback.tied(queries[done:], keys[done:], hidden[done:])

    def successor(
        self, measure: Measure, points: Table, sources: np.ndarray | None = None
    ) -> Search:
        keeper, fallback = self._keeper, self.fallback.successor(measure, points, sources)
        if points is self.points and sources is None:
            return Indexed(fallback, keeper)
        if measure is not self.measure:
            return Indexed(fallback)
        later = Indexed(fallback, keeper.successor(points, sources))
        later._record, later._memo = self._record, self._memo.copy()
        return later


def search_of(measure: Measure, points: Table) -> Search:
    """The fastest exact search. Each kind leaves to the next whatever it cannot speed up."""
    if FEWEST_CASES <= len(points) < 2**31:
        return Indexed(Products(Scan(measure, points)))
    return Scan(measure, points)
