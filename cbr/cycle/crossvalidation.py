"""Fitting again on a part of the cases, to be asked about the rest.

Every held-out figure comes from here: "auto", a plan's curve, `validate`, intervals,
`cross_validate` and the ranking of measures.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from cbr.cases import CaseBase, Id
from cbr.cycle.model import Model
from cbr.cycle.recipe import Recipe
from cbr.cycle.state import steps
from cbr.cycle.state.snapshot import Change, State
from cbr.lazy import cached_property
from cbr.progress import track

FOLDS = 5

Select = Callable[[State, int], State]


class Fold(NamedTuple):
    """`state.everything` has the training cases."""

    state: State
    test: CaseBase


class CrossValidation:
    """`fit` on the training cases of each fold. The folds follow the recipe's group, time and seed.

    With `enough`, it makes do with the folds that the cases allow, and takes no more of them than
    hold out that many cases. Without, cases that cannot be split so are an error.
    """

    def __init__(
        self,
        fit: Callable[[CaseBase], State],
        cases: CaseBase,
        recipe: Recipe,
        *,
        folds: int = FOLDS,
        enough: int | None = None,
    ) -> None:
        self._fit = fit
        self._cases = cases
        self._recipe = recipe
        self._count = folds
        self._enough = enough

    @cached_property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The positions of each fold's training and test cases."""
        cases, grouping, seed = self._cases, self._recipe.grouping, self._recipe.seed
        if self._enough is None:
            return grouping.folds(cases, self._count, seed)
        count = min(self._count, grouping.most_folds(cases))
        splits = grouping.folds(cases, count, seed) if count > 1 else []
        # Under an order in time, the last folds are the most like what is to come.
        splits = [each for each in splits[::-1] if np.ptp(cases.outcomes[each[0]])]
        return splits[: -(-self._enough * count // max(1, len(cases)))]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "folds"}

    @classmethod
    def of(cls, state: State, enough: int, cases: CaseBase | None = None) -> "CrossValidation":
        """Of an engine's own recipe, on its active and pruned cases or some of them.

        The plugins are learnt. `at` tunes k and the calibration, for the size that is wanted.
        """
        silent = {"abstain": None, "min_familiarity": None, "revise": None}
        model, _ = attrs.evolve(state.model, curated=False).configured(**silent)
        cases = state.known()[0] if cases is None else cases
        return cls(partial(_learnt, model, state.tags), cases, model.recipe, enough=enough)

    @cached_property
    def folds(self) -> list[Fold]:
        take = self._cases.take
        splits = track(self.splits, "Fitting folds")
        return [Fold(self._fit(take(train)), take(test)) for train, test in splits]

    def at(self, size: int | None, select: Select | None) -> list[Fold]:
        """The folds, each tuned to answer from that many selected cases, or else from all."""
        return [Fold(self._sized(state, size, select), test) for state, test in self.folds]

    def _sized(self, state: State, size: int | None, select: Select | None) -> State:
        if size is None or select is None or size >= len(self._cases):
            return attrs.evolve(state, model=state.model.tuned_on(state.index))
        # A small base keeps its size in a fold, and a large one its share of the cases.
        train = len(state.index)
        return select(state, max(min(size, train // 2), size * train // len(self._cases), 1))

    def as_curated(self, state: State, kept: Iterable[Id] | None = None) -> list[Fold]:
        """The folds, selected as that engine's cases were. If how is not known, each has those of
        the engine's active cases, or of the `kept` ones, that it may see.
        """
        selection = state.model.selection
        active = frozenset(state.index.cases if kept is None else kept)
        return self.at(len(active), selection.applied if selection else partial(_keeping, active))


def _learnt(model: Model, tags: Mapping[str, frozenset[Id]], train: CaseBase) -> State:
    return attrs.evolve(State.of(*model.learnt(train, anew=True)), tags=tags)


def _keeping(active: frozenset[Id], state: State, _size: int) -> State:
    cases = state.index.cases
    kept = np.flatnonzero([id in active for id in cases])
    kept = kept if len(kept) else np.arange(1)  # an engine needs a case to answer at all
    return pruned(state, kept, state.model.tuned_on(state.index, kept))


def pruned(state: State, kept: np.ndarray, model: Model) -> State:
    """With that model, and only the cases at those positions active."""
    others = np.delete(np.arange(len(state.index)), kept)
    ids = state.index.cases.id_list.take(others.tolist())
    return steps.after(state, Change("prune", ids, model=model))
