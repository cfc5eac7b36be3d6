"""A retain policy that holds a live base to a size."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cbr import resources
from cbr.cases import CaseBase, Id
from cbr.cycle import Engine
from cbr.cycle.inner import state_of
from cbr.cycle.model import Model
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, State
from cbr.energy.custom import strategy_of
from cbr.errors import InputError, check_count
from cbr.maintenance.auditing.effects import Loss
from cbr.maintenance.budget.window import Losses, Window, joint_losses, own_losses, rank_losses
from cbr.maintenance.marks import ids_with
from cbr.maintenance.selection.repeating import Selection
from cbr.progress import track
from cbr.similarity.index import CaseIndex

# How many pruned cases serve as references. A plugin written in Python gets fewer.
_PRUNED, _PRUNED_IN_PYTHON = 4000, 200
# Under a time, the references are the latest cases, this many for each place in the budget.
_RECENT = 2
# A base far over its budget sheds one in this many of the excess at a step.
_SHEDDING = 20
# An energy that is used itself is solved again for each of its k cases, so k is held to this.
_MOST_K = 25


def _weighing(model: Model, index: CaseIndex, size: int) -> tuple[int, Losses]:
    """The k and the losses that cases are weighed by."""
    energy = model.reuse.energy
    k = max(1, model.reuse.size(size - 1))
    if vote := energy.rank_vote():
        losses = partial(rank_losses, vote.power)
        strategy = strategy_of(energy, index.outcome_type, model.reuse.outcome_similarity)
        if own := strategy.budget_loss(index, k):
            return k, partial(joint_losses, losses, own)
        return min(k, vote.most_k), losses
    k = min(k, _MOST_K)
    return k, partial(own_losses, Loss(model, energy.margin(k)))


def _latest(positions: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """That many of them, the oldest first."""
    return positions[np.argsort(times[positions], kind="stable")[max(0, len(positions) - count) :]]


def _spare(index: CaseIndex, order: np.ndarray, state: State) -> np.ndarray:
    """Of all but the new case, in the order that they would go: those that may.

    The pinned stay, and in each class as many of those that would go last as its floor needs.
    """
    cases = index.cases
    fixed = np.zeros(len(index), bool)
    fixed[[*cases.positions([id for id in ids_with(state, "pinned") if id in cases]), -1]] = True
    groups = index.outcome_type.groups(cases)
    order = order[~fixed[order]]
    lacking = state.model.recipe.floor - np.bincount(groups[fixed], minlength=groups.max() + 1)
    for group in np.flatnonzero(lacking > 0).tolist():
        order = np.delete(order, np.flatnonzero(groups[order] == group)[-lacking[group] :])
    return order


class _Memo(NamedTuple):
    """A window as it is if the engine does just what it was told at `state`."""

    window: Window
    state: State
    case: CaseBase
    displaced: tuple[Id, ...]

    def fits(self, state: State) -> bool:
        old, new, seen = self.state, state.history, len(self.state.history)
        # A rollback or a reload makes other events, even where they are equal.
        if not seen or len(new) != seen + 2 or new[seen - 1] is not old.history[seen - 1]:
            return False
        last = state.everything.situations[-1:].data, state.everything.outcomes[-1:]
        return (
            state.model is old.model
            and (new[-2].action, new[-1].action, new[-1].ids) == ("retain", "prune", self.displaced)
            and np.array_equal(last[0], self.case.situations.data, equal_nan=True)
            and np.array_equal(last[1], self.case.outcomes)
        )


class Budget:
    """Hold the base to `size` cases: once it is full, a new case displaces the least influential.

    Influence is taken on the active cases and the latest 4,000 that were pruned: under a plugin's
    own energy, or else under a vote by rank and, where it is affordable, CoAT. Pinned cases and
    each class's floor stay. A choice depends on the engine's cases and model alone, so a reload
    changes none.

    Under `time`, the latest half of the budget stays too, and influence is taken on recent cases
    alone, so that outdated ones go.

    Args:
        size: the most active cases.
        archive: the most pruned cases. Beyond it the oldest are erased for good, unless they are
            marked or corrected. By default none is.

    Raises:
        InputError: at a retain, if the pins and the floors leave no room for the new case.

    >>> cases = CaseBase.from_table({"x": [1, 2, 8], "y": ["a", "a", "b"]}, outcome="y")
    >>> engine = Engine(cases, retain=Budget(3))
    >>> engine.retain({"x": 9}, "b"), len(engine.cases)
    (3, 3)
    """

    # What validation takes for its choices, which depend on the order in which the cases came.
    selection = Selection()

    def __init__(self, size: int, *, archive: int | None = None) -> None:
        self._size = check_count("size", size)
        self._archive = None if archive is None else check_count("archive", archive, least=0)
        self._memos: WeakKeyDictionary[Engine, _Memo] = WeakKeyDictionary()

    @property
    def size(self) -> int:
        """The most active cases."""
        return self._size

    @property
    def archive(self) -> int | None:
        """The most pruned cases, or None for any number."""
        return self._archive

    def __repr__(self) -> str:
        archive = "" if self.archive is None else f", archive={self.archive}"
        return f"Budget({self.size}{archive})"

    def __reduce__(self) -> tuple[Callable[[int], "Budget"], tuple[int]]:
        return partial(Budget, archive=self.archive), (self.size,)

    def __call__(self, engine: Engine, case: Mapping[str, Any]) -> list[Id]:
        state = state_of(engine)
        # Taken out while in use, so that an error cannot leave it half updated.
        memo = self._memos.pop(engine, None)
        if len(state.index) < self.size:
            return []
        proposed = state.everything.coded_case(case, state.new_id())
        index, status = state.index.extended(proposed), np.append(state.status, ACTIVE)
        classes = index.outcome_type.group_count
        if classes > self.size:
            raise InputError(
                f"A budget of {self.size} is too small for {classes} classes: each keeps a case."
            )
        serials = np.flatnonzero(status == ACTIVE)
        if self.size == 1 and ids_with(state, "pinned").isdisjoint(state.index.cases):
            return state.index.cases.ids
        compiled = index.measure.compiled and state.model.reuse.energy.compiled
        most = _PRUNED if compiled else _PRUNED_IN_PYTHON
        references = np.append(serials[:-1], np.flatnonzero(status == PRUNED)[-most:])
        if (times := state.model.recipe.grouping.times(state.everything)) is not None:
            references = _latest(np.sort(references), times, _RECENT * self.size)
        if memo is not None and len(memo.displaced) == 1 and memo.fits(state):
            window = memo.window
        else:
            window = self._window(state, most)
        window.keep_only(references)
        window.joined(index)
        window.add(serials[-1:], index.points[-1:], proposed.outcomes)
        if len(absent := references[~np.isin(references, window.serials, kind="table")]):
            cases = state.everything.take(absent)
            window.add(absent, index.measure.encode(cases.situations), cases.outcomes)
        displaced = self._shed(window, index, serials, state)
        self._memos[engine] = _Memo(window, state, proposed, tuple(displaced))
        return displaced

    def _window(self, state: State, most_pruned: int) -> Window:
        """With the active cases as its references, and room for the rest."""
        index = state.index
        k, losses = _weighing(state.model, index, self.size)
        slots = len(index) + 1 + most_pruned
        needed = slots * (80 * (k + 1) + 16 * len(index.points.array))
        resources.check_memory(needed, f"A budget on {len(index):,} cases", "Select fewer first")
        window = Window(index.points, slots, k, losses)
        window.add(np.flatnonzero(state.status == ACTIVE), index.points, index.cases.outcomes)
        return window

    def _shed(
        self, window: Window, index: CaseIndex, serials: np.ndarray, state: State
    ) -> list[Id]:
        """The least influential cases, the older in a tie, but never the new one, which is last."""
        steps, excess = [], len(index) - self.size
        while excess:
            steps.append(-(-excess // _SHEDDING))
            excess -= steps[-1]
        displaced: list[Id] = []
        for count in track(steps, "Shedding") if len(steps) > 1 else steps:
            influence = window.influence(index, serials)[:-1]
            # Rounded, so that the order of a sum does not break a tie.
            order = np.argsort((influence / (abs(influence).max() or 1)).round(9), kind="stable")
            if (times := state.model.recipe.grouping.times(index.cases)) is not None:
                young = _latest(np.arange(len(order)), times, self.size // 2)
                order = np.append(order[~np.isin(order, young, kind="table")], young)
            leaving = _spare(index, order, state)[:count]
            if len(leaving) < count:
                raise InputError(
                    f"A budget of {self.size} is too small for the pinned cases, the floor of each "
                    "class and a new case."
                )
            displaced += index.cases.id_list.take(leaving.tolist())
            window.left(serials[leaving])
            if len(index) - count > self.size:
                staying = np.delete(np.arange(len(index)), leaving)
                index, serials = index.take(staying), serials[staying]
        return displaced
