"""A distance as a list of terms, which the compiled kernel sums."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cbr.cases import Table
from cbr.kernels.distances import MISMATCH, PRESENCE, SQUARED, even_keys, uneven_keys


class Term(NamedTuple):
    """Adds `scale` × a local distance of that `form` on a column, and counts for `weight`."""

    column: int
    form: int
    scale: float
    weight: float = 1.0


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
        self.gap = gap
        whole = 1.0 if mean else float(self.weights.sum())
        self._plan = (self.columns, self.forms, self.scales, self.weights, whole, rooted)
        self._presence = PRESENCE in self.forms

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        out = np.empty(shape)
        sides = (queries.array, queries.start, cases.array, cases.start)
        if self._presence or cases.gaps or (queries.gaps and not math.isnan(self.gap)):
            uneven_keys(*sides, *self._plan, self.gap, out)
        else:
            even_keys(*sides, *self._plan, out)
        return out

    def keys(self, queries: Table, cases: Table) -> np.ndarray:
        return self.grouped_keys(queries, cases, (1, len(queries), len(cases)))[0]

    def keys_within(self, points: Table, size: int) -> np.ndarray:
        return self.grouped_keys(points, points, (len(points) // size, size, size))

    def locals(self, query: Table, cases: Table) -> tuple[np.ndarray, np.ndarray]:
        """For one query: each term's local distance to each case, before weighting and NaN where
        skipped, and the share of the weight that was compared with each case.
        """
        x, y = query.data[self.columns], cases.data[self.columns]
        forms = self.forms[:, None]
        apart = np.abs(x - y)
        known = ~np.isnan(apart)
        apart = np.select([forms == SQUARED, forms >= MISMATCH], [apart**2, apart > 0], apart)
        apart = np.where(known, apart * (self.scales / self.weights)[:, None], self.gap)
        apart[(forms == PRESENCE) & (x + y == 0)] = np.nan
        return apart, (self.weights[:, None] * known).sum(axis=0) / self.weights.sum()
