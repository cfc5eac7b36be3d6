"""Incremental tables: the loss on the references as cases of a pool join and leave a small base."""

import abc
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from cbr.kernels.energy import selection
from cbr.outcomes import OutcomeType
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

LOSSES = {"hinge": selection.HINGE, "mce": selection.MCE, "log": selection.LOG}
CAP = 3.0  # margins: the most that the hinge charges for one reference


def hidden(references: References, rows: slice, size: int) -> np.ndarray:
    """(rows, pool): each reference itself, its copies and its group. Time hides no case here."""
    left_out = references.left_out or LeftOut(own=references.own)
    return LeftOut(left_out.groups, left_out.own[rows]).hides(np.arange(size))


# From positions in the pool and rows of the references: each one's loss with just those cases, and
# the least key that a case needs to be retrieved for it.
Solver = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Objective(NamedTuple):
    """A loss, and each reference's share of it. A margin of None is the energy's own.

    The smooth losses are taken on probabilities times `tilts`, by class. With importances in the
    same ratios they stress the costly errors, and are still least for the true probabilities. The
    other fields are the engine's settings, as each kind of table needs them.
    """

    loss: str
    importance: np.ndarray
    margin: float | None = None
    capped: bool = True
    tilts: np.ndarray | None = None
    bandwidth: float = 1.0
    smoothing: float = 0.0
    k: int | None = None
    temperature: float = 1.0
    solver: Solver | None = None
    size: int = 1
    # Under adaptation by curves, what fills in the residuals of the references and the cases.
    expectations: Callable[[np.ndarray, np.ndarray], None] | None = None

    def tilts_of(self, outcomes: OutcomeType) -> np.ndarray:
        tilts = np.ones(outcomes.group_count) if self.tilts is None else self.tilts
        return (tilts / tilts.max()).astype(np.float32)

    def terms(self, margin: float) -> tuple[np.ndarray, int, float, float]:
        """The last inputs of the kernels."""
        margin = margin if self.margin is None else self.margin
        cap = CAP * margin if self.capped else np.inf
        return self.importance, LOSSES[self.loss], float(margin), cap


class Effort(NamedTuple):
    """What a search on a kind of table may spend, so that it takes seconds at any size.

    Attributes:
        cells: the pairs of a case and a reference that the table holds.
        breadth: the most candidates for one swap.
        pairs: of a candidate and a reference, in all the swaps.
        rounds: how often each kept case's place is offered.
        references_per_case: for each kept case, where references are dear.
        removals: the cases weighed for one removal, if not all.
    """

    cells: int
    breadth: int
    pairs: int
    rounds: int
    references_per_case: int | None = None
    removals: int | None = None

    def candidates(self, references: int) -> int:
        """For one swap: about 400,000 pairs, but enough to have a choice."""
        return min(self.breadth, max(64, 400_000 // references))

    def references(self, room: int, size: int) -> int:
        """For a base of that size. Under 100 tell too little, and over 5,000 little more."""
        most = max(100, min(5000, room))
        if self.references_per_case is None:
            return most
        return min(most, max(150, self.references_per_case * size))


class LossTable(abc.ABC):
    """Holds the loss of the `chosen` cases of a pool. An energy's `Strategy` names its kinds."""

    effort: ClassVar[Effort]
    # Whether it reads the k and the calibration of its `Objective`.
    calibrated: ClassVar[bool] = True

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        """The bytes that it needs."""
        return 4 * cases * references

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        self.objective = objective
        self.chosen = np.zeros(len(pool), bool)

    def move(self, case: int, sign: int) -> None:
        """Add a case (sign 1) or remove it (−1)."""
        self.chosen[case] = sign > 0
        self._moved(case, sign)

    def start(self, cases: np.ndarray) -> None:
        """Add the first cases."""
        for case in cases.tolist():
            self.move(case, 1)

    def losses(self, cases: np.ndarray, sign: int) -> np.ndarray:
        """The loss after each of those moves alone. Rounded, so that equal ones are ties."""
        out = np.empty(len(cases))
        self._losses(cases, sign, out)
        return out.round(10)

    def share_reached(self) -> float:
        """The share of the references on which one move takes work."""
        return 1.0

    @abc.abstractmethod
    def _moved(self, case: int, sign: int) -> None: ...

    @abc.abstractmethod
    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None: ...


class SolvingTable(LossTable):
    """Any energy: solves again the references that would retrieve the case which comes or goes."""

    effort = Effort(250_000, 12, 100_000, 2, references_per_case=6, removals=32)

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        return 0

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        self.keys, self.pool, self.points = pool.measure.keys, pool.points, references.points
        self.each, self.reach = np.zeros((2, len(references.own)))
        self.stale = np.ones(len(references.own), bool)

    def share_reached(self) -> float:
        size = int(self.chosen.sum())
        return min(1, (self.objective.k or size) / size)

    def _reached(self, case: int) -> np.ndarray:
        return self.keys(self.points, self.pool[case : case + 1])[:, 0] >= self.reach

    def _solved(self, chosen: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.objective.solver is not None
        return self.objective.solver(np.flatnonzero(chosen), np.flatnonzero(rows))

    def _moved(self, case: int, sign: int) -> None:
        if not self.stale.all():
            self.stale |= self._reached(case)

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        if self.stale.any():
            self.each[self.stale], self.reach[self.stale] = self._solved(self.chosen, self.stale)
            self.stale[:] = False
        for place, case in enumerate(cases.tolist()):
            chosen, each, rows = self.chosen.copy(), self.each.copy(), self._reached(case)
            chosen[case] = sign > 0
            each[rows] = self._solved(chosen, rows)[0]
            out[place] = each @ self.objective.importance
