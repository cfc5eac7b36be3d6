"""Influence: how much each case lowers the loss of the others."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cbr.cases import CaseBase
from cbr.cases.copies import fingerprints
from cbr.cycle.batch import check_solvable
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, check_number
from cbr.maintenance.auditing.effects import Effects, Loss, effects
from cbr.maintenance.selection.problem import with_pruned
from cbr.validation.references import References
from cbr.validation.sampling import ranks_within

if TYPE_CHECKING:
    import pandas as pd

# Where more references than this are the same, a few stand for them all.
_MOST_ALIKE, _STANDING = 32, 2


def _kinds(references: References) -> np.ndarray:
    """A number for each reference, which it shares with those that nothing tells from it."""
    parts, left_out = [references.truth], references.left_out
    if left_out is not None:
        shared = np.bincount(left_out.own)[left_out.own] > 1
        parts += [np.where(shared, left_out.own, -1), *[left_out.now] * bool(len(left_out.now))]
    kinds = np.unique(fingerprints(references.queries), return_inverse=True)[1]
    for part in parts if kinds.max() < len(kinds) - _MOST_ALIKE else ():
        within = np.unique(part, return_inverse=True)[1]
        kinds = np.unique(kinds * len(kinds) + within, return_inverse=True)[1]
    return kinds


class Weighing:
    """The effects of the active cases on some references, and their sums by case.

    `whole` is the active cases or, with `reconsider`, the pruned ones too, and `active` the places
    of the first in it. `sources` has each reference's position in `whole`, or in those given.
    """

    def __init__(
        self, state: State, reference: CaseBase | None, margin: float | None, reconsider: bool
    ) -> None:
        self.index = index = state.index
        check_solvable(index)
        self.whole, self.active = index, np.arange(len(index))
        if reconsider:
            self.whole, self.active = with_pruned(state).index, state.known()[1]
        reuse = state.model.reuse
        if reference is None:
            found = References.within(self.whole, reuse.grouping)
            codes = self.whole.cases.outcomes[found.own]
            found = found._replace(truth=index.outcome_type.foreign_targets(codes))
            found = found.take(np.flatnonzero(index.outcome_type.knows(found.truth)))
            sources, found = found.own, found.against(self.active, len(self.whole))
        else:
            found, sources = References.apart(index, reference), np.arange(len(reference))
        if len(index) < 2 + (found.own >= 0).any():
            raise InputError(f"{len(index)} cases are too few to weigh each against the others.")
        if not index.outcome_type.knows(found.truth).all():
            raise InputError("A reference case has a class that the base lacks.")
        if margin is None:
            margin = reuse.energy.margin(reuse.size(len(index)))
        self._loss = Loss(state.model, check_number("margin", margin, least=0))
        rows = self._thinned(found)
        self.references, self.sources = found.take(rows), sources[rows]

    def _thinned(self, found: References) -> np.ndarray:
        kinds = 2 * _kinds(found) + (found.own >= 0)
        counts = np.bincount(kinds)[kinds]
        turns = ranks_within(kinds, np.arange(len(kinds)))
        many = counts > _MOST_ALIKE
        rows, inside = np.flatnonzero(~many | (turns < _STANDING)), many & (found.own >= 0)
        self._shares = np.where(many, counts / _STANDING, 1)[rows] / len(kinds)
        self._alike = found.own[inside], kinds[inside]
        return rows

    def __iter__(self) -> Iterator[Effects]:
        return effects(self._loss, self.index, self.references)

    def summed(self, block: Effects, counted: np.ndarray | None = None) -> np.ndarray:
        """For each case, the block's part of its mean effect on the `counted` references."""
        shares = self._shares if counted is None else self._shares * counted
        sums = np.bincount(block.cases, block.effects * shares[block.references], len(self.index))
        # One that stands for its like has no effect on itself, but they all have the same in sum.
        cases, kinds = self._alike
        sums = sums.astype(np.float64)
        sums[cases] = np.bincount(kinds, sums[cases])[kinds] / np.bincount(kinds)[kinds]
        return sums


def influence(
    engine: Engine,
    reference: CaseBase | None = None,
    *,
    margin: float | None = None,
    reconsider: bool = False,
) -> "pd.Series":
    """Weigh each case: the competence of the base with it, minus that without it.

    Competence is minus the mean hinge loss of the reference cases under the engine's own energy
    and `k`, or for numbers minus their mean absolute error.

    Args:
        engine: whose active cases are weighed.
        reference: by default the base itself, each case left out in turn with its copies and group.
        margin: of the hinge, in the energy's own units. It is 1 by default, and for CoAT
            0.05 × size², where size is k or the whole base.
        reconsider: take the cases that maintenance pruned as references too.

    Returns:
        The influence by id. A case that does more harm than good has a negative one.

    Raises:
        InputError: if there are too few cases, or a reference has a class that the base lacks.

    Examples:
        >>> import cbr
        >>> cases = CaseBase.from_table({"x": [0, 1, 3, 4, 6, 20, 21], "y": [*"aabaabb"]}, "y")
        >>> int(influence(cbr.Engine(cases, reuse="vote", k=1)).idxmin())
        2
    """
    import pandas as pd

    weighing = Weighing(state_of(engine), reference, margin, reconsider)
    total = sum(map(weighing.summed, weighing), np.zeros(len(weighing.index)))
    return pd.Series(total, index=weighing.index.cases.id_index(), name="influence")
