"""The loss table of the adapted energy: cases that correct the curves, and cover the situations."""

import numpy as np

from cbr import resources
from cbr.energy.adapted.expected import closeness
from cbr.energy.tables import Effort, LossTable, Objective, hidden
from cbr.kernels.energy.selection import residual_losses
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

# A weak one, so that the search sees what each case would do. The true one is tuned afterwards.
_PRIOR = 0.4
# What the mean distance to the nearest kept case counts beside the loss, each in its usual size.
_COVERAGE = 0.06
# In usual distances. One stray reference must not claim a place.
_FARTHEST = 4.0


class ResidualTable(LossTable):
    """`table` is (pool, 3, references): a case's weight, its weighted residual, and its distance.

    For classes the residual is in the probability of the reference's own class, which is all that
    the log loss reads.
    """

    effort = Effort(6_000_000, 128, 2 * 10**8, 1)
    calibrated = False

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        return 12 * cases * references

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        assert objective.expectations is not None
        self._numeric = pool.outcome_type.interpolates
        self.table = np.empty((len(pool), 3, len(references.own)), np.float32)
        self._start = np.empty(len(references.own), np.float32)
        blocks = resources.spans(len(references.own), max(16, 2**18 // len(pool)))
        for rows in blocks:
            away = pool.measure.distance_of(pool.measure.keys(references.points[rows], pool.points))
            self.table[:, 2, rows] = np.where(hidden(references, rows, len(pool)), np.inf, away).T
        residuals = self.table[:, 1]
        objective.expectations(self._start, residuals)
        away = self.table[:, 2]
        # The usual distance to the nearest case, in the pool and in a base of the wanted size.
        rank = min(len(pool) - 1, len(pool) // objective.size)
        ranked = np.sort(away[:, :: -(-away.shape[1] // 200)], axis=0)[[min(2, rank), rank]]
        usable = [each[(each > 0) & (each < np.inf)] for each in ranked]
        nearest, usual = (float(np.median(each)) if len(each) else 1.0 for each in usable)
        for cases in resources.spans(len(pool), 64):
            weights = closeness(away[cases], (nearest * usual) ** 0.5) * (away[cases] < np.inf)
            if self._numeric:
                weights /= np.hypot(1, residuals[cases])
            self.table[cases, 0] = weights
            residuals[cases] *= weights
            away[cases] = np.minimum(away[cases] / usual, _FARTHEST)
        unit = 1.0 if self._numeric else -np.log(self._start) @ objective.importance + 0.01
        self._importance = (objective.importance / unit).astype(np.float32)
        self._coverage = (_COVERAGE * objective.importance).astype(np.float32)
        self._sums = np.zeros((2, len(self._start)))
        self._nearest = np.full(len(self._start), _FARTHEST, np.float32)

    def _moved(self, case: int, sign: int) -> None:
        self._sums += sign * self.table[case, :2]
        if sign > 0:
            np.minimum(self._nearest, self.table[case, 2], out=self._nearest)
        else:
            self._nearest = self._nearest_without(case)

    def _nearest_without(self, case: int) -> np.ndarray:
        nearest = self._nearest.copy()
        lost = np.flatnonzero((self.table[case, 2] <= nearest) & (nearest < _FARTHEST))
        others = np.flatnonzero(self.chosen)
        away = self.table[others[others != case, None], 2, lost]
        nearest[lost] = away.min(axis=0, initial=_FARTHEST)
        return nearest

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        sums = self._sums.astype(np.float32)
        sums[0] = sums[0].clip(0) + _PRIOR
        fixed = (sums, self._start, self._importance, self._coverage, self._numeric)
        if sign > 0:
            residual_losses(self.table, cases, sign, self._nearest, *fixed, out)
            return
        for at, case in enumerate(cases.tolist()):
            one = slice(at, at + 1)
            residual_losses(
                self.table, cases[one], sign, self._nearest_without(case), *fixed, out[one]
            )
