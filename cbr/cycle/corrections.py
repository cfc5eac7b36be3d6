"""What the cases that a person confirmed or revised do to the answers of any energy.

Such a correction takes a share of an answer, and the energy keeps the rest: all of it for an
identical query, and less the further the query is. Tuning, audits and selection see none of this.
"""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from cbr.cases import Table
from cbr.cases.copies import fingerprints
from cbr.cases.query.coding import Queries, Wishful
from cbr.cases.query.filters import Filter
from cbr.cycle.adaptation.base import Adaptation
from cbr.cycle.explain.attribution import Adjustment
from cbr.cycle.retrieve import Match, Scope, matches
from cbr.cycle.reuse import Answers
from cbr.cycle.trust import partial
from cbr.energy.coat import CoAT
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.kernels.rounding import row_sums
from cbr.lazy import cached_property
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    from cbr.cycle.state.snapshot import State

# With this many other cases in one situation, its outcome varies by chance, and they know how.
_CROWD = 10
# What a correction counts for among them: it outvotes a few, and never a whole crowd.
_VOICES = 5
# A correction sways a query only if it is nearer than the last of this many active cases.
_NEIGHBOURS = 8
# At this part of that distance, it has as much say as the energy.
_REACH = 0.2
# Odds below this would not show in a percentage, so the answer is left exactly as it was.
_SLIGHT = 0.01
# No class is made certain: a person can err, and one such query must not make a log loss infinite.
_SUREST = 0.999


class Pull(NamedTuple):
    """The corrections that bear on one query: their positions, and their shares of the answer.

    `copies` is how many other known cases are identical to the query, or None if these are not.
    """

    positions: np.ndarray
    shares: np.ndarray
    copies: int | None = None

    @property
    def decides(self) -> bool:
        return self.copies is not None and self.copies < _CROWD


def _equal(ordered: np.ndarray, prints: np.ndarray) -> list[slice]:
    """For each fingerprint, where its like are among sorted ones."""
    starts = ordered.searchsorted(prints).tolist()
    return list(map(slice, starts, ordered.searchsorted(prints, "right").tolist()))


def uncompared(state: "State") -> set[str]:
    """The attributes that play no part in any answer, as far as that can be told."""
    measure = state.index.measure
    one = state.index.cases.situations[:1]
    names = set(state.index.cases.schema.names)
    group = names & {state.model.recipe.group}
    if measure.learned:
        return group
    compared = set(measure.key_parts(one, one)[0])
    unseen = names - compared if compared and compared <= names else set()
    return unseen if state.model.reuse.adaptation is None else unseen & group


class _Held:
    """The corrections of a state, ready to be searched. A plain retain leaves them as they are."""

    def __init__(self, state: "State") -> None:
        index = state.index
        cases = state.corrections()
        known = index.outcome_type.knows(index.outcome_type.foreign_targets(cases.outcomes))
        self.index = CaseIndex(cases.take(np.flatnonzero(known)), index.measure)
        self._uncompared = uncompared(state) if len(self.index) else set()
        prints = self.prints(self.index.cases.situations)
        self.order = np.argsort(prints, kind="stable")
        self.ordered = prints[self.order]

    def compared(self, table: Table) -> Table:
        return table.with_gaps_in(self._uncompared) if self._uncompared else table

    def prints(self, table: Table) -> np.ndarray:
        """Equal for identical situations."""
        return fingerprints(self.compared(table))


class Corrections:
    """Those that one call may see. It makes the answers of that call."""

    def __init__(self, state: "State", scope: Scope) -> None:
        self._state = state
        self._asked = scope
        self._where = scope.where
        self._scope: Scope | None = None
        if not state.has_corrections:
            return
        everything, tags, held = state.index.cache.get("corrections", (None, None, None))
        if everything is not state.everything or tags is not state.tags:
            held = _Held(state)
            state.index.cache["corrections"] = (state.everything, state.tags, held)
        self._held: _Held = held
        own = Scope(held.index, scope.where, scope.weights)
        if len(held.index) and (own.filter is None or own.filter.share):
            self._scope = own

    def __bool__(self) -> bool:
        return self._scope is not None

    def answers(self, near: Neighbourhoods, queries: Queries) -> Answers:
        """The energy's answers, with the corrections that bear on any of those queries."""
        model = self._state.model
        plain = partial.answers(self._state, self._asked, near, queries)
        # A range or a list of wishes is no one situation, which a correction could be about.
        if self._scope is None or isinstance(queries, Wishful):
            return plain
        index = self._scope.seen_by(queries)
        # CoAT's energies are exact counts, and the answer must be the least of them.
        reaches = model.corrections_reach and not isinstance(model.reuse.energy, CoAT)
        pulls = self._near(index, near, queries.table) if reaches else {}
        pulls |= self._identical(self._scope, queries.table)
        if not pulls:
            return plain
        return Corrected(plain, index, pulls, self._outcomes(pulls, queries.table))

    def _identical(self, scope: Scope, queries: Table) -> dict[int, Pull]:
        held = self._held
        prints = held.prints(queries)
        pulls = {}
        for row, span in enumerate(_equal(held.ordered, prints)):
            positions = held.order[span]
            if scope.filter is not None:
                positions = positions[scope.filter.mask[positions]]
            if not len(positions):
                continue
            (sharing,) = _equal(self._known_prints, prints[row : row + 1])
            copies = sharing.stop - sharing.start - 1
            if copies < _CROWD:
                positions = self._latest(positions)
                pulls[row] = Pull(positions, np.full(len(positions), 1 / len(positions)), copies)
            else:
                voices = _VOICES * len(positions) + copies + 1 - len(positions)
                pulls[row] = Pull(positions, np.full(len(positions), _VOICES / voices), copies)
        return pulls

    @cached_property
    def _known_prints(self) -> np.ndarray:
        """Sorted, of the active and the pruned cases that pass the filter."""
        state = self._state
        everything, cases, prints = state.index.cache.get("known prints", (None, None, None))
        if everything is not state.everything:
            cases, _ = state.known()
            prints = np.sort(self._held.prints(cases.situations))
            state.index.cache["known prints"] = (state.everything, cases, prints)
        if self._where is None:
            return prints
        passing = Filter(cases, self._where).positions
        return np.sort(self._held.prints(cases.situations.take(passing)))

    def _latest(self, positions: np.ndarray) -> np.ndarray:
        """Where corrections of one situation disagree, those that were made last."""
        cases = self._held.index.cases
        if not np.ptp(cases.outcomes[positions]):
            return positions
        return cases.positions(self._state.last_corrected(cases.id_list.take(positions.tolist())))

    def _near(self, index: CaseIndex, near: Neighbourhoods, queries: Table) -> dict[int, Pull]:
        """At a ratio t of its distance to that of the last neighbour, a correction has the odds
        (reach ÷ t)² × (1 − t²) against the energy.
        """
        similarity_of = index.measure.similarity_of
        if isinstance(near, WholeBase) or near.size < _NEIGHBOURS:
            _, around = near.index.nearest(near.queries, _NEIGHBOURS)
        else:
            around = near.keys[:, :_NEIGHBOURS]
        positions, keys = index.nearest(near.queries, _NEIGHBOURS)
        inside = keys > around[:, -1:]
        if not inside.any():
            return {}
        # A measure need not give a situation a similarity of 1 to itself.
        own = similarity_of(np.maximum(index.own_keys(near.queries), keys[:, 0]))[:, None]
        radii = own - similarity_of(around[:, -1:])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (own - similarity_of(keys)) / radii + self._unshared(queries, positions)
            odds = (_REACH / ratios.clip(min=1e-6)) ** 2 * (1 - ratios**2)
        odds = np.where(inside & (radii > 0), odds, 0)
        # It has no more voices against the cases that are as near than against identical ones.
        rivals = (around[:, None, :] >= keys[:, :, None]).sum(axis=2)
        odds = np.minimum(odds, _VOICES / np.maximum(rivals - 1, 0.5))
        # Where most cases are confirmed, none stands out. Else the model would become 1-NN.
        reaching = (keys >= around[:, -1:]).sum(axis=1, keepdims=True)
        odds *= (1 - (reaching - 1) / max(1, around.shape[1] - 1)).clip(min=0) ** 2
        pulls = {}
        for row in np.flatnonzero((odds >= _SLIGHT).any(axis=1)).tolist():
            slots = odds[row] >= _SLIGHT
            pulls[row] = Pull(
                positions[row, slots], odds[row, slots] / (1 + odds[row, slots].sum())
            )
        return pulls

    def _unshared(self, queries: Table, positions: np.ndarray) -> np.ndarray:
        """Of the values that a query or a case has, the share that the other lacks.

        Measures skip gaps, so a correction with a single value would else be near to everything.
        """
        held = self._held
        cases = held.index.cases.situations.take(positions.ravel())
        theirs = ~np.isnan(held.compared(cases).data).reshape(-1, *positions.shape)
        ours = ~np.isnan(held.compared(queries).data)[:, :, None]
        return (ours ^ theirs).sum(axis=0) / np.maximum((ours | theirs).sum(axis=0), 1)

    def _outcomes(self, pulls: dict[int, Pull], queries: Table) -> dict[int, np.ndarray]:
        """By row, the target that each correction asks for: adapted, unless it is identical."""
        cases = self._held.index.cases
        outcome_type = self._state.index.outcome_type
        adaptation = self._state.model.reuse.adaptation
        found = {}
        for row, pull in pulls.items():
            if adaptation is None or pull.copies is not None or not outcome_type.interpolates:
                found[row] = outcome_type.foreign_targets(cases.outcomes[pull.positions])
            else:
                alone = queries.take(np.full(len(pull.positions), row))
                found[row] = adaptation.adapted(cases, alone, pull.positions[:, None])[:, 0]
        return found


class Corrected(Answers):
    """The `plain` answers, but for the rows that have a pull.

    `index` has the corrections, and `outcomes` the targets that each row's ask for. Those are
    candidates too. In such a row, the energies are those that the mixed probabilities imply.
    """

    def __init__(
        self,
        plain: Answers,
        index: CaseIndex,
        pulls: dict[int, Pull],
        outcomes: dict[int, np.ndarray],
    ) -> None:
        near = copy.copy(plain.near)
        super().__init__(plain.energy, near, plain.calibration)
        self.plain = plain
        self.index = index
        self.pulls = pulls
        self.outcomes = outcomes
        near.blind = {row: x for row, x in plain.near.blind.items() if row not in pulls}
        if not near.outcome_type.categorical:
            near.offered = self._offered()

    def _offered(self) -> tuple[np.ndarray, np.ndarray]:
        """The plain candidates, and after them those that only a correction offers."""
        near = self.plain.near
        width = near.present.shape[1]
        more = ((0, 0), (0, max(map(len, self.outcomes.values()))))
        candidates = np.pad(np.broadcast_to(near.candidates, near.present.shape), more, "edge")
        present = np.pad(near.present, more)
        for row, outcomes in self.outcomes.items():
            new = np.setdiff1d(outcomes, candidates[row, present[row]])
            candidates[row, width : width + len(new)] = new
            present[row, width : width + len(new)] = True
        return candidates, present

    def _widened(self, values: np.ndarray, filler: float) -> np.ndarray:
        more = self.near.present.shape[1] - values.shape[1]
        return np.pad(values, ((0, 0), (0, more)), constant_values=filler)

    def _asked(self, row: int) -> np.ndarray:
        """By candidate, the share of the answer that corrections give it."""
        near = self.near
        candidates = near.candidates[row % len(near.candidates)]
        listed = near.outcome_type.listed(near.present[row])
        return self._shares(row) @ (self.outcomes[row][:, None] == candidates) * listed

    def _shares(self, row: int) -> np.ndarray:
        shares = self.pulls[row].shares
        if self.near.outcome_type.interpolates:
            return shares
        return shares * min(1.0, _SUREST / shares.sum())

    @cached_property
    def raw(self) -> np.ndarray:
        return self._widened(self.plain.raw, np.inf)

    @cached_property
    def probabilities(self) -> np.ndarray:
        shares = self._widened(self.plain.probabilities, 0.0)
        for row in self.pulls:
            asked = self._asked(row)
            shares[row] = max(0.0, 1 - row_sums(asked)) * shares[row] + asked
        return shares

    @cached_property
    def energies(self) -> np.ndarray:
        energies = self._widened(self.plain.energies, np.inf)
        temperature = self.calibration().temperature * self.energy.scale(self.near.size)
        for row in self.pulls:
            shares = self.probabilities[row]
            offered = np.isfinite(energies[row]) | (self._asked(row) > 0) | (shares == shares.max())
            with np.errstate(divide="ignore"):
                above = temperature * (np.log(shares.max()) - np.log(shares))
            energies[row] = np.where(offered, energies[row].min() + above, np.inf)
        return energies

    @cached_property
    def likeliest(self) -> np.ndarray:
        columns = self.plain.likeliest.copy()
        for row in self.pulls:
            columns[row] = self.probabilities[row].argmax()
        return columns

    @property
    def winners(self) -> np.ndarray:
        """No cost overrules a correction that decides."""
        columns = super().winners.copy()
        decided = [row for row, pull in self.pulls.items() if pull.decides]
        columns[decided] = self.likeliest[decided]
        return columns

    @cached_property
    def targets(self) -> np.ndarray:
        targets = self.plain.targets.copy()
        rows = list(self.pulls)
        if not self.near.outcome_type.interpolates or getattr(self.energy, "argmin", False):
            targets[rows] = self._picked()[rows]
            return targets
        for row, pull in self.pulls.items():
            outcomes = self.outcomes[row]
            # From a correction's own number where it decides, which then comes back exactly.
            start = outcomes[0] if pull.decides else targets[row]
            targets[row] = start + pull.shares @ (outcomes - start)
        return targets

    def before(self) -> Answers:
        """What the energy alone gives: its number, or its probabilities of these same answers."""
        if self.near.outcome_type.interpolates:
            return self.plain
        _ = self.targets  # chosen now, so that the copy has them
        view = copy.copy(self)
        view.probabilities = self._widened(self.plain.probabilities, 0.0)
        return view

    def matches(self, row: int, query: Table) -> list[Match]:
        """The corrections behind one answer, in the order of its pull."""
        positions = self.pulls[row].positions
        points = self.index.points.take(positions)
        keys = self.index.measure.keys(self.near.queries[row : row + 1], points)[0]
        return matches(self.index, query, positions, keys)

    def adjustments(
        self, plain: list[Adjustment], row: int, query: Table, adaptation: Adaptation
    ) -> list[Adjustment]:
        """The corrections, and then the plain ones with what is left of the answer."""
        if (pull := self.pulls.get(row)) is None:
            return plain
        cases = self.index.cases
        numeric = self.near.outcome_type.interpolates
        shares = self._shares(row)
        left = max(0.0, 1 - float(shares.sum()))
        others = {x.match.id: attrs.evolve(x, weight=left * x.weight) for x in plain}
        found = []
        for slot, match in enumerate(self.matches(row, query)):
            own = pull.positions[slot : slot + 1]
            moves = adaptation.changes(cases, query, own) if numeric and pull.copies is None else {}
            changes = {name: float(move[0]) for name, move in moves.items() if move[0]}
            stored = float(cases.outcomes[own[0]])
            adjusted = float(self.outcomes[row][slot])
            if not numeric:
                stored = adjusted = float(self.outcomes[row][slot] == self.targets[row])
            weight = float(shares[slot])
            if (twin := others.pop(match.id, None)) and twin.weight:
                # The case is retrieved too, and may be adapted otherwise among its neighbours.
                weight += twin.weight
                part = twin.weight / weight
                adjusted += part * (twin.adjusted - adjusted)
                changes = {
                    name: (1 - part) * changes.get(name, 0) + part * twin.changes.get(name, 0)
                    for name in {**changes, **twin.changes}
                }
            found.append(Adjustment(match, stored, changes, adjusted, weight))
        return [*found, *others.values()]


def pull_on(answers: Answers, row: int) -> Pull | None:
    return answers.pulls.get(row) if isinstance(answers, Corrected) else None


def corrected_ranges(ranges: Sequence[Any], answers: Answers, level: float) -> list[Any]:
    """The intervals or the sets of those answers, with only the answer where that was decided.

    A number that lies between the energy's and a correction's may well be either, so its interval
    reaches each whose share is more than the level leaves out.
    """
    found = list(ranges)
    if not isinstance(answers, Corrected):
        return found
    outcome_type = answers.near.outcome_type
    for row, pull in answers.pulls.items():
        if pull.decides:
            answer = outcome_type.answer(answers.targets[row])
            found[row] = [answer, answer] if outcome_type.interpolates else {answer}
        elif outcome_type.interpolates:
            numbers = np.append(answers.outcomes[row], answers.plain.targets[row])
            shares = np.append(pull.shares, 1 - pull.shares.sum())
            ends = [*found[row], *numbers[shares > 1 - level].tolist()]
            found[row] = [min(ends), max(ends)]
    return found
