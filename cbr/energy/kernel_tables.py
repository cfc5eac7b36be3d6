"""The loss tables of the kernel energy, over all the chosen cases."""

import abc
from typing import Any

import numpy as np

from cbr import resources
from cbr.energy.tables import Effort, LossTable, Objective, hidden
from cbr.kernels.energy import selection
from cbr.kernels.rounding import FARTHEST
from cbr.outcomes import OutcomeType
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

_LEAST_WEIGHT = -70.0  # as an exponent: still a normal float32
_NO_MASS = 1e-37


class KernelTable(LossTable):
    """`weights` is (pool, references), scaled so that each reference's greatest is 1."""

    effort = Effort(20_000_000, 600, 10**9, 1)

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        self.weights = weights = np.empty((len(pool), len(references.own)), np.float32)
        bandwidth = objective.bandwidth

        def fill(block: slice) -> None:
            keys = pool.measure.keys(references.points[block], pool.points)
            seen = ~hidden(references, block, len(pool))
            keys -= keys.max(axis=1, keepdims=True, where=seen, initial=FARTHEST)
            scaled = keys.clip(_LEAST_WEIGHT * bandwidth, 0, out=keys) / bandwidth
            weights[:, block] = (np.exp(scaled, dtype=np.float32) * seen).T

        blocks = resources.spans(weights.shape[1], max(16, 2**17 // len(pool)))
        resources.run_all(fill, blocks, threaded=pool.measure.compiled)


class MassTable(KernelTable):
    """The kernel energy, for classes."""

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        self.classes, self.truth = pool.targets(), references.truth.astype(np.int32)
        if objective.tilts is not None:
            self.weights *= objective.tilts_of(pool.outcome_type)[self.classes, None]
        self.mass = np.full((pool.outcome_type.group_count, len(self.truth)), _NO_MASS)

    def start(self, cases: np.ndarray) -> None:
        self.chosen[cases] = True
        for r in np.unique(self.classes[cases]).tolist():
            self.mass[r] += self.weights[cases[self.classes[cases] == r]].sum(0, dtype=np.float64)

    def _moved(self, case: int, sign: int) -> None:
        r = self.classes[case]
        self.mass[r] += sign * self.weights[case]
        # Where the case held nearly all the mass, the difference is mostly rounding error.
        lost = np.flatnonzero(self.mass[r] < 1e-6 * self.weights[case]) if sign < 0 else ()
        if len(lost):
            kin = np.flatnonzero(self.chosen & (self.classes == r))
            self.mass[r, lost] = (
                self.weights[kin[:, None], lost].sum(0, dtype=np.float64) + _NO_MASS
            )

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        moves, objective = (self.weights, cases, self.classes, sign, self.mass), self.objective
        importance, loss, margin, cap = objective.terms(1.0)
        if loss != selection.HINGE:
            selection.share_losses(*moves, self.truth, importance, loss, objective.smoothing, out)
            return
        wrong = self.mass.copy()
        wrong[self.truth, np.arange(len(self.truth))] = _NO_MASS
        top = np.sort(wrong, axis=0)[-2:]
        rival = np.where(wrong == top[1], top[0], top[1])
        selection.hinge_losses(*moves, rival, self.truth, importance, margin, cap, out)


class _SumTable(KernelTable):
    """`sums` is (2, references): of the chosen cases' weights, and of their `_terms`."""

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        self.sums = np.full((2, len(references.own)), _NO_MASS)

    @abc.abstractmethod
    def _terms(self, cases: Any, references: Any) -> np.ndarray:
        """Weight × value, for indices into `weights`."""

    def _moved(self, case: int, sign: int) -> None:
        self.sums[0] += sign * self.weights[case]
        self.sums[1] += sign * self._terms(case, slice(None))
        lost = np.flatnonzero(self.sums[0] < 1e-6 * self.weights[case]) if sign < 0 else ()
        if len(lost):
            among = np.flatnonzero(self.chosen)[:, None], lost
            parts = [self.weights[among], self._terms(*among)]
            self.sums[:, lost] = np.sum(parts, axis=1, dtype=np.float64) + _NO_MASS


class MeanTable(_SumTable):
    """The kernel-weighted mean, for numbers. Errors are in standard deviations of the outcome."""

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        centre, unit = np.median(references.truth), references.truth.std() or 1.0
        self.outcomes = (pool.targets() - centre) / unit
        self.truth = (references.truth - centre) / unit

    def start(self, cases: np.ndarray) -> None:
        self.chosen[cases] = True
        self.sums += np.array([np.ones(len(cases)), self.outcomes[cases]]) @ self.weights[cases]

    def _terms(self, cases: Any, references: Any) -> np.ndarray:
        return self.weights[cases, references] * self.outcomes[cases]

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        state = (self.outcomes, sign, self.sums, self.truth)
        selection.mean_errors(self.weights, cases, *state, out)


class ErrorTable(_SumTable):
    """The kernel-weighted mean of the errors that the cases' own outcomes would make.

    It serves any outcome whose errors run from 0 to 1. A reference that sees no case is wrong.
    """

    effort = KernelTable.effort._replace(rounds=4)

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        return 8 * cases * references

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        # Under the bandwidth that suits an answer, it would keep the typical outcome many times
        # over.
        super().__init__(pool, references, objective._replace(bandwidth=objective.bandwidth / 16))
        targets, truth = pool.targets()[None], references.truth[None]
        self.errors = np.empty_like(self.weights)
        for block in resources.spans(len(pool), 2**20 // truth.size):
            self.errors[block] = pool.outcome_type.between(targets[:, block], truth)[0]
        self.errors *= self.weights

    def _terms(self, cases: Any, references: Any) -> np.ndarray:
        return self.errors[cases, references]

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        mass = np.maximum(self.sums[0] + sign * self.weights[cases], _NO_MASS)
        errors = (self.sums[1] + sign * self.errors[cases]) / mass
        out[:] = errors.clip(0, 1) @ self.objective.importance


def kernel_table(outcomes: OutcomeType) -> type[LossTable]:
    if outcomes.categorical:
        return MassTable
    return MeanTable if outcomes.interpolates else ErrorTable
