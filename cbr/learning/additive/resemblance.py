"""How much the attributes themselves count in an additive measure, beside its scores."""

from collections.abc import Mapping

import numpy as np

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


def ends(axes: Axes, weights: np.ndarray, *, apart: bool) -> np.ndarray:
    """(axes that have a weight, 4), as `interpolate` takes them.

    They keep values `apart` that the curves do not: those past the knots, whose distance grows as a
    logarithm so that no outlier rules, and levels without a slot.
    """
    shown = np.flatnonzero(weights)
    found = np.tile([0 if apart else -np.inf, np.inf, 1, 0], (len(shown), 1))
    for row in np.flatnonzero(axes.ordered[shown] & apart):
        low, high = axes.knots(shown[row])[[0, -1]]
        # The ranks span √12, so the distance goes on at about their slope.
        unit = high / 12**0.5 - low / 12**0.5
        found[row] = low, high, unit or max(abs(high), 1), np.sqrt(weights[shown[row]])
    return found
