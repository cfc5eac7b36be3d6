"""Outcomes that lie on a line."""

from typing import Any, Self

import numpy as np

from cbr.cases import Attribute, CaseBase, values
from cbr.formatting import rounded
from cbr.kernels.rounding import round_keys, row_sums
from cbr.outcomes.base import OutcomeType

MOST_CANDIDATES = 64


def _thinned(ordered: np.ndarray, most: int) -> np.ndarray:
    """The distinct numbers or, if there are more than `most`, the distinct quantiles."""
    distinct = np.unique(ordered)
    if len(distinct) <= most:
        return distinct
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, most).round().astype(int)])


class Numbers(OutcomeType):
    """A target is the number itself. A query's candidates are the outcomes of its own cases."""

    noun = "number"
    metric = "mean absolute error"
    baseline_name = "median"
    interpolates = True

    def __init__(self, column: Attribute) -> None:
        self._column = column

    @classmethod
    def of(cls, cases: CaseBase) -> Self:
        return cls(cases.outcome_column)

    def label(self, target: float) -> Any:
        return values.from_float(self._column, float(target))

    def answer(self, target: float) -> float:
        return float(target)

    def answers(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def text(self, target: float) -> str:
        return rounded(target, 6)

    def summary(self) -> str:
        return "a number"

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return -np.abs(first - second)

    def offered(
        self, targets: np.ndarray, masses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's outcomes sorted, or their quantiles if there are many."""
        candidates = np.sort(targets, axis=1)
        if candidates.shape[1] > MOST_CANDIDATES:
            rows = candidates if masses is None else map(np.sort, map(np.compress, masses, targets))
            every = range(MOST_CANDIDATES)
            candidates = np.array([_thinned(x, len(every)).take(every, mode="clip") for x in rows])
        first = np.ones(candidates.shape, bool)
        first[:, 1:] = candidates[:, 1:] != candidates[:, :-1]
        return candidates, first

    def pooled(self, ordered: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles. A number is split between the two around it, so that the mean stays."""
        knots = _thinned(ordered, most)
        places = np.interp(ordered, knots, np.arange(len(knots)))
        below = places.astype(np.int64)
        counts = np.bincount(below, below + 1 - places, len(knots))
        return knots, counts + np.bincount(below + 1, places - below, len(knots) + 1)[:-1]

    def vote_energies(
        self, weights: np.ndarray, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """The weighted mean of (candidate − outcome)², as bias² + variance."""
        total = row_sums(weights)
        mean = (row_sums(weights * targets) / total)[:, None]
        variance = row_sums(weights * (targets - mean) ** 2) / total
        return round_keys((candidates - mean) ** 2 + variance[:, None])

    def siding(self, targets: np.ndarray, answer: float) -> np.ndarray:
        """The half that lie nearest to the answer."""
        away = np.abs(targets - answer)
        return away <= np.median(away)

    def errors(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.abs(answered - truth)

    def residuals(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return answered - truth

    def misfit(
        self, shares: np.ndarray, candidates: np.ndarray, truth: np.ndarray
    ) -> tuple[float, float | None]:
        """The absolute error of the mean."""
        errors = self.errors((shares * candidates).sum(axis=1), truth)
        return float(round_keys([errors.mean()])[0]), None

    def agree(self, first: np.ndarray, second: np.ndarray, leeway: float) -> np.ndarray:
        return abs(first - second) <= leeway + 1e-12 * abs(second)

    def spread(self, cases: CaseBase) -> float:
        return float(cases.outcomes.std())

    def score(self, error: float) -> float:
        return error

    def within(self, score: float, best: float, tolerance: float) -> bool:
        return score <= best * (1 + tolerance)

    def baseline(self, targets: np.ndarray) -> float:
        return float(np.median(targets))
