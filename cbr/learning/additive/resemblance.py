"""How much the attributes themselves count in an additive measure, beside its scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.kernels.similarity.distances import MISMATCH, SQUARED
from cbr.learning.additive.reweighing import Side, kernel_loss
from cbr.learning.apportioning import shares_of
from cbr.learning.encoding.axes import Axes
from cbr.learning.state import single
from cbr.similarity.terms import Term, Terms

# The spread of the attributes' coordinates, as a multiple of that of the scores.
CHOICES = (0.15, 0.3, 0.6, 1.2, 2.4)
USUAL = 0.6
# What two different levels add to the squared distance. Two random ranks add 2 on average.
_LEVELS = 3.0
# Of the members or entries of one attribute, this many of the strongest get a coordinate.
_MOST_PARTS = 16
# The least weight, where 1 is the mean: an attribute without any effect still breaks ties.
_LEAST = 0.02
# Above 1, the weights lean further on the important attributes.
_FOCUS = 1.5
# The greatest is taken whose held-out loss is within this share of the least.
LEEWAY = 0.01
_QUERIES, _CASES = 600, 900
_BANDWIDTHS = (2.0 ** np.arange(-6, 0.1, 0.75)).tolist()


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


def chosen(scores: list[Term], looks: list[Term], side: Side, numeric: bool, rng: Any) -> float:
    """The one of CHOICES for those two kinds of term, judged on held-out points."""
    queries, cases = side.some(_QUERIES, rng), side.some(_CASES, rng)
    shape = (1, len(queries.units), len(cases.units))
    by_scores, by_looks = (
        single(-Terms(each, mean=False).grouped_keys(queries.points, cases.points, shape)[0])
        for each in (scores, looks)
    )
    by_scores[queries.units[:, None] == cases.units] = 1e9
    losses = []
    for weight in CHOICES:
        keys = -np.sqrt((by_scores + weight**2 * by_looks) / (1 + weight**2))
        tried = (
            kernel_loss(keys / h, queries.outcomes, cases.outcomes, numeric) for h in _BANDWIDTHS
        )
        losses.append(min(value for value, _ in tried))
    return CHOICES[np.flatnonzero(np.array(losses) <= min(losses) * (1 + LEEWAY))[-1]]
