"""What additive curves expect of queries and their cases, and how near a case counts as being."""

from typing import NamedTuple

import numpy as np

from cbr.kernels.energy.adapted import FARTHEST_WEIGHED


class Scale(NamedTuple):
    """The scale on which a number's effects add up.

    `noise` is the usual size of a residual there, and no answer is below `least`.
    """

    logarithmic: bool
    noise: float
    least: float

    def of(self, outcomes: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(outcomes, self.least)) if self.logarithmic else outcomes

    def outcomes(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `of`."""
        with np.errstate(over="ignore"):
            return np.maximum(np.exp(values) if self.logarithmic else values, self.least)

    def trust(self, residuals: np.ndarray) -> np.ndarray:
        """The weights of the pseudo-Huber loss, under which one outlier has a bounded pull."""
        return 1 / np.hypot(1, residuals / self.noise)


# What a kernel takes for the scale of classes.
NO_SCALE = Scale(False, 0.0, 0.0)


class Expected(NamedTuple):
    """`query` is (queries, width), and `cases` and `observed` are (queries, cases, width).

    For classes they hold each class's probability, and `observed` is 1 for the case's own. For a
    number the width is 1, and they are on the `scale`. Under a time, `ages` is (queries, cases).
    """

    query: np.ndarray
    cases: np.ndarray
    observed: np.ndarray
    scale: Scale | None
    ages: np.ndarray | None = None

    def take(self, rows: np.ndarray, slots: np.ndarray | None = None) -> "Expected":
        """Of those queries and, given `slots` (rows, cases), of some of each one's cases."""
        at = rows if slots is None else (rows[:, None], slots)
        ages = None if self.ages is None else self.ages[at]
        return Expected(self.query[rows], self.cases[at], self.observed[at], self.scale, ages)

    def adapted(self) -> np.ndarray:
        """(queries, cases): each number, moved by the difference in what was expected."""
        assert self.scale is not None
        return self.scale.outcomes(self.observed - self.cases + self.query[:, None])[:, :, 0]


def closeness(distances: np.ndarray, bandwidth: float) -> np.ndarray:
    """From 1 down to 0. Its tail is heavier than a Gaussian's, which suits a base of few cases."""
    rising = 1 + np.square(np.minimum(distances, FARTHEST_WEIGHED * bandwidth) / bandwidth)
    return 1 / (rising * rising * rising)
