"""The similarity of outcomes, σR, and the candidates for a numeric outcome."""

import math
from typing import Any

import numpy as np

from cbr import registry
from cbr.errors import PluginError, shown
from cbr.kernels.rounding import round_keys
from cbr.similarity.index import CaseIndex

MOST_CANDIDATES = 64
_MOST_REMEMBERED = 1_000_000


class OutcomeSimilarity:
    """A user's function of two outcomes. Only the order of its values counts."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped
        self._known: dict[tuple[Any, Any], float] = {}

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return OutcomeSimilarity, (self.wrapped,)

    def __call__(self, first: Any, second: Any) -> float:
        score = self._known.get((first, second))
        if score is None:
            with registry.blaming(self.wrapped, "outcome similarity"):
                score = float(self.wrapped(first, second))
            if not math.isfinite(score):
                raise PluginError(
                    f"The outcome similarity {registry.label(self.wrapped)} returned {score} for "
                    f"{shown(first)} and {shown(second)}."
                )
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[first, second] = score
        return score


def label_of(index: CaseIndex, target: float) -> Any:
    """The outcome behind an entry of `index.targets()`."""
    if index.cases.schema.has_classes:
        return index.classes.labels[int(target)]
    return index.cases.label(target)


def alike(
    index: CaseIndex, measure: OutcomeSimilarity | None, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """σR(first, second), rounded, for arrays of targets that broadcast."""
    if measure is None:
        classes = index.cases.schema.has_classes
        return round_keys(first == second if classes else -np.abs(first - second))
    (rows, left), (columns, right) = (np.unique(x, return_inverse=True) for x in (first, second))
    pairs = left.reshape(first.shape) * len(columns) + right.reshape(second.shape)
    distinct, inverse = np.unique(pairs, return_inverse=True)
    ones, others = ([label_of(index, x) for x in side] for side in (rows, columns))
    scores = [measure(ones[p // len(columns)], others[p % len(columns)]) for p in distinct.tolist()]
    return round_keys(scores)[inverse].reshape(pairs.shape)


def numeric_candidates(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's outcomes sorted, or their quantiles if many, and which of them are no repeat."""
    candidates = np.sort(outcomes, axis=1)
    if candidates.shape[1] > MOST_CANDIDATES:
        picks = np.linspace(0, candidates.shape[1] - 1, MOST_CANDIDATES).round().astype(int)
        thinned = np.empty((len(candidates), MOST_CANDIDATES))
        for row, values in zip(thinned, candidates, strict=True):
            distinct = np.unique(values)
            few = len(distinct) <= MOST_CANDIDATES
            row[:] = distinct.take(range(MOST_CANDIDATES), mode="clip") if few else values[picks]
        candidates = thinned
    first = np.ones(candidates.shape, bool)
    first[:, 1:] = candidates[:, 1:] != candidates[:, :-1]
    return candidates, first
