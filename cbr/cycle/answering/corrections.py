"""What the cases that a person confirmed or revised do to the answers of any energy.

Such a correction takes a share of an answer, and the energy keeps the rest: all of it for an
identical query, and less the further the query is. Tuning, audits and selection see none of this.
"""

from typing import TYPE_CHECKING

import numpy as np

from cbr.cases import Table
from cbr.cases.copies import fingerprints
from cbr.cases.query.coding import Queries, Wishful
from cbr.cases.query.filters import Filter
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrected import CROWD, Corrected, Pull
from cbr.cycle.retrieve import Scope
from cbr.cycle.trust import partial
from cbr.energy.coat import CoAT
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.lazy import cached_property
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    from cbr.cycle.state.snapshot import State

# What a correction counts for among them: it outvotes a few, and never a whole crowd.
_VOICES = 5
# A correction sways a query only if it is nearer than the last of this many active cases.
_NEIGHBOURS = 8
# At this part of that distance, it has as much say as the energy.
_REACH = 0.2
# Odds below this would not show in a percentage, so the answer is left exactly as it was.
_SLIGHT = 0.01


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
            if copies < CROWD:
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
