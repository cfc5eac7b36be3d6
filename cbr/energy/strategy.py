"""How cases are selected under an energy: which loss tables are searched, and in what order."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from cbr.cases import Table
from cbr.energy.tables import LossTable, SolvingTable
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

if TYPE_CHECKING:
    from cbr.energy.base import Energy

Ks = list[int | None]
# From a base and references: their energies (references, 1, classes) with every case, and
# (references, cases, classes) without each in turn.
WithoutEach = Callable[[CaseIndex, References], tuple[np.ndarray, np.ndarray]]
# From a base, references as points, the positions of their k + 1 best cases, and their outcomes as
# codes: each one's loss without each of those cases, as (references, k + 1).
BudgetLoss = Callable[[CaseIndex, Table, np.ndarray, np.ndarray], np.ndarray]


class Stage(NamedTuple):
    """One search on one kind of table.

    Attributes:
        table: scores the kept cases as they come and go.
        ks: the values of k that the result is for. The one that validates best counts.
        loss: unless the user names one.
        proxy: the energy that the table scores, over all the kept cases, if it is not the engine's.
        gain: the result is taken if its validated loss is below this share of that of the best so
            far. With None it is taken without validation.
        rival_ks: more values of k, at which the best so far may be validated against it.
        margin: of the hinge, unless the user gives one. None is the table's own.
        capped: whether the hinge charges one reference no more than a few margins.
    """

    table: type[LossTable]
    ks: Ks
    loss: str = "log"
    proxy: "Energy | None" = None
    gain: float | None = 1.0
    rival_ks: Ks | None = None
    margin: float | None = None
    capped: bool = True


class RankVote(NamedTuple):
    """A vote of at most `most_k` cases, where that of rank i, from 0, weighs (k − i) ** power."""

    most_k: int
    power: int = 2


@attrs.frozen
class Strategy:
    """What an energy tells maintenance. This one is right for any energy, and slow.

    `proxy` is a cheap energy and `proxy_table` its table, on which a search starts.
    """

    proxy: "Energy"
    proxy_table: type[LossTable]

    def swaps(self, size: int, ks: Ks, loss: str | None) -> list[Stage]:
        """The searches for a base of that size. One on a proxy gives the later ones their start.

        `ks` has the user's k alone, or else all that are worth trying. `loss` is the user's.
        """
        return [Stage(self.proxy_table, ks, proxy=self.proxy), Stage(SolvingTable, ks)]

    def elimination(self, k: int | None) -> Stage:
        """The search that removes cases from the whole base, for an engine with that k."""
        return Stage(SolvingTable, [k], "hinge")

    def whole_base_removal(self) -> WithoutEach | None:
        """A quick way to the influence of cases where k is None, if the energy has one."""
        return None

    def budget_loss(self, index: CaseIndex, k: int) -> BudgetLoss | None:
        """What a budget adds to the loss of the energy's `RankVote`, which then takes all k."""
        return None


class ProxyStrategy(Strategy):
    """For an energy that answers so much as the proxy does that the proxy's table is enough."""

    def swaps(self, size: int, ks: Ks, loss: str | None) -> list[Stage]:
        return [Stage(self.proxy_table, ks, proxy=self.proxy, gain=None)]

    def elimination(self, k: int | None) -> Stage:
        return Stage(self.proxy_table, [k], "hinge", self.proxy)
