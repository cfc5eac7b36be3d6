"""Energies in which each case votes on its own: by a kernel of its similarity, or plainly."""

import attrs
import numpy as np

from cbr.energy.base import Energy
from cbr.energy.kernel_tables import kernel_table
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.removal import votes_without_each
from cbr.energy.strategy import Ks, ProxyStrategy, RankVote, Stage, Strategy
from cbr.errors import check_number
from cbr.kernels.energy.class_masses import kernel_weights
from cbr.outcomes import OutcomeType


def positive_or_none(_owner: object, field: "attrs.Attribute", value: float | None) -> None:
    if value is not None:
        check_number(field.name, value, positive=True)


def _tilted(near: Neighbourhoods, bandwidth: float) -> np.ndarray:
    """The keys at which cases of mass 1 would weigh the same; −inf for a mass of 0."""
    if near.masses is None:
        return near.keys
    counted = near.masses > 0
    shifts = bandwidth * np.log(np.where(counted, near.masses, 1))
    return np.where(counted, near.keys + shifts, -np.inf)


class KernelStrategy(ProxyStrategy):
    """The cases are chosen to answer all together, and a narrow k would hide a rare class."""

    def swaps(self, size: int, ks: Ks, loss: str | None) -> list[Stage]:
        return super().swaps(size, ks[-2:], loss)


def _without_each(
    energy: Energy, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
) -> np.ndarray:
    """The energies with each case taken away in turn, for energies that are weighted votes."""
    weights = energy.weights(near, bandwidth)
    if weights is None or not near.outcome_type.categorical:
        return Energy.without_each(energy, near, amounts, bandwidth)
    return votes_without_each(near, weights, amounts)


@attrs.frozen(kw_only=True)
class Kernel(Energy):
    """−log Σ exp(key ÷ bandwidth), over the cases of a class.

    For numbers, the same weights on squared differences, and the answer is the weighted mean.

    Args:
        bandwidth: in the units of the key. It is fitted on cases left out unless given.
        temperature: T in the probabilities exp(−E/T), fitted likewise.
    """

    uses_bandwidth = True
    without_each = _without_each
    bandwidth: float | None = attrs.field(default=None, validator=positive_or_none)
    temperature: float | None = attrs.field(default=None, validator=positive_or_none)

    def strategy(self, outcomes: OutcomeType) -> Strategy:
        kind = ProxyStrategy if outcomes.bounded else KernelStrategy
        return kind(self, kernel_table(outcomes))

    def rank_vote(self) -> RankVote:
        """However wide k is, the nearest few have most of the weight."""
        return RankVote(9)

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        return near.weighted(kernel_weights(_tilted(near, 0.0), bandwidth))

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        votes = (near.outcomes, near.candidates)
        return near.outcome_type.kernel_energies(_tilted(near, bandwidth), bandwidth, *votes)


@attrs.frozen(kw_only=True)
class Vote(Energy):
    """−log of a class's share of the retrieved cases; for numbers, the answer is their mean.

    Args:
        weighted: count a case by the inverse of its distance, 1 − similarity. Cases that match
            exactly then share the whole vote.
        temperature: T in the probabilities exp(−E/T). It is fitted on cases left out unless given.
    """

    without_each = _without_each
    weighted: bool = False
    temperature: float | None = attrs.field(default=None, validator=positive_or_none)

    def strategy(self, outcomes: OutcomeType) -> Strategy:
        """A kernel is a vote whose k need not be known beforehand."""
        return ProxyStrategy(Kernel(), kernel_table(outcomes))

    def rank_vote(self) -> RankVote:
        return RankVote(25, 2 if self.weighted else 0)

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        if not self.weighted:
            return near.weighted()
        distances = 1 - near.index.measure.similarity_of(near.keys)
        return near.weighted(1 / np.maximum(distances, 1e-100))

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        weights = self.weights(near, bandwidth)
        return near.outcome_type.vote_energies(weights, near.outcomes, near.candidates)
