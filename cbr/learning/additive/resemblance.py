"""How much the attributes themselves count in an additive measure, beside its scores."""

from collections.abc import Mapping

import numpy as np

from cbr.cases import Table
from cbr.kernels.learning.additive import RARE
from cbr.kernels.similarity.distances import MISMATCH, SQUARED
from cbr.learning.apportioning import shares_of
from cbr.learning.encoding.axes import Axes
from cbr.similarity.terms import Term

# The spread of the attributes' coordinates, as a multiple of that of the scores. Without
# adaptation, the scores alone carry the outcome.
ADAPTED = 2.0
UNADAPTED = 0.6
# What two different levels add to the squared distance. Two random ranks add 2 on average.
_LEVELS = 3.0
# Of the members or entries of one attribute, this many of the strongest get a coordinate.
_MOST_PARTS = 16
# The least weight, where 1 is the mean: an attribute without any effect still breaks ties.
_LEAST = 0.02
# Above 1, the weights lean further on the important attributes.
_FOCUS = 1.5


def weights(
    axes: Axes, of_attributes: np.ndarray, of_axes: np.ndarray, fixed: Mapping[str, float]
) -> np.ndarray:
    """Of the axes, from the strengths of their effects. They sum to 1, unless some are fixed."""
    count, found = len(of_attributes), np.zeros(len(of_axes))
    learnt = shares_of(shares_of(of_attributes) ** _FOCUS) * count * (1 - _LEAST) + _LEAST
    for source, name in enumerate(axes.names):
        own = np.flatnonzero(axes.owners == source)
        own = own[np.argsort(-of_axes[own], kind="stable")[:_MOST_PARTS]]
        found[own] = fixed.get(name, learnt[source]) * shares_of(of_axes[own])
    return found / count


def coordinates(axes: Axes, masses: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Of every slot. A level's is the slot itself, which is compared for equality. A knot's is its
    weighted rank, in standard deviations from the middle, where a gap lies too.
    """
    found = [np.arange(len(own), dtype=np.float64) for own in masses]
    for axis in np.flatnonzero(axes.ordered):
        known = masses[axis][1:]
        ranks = (np.cumsum(known) - known / 2) / (known.sum() or 1)
        found[axis][1:] = np.sqrt(12) * (ranks - 0.5) * np.sqrt(weights[axis])
    return np.concatenate(found)


def terms(axes: Axes, weights: np.ndarray, scores: int) -> list[Term]:
    """For points of that many scores, and then the axes that have a weight."""
    return [Term(s, SQUARED, 1.0) for s in range(scores)] + [
        Term(j, SQUARED, 1.0) if axes.ordered[axis] else Term(j, MISMATCH, _LEVELS * weights[axis])
        for j, axis in enumerate(np.flatnonzero(weights), scores)
    ]


def overruled(axes: Axes, weights: np.ndarray, given: Mapping[str, float]) -> np.ndarray:
    """The weights of the axes, with those of some attributes replaced, where 1 is the mean."""
    found = weights.copy()
    for source, name in enumerate(axes.names):
        if name in given:
            own = axes.owners == source
            found[own] = given[name] * weights.sum() / len(axes.names) * shares_of(weights[own])
    return found


class Beyond:
    """Keeps values apart that the curves do not: those past the knots, and levels
    without a slot.
    """

    def __init__(self, axes: Axes, weights: np.ndarray) -> None:
        self._axes = axes
        shown = np.flatnonzero(weights)
        self._rows = np.flatnonzero(axes.ordered[shown])
        self._ordered = shown[self._rows]
        self._level_rows = np.flatnonzero(~axes.ordered[shown])
        self._levels = shown[self._level_rows]
        ends = np.array([axes.knots(axis)[[0, -1]] for axis in self._ordered]).reshape(-1, 2)
        self._low, self._high = ends[:, :1], ends[:, 1:]
        # The ranks span √12, so the distance goes on at about their slope.
        spans = self._high / 12**0.5 - self._low / 12**0.5
        self._units = np.where(spans > 0, spans, np.maximum(np.abs(self._high), 1))
        self._roots = np.sqrt(weights[self._ordered, None])

    def add(self, table: Table, values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
        """To the coordinates `out`. The distance grows as a logarithm, so no outlier rules."""
        own = values[self._ordered]
        past = (own < self._low) | (own > self._high)
        if past.any():
            rows, columns = np.nonzero(past & ~np.isnan(places[self._ordered]))
            excess = own[rows, columns] - own[rows, columns].clip(
                self._low[rows, 0], self._high[rows, 0]
            )
            with np.errstate(over="ignore"):
                steps = np.arcsinh(excess / self._units[rows, 0]).clip(-1e3, 1e3)
            out[self._rows[rows], columns] += steps * self._roots[rows, 0]
        if len(self._levels) and (rare := places[self._levels] == RARE).any():
            rows, columns = np.nonzero(rare)
            axes = self._levels[rows]
            # A level that no case has has a negative code.
            codes = table.data[self._axes.columns[self._axes.owners[axes]], columns]
            out[self._level_rows[rows], columns] = (
                self._axes.sizes[axes] + 2 * np.abs(codes) + (codes < 0)
            )
