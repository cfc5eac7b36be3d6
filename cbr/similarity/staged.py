"""A cheap first stage before a costly measure."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, Self, cast

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.query.filters import Filter
from cbr.errors import check_count
from cbr.search.base import Found, LeftOut, Measure, Search
from cbr.search.scan import best_of
from cbr.similarity.base import Similarity, Wrapper
from cbr.similarity.custom import SimilarityLike, as_similarity


class Staged(Wrapper):
    """`measure`, but retrieval scores only the `size` cases that `first` ranks highest.

    The shortlist grows to k if more cases are asked for. Whatever covers the whole base, such as
    `similarities` or `k=None`, uses `measure` alone.

    Args:
        measure: the costly similarity, or its name.
        first: the cheap one.
        size: the length of the shortlist.

    Raises:
        InputError: if an argument is unusable.
    """

    symmetric = False

    def __init__(
        self, measure: SimilarityLike, *, first: SimilarityLike = "gower", size: int = 100
    ) -> None:
        self.measure, self.first = as_similarity(measure), as_similarity(first)
        self.size = check_count("size", size)
        self.learned = self.measure.learned
        self.compiled = self.measure.compiled and self.first.compiled

    def get_args(self) -> dict[str, Any]:
        return {"measure": self.measure, "first": self.first, "size": self.size}

    def _fit(self, cases: CaseBase) -> None:
        for stage in (self.measure, self.first):
            stage.group = self.group
            stage.fit(cases)

    def prepare(self, cases: CaseBase) -> Self:
        for stage in (self.measure, self.first):
            if not stage.fitted:
                stage.group = self.group
            stage.prepare(cases)
        self.fitted = True
        return self

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        encode = self.measure.encode
        return self.measure.grouped_keys(encode(queries), encode(cases), shape)

    def search(self, points: Table) -> Search:
        return TwoStages(self, points)

    def stored_embeddings(self) -> set[tuple[str, str]]:
        return self.measure.stored_embeddings() | self.first.stored_embeddings()

    def widened(self, cases: CaseBase) -> Similarity:
        other = copy.copy(self)
        other.measure, other.first = self.measure.widened(cases), self.first.widened(cases)
        return other

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        other = copy.copy(self)
        other.measure = self.measure.for_query(absent, weights)
        other.first = self.first.for_query(absent, {})
        return other


class TwoStages(Search):
    """Scores only the cases that `first` ranks highest. Its points are the cases as they are."""

    measure: Staged

    def __init__(self, measure: Staged, points: Table, first: Search | None = None) -> None:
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
        lists, keys = self.first._best(self.measure.first.encode(queries), size, left_out)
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
        self, measure: Measure, points: Table, sources: np.ndarray | None = None
    ) -> Search:
        staged, known = cast(Staged, measure), self.first.points
        if staged.first is self.first.measure and sources is None:
            added = staged.first.encode(points[len(known) :])
            encoded = (
                points if known is self.points else known.extended(added) if len(added) else known
            )
        else:
            encoded = staged.first.encode(points)
        return TwoStages(staged, points, self.first.successor(staged.first, encoded, sources))
