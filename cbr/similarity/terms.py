"""A distance as a list of terms, which the compiled kernel sums."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cbr.cases import Table
from cbr.kernels.similarity.distances import PRESENCE, SQUARED, distance_keys

if TYPE_CHECKING:
    from cbr.similarity.base import Similarity

_NO_PARTS, _NONE_GIVEN = np.empty((0, 0, 0)), np.empty((0, 0, 0, 0))


class Term(NamedTuple):
    """Adds `scale` × a local distance of that `form` on a column, and counts for `weight`."""

    column: int
    form: int
    scale: float
    weight: float = 1.0
    # For the form GIVEN: a measure of that column alone.
    measure: "Similarity | None" = None


class Terms:
    """The weighted mean of the terms or, without `mean`, their sum, scaled up for those skipped.

    The terms are grouped by form, squares first, and the first `rooted` go under a square root. A
    gap is skipped, or else counts as the local distance `gap`. Give the terms in an order that the
    order of the columns does not change.
    """

    def __init__(
        self, terms: Iterable[Term], *, mean: bool, rooted: int = 0, gap: float = math.nan
    ) -> None:
        ordered = sorted(terms, key=lambda term: term.form)
        self.columns = np.array([term.column for term in ordered], np.int64)
        self.forms = np.array([term.form for term in ordered], np.int64)
        self.scales = np.array([term.scale for term in ordered], np.float64)
        self.weights = np.array([term.weight for term in ordered], np.float64)
        self.measures = [term.measure for term in ordered if term.measure is not None]
        self.gap = gap
        self.whole, self.rooted = 1.0 if mean else float(self.weights.sum()), rooted
        self.plan = (self.columns, self.forms, self.scales, self.weights, self.whole, rooted, gap)
        self._presence = PRESENCE in self.forms

    @classmethod
    def euclidean(cls, width: int) -> "Terms":
        """The distance, not squared, between points of that many coordinates."""
        return cls((Term(j, SQUARED, 1.0) for j in range(width)), mean=False, rooted=width)

    def _run(
        self, queries: Table, cases: Table, shape: tuple[int, int, int], parts: np.ndarray
    ) -> np.ndarray:
        out = np.empty(shape)
        counted = queries.gaps and not math.isnan(self.gap)
        uneven = self._presence or cases.gaps or counted or parts is not _NO_PARTS
        sides = (queries.array, queries.start, cases.array, cases.start)
        given = np.empty((len(self.measures), *shape)) if self.measures else _NONE_GIVEN
        for place, measure in enumerate(self.measures):
            given[place] = measure.grouped_keys(queries, cases, shape)
        distance_keys(*sides, *self.plan, uneven, given, out, parts)
        return out

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        return self._run(queries, cases, shape, _NO_PARTS)

    def locals(self, queries: Table, cases: Table) -> np.ndarray:
        """(terms, queries, cases): the local distances before weighting, NaN where skipped."""
        parts = np.full((len(self.columns), len(queries), len(cases)), np.nan)
        self._run(queries, cases, (1, len(queries), len(cases)), parts)
        return parts

    def shares(self, query: Table, cases: Table) -> np.ndarray:
        """(terms, cases): what each term adds to the distance from one query; 0 where skipped."""
        local, weights = self.locals(query, cases)[:, 0], self.weights[:, None]
        compared = (weights * ~np.isnan(local)).sum(axis=0)
        shares = np.nan_to_num(local) * weights * self.whole / np.where(compared, compared, 1)
        root = np.sqrt(shares[: self.rooted].sum(axis=0))
        shares[: self.rooted] /= np.where(root, root, 1)
        return shares

    def coverage(self, query: Table, cases: Table) -> np.ndarray:
        """For one query, the share of the weight that has a value on both sides, by case."""
        known = ~np.isnan(query.data[self.columns] + cases.data[self.columns])
        return (self.weights[:, None] * known).sum(axis=0) / self.weights.sum()
