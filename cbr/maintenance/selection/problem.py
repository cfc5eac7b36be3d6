"""A selection problem, checked: what every method is given, and what its answer must respect."""

import abc
import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr import registry
from cbr.cases import CaseBase, Id
from cbr.cases.casebase import to_ids
from cbr.cycle import Engine
from cbr.cycle.aliases import K
from cbr.cycle.inner import state_of
from cbr.cycle.reuse import Reuse
from cbr.cycle.state.snapshot import State
from cbr.cycle.tuning import Tuned, tune_kept
from cbr.energy.custom import strategy_of
from cbr.energy.tables import LOSSES
from cbr.errors import (
    InputError,
    check_choice,
    check_count,
    check_number,
    check_seed,
    shown,
    unknown,
)
from cbr.lazy import cached_property
from cbr.maintenance.marks import ids_with
from cbr.outcomes import Classes, outcome_type
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References
from cbr.validation.sampling import case_priorities, ranks_within, sample, shuffled_sample


def _resolved(method: Any) -> Any:
    chooser = registry.resolve("selection", method)
    if not callable(chooser):
        raise InputError(f"method must be a name or a function, not {shown(method)}.")
    return chooser


@attrs.frozen(kw_only=True)
class Options:
    """The arguments of `select`, checked."""

    max_cases: float | None = None
    method: Any = attrs.field(default="energy", converter=_resolved)
    tolerance: float | None = None
    k: K = "auto"
    keep: list[Id] = attrs.field(default=(), converter=to_ids)
    drop: list[Id] = attrs.field(default=(), converter=to_ids)
    start: list[Id] = attrs.field(default=(), converter=to_ids)
    # Whether the few cases of `start` that do harm are replaced, though nothing requires it.
    mends_start: bool = True
    reference: CaseBase | None = None
    loss: str | None = None
    margin: float | None = None
    class_weights: Mapping[Any, float] | str | None = None
    floor: int = 1
    random_state: int = attrs.field(default=0, converter=check_seed)

    def __attrs_post_init__(self) -> None:
        if self.loss is not None:
            check_choice("loss", self.loss, LOSSES)
        for name in ("margin", "tolerance"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least=0)
        check_count("floor", self.floor)
        if self.k not in ("auto", None):
            check_count("k", self.k)
        if both := set(self.keep) & set(self.drop):
            raise InputError(
                f"These ids are in both keep and drop: {shown(sorted(both, key=str))}."
            )

    def under(self, state: State) -> "Options":
        """With the engine's floor, and the pins and bans that the call does not overrule."""
        cases, given = state.index.cases, {*self.keep, *self.drop}
        pins, bans = (
            sorted((id for id in ids_with(state, name) - given if id in cases), key=repr)
            for name in ("pinned", "banned")
        )
        floor = max(self.floor, state.model.recipe.floor)
        return attrs.evolve(self, keep=self.keep + pins, drop=self.drop + bans, floor=floor)

    def within(self, train: CaseBase, size: int) -> "Options":
        """For a training fold: that size, or the nearest that the rules allow."""
        weights = self.class_weights
        if isinstance(weights, Mapping):
            classes = set(train.extras.values(0))
            weights = {label: weight for label, weight in weights.items() if label in classes}
        keep, drop = ([id for id in ids if id in train] for ids in (self.keep, self.drop))
        share = min(1.0, size / len(train))
        return attrs.evolve(
            self,
            max_cases=share,
            tolerance=None,
            keep=keep,
            drop=drop,
            start=(),
            class_weights=weights,
        )


def with_pruned(state: State) -> State:
    """As if the cases that maintenance archived were active. It is for reading, not changing."""
    cases, active = state.known()
    if len(active) == len(cases):
        return state
    index = CaseIndex(cases, state.index.measure)
    return attrs.evolve(state, everything=cases, index=index, marks=state.marks[:0])


def is_selectable(cases: CaseBase) -> bool:
    outcomes = outcome_type(cases)
    return len(cases) > 1 and (outcomes.interpolates or np.ptp(cases.outcomes) > 0)


def check_selectable(cases: CaseBase) -> None:
    if not is_selectable(cases):
        raise InputError("Selecting needs at least two cases, and more than one class.")


def count_of(max_cases: Any, cases: int, least: int) -> int:
    """An int is a count. A float is a fraction, rounded down, and raised to `least`."""
    if isinstance(max_cases, numbers.Integral):
        count = check_count("max_cases", max_cases)
        if count < least:
            raise InputError(
                f"A size of {count} is too small: the classes and the pinned cases need {least}."
            )
        return count
    share = check_number("max_cases, as a fraction,", max_cases, positive=True, most=1)
    return max(least, math.floor(round(share * cases, 9)))


class Problem:
    """Masks and `groups` run over the positions of `index`.

    `groups` holds each case's class by first appearance, or all 0 for numbers, and `floors` the
    least number to keep of each. `size` is the most to keep, or None if a method may decide.
    """

    def __init__(self, index: CaseIndex, reuse: Reuse, options: Options) -> None:
        cases, max_cases = index.cases, options.max_cases
        check_selectable(cases)
        self.index, self.reuse, self.options = index, reuse, options
        self.outcome_type = index.outcome_type
        self.strategy = strategy_of(reuse.energy, index.outcome_type, reuse.outcome_similarity)
        self.groups = self.outcome_type.groups(cases)
        self.forced, self.allowed = np.zeros(len(cases), bool), np.ones(len(cases), bool)
        self.forced[cases.positions(options.keep)] = True
        self.allowed[cases.positions(options.drop)] = False
        self.floors = np.minimum(options.floor, self.counts(self.allowed))
        if not self.allowed.any():
            raise InputError("Dropping or banning those cases would empty the base.")
        if not self.floors.all():
            first = int((self.groups == self.floors.argmin()).argmax())
            emptied = self.outcome_type.text(index.targets()[first])
            raise InputError(f"Dropping or banning those cases would empty the class {emptied}.")
        self.least = int(np.maximum(self.floors, self.counts(self.forced)).sum())
        self.size = None
        if max_cases is not None:
            self.size = min(count_of(max_cases, len(cases), self.least), int(self.allowed.sum()))
        self.random = np.random.default_rng(options.random_state)
        self._tunings: dict[tuple[Any, ...], Tuned] = {}
        self.class_weights = self._class_weights(options.class_weights)
        self.tilts, stakes = None, reuse.stakes(index)
        if self.class_weights is None and stakes is not None and stakes.costs is not None:
            # The engine applies its own costs when it answers, so they must not shift the odds too.
            missed = stakes.costs.sum(axis=1)
            self.class_weights = self.tilts = missed + 1e-6 * (missed.max() or 1)
        self.ks = None if isinstance(options.k, str) else [options.k]

    def counts(self, mask: np.ndarray) -> np.ndarray:
        """How many of the cases, given as a mask or as positions, each group has."""
        return np.bincount(self.groups[mask], minlength=self.groups.max() + 1)

    def _class_weights(self, given: Mapping[Any, float] | str | None) -> np.ndarray | None:
        if given is None:
            return None
        labels = self.outcome_type.require(Classes, "class_weights").labels
        if not isinstance(given, Mapping):
            check_choice("class_weights", given, ["balanced"])
            return 1 / np.bincount(self.index.targets())
        weights = np.ones(len(labels))
        for label, weight in given.items():
            if label not in labels:
                raise unknown("class", label, labels)
            option = f"The weight of the class {shown(label)}"
            weights[labels.index(label)] = check_number(option, weight, positive=True)
        return weights

    @cached_property
    def references(self) -> References:
        """The cases to do well on. A dropped case is taken to be wrong, so it is none of them."""
        if self.options.reference is not None:
            found = References.apart(self.index, self.options.reference)
            usable = self.outcome_type.knows(found.truth)
            if not usable.any():
                raise InputError("No reference case has a class that the base has.")
        else:
            found = References.within(self.index, self.reuse.grouping)
            if not self.allowed[found.own].any():
                found = References.all_of(self.index, self.reuse.grouping)
            usable = self.allowed[found.own]
        return found if usable.all() else found.take(np.flatnonzero(usable))

    def _seed(self) -> int:
        """A new one for each sample, so that each stage of a search sees other cases."""
        return int(self.random.integers(2**31))

    def sample(self, most: int) -> tuple[References, np.ndarray]:
        """At most that many references, with more of the rare classes, and their importances."""
        references = self.references
        groups = self.outcome_type.strata(references.truth)
        counts = np.bincount(groups)
        if len(groups) > most:
            priorities = references.priorities(self._seed())
            rows = sample(priorities, most, classes=groups, favour_rare=True)
            references = references.take(rows)
            groups = groups[rows]
        weights = counts[groups] / np.bincount(groups)[groups]
        if self.class_weights is not None:
            weights *= self.class_weights[groups]
        return references, weights / weights.sum()

    def candidates(self, offered: np.ndarray, most: int) -> np.ndarray:
        """At most that many of those positions, with more of the rare classes."""
        if len(offered) <= most:
            return offered
        priorities = case_priorities(self.index.cases, self._seed())[offered]
        return offered[sample(priorities, most, classes=self.groups[offered], favour_rare=True)]

    def tuned(self, kept: np.ndarray, ks: list[int | None] | None = None) -> Tuned:
        """The k, of `ks` or else any, and the calibration that do best with only those cases."""
        key = (kept.tobytes(), *(ks or ()))
        if key not in self._tunings:
            seed = self.options.random_state
            self._tunings[key] = tune_kept(self.reuse, self.index, self.references, kept, ks, seed)
        return self._tunings[key]

    @cached_property
    def shuffled(self) -> np.ndarray:
        """All the positions, in a random order."""
        return shuffled_sample(self.index.cases, len(self.index), self.options.random_state)

    def completed(
        self, chosen: np.ndarray, size: int | None, fixed: np.ndarray | None = None
    ) -> np.ndarray:
        """Positions that respect keep, drop, the floors and `size`, as near `chosen` as can be.

        What must be added or cut is taken at random, in proportion to the classes.
        """
        wanted = np.zeros(len(self.index), bool)
        wanted[chosen] = True
        wanted &= self.allowed
        kept = self.forced.copy()
        kept[[] if fixed is None else fixed] = True
        # In each class the kept come first, then the wanted, the others, and the dropped.
        standing = np.select([kept, wanted, self.allowed], [0, 1, 2], 3)[self.shuffled]
        ranks = ranks_within(self.groups, self.shuffled[np.argsort(standing, kind="stable")])
        kept |= ranks < self.floors[self.groups]
        extra = self.shuffled[(wanted & ~kept)[self.shuffled]]
        # The further places are shared out in proportion (Sainte-Laguë), so a rare class gets its
        # share on top of its floor.
        groups = self.groups[extra]
        filled = (ranks[extra] - self.counts(kept)[groups] + 0.5) / self.counts(extra)[groups]
        places = None if size is None else size - kept.sum()
        kept[extra[np.argsort(filled, kind="stable")][:places]] = True
        return np.flatnonzero(kept)


class Choice(NamedTuple):
    """The positions to keep, and the values of k that they were chosen for, if any."""

    kept: np.ndarray
    ks: list[int | None] | None = None


class Method(abc.ABC):
    """The base of the built-in selection methods. A plugin need only be callable as they are."""

    # A method that takes no size keeps what it keeps, and is cut only if max_cases is given.
    takes_size = True

    @abc.abstractmethod
    def choose(self, problem: Problem) -> Choice:
        """The cases to keep. `Problem.completed` then enforces the rules."""

    def choose_shuffled(self, problem: Problem) -> Choice:
        """`choose`, on the cases in a random order. So their own decides no draw and no tie."""
        order = problem.shuffled
        options = attrs.evolve(problem.options, max_cases=problem.size)
        kept, ks = self.choose(Problem(problem.index.take(order), problem.reuse, options))
        return Choice(np.sort(order[kept]), ks)

    def __call__(self, engine: Engine, size: int | None, random_state: int) -> list[Id]:
        state = state_of(engine)
        options = Options(max_cases=size, random_state=random_state, floor=state.model.recipe.floor)
        options = options if size is None else options.within(state.index.cases, size)
        problem = Problem(state.index, state.model.reuse, options)
        kept = problem.completed(self.choose_shuffled(problem).kept, problem.size)
        return state.index.cases.id_list.take(kept.tolist())

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
