"""The loss tables of CoAT."""

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.energy.tables import Effort, LossTable, Objective, hidden
from cbr.errors import LimitError
from cbr.kernels.energy import local_inversions, selection
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

MARGIN = 0.05  # of the hinge, per size²


class InversionTable(LossTable):
    """CoAT over the whole of the small base, for classes."""

    effort = Effort(750_000, 600, 10**9, 2)
    calibrated = False
    # Ranks and counts are 16-bit, and a count reaches twice the size of the base.
    MOST_CASES = 16_000

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        return 2 * cases * (cases + references * (classes + 2))

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        size, count, keys = len(pool), len(references.own), pool.measure.keys
        if max(size, count) > self.MOST_CASES:
            raise LimitError(
                f"CoAT's table over the whole base holds {self.MOST_CASES:,} cases, not "
                f"{max(size, count):,}. Give the engine a k, or use method='energy'."
            )
        self.classes, self.twin = pool.targets(), np.full(size, -1)
        self.twin[references.own[references.own >= 0]] = np.flatnonzero(references.own >= 0)
        self.truth = references.truth.astype(np.int32)
        self.among = np.empty((size, size), np.int16)
        self.toward, self.seen = np.empty((2, size, count), np.int16)
        for block in resources.spans(size, 2**18 // (size + count)):
            anchors = pool.points[block]
            ranks = _ranks(
                np.hstack([keys(anchors, pool.points), keys(anchors, references.points)])
            )
            self.among[block], self.toward[block] = ranks[:, :size], ranks[:, size:]
        itself = np.empty(count, np.int16)
        for block in resources.spans(count, 2**18 // size):
            anchors = references.points[block]
            ranks = _ranks(np.hstack([keys(anchors, pool.points), pool.own_keys(anchors)[:, None]]))
            self.seen[:, block], itself[block] = ranks[:, :size].T, ranks[:, size]
        # With no third case, only (c, t, c) and (t, c, t) can be inversions, unless r is c's class.
        alone = (self.toward >= self.among.diagonal()[:, None]).astype(np.int16)
        alone += self.seen >= itself
        inside = np.flatnonzero(self.twin >= 0)
        alone[inside, self.twin[inside]] = 0
        self.shared = np.zeros((size, pool.outcome_type.group_count, count), np.int16)
        self.shared[np.arange(size), self.classes] = -alone
        self.energies = np.zeros(self.shared.shape[1:], np.int32)

    def _moved(self, case: int, sign: int) -> None:
        self.energies += sign * self.shared[case]
        ranks = (self.among, self.toward, self.seen)
        selection.share(self.shared, case, sign, self.classes, *ranks, self.twin)

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        size = int(self.chosen.sum()) + (sign > 0)
        terms = self.objective.terms(MARGIN * size**2)
        selection.inversion_losses(self.shared, cases, sign, self.energies, self.truth, *terms, out)


def without_each(index: CaseIndex, references: References) -> tuple[np.ndarray, np.ndarray]:
    """`strategy.WithoutEach`, for CoAT on classes."""
    count = len(references.own)
    needed = InversionTable.memory(len(index), count, index.outcome_type.group_count)
    job = f"The influence of {len(index):,} cases with k=None"
    resources.check_memory(needed, job, "Give the engine a k")
    table = InversionTable(index, references, Objective("hinge", np.ones(count)))
    table.start(np.arange(len(index)))
    energies = table.energies.T[:, None].astype(np.float64)
    return energies, energies - table.shared.transpose(2, 0, 1)


def _ranks(keys: np.ndarray) -> np.ndarray:
    out = np.empty(keys.shape, np.int16)
    selection.to_ranks(keys, np.argsort(keys, axis=1), out)
    return out


class LocalInversionTable(LossTable):
    """CoAT over each reference's k best cases, for classes and the smooth losses.

    Keys are compared in 32 bits, and of cases tied at the k-th place the earlier count.
    """

    effort = Effort(16_000_000, 62, 40_000_000, 1)

    @classmethod
    def memory(cls, cases: int, references: int, classes: int) -> float:
        return 8 * (cases + classes) * (cases + references)

    def __init__(self, pool: CaseIndex, references: References, objective: Objective) -> None:
        super().__init__(pool, references, objective)
        measure, count, k = pool.measure, len(references.own), objective.k
        assert k is not None
        self.classes, classes = pool.targets().astype(np.int32), pool.outcome_type.group_count
        among = _keys(pool, pool.points, pool.points)
        toward = _keys(pool, pool.points, references.points)
        seen = toward if measure.symmetric else _keys(pool, references.points, pool.points).T.copy()
        seen[hidden(references, slice(None), len(pool)).T] = -np.inf
        self.keys = among, toward, seen, _narrow(pool.own_keys(references.points))
        self.lists = np.zeros((count, k), np.uint32), np.full((count, k), -np.inf, np.float32)
        self.tallies, self.stale = np.zeros((count, 2, classes), np.int32), np.zeros(count, bool)
        importance, loss, *_ = objective.terms(1.0)
        calibration = objective.temperature, objective.smoothing
        truth = references.truth.astype(np.int32)
        self.terms = truth, importance, objective.tilts_of(pool.outcome_type), *calibration, loss

    def _moved(self, case: int, sign: int) -> None:
        chosen, seen = np.flatnonzero(self.chosen), self.keys[2]
        local_inversions.relist(case, sign, chosen, seen, *self.lists, self.stale)

    def _joining(self, cases: np.ndarray, out: np.ndarray) -> float:
        state = self.classes, self.keys, self.lists, self.tallies
        local_inversions.tally(np.flatnonzero(self.stale), *state)
        self.stale[:] = False
        chosen = np.flatnonzero(self.chosen)
        return local_inversions.joining_losses(cases, chosen, *state, self.terms, out)

    def _losses(self, cases: np.ndarray, sign: int, out: np.ndarray) -> None:
        if sign > 0:
            self._joining(cases, out)
            return
        for place, case in enumerate(cases.tolist()):
            self.move(case, -1)
            out[place] = self._joining(cases[:0], out[:0])
            self.move(case, 1)


def _narrow(keys: np.ndarray) -> np.ndarray:
    return keys.clip(-3e38, 3e38).astype(np.float32)


def _keys(pool: CaseIndex, anchors: Table, others: Table) -> np.ndarray:
    out = np.empty((len(anchors), len(others)), np.float32)
    for block in resources.spans(len(anchors), 2**17 // len(others)):
        out[block] = _narrow(pool.measure.keys(anchors[block], others))
    return out
