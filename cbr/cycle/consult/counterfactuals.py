"""Small changes that turn an answer, each taken from one real case that has the wanted outcome.

The query takes over such a donor's values, the most effective first, until the answer turns (Keane
and Smyth, 2020). A few probes tell the effects, so that only promising changes are tried. The
engine itself answers each, and what is not needed is dropped again.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.cases.intake.frames import Frame
from cbr.cases.query.coding import Queries, Wishful, checked_mapping, one_query
from cbr.cases.strict_json import jsonable
from cbr.cycle import batch
from cbr.cycle.answering.corrections import uncompared
from cbr.cycle.consult.goals import Goal, goal_of
from cbr.cycle.retrieve import Match, Scope, matches
from cbr.cycle.solution import Solution
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, check_count, shown, unknown

# The nearest donors. More seldom bring a value that none of these has.
_MOST_DONORS = 1000
# The values of an attribute whose effects are probed. Those of the others are interpolated.
_PROBES = 6
# The changes that are tried at a time: this many small ones, and as many strong ones.
_TRIED = 10
# An alternative may change this many attributes more than the best one.
_SLACK = 1
# Before it gives up, a search takes over this many donors whole.
_MOST_WHOLE = 200
# With up to this many attributes that is cheap, so it is done for alternatives too.
_FEW = 8


@attrs.frozen
class Counterfactual:
    """Changes to a query under which the engine gives a wanted answer. None of them can be dropped.

    Attributes:
        changes: the new values, by attribute.
        outcome: the answer to the query with those values.
        match: the case that has them all, and a wanted outcome, as a match of the original query.
    """

    changes: dict[str, Any]
    outcome: Any
    match: Match

    def to_dict(self) -> dict[str, Any]:
        """The fields, as strict JSON.

        Returns:
            A new dictionary for `json.dumps`.
        """
        found = {"changes": self.changes, "outcome": self.outcome, "match": self.match.to_dict()}
        return jsonable(found)


class Counterfactuals(list[Counterfactual]):
    """A list of counterfactuals.

    Attributes:
        found: the items, with the fewest changes first.
        reason: if there is none, a sentence that says why; else None.
    """

    def __init__(self, found: Iterable[Counterfactual] = (), reason: str | None = None) -> None:
        super().__init__(found)
        self.reason = reason

    def __repr__(self) -> str:
        return super().__repr__() if self else f"Counterfactuals(reason={self.reason!r})"


class _Trial(NamedTuple):
    """The query with a donor's values in some of the free attributes, both given by their place."""

    donor: int
    taken: tuple[int, ...]


class _Search:
    """`donors` is (donors, free attributes), the nearest first. A gap changes nothing."""

    def __init__(
        self,
        state: State,
        query: Mapping[str, Any],
        asked: Queries,
        goal: Goal,
        free: list[int],
        donors: np.ndarray,
    ) -> None:
        self._state = state
        self._query = query
        self._table = asked.table
        self._goal = goal
        self._free = free
        self._own = asked.table.data[free, 0]
        self._donors = np.where(np.isnan(donors), self._own, donors)
        self._differs = self._donors != self._own
        self._coded = np.array([asked.table.attributes[j].coded for j in free])
        spans = np.ptp(np.vstack([self._donors, self._own]), axis=0)
        # How large each change is, from 0 to 1.
        self._sizes = np.where(
            self._coded, self._differs, np.abs(self._donors - self._own) / np.where(spans, spans, 1)
        )
        self.answers: dict[_Trial, Solution] = {}

    def changes(self, trial: _Trial) -> dict[str, Any]:
        table = self._table
        columns = [(self._free[j], self._donors[trial.donor, j]) for j in trial.taken]
        return {table.attributes[j].name: table.value(j, number) for j, number in columns}

    def _solved(self, trials: Sequence[_Trial]) -> list[Solution]:
        new = [trial for trial in dict.fromkeys(trials) if trial not in self.answers]
        if new:
            columns = {name: [value] * len(new) for name, value in self._query.items()}
            for row, trial in enumerate(new):
                for name, value in self.changes(trial).items():
                    columns[name][row] = value
            found = batch.solutions(self._state, Frame(dict(columns), len(new), {}))
            self.answers.update(zip(new, found, strict=True))
        return [self.answers[trial] for trial in trials]

    def _turning(self, trials: Sequence[_Trial]) -> list[_Trial]:
        solved = zip(trials, self._solved(trials), strict=True)
        return [trial for trial, solution in solved if self._goal.met_by(solution.outcome)]

    def _probes(self, attribute: int) -> list[_Trial]:
        """Donors with the commonest levels, or with values from the least to the greatest."""
        differing = np.flatnonzero(self._differs[:, attribute])
        _, firsts, counts = np.unique(
            self._donors[differing, attribute], return_index=True, return_counts=True
        )
        if self._coded[attribute]:
            firsts = firsts[np.lexsort((firsts, -counts))[: 2 * _PROBES]]
        elif len(firsts) > _PROBES:
            firsts = firsts[np.arange(_PROBES) * (len(firsts) - 1) // (_PROBES - 1)]
        return [_Trial(donor, (attribute,)) for donor in differing[firsts].tolist()]

    def _effects(self, start: float) -> np.ndarray:
        """(donors, free attributes): about what each value alone adds to the progress."""
        probes = [self._probes(j) for j in range(len(self._free))]
        self._solved([probe for some in probes for probe in some])
        effects = np.zeros(self._donors.shape)
        for j, some in enumerate(probes):
            values = self._donors[:, j]
            known = np.array([self._own[j], *(values[probe.donor] for probe in some)])
            moves = np.array([start, *map(self._goal.progress, self._solved(some))]) - start
            if self._coded[j]:
                effects[:, j] = (values[:, None] == known) @ moves
            else:
                order = np.argsort(known)
                effects[:, j] = np.interp(values, known[order], moves[order])
        return effects

    def _promising(self, effects: np.ndarray, needed: np.ndarray, count: int) -> list[_Trial]:
        """Trials of each donor's `count` best values, whose effects should add up to a range.

        An effect of −inf is that of a value which may not be taken.
        """
        best = np.argsort(-effects, axis=1, kind="stable")[:, :count]
        chosen = np.take_along_axis(effects, best, axis=1)
        usable = chosen > -np.inf
        totals = np.where(usable, chosen, 0).sum(axis=1)
        sizes = (np.take_along_axis(self._sizes, best, axis=1) * usable).sum(axis=1)
        _, donors = np.unique(np.c_[totals, sizes].round(9) @ [1, 1j], return_index=True)
        donors = np.sort(donors[usable[donors, 0]])
        misses = np.maximum(needed[0] - totals, totals - needed[1])[donors]
        fitting = donors[misses <= 0]
        fitting = fitting[np.argsort(sizes[fitting], kind="stable")]
        # The smallest may all fall just short, so the steps between them grow.
        steps = np.unique(np.geomspace(1, max(1, len(fitting)), _TRIED).astype(np.int64)) - 1
        surest = donors[np.argsort(misses, kind="stable")[:_TRIED]]
        picked = [*fitting[steps[: len(fitting)]].tolist(), *surest.tolist()]
        return [_Trial(x, tuple(sorted(best[x, usable[x]].tolist()))) for x in picked]

    def _rank(self, trial: _Trial) -> tuple[int, float, int]:
        size = self._sizes[trial.donor, list(trial.taken)].sum()
        return len(trial.taken), round(float(size), 9), trial.donor

    def _pruned(self, trial: _Trial) -> _Trial:
        """Without changes that are not needed, until each that is left is."""

        def without(dropped: Sequence[int]) -> _Trial:
            return trial._replace(taken=tuple(j for j in trial.taken if j not in dropped))

        while len(trial.taken) > 1:
            turning = self._turning([without([j]) for j in trial.taken])
            if not turning:
                break
            spare = [j for j in trial.taken if without([j]) in turning]
            spare.sort(key=lambda j: self._miss(without([j])))
            fewer = [without(spare[: count + 1]) for count in range(len(spare))]
            trial = min(self._turning([each for each in fewer if each.taken]), key=self._rank)
        return trial

    def _miss(self, trial: _Trial) -> float:
        """It is the more negative, the more safely the answer meets the goal."""
        progress = self._goal.progress(self.answers[trial])
        return max(self._goal.low - progress, progress - self._goal.high)

    def found(self, start: float, most: int) -> list[_Trial]:
        """Each does without the strongest attribute of those before it, so that they differ."""
        sign = -1 if start > self._goal.high else 1
        needed = np.sort(sign * (np.array([self._goal.low, self._goal.high]) - start))
        effects = np.where(self._differs, sign * self._effects(start), -np.inf)
        found: list[_Trial] = []
        count = 1
        longest = len(self._free)
        while len(found) < most:
            turning = self._turning(self._promising(effects, needed, count))
            if not turning and count == longest and (not found or len(self._free) <= _FEW):
                tried = 2 * _TRIED if found else _MOST_WHOLE
                turning = self._turning(self._whole(effects > -np.inf, tried))
            if turning:
                found.append(best := self._pruned(min(turning, key=self._rank)))
                effects[:, max(best.taken, key=effects[best.donor].__getitem__)] = -np.inf
                longest = min(longest, len(best.taken) + _SLACK)
                count = min(count, longest)
            elif count == longest:
                break
            else:
                count = min(longest, count + 1 + count // 4)
        return sorted((each for each in found if len(each.taken) <= longest), key=self._rank)

    def _whole(self, usable: np.ndarray, most: int) -> list[_Trial]:
        """All usable values of donors from near to far, for where the effects do not add up."""
        donors = np.flatnonzero(usable.any(axis=1))
        donors = donors[:: 1 + len(donors) // most]
        return [_Trial(x, tuple(np.flatnonzero(usable[x]).tolist())) for x in donors.tolist()]


def _free(state: State, asked: Queries, fixed: Iterable[str]) -> list[int]:
    """The columns that may change."""
    schema = state.index.cases.schema
    fixed = [fixed] if isinstance(fixed, str) else fixed
    if not isinstance(fixed, Iterable):
        raise InputError(f"fixed must be the names of attributes, not {shown(fixed)}.")
    staying = {*uncompared(state), state.model.recipe.time}
    for name in fixed:
        if name not in schema.order:
            raise unknown("attribute", name, schema.names)
        staying.add(name)
    given = ~np.isnan(asked.table.data[:, 0])
    return [j for j, name in enumerate(schema.names) if given[j] and name not in staying]


def counterfactuals(
    state: State, query: Any, to: object, fixed: Iterable[str], k: int
) -> Counterfactuals:
    """See `Engine.counterfactuals`."""
    k = check_count("k", k)
    batch.check_solvable(state.index)
    query = dict(checked_mapping(state.index.cases, query))
    asked = one_query(state.index.cases, query, state.index.measure.takes_lists)
    if isinstance(asked, Wishful):
        raise InputError("A counterfactual needs a query of single values, not ranges or lists.")
    free = _free(state, asked, fixed)
    (solution,) = batch.solutions(state, [query])
    goal = goal_of(state, to, solution)
    if goal.met_by(solution.outcome):
        return Counterfactuals(reason=f"The query has an answer {goal.text} already.")
    if not free:
        return Counterfactuals(reason="Every attribute that the query gives is fixed.")
    index = Scope(state.known_index()).seen_by(asked)
    wanted = goal.cases(index.cases)
    banned = (id for id in state.tags.get("banned", ()) if id in index.cases)
    wanted[index.cases.positions(banned)] = False
    if not wanted.any():
        return Counterfactuals(reason=f"No case has an outcome {goal.text}.")
    (keys,) = index.measure.keys(index.measure.encode(asked.table), index.points)
    donors = np.flatnonzero(wanted)
    donors = donors[np.argsort(-keys[donors], kind="stable")[:_MOST_DONORS]]
    values = index.cases.situations.take(donors).data[free].T
    search = _Search(state, query, asked, goal, free, values)
    trials = search.found(goal.progress(solution), k)
    if not trials:
        reason = f"No case was found whose values would give an answer {goal.text}"
        return Counterfactuals(reason=f"{reason}, with what is fixed or left out as it is.")
    chosen = donors[[trial.donor for trial in trials]]
    found = []
    for trial, match in zip(trials, matches(index, asked.table, chosen, keys[chosen]), strict=True):
        changes = {name: match.case[name] for name in search.changes(trial)}
        found.append(Counterfactual(changes, search.answers[trial].outcome, match))
    return Counterfactuals(found)
