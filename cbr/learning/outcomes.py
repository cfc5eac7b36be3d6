"""Outcomes as what training needs. Learning tells the types of outcome apart here alone."""

import abc
from typing import Any, ClassVar

import numpy as np

from cbr.cases import CaseBase
from cbr.errors import InputError, TooFewCases
from cbr.learning.training import FEWEST_HELD_OUT, MEMBERS, member_folds
from cbr.outcomes import Solutions, outcome_type
from cbr.validation.folds import Grouping

# Numbers count as alike within about one in this many of their ranks.
_BANDS = 4
# The least share of pairs that are alike, however many classes there are.
_ALIKE = 0.4
# A batch has about this many rows of each of its classes, so that a row meets others of its own.
_ROWS_PER_CLASS = 6
# Each member then holds out several periods, early and late.
_PERIODS = 4 * MEMBERS


def _units(cases: CaseBase, grouping: Grouping) -> np.ndarray:
    """What is held out whole, as 0, 1 ...: a group, a period, or a case with its copies."""
    units, times = grouping.clusters(cases), grouping.times(cases)
    if times is not None and grouping.group is None:
        units = np.searchsorted(np.sort(times), times) * _PERIODS // len(times)
    if units is None or len(np.unique(units)) < MEMBERS:
        return np.arange(len(cases))
    return np.unique(units, return_inverse=True)[1]


class Outcomes(abc.ABC):
    """The `values` of some cases' outcomes, of which `count` are distinct, and their `units`."""

    numeric: ClassVar[bool]
    # Against the squared weights of a linear model of `signed`.
    ridge: ClassVar[float]

    def __init__(self, values: np.ndarray, count: int, units: np.ndarray) -> None:
        self.values = values
        self.count = count
        self.units = units

    @staticmethod
    def of(cases: CaseBase, grouping: Grouping | None = None) -> "Outcomes":
        """Solutions are taken as classes of those that are alike."""
        if cases.schema.outcome is None:
            raise InputError("This similarity learns from outcomes, and these cases have none.")
        kind = outcome_type(cases)
        codes = kind.classes(cases) if isinstance(kind, Solutions) else cases.outcomes
        _, first, inverse, counts = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        if len(counts) < 2:
            noun = "value" if kind.interpolates else "class"
            raise TooFewCases(
                f"A similarity cannot be learnt from one {noun} of {cases.schema.outcome.name!r}. "
                "It needs cases with different outcomes."
            )
        units = np.arange(len(cases)) if grouping is None else _units(cases, grouping)
        if kind.interpolates:
            return Ranks((np.cumsum(counts) - counts / 2)[inverse] / len(cases), len(counts), units)
        return Labels(first.argsort().argsort()[inverse], len(counts), units)

    def __len__(self) -> int:
        return len(self.values)

    def folds(self, rng: np.random.Generator, *, least: int = FEWEST_HELD_OUT) -> np.ndarray:
        """`member_folds` that keep each unit whole."""
        alone = self.units.max() == len(self) - 1
        return member_folds(self.values, rng, groups=None if alone else self.units, least=least)

    @property
    @abc.abstractmethod
    def classes(self) -> int:
        """How many there are. Numbers are all of one."""

    @abc.abstractmethod
    def matrix(self, rows: np.ndarray | slice) -> np.ndarray:
        """(rows, classes), from 0 to 1: what a linear regression should predict."""

    @abc.abstractmethod
    def signed(self) -> np.ndarray:
        """(cases, scores): the same about 0, for a model with a margin of 1."""

    @abc.abstractmethod
    def extra_tree(self, **options: Any) -> Any:
        """scikit-learn's tree for the `values`."""

    @abc.abstractmethod
    def batch(
        self, rows: np.ndarray, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`size` distinct ones of at least as many rows, and their classes."""

    @abc.abstractmethod
    def pairs(
        self, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs (2, count) of the rows, and how alike the outcomes of each are, from 0 to 1."""


class Ranks(Outcomes):
    """Numbers as their ranks, between 0 and 1."""

    numeric = True
    ridge = 1.0
    classes = 1

    def matrix(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.values[rows, None]

    def signed(self) -> np.ndarray:
        return 4 * self.values[:, None].astype(np.float32) - 2

    def extra_tree(self, **options: Any) -> Any:
        from sklearn.tree import ExtraTreeRegressor

        return ExtraTreeRegressor(**options)

    def batch(
        self, rows: np.ndarray, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The classes are bands at a random offset, which near numbers share the more often."""
        rows = rng.choice(rows, size, replace=False)
        return rows, (self.values[rows] * _BANDS + rng.random()).astype(np.int64)

    def pairs(
        self, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs = rng.choice(rows, (2, count))
        return pairs, np.maximum(0, 1 - np.abs(np.subtract(*self.values[pairs])) * _BANDS / 2)


class Labels(Outcomes):
    """Classes, numbered by first appearance."""

    numeric = False
    ridge = 0.25

    @property
    def classes(self) -> int:
        return self.count

    def matrix(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.values[rows, None] == np.arange(self.count)

    def signed(self) -> np.ndarray:
        """Two classes have one score."""
        own = self.matrix(slice(None))[:, : 1 if self.count == 2 else None]
        return 2 * own.astype(np.float32) - 1

    def extra_tree(self, **options: Any) -> Any:
        from sklearn.tree import ExtraTreeClassifier

        return ExtraTreeClassifier(**options)

    def batch(
        self, rows: np.ndarray, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of many classes, a few are drawn."""
        if self.count * _ROWS_PER_CLASS > size:
            order = np.argsort(rng.permutation(self.count)[self.values[rows]], kind="stable")
            rows = rows[order[: max(size, len(rows) * size // (self.count * _ROWS_PER_CLASS))]]
        rows = rng.choice(rows, size, replace=False)
        return rows, self.values[rows]

    def pairs(
        self, rows: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = rows[np.argsort(self.values[rows], kind="stable")]
        values = self.values[rows]
        first, second = rng.integers(len(rows), size=(2, count))
        sizes = np.bincount(values)
        chance = np.square(sizes / len(rows)).sum()
        own = values[first]
        partners = (np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own])
        second = np.where(rng.random(count) * (1 - chance) < _ALIKE - chance, partners, second)
        return rows[np.stack([first, second])], 1.0 * (own == values[second])
