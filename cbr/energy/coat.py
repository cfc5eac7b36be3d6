"""CoAT: the energy of an outcome is the number of inversions that it would add to the base."""

import attrs
import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.energy import graded, sorted_rows
from cbr.energy.base import Energy
from cbr.energy.inversion_table import MARGIN, InversionTable, LocalInversionTable, without_each
from cbr.energy.kernel import Kernel, positive_or_none
from cbr.energy.kernel_tables import kernel_table
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.energy.strategy import (
    BudgetLoss,
    Ks,
    ProxyStrategy,
    RankVote,
    Stage,
    Strategy,
    WithoutEach,
)
from cbr.kernels.energy import class_inversions, graded_inversions, removal
from cbr.kernels.rounding import round_keys
from cbr.outcomes import OutcomeType
from cbr.similarity.index import CaseIndex

# The backward elimination of Marquer et al., whose margin is in raw counts.
PUBLISHED = Stage(InversionTable, [None], "hinge", margin=0.1, capped=False)

# Past this size CoAT's tables are too slow, and past this k the local one is.
_MOST_SELECTED = 500
_MOST_LOCAL_K = 50
# Cases that were chosen for CoAT bear a wider k than those chosen for the kernel.
_SELECTION_KS = (15, 25)
# The hinge over all the kept cases is tried up to this size. It gives away the ranking of a rare
# class, so it must lower the validated loss to this share.
_MOST_WHOLE = 100
_CLEAR_GAIN = 0.85
# The k at which a budget weighs cases by CoAT too. Below, its counts are too coarse to rank them.
_BUDGET_KS = range(5, _MOST_LOCAL_K + 1)
# That loss is a logistic function of the right class's lead, in units of this × k².
_LEAD = 0.12
_PAIRS_AT_ONCE = 2**16


def _lead_losses(
    index: CaseIndex, points: Table, positions: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """A `BudgetLoss`. On its own it would keep cases for quirks of the counts."""
    leads = np.empty(positions.shape)
    k = positions.shape[1] - 1
    classes = index.cases.outcomes[positions].astype(np.int64)
    truth = truth.astype(np.int64)
    for rows in resources.spans(len(leads), _PAIRS_AT_ONCE // (k + 2) ** 2):
        pairs = index.pair_keys(points[rows], positions[rows])
        class_inversions.leads_without_each(pairs, classes[rows], truth[rows], leads[rows])
    return 1 / (1 + np.exp(leads / (_LEAD * k**2)))


@attrs.frozen
class InversionStrategy(ProxyStrategy):
    """For classes. The kernel is cheap, and local as CoAT is after retrieval, so it starts."""

    classes: int

    def swaps(self, size: int, ks: Ks, loss: str | None) -> list[Stage]:
        stages = super().swaps(size, ks, loss)
        if size > _MOST_SELECTED:
            return stages
        free = len(ks) > 1
        local = sorted({min(k or size, size) for k in (_SELECTION_KS if free else ks)})
        if loss == "hinge" or local[-1] > _MOST_LOCAL_K:
            return [*stages, Stage(InversionTable, ks)]
        # One case cannot rank two classes, so k = 1 is a rival only where there are more.
        narrow: Ks = [1, 5] if self.classes > 2 else [5]
        stages.append(Stage(LocalInversionTable, [*local], rival_ks=narrow if free else None))
        if free and loss is None and size <= _MOST_WHOLE:
            # Where one smooth boundary parts the classes, CoAT over all the kept cases draws it.
            stages.append(Stage(InversionTable, [None], "hinge", gain=_CLEAR_GAIN))
        return stages

    def elimination(self, k: int | None) -> Stage:
        return Stage(InversionTable, [k], "hinge")

    def whole_base_removal(self) -> WithoutEach:
        return without_each

    def budget_loss(self, index: CaseIndex, k: int) -> BudgetLoss | None:
        """It compares the k cases with each other, which a measure in Python cannot afford."""
        return _lead_losses if index.measure.compiled and k in _BUDGET_KS else None


def _plain_classes(index: CaseIndex, outcome_similarity: OutcomeSimilarity | None) -> bool:
    return index.outcome_type.categorical and outcome_similarity is None


def _alike(near: Neighbourhoods) -> np.ndarray:
    """σR among the outcomes of each query's cases, and then its candidates."""
    both = np.hstack([near.outcomes, np.broadcast_to(near.candidates, near.present.shape)])
    return near.alike(both[:, :, None], both[:, None, :])


@attrs.frozen(kw_only=True)
class CoAT(Energy):
    """The inversions that the query would add: triples whose outcomes contradict their situations.

    An inversion is (a, b, c) with σS(a, b) ≥ σS(a, c) and σR(a, b) < σR(a, c).

    Args:
        argmin: answer a number with the best candidate, and not with their mean under exp(−E/T).
        temperature: T ÷ size². It is fitted on cases left out unless given.
    """

    uses_pairs = True
    argmin: bool = False
    temperature: float | None = attrs.field(default=None, validator=positive_or_none)

    def scale(self, size: int) -> float:
        return float(max(size, 1) ** 2)

    def margin(self, size: int) -> float:
        return MARGIN * size**2

    def strategy(self, outcomes: OutcomeType) -> Strategy:
        """For numbers the kernel stands in: both answer with a mean of the nearest outcomes."""
        if not outcomes.categorical:
            return ProxyStrategy(Kernel(), kernel_table(outcomes))
        return InversionStrategy(Kernel(), kernel_table(outcomes), outcomes.group_count)

    def rank_vote(self) -> RankVote:
        return RankVote(25)

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        plain = _plain_classes(near.index, near.outcome_similarity)
        if isinstance(near, WholeBase):
            out = sorted_rows.energies(near.index, near.queries) if plain else graded.energies(near)
            if isinstance(near.left_out, np.ndarray):
                out -= graded.shared_inversions(near, near.left_out)
            return out.astype(np.float64)
        out = np.zeros(near.present.shape)
        if plain:
            class_inversions.local_energies(near.pairs, near.outcomes, near.masses, out)
        else:
            graded_inversions.local_energies(near.pairs, _alike(near), near.weighted(), out)
        return out if near.masses is None else round_keys(out)

    def without_each(
        self, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        out = np.empty((*amounts.shape, near.present.shape[1]))
        if _plain_classes(near.index, near.outcome_similarity):
            removal.classes_without_each(near.pairs, near.outcomes, near.weighted(), amounts, out)
        else:
            removal.graded_without_each(near.pairs, _alike(near), near.weighted(), amounts, out)
        return out


def total_energy(index: CaseIndex, outcome_similarity: OutcomeSimilarity | None = None) -> int:
    """Γ: the inversions of a base, in O(n² log n)."""
    if _plain_classes(index, outcome_similarity):
        return sorted_rows.total_energy(index)
    return graded.total_energy(index, outcome_similarity)
