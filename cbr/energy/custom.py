"""A user's function or plugin as an energy."""

from typing import Any

import numpy as np

from cbr import registry
from cbr.cases import CaseBase, Id
from cbr.energy.base import Energy
from cbr.energy.kernel import Kernel
from cbr.energy.kernel_tables import kernel_table
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.energy.strategy import Strategy
from cbr.errors import InputError, PluginError, shown
from cbr.lazy import cached_property
from cbr.outcomes import OutcomeType


class Neighbourhood:
    """One query's retrieved cases, best first, as a plugin sees them.

    Cases that tie at the k-th place are all here, or a fair sample if there are many, so there may
    be more than k. Their `weights` share the places that were left; the other cases' are 1.
    """

    def __init__(self, near: Neighbourhoods, row: int) -> None:
        self._index, self._query = near.index, near.queries[row : row + 1]
        ranked = near.ranked(row)
        order = near.impartial(*ranked)
        self._positions, keys, targets = (each[order] for each in ranked)
        self.weights: np.ndarray = near.ranked_masses(row)[order]
        self.similarities: np.ndarray = near.index.measure.similarity_of(keys)
        self.outcomes: list[Any] = list(map(near.outcome_type.label, targets.tolist()))

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def ids(self) -> list[Id]:
        return self._index.cases.id_list.take(self._positions.tolist())

    @cached_property
    def pairs(self) -> np.ndarray:
        """The similarities among the query, at index 0, and the cases. The anchor is the row."""
        keys = self._index.pair_keys(self._query, self._positions[None])[0]
        return self._index.measure.similarity_of(keys)


class Custom(Energy, registry.Wrapping):
    """Calls `wrapped(neighbourhood, candidates)` for each query."""

    compiled = False

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def __repr__(self) -> str:
        return registry.name_of(self.wrapped)

    def fitted_to(self, cases: CaseBase, *, anew: bool) -> Energy:
        return Custom(registry.fitted(self.wrapped, "energy", lambda: cases, anew=anew))

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        out = np.full(near.present.shape, np.inf)
        candidates = np.broadcast_to(near.candidates, out.shape)
        for row, present in enumerate(near.present):
            labels = list(map(near.outcome_type.label, candidates[row, present].tolist()))
            with registry.blaming(self.wrapped, "energy"):
                returned = self.wrapped(Neighbourhood(near, row), labels)
                energies = np.array(returned, dtype=np.float64)
            if energies.shape != (len(labels),) or not np.isfinite(energies.min()):
                raise PluginError(
                    f"The energy {registry.label(self.wrapped)} returned {shown(returned)} for the "
                    f"candidates {shown(labels)}. It must give a number for each, the least finite."
                )
            out[row, present] = energies
        return out


def strategy_of(
    energy: Energy, outcomes: OutcomeType, outcome_similarity: OutcomeSimilarity | None
) -> Strategy:
    """The energy's own, if it has one. No fast table knows a user's outcome similarity."""
    own = energy.strategy(outcomes) if outcome_similarity is None else None
    return own or Strategy(Kernel(), kernel_table(outcomes))


def as_energy(reuse: Any) -> Energy:
    """From a name, an object or a function of a neighbourhood and candidates."""
    energy = registry.resolve("energy", reuse)
    if isinstance(energy, Energy):
        return energy
    if not callable(energy):
        raise InputError(f"reuse must be a name, an energy or a function, not {shown(reuse)}.")
    return Custom(energy)
