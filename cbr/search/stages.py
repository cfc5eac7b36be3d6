"""A shortlist from one search, ranked by another measure."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from cbr.cases import Table
from cbr.cases.query.filters import Filter
from cbr.search.base import Found, LeftOut, Search
from cbr.search.scan import best_of

if TYPE_CHECKING:
    from cbr.similarity import Similarity, Staged


class TwoStages(Search):
    """Scores only the cases that `first` ranks highest. Its points are the cases as they are."""

    measure: "Staged"

    def __init__(self, measure: "Staged", points: Table, first: Search | None = None) -> None:
        super().__init__(measure, points)
        self.first = first or measure.first.search(measure.first.encode(points))

    def among(self, filter: Filter) -> Self:
        narrower = super().among(filter)
        narrower.first = self.first.among(filter)
        return narrower

    def depth(self, k: int, wanted: int) -> int:
        return max(k, min(wanted, self.measure.size))

    def _shortlists(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        """Rising positions and their keys, padded at the end."""
        size = min(len(self.points), max(k, self.measure.size))
        lists, keys = self.first._best(self.first.measure.encode(queries), size, left_out)
        for row, count in enumerate((keys > -np.inf).sum(axis=1)):
            listed = lists[row, :count]
            listed.sort()
            keys[row, :count] = self.measure.keys(queries[row : row + 1], self.points.take(listed))
        return lists, keys

    def _best(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        lists, keys = self._shortlists(queries, k, left_out)
        return best_of(keys, k, lists)

    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        lists, scored = self._shortlists(queries, k, LeftOut.of(left_out))
        return map(np.compress, (scored == keys[:, None]) & (scored > -np.inf), lists)

    def successor(
        self, measure: "Similarity", points: Table, sources: np.ndarray | None = None
    ) -> Search:
        staged, known = cast("Staged", measure), self.first.points
        if staged.first is self.first.measure and sources is None:
            added = staged.first.encode(points[len(known) :])
            encoded = (
                points if known is self.points else known.extended(added) if len(added) else known
            )
        else:
            encoded = staged.first.encode(points)
        return TwoStages(staged, points, self.first.successor(staged.first, encoded, sources))
