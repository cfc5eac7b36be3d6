"""The influence of a live base's cases on a moving set of references, kept up to date."""

from collections.abc import Callable

import numpy as np

from cbr.cases import Table
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.strategy import BudgetLoss
from cbr.maintenance.auditing.effects import Loss
from cbr.search.base import Found
from cbr.similarity.index import CaseIndex

# The slope of the loss, a logistic function of the share of the vote that is wrong, is this × √k,
# because the share of a wider vote strays less from one half.
_SLOPE = 1.6

# From a base, references as points, their k + 1 best cases, and their outcomes: each one's loss
# without each of those cases, as (references, k + 1). The last is its loss with the k best.
Losses = Callable[[CaseIndex, Table, Found, np.ndarray], np.ndarray]


def own_losses(
    loss: Loss, index: CaseIndex, points: Table, found: Found, truth: np.ndarray
) -> np.ndarray:
    """`Losses` as `influence` takes them, under any energy."""
    near = Neighbourhoods(index, points, found, loss.model.reuse.outcome_similarity)
    targets = index.outcome_type.foreign_targets(truth)
    return loss.without_each(near, targets, np.ones(near.keys.shape))


def joint_losses(
    vote: Losses, own: BudgetLoss, index: CaseIndex, points: Table, found: Found, truth: np.ndarray
) -> np.ndarray:
    """`Losses` under a vote, plus what the energy adds."""
    return vote(index, points, found, truth) + own(index, points, found[0], truth)


def rank_losses(
    power: int, index: CaseIndex, _points: Table, found: Found, truth: np.ndarray
) -> np.ndarray:
    """`Losses` under a vote in which the case of rank i, from 0, weighs (k − i) ** power.

    O(k) a reference, by running sums.
    """
    kind = index.outcome_type
    outcomes = index.targets(found[0])
    k = outcomes.shape[1] - 1
    weights = np.arange(k, 0, -1.0) ** power
    weights /= weights.sum()
    terms = kind.residuals(outcomes, kind.foreign_targets(truth)[:, None])
    staying, promoted = terms[:, :-1] * weights, terms[:, 1:] * weights
    sums = np.zeros(outcomes.shape)  # column i is without rank i, so the last has all k
    sums[:, 1:] = staying.cumsum(axis=1)
    sums[:, :-1] += promoted[:, ::-1].cumsum(axis=1)[:, ::-1]
    return 1 / (1 + np.exp(_SLOPE * k**0.5 * (0.5 - sums))) if kind.categorical else abs(sums)


class Window:
    """References, each with its k + 1 best cases of the base and their effects on it.

    Cases go by serial numbers that rise with their order in the base. A row is `stale` until it is
    worked out, and again when a case enters or leaves its list, so that an update costs only the
    rows that it touches. A free slot has the serial −1 and no effects.
    """

    def __init__(self, like: Table, slots: int, k: int, losses: Losses) -> None:
        self.losses = losses
        self.serials = np.full(slots, -1)
        self.points = like.like(np.repeat(like.data[:, :1], slots, axis=1), like.gaps)
        self.truth = np.zeros(slots)
        self.near = np.zeros((slots, k + 1), np.int64)
        self.worst_keys = np.zeros(slots)
        self.effects = np.zeros((slots, k))
        self.stale = np.zeros(slots, bool)

    def add(self, serials: np.ndarray, points: Table, truth: np.ndarray) -> None:
        """Make cases references."""
        slots = np.flatnonzero(self.serials < 0)[: len(serials)]
        self.serials[slots], self.truth[slots], self.stale[slots] = serials, truth, True
        self.points.array[:, slots] = points.data
        self.points = self.points.like(self.points.array, self.points.gaps or points.gaps)

    def keep_only(self, serials: np.ndarray) -> None:
        gone = ~np.isin(self.serials, serials, kind="table")
        self.serials[gone], self.effects[gone] = -1, 0

    def joined(self, index: CaseIndex) -> None:
        """The last case of the index is new to the base."""
        keys = index.measure.keys(self.points, index.points[-1:])[:, 0]
        self.stale |= keys > self.worst_keys

    def left(self, serials: np.ndarray) -> None:
        """Those cases are no longer in the base."""
        found = self.near == serials[0] if len(serials) == 1 else np.isin(self.near, serials)
        self.stale[np.flatnonzero(found) // found.shape[1]] = True

    def influence(self, index: CaseIndex, serials: np.ndarray) -> np.ndarray:
        """Of each case of the base, summed over the references. It has k + 2 cases or more."""
        rows = np.flatnonzero(self.stale & (self.serials >= 0))
        if len(rows):
            own = np.searchsorted(serials, self.serials[rows]).clip(max=len(serials) - 1)
            own[serials[own] != self.serials[rows]] = -1
            points = self.points.take(rows)
            positions, keys = index.nearest(points, self.near.shape[1], own)
            self.near[rows], self.worst_keys[rows] = serials[positions], keys[:, -1]
            losses = self.losses(index, points, (positions, keys), self.truth[rows])
            self.effects[rows] = losses[:, :-1] - losses[:, -1:]
            self.stale[rows] = False
        sums = np.bincount(self.near[:, :-1].ravel(), self.effects.ravel(), serials[-1] + 1)
        return sums[serials]
