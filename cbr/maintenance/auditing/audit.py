"""An audit: what each case does for the others, and which outcomes look wrong."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from cbr.cases import CaseBase
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.maintenance.auditing.competence import Weighing
from cbr.maintenance.auditing.effects import Effects
from cbr.maintenance.auditing.suspicion import repeats, suspicion
from cbr.maintenance.marks import ids_with
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    import pandas as pd

# Over the whole base every case affects every other, so only the strongest effects are listed.
MOST_LISTED = 100
_NEGLIGIBLE = 1e-9


@attrs.frozen(eq=False, repr=False)
class Audit:
    """What `audit` found. Both tables are indexed by id.

    Attributes:
        cases: each case's `outcome`, `influence`, `role` and `suspicion`, and the ids that it
            `helps` and `harms`, strongest first.
        suspects: the cases whose outcome the others contradict, the worst first, with their
            `outcome`, the `likelier` one, their `suspicion` and five `neighbours`.
    """

    cases: "pd.DataFrame"
    suspects: "pd.DataFrame"

    def __repr__(self) -> str:
        roles = ", ".join(f"{n} {role}" for role, n in self.cases["role"].value_counts().items())
        return f"<Audit: {roles}; {len(self.suspects)} suspects>"


class _Strongest:
    """For each case, the references on which it has the greatest positive effects."""

    def __init__(self, size: int) -> None:
        self.parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
        self.bars = np.full(size, _NEGLIGIBLE)

    def add(self, block: Effects, sign: int) -> None:
        at = np.flatnonzero(sign * block.effects >= self.bars[block.cases])
        self.parts.append((block.cases[at], block.references[at], sign * block.effects[at]))
        if sum(len(part[0]) for part in self.parts) > 3 * MOST_LISTED * len(self.bars):
            self._cut()

    def _cut(self) -> None:
        cases, references, strengths = map(np.concatenate, zip(*self.parts, strict=True))
        # One sort of integers: by case, then by strength to 2⁻²⁰ of itself, then as they came.
        weakness = ~strengths.astype(np.float32).view(np.uint32) >> 3
        order = np.argsort(cases << 32 | weakness, kind="stable")
        counts = np.bincount(cases)
        ranks = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)
        last, order = order[ranks == MOST_LISTED - 1], order[ranks < MOST_LISTED]
        self.bars[cases[last]] = strengths[last]
        self.parts = [(cases[order], references[order], strengths[order])]

    def lists(self, ids: np.ndarray) -> list[list[Any]]:
        self._cut()
        cases, references, _ = self.parts[0]
        listed, ends = ids[references].tolist(), np.bincount(cases, None, len(self.bars)).cumsum()
        return [listed[start:end] for start, end in pairwise([0, *ends.tolist()])]


def _spread(values: Any, active: np.ndarray, size: int, otherwise: Callable[[], Any]) -> Any:
    """The active cases' values, with another for each pruned case."""
    if len(active) == size:
        return values
    by_position = dict(zip(active.tolist(), values, strict=True))
    return [by_position[at] if at in by_position else otherwise() for at in range(size)]


def _roles(index: CaseIndex, influence: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    cases, positions = index.cases, np.arange(len(index))
    situations, copies = repeats(cases)
    disputed = np.isin(situations, situations[copies != situations])
    typical = max(abs(trusted).mean(), _NEGLIGIBLE) * (1 - _NEGLIGIBLE)
    key, harmful = (trusted >= typical) & (influence > 0), (trusted <= -typical) & (influence < 0)
    groups = index.outcome_type.groups(cases)
    key |= np.bincount(groups)[groups] == 1
    tests = [disputed, copies != positions, key, harmful]
    return np.select(tests, ["conflicting", "duplicate", "key", "harmful"], "redundant")


def audit(
    engine: Engine,
    reference: CaseBase | None = None,
    *,
    margin: float | None = None,
    reconsider: bool = False,
) -> Audit:
    """Weigh each case, give it a role, and rank the outcomes that look wrong.

    The role is the first of these that fits:

    - conflicting: another case has the same situation and a different outcome;
    - duplicate: an earlier case has the same situation and outcome;
    - key: it helps by more than the mean absolute influence, or it is alone in its class;
    - harmful: it harms by as much;
    - redundant: it makes little difference.

    Roles leave out the effects on suspects, since contradicting a wrong outcome does no harm.
    Suspicion comes from models that never saw the case, its copies or its group. A case that is
    marked as confirmed has none.

    Args:
        engine: whose cases are audited. It is not changed.
        reference: as for `influence`.
        margin: as for `influence`.
        reconsider: audit the cases that maintenance pruned too. Their role is "pruned".

    Returns:
        A table of all the cases, and one of the suspects.

    Raises:
        InputError: if there are too few cases, or a reference has a class that the base lacks.

    Examples:
        >>> import cbr
        >>> outcomes = ["a"] * 5 + ["b"] + ["a"] * 14 + ["b"] * 20
        >>> found = audit(cbr.Engine(CaseBase.from_table({"x": range(40), "y": outcomes}, "y")))
        >>> int(found.suspects.index[0]), found.suspects["likelier"][5]
        (5, 'a')
    """
    import pandas as pd

    state = state_of(engine)
    weighing = Weighing(state, reference, margin, reconsider)
    index, whole, cases = weighing.index, weighing.whole, weighing.whole.cases
    confirmed = cases.positions([id for id in ids_with(state, "confirmed") if id in cases])
    doubt = suspicion(whole, state.model).clearing(confirmed)
    credible = None if reference is not None else ~np.isin(weighing.sources, doubt.suspects)
    influence, trusted = np.zeros((2, len(index)))
    helps, harms = _Strongest(len(index)), _Strongest(len(index))
    for block in weighing:
        influence += weighing.summed(block)
        trusted += weighing.summed(block, credible)
        helps.add(block, 1)
        harms.add(block, -1)
    ids = np.array((cases if reference is None else reference).ids, object)[weighing.sources]
    places = weighing.active, len(cases)
    columns = {
        "outcome": cases.extras.values(0),
        "influence": _spread(influence, *places, float),
        "role": _spread(_roles(index, influence, trusted).tolist(), *places, lambda: "pruned"),
        "suspicion": doubt.scores,
        "helps": _spread(helps.lists(ids), *places, list),
        "harms": _spread(harms.lists(ids), *places, list),
    }
    table, worst = pd.DataFrame(columns, index=cases.id_index()), doubt.suspects
    suspects = table[["outcome", "suspicion"]].iloc[worst].copy()
    suspects.insert(1, "likelier", whole.outcome_type.answers(doubt.likelier[worst]))
    near = (row[row >= 0].tolist() for row in doubt.neighbours[worst])
    suspects["neighbours"] = pd.Series(map(cases.id_list.take, near), suspects.index, object)
    return Audit(table, suspects)
