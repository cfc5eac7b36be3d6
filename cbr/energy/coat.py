"""CoAT: the energy of an outcome is the number of inversions that it would add to the base."""

import attrs
import numpy as np

from cbr.energy import graded, sorted_rows
from cbr.energy.base import Energy
from cbr.energy.inversion_table import MARGIN, InversionTable, LocalInversionTable
from cbr.energy.kernel import positive_or_none
from cbr.energy.kernel_tables import kernel_table
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.energy.tables import LossTable
from cbr.kernels.energy import class_inversions, graded_inversions, removal
from cbr.kernels.rounding import round_keys
from cbr.outcomes import Classes, OutcomeType
from cbr.similarity.index import CaseIndex


def _plain_classes(index: CaseIndex, outcome_similarity: OutcomeSimilarity | None) -> bool:
    return isinstance(index.outcome_type, Classes) and outcome_similarity is None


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

    def table(self, outcomes: OutcomeType, k: int | None) -> type[LossTable]:
        """For numbers the kernel stands in: both answer with a mean of the nearest outcomes."""
        if not isinstance(outcomes, Classes):
            return kernel_table(outcomes)
        return InversionTable if k is None else LocalInversionTable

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
