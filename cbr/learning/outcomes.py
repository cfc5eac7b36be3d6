"""Outcomes as what training needs: folds, batches with classes, and labelled pairs."""

import numpy as np

from cbr.cases import CaseBase
from cbr.errors import InputError, TooFewCases
from cbr.learning.training import MEMBERS, folds
from cbr.outcomes import Solutions, outcome_type
from cbr.validation.folds import Grouping

# Numbers count as alike within about one in this many of their ranks.
_BANDS = 4
# The least share of pairs that are alike, however many classes there are.
_ALIKE = 0.4
_ROWS_PER_CLASS = 6
_PERIODS = 16


def _units(cases: CaseBase, grouping: Grouping) -> np.ndarray:
    """What is held out whole, as 0, 1 ... by first appearance: a group, a period, or a case with
    its copies.
    """
    units, times = grouping.clusters(cases), grouping.times(cases)
    if times is not None and grouping.group is None:
        units = np.searchsorted(np.sort(times), times) * _PERIODS // len(times)
    if units is None or len(np.unique(units)) < MEMBERS:
        return np.arange(len(cases))
    _, first, inverse = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


class Outcomes:
    """Classes numbered by first appearance, or numbers as their ranks, between 0 and 1.

    Solutions are taken as classes of those that are alike.
    """

    def __init__(self, cases: CaseBase, grouping: Grouping | None = None) -> None:
        if cases.schema.outcome is None:
            raise InputError("This similarity learns from outcomes, and these cases have none.")
        kind = outcome_type(cases)
        self.numeric = kind.interpolates
        codes = kind.classes(cases) if isinstance(kind, Solutions) else cases.outcomes
        _, first, inverse, counts = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        if len(counts) < 2:
            raise TooFewCases(
                f"A similarity cannot be learnt from {'one value' if self.numeric else 'one class'}"
                f" of {cases.schema.outcome.name!r}. It needs cases with different outcomes."
            )
        self.count = len(counts)
        ranks = (np.cumsum(counts) - counts / 2) / len(cases)
        self.values: np.ndarray = (ranks if self.numeric else first.argsort().argsort())[inverse]
        self.units = np.arange(len(cases)) if grouping is None else _units(cases, grouping)

    def __len__(self) -> int:
        return len(self.values)

    def folds(self, rng: np.random.Generator, *, least: int = 4) -> np.ndarray:
        """(members, rows): whether each member learns from each row. Each holds out a fair sample
        of the outcomes, unless that would be fewer than `least` rows.
        """
        sizes = np.bincount(self.units)
        order = np.lexsort((rng.random(len(sizes)), np.bincount(self.units, self.values) / sizes))
        enough = len(self) >= MEMBERS * least
        return folds(order, MEMBERS, least=1 if enough else least)[:, self.units]

    def batch(
        self, rows: np.ndarray, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` distinct rows, and their classes.

        Numbers are cut into bands at a random offset, so two share a class the more often the
        nearer they are. Of many classes a few are drawn, so that a row meets others of its own.
        """
        if not self.numeric and self.count * _ROWS_PER_CLASS > size:
            turn = rng.permutation(self.count)[self.values[rows]]
            order = np.argsort(turn, kind="stable")
            enough = max(size, len(rows) * size // (self.count * _ROWS_PER_CLASS))
            rows = rows[order[:enough]]
        rows = rng.choice(rows, min(size, len(rows)), replace=False)
        if self.numeric:
            return rows, (self.values[rows] * _BANDS + rng.random()).astype(np.int64)
        return rows, self.values[rows]

    def pairs(
        self, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs (2, count) of the rows, and how alike the outcomes of each are, from 0 to 1."""
        rows = rows[np.argsort(self.values[rows], kind="stable")]
        values = self.values[rows]
        first, second = rng.integers(len(rows), size=(2, count))
        if self.numeric:
            alike = np.maximum(0, 1 - np.abs(values[first] - values[second]) * _BANDS / 2)
            return rows[np.stack([first, second])], alike
        sizes = np.bincount(values)
        chance = np.square(sizes / len(rows)).sum()
        own = values[first]
        partners = (np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own])
        second = np.where(rng.random(count) * (1 - chance) < _ALIKE - chance, partners, second)
        return rows[np.stack([first, second])], 1.0 * (own == values[second])
