"""Answers to queries that leave attributes out, and which of those attributes matter.

The calibration suits whole queries, and so does the choice of cases in a curated base. Where much
is absent, the say of the precedents is tuned for what is given, and the pruned cases speak too.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from cbr import resources
from cbr.cases import CaseBase
from cbr.cases.query.coding import Queries
from cbr.cycle.answering.answers import Answers, Calibration
from cbr.cycle.retrieve import Scope
from cbr.cycle.tuning import each_block
from cbr.energy.adapted.energy import SILENT
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.kernels.rounding import round_keys
from cbr.learning.additive.scores import FEWEST_GAPS
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References
from cbr.validation.sampling import sample_cases

if TYPE_CHECKING:
    from cbr.cycle.state.snapshot import State

# If less than this share of the scores' variance is unknown, the given attributes imply the rest.
_SLIGHT = 0.01
# A choice of attributes is tuned on this many references among this many cases, whatever the size
# of the base.
_REFERENCES = 500
_CASES = 4000
# The bandwidths, in units of the distance to the last precedent, and the priors that are tried.
_SETTINGS = (
    (0.1, 0.01),
    (0.2, 0.02),
    (0.2, 0.3),
    (0.4, 0.1),
    (0.4, 1.0),
    (0.8, 1.0),
    (0.8, 6.0),
    (2.0, 8.0),
    (2.0, 40.0),
)
# The standard errors by which a setting must beat the curves alone, as chance favours some.
_CAUTION = 1.5
MOST_PATTERNS = 256
# An attribute is worth naming if it has this share of the importance of the most important one.
_NOTABLE = 0.25
_BINS = 8


def masked(references: References, index: CaseIndex, names: frozenset[str]) -> References:
    """As queries to that index which lack those attributes."""
    queries = references.queries.with_gaps_in(names)
    return references._replace(queries=queries, points=index.measure.encode(queries))


def matters(state: "State", names: frozenset[str]) -> bool:
    """Whether a query that lacks those attributes may be answered worse than a whole one."""
    curves = state.model.reuse.curves
    return bool(names) and (curves is None or not curves.measure.hardly_needs(names))


def lacking(state: "State", queries: Queries) -> list[frozenset[str]]:
    """For each query: what it leaves out, and its gaps where the cases seldom have one."""
    if not queries.table.gaps:
        return [queries.absent] * len(queries.table)
    cache, table = state.index.cache, state.everything.situations
    if "seldom gaps" not in cache:
        cache["seldom gaps"] = np.isnan(table.data).sum(axis=1) < FEWEST_GAPS
    names = np.array(state.everything.schema.names, object)
    gaps = np.isnan(queries.table.data).T & cache["seldom gaps"]
    return [queries.absent.union(names[row]) for row in gaps]


def unknown(state: "State", queries: Queries) -> list[frozenset[str]]:
    """For each query: what it lacks, and where it has a level that the curves did not learn."""
    found, curves = lacking(state, queries), state.model.reuse.curves
    if curves is not None and curves.measure.scores.may_meet_unlearnt(queries.table):
        scores = curves.measure.scores
        new = scores.new_levels(queries.table)
        names = np.array(scores.axes.names, object)[scores.axes.owners]
        for row in np.flatnonzero(new.any(axis=0)).tolist():
            found[row] = found[row].union(names[new[:, row]])
    return found


class _Tuning:
    """The calibration for each choice of attributes, on a sample of the cases that were learnt
    from. So it is the same in every process, whatever has been retained since.
    """

    def __init__(self, state: "State") -> None:
        self._model = model = state.model
        self._found: dict[frozenset[str], Calibration] = {}
        assert model.reuse.curves is not None
        cases, _ = state.known()
        cases = cases.take(np.flatnonzero(model.reuse.curves.measure.learnt_from(cases)))
        cases = cases.take(sample_cases(cases, _CASES, model.seed))
        self._index = CaseIndex(cases, model.measure)
        if len(cases) > 2:
            references = References.all_of(self._index, model.reuse.grouping)
            self._references = references.sample(_REFERENCES, model.seed)

    def __call__(self, absent: frozenset[str]) -> Calibration:
        if (found := self._found.get(absent)) is not None:
            return found
        with resources.turn(self, absent):
            if (found := self._found.get(absent)) is None:
                if len(self._found) >= MOST_PATTERNS:
                    self._found.clear()
                found = self._found[absent] = self._tuned(absent)
        return found

    def _tuned(self, absent: frozenset[str]) -> Calibration:
        whole, reuse = self._model.calibration(), self._model.reuse
        if len(self._index) <= 2:
            return whole
        index = self._index.for_query(absent, {})
        references = masked(self._references, index, absent)
        blocks = each_block(reuse, index, references, lambda near: near)
        if not blocks:
            return whole
        rows, nears = zip(*blocks, strict=True)
        truth = references.truth[np.concatenate(rows)]
        furthest = np.concatenate([index.measure.distance_of(near.keys).max(1) for near in nears])
        usable = furthest[(furthest > 0) & (furthest < np.inf)]
        unit = float(np.median(usable)) if len(usable) else 1.0

        def losses(calibration: Calibration) -> np.ndarray:
            found = [Answers(reuse.energy, near, lambda: calibration) for near in nears]
            if index.outcome_type.interpolates:
                return np.abs(np.concatenate([each.targets for each in found]) - truth)
            return np.vstack([each.raw for each in found])[np.arange(len(truth)), truth]

        silent = attrs.evolve(whole, bandwidth=unit, prior=SILENT, strength=1.0)
        alone = losses(silent)

        def loss(calibration: Calibration) -> float:
            """Beside the curves alone, and with a margin for chance."""
            changes = losses(calibration) - alone
            margin = _CAUTION * changes.std() / np.sqrt(len(changes))
            return round_keys([changes.mean() + margin]).item()

        given = reuse.energy.bandwidth
        options = [attrs.evolve(silent, bandwidth=given or unit * x, prior=y) for x, y in _SETTINGS]
        return min([silent, *options], key=loss)


def _tuning(state: "State") -> _Tuning:
    model = state.model
    basis = (model.plugins, model.recipe, model.calibration)

    def held() -> _Tuning | None:
        everything, known, tuning = state.index.cache.get("partial", (None, (), None))
        same = everything is state.everything and all(map(operator.is_, known, basis))
        return tuning if same else None

    if (tuning := held()) is not None:
        return tuning
    with resources.turn(state.index.cache, "partial"):
        if (tuning := held()) is None:
            tuning = _Tuning(state)
            state.index.cache["partial"] = (state.everything, basis, tuning)
    return tuning


class Source(NamedTuple):
    """The cases that decide some queries, and the calibration under which they do."""

    deciding: CaseIndex
    calibration: Callable[[], Calibration]


def is_bare(state: "State") -> bool:
    """Whether the cases that curation pruned have been erased."""
    return state.model.scales.abridged or state.is_abridged


def source(state: "State", absent: frozenset[str]) -> Source:
    """Without the pruned cases the curves decide alone, since the kept ones are no fair sample."""
    model = state.model
    if model.reuse.curves is None or not matters(state, absent):
        return Source(state.index, model.calibration)
    if is_bare(state):
        return Source(state.index, _silent(model.calibration()))
    if model.reuse.timeline(state.index) is not None:
        # The latest cases tell of drift whatever is absent, and their say is tuned as they come.
        return Source(state.known_index(), model.calibration)
    calibration = _tuning(state)(absent)
    return Source(state.known_index(), lambda: calibration)


def _silent(calibration: Calibration) -> Callable[[], Calibration]:
    silent = attrs.evolve(calibration, prior=SILENT, strength=1.0)
    return lambda: silent


def answers(state: "State", scope: Scope, near: Neighbourhoods, queries: Queries) -> Answers:
    """The energy's answers. The precedents in `near` are active cases, whichever decide."""
    reuse = state.model.reuse
    known, calibration = source(state, queries.absent)
    if known is state.index:
        return Answers(reuse.energy, near, calibration)
    index = Scope(known, scope.where, scope.weights).seen_by(queries)
    wider = reuse.neighbourhoods(index, queries.table, index.measure.encode(queries.table))
    decided = Answers(reuse.energy, wider, calibration)
    if (scale := near.expected.scale) is not None:
        expected = scale.of(decided.targets)[:, None]
    else:
        # No active case need be of a class that a pruned one has.
        labels = known.outcome_type.columns([])
        places = {known.outcome_type.key(x): x for x in labels.tolist()}
        columns = [places[near.outcome_type.key(x)] for x in near.candidates[0].tolist()]
        expected = np.exp(-decided.raw[:, columns])
    near.expected = near.expected._replace(query=expected)
    near.wider = decided
    return Answers(reuse.energy, near, _silent(calibration()))


def _associations(cases: CaseBase, outcomes: np.ndarray) -> dict[str, float]:
    """How much of the outcomes' (cases, width) spread each attribute explains, beyond chance."""
    table = cases.situations
    outcomes = outcomes - outcomes.mean(axis=0)
    total = np.square(outcomes).sum() or 1.0
    found = {}
    for attribute, column in zip(table.attributes, table.data, strict=True):
        if not attribute.coded:
            column = np.sort(column).searchsorted(column) * _BINS // len(column)
        _, groups, counts = np.unique(column, return_inverse=True, return_counts=True)
        sums = np.zeros((len(counts), outcomes.shape[1]))
        np.add.at(sums, groups, outcomes)
        between = (np.square(sums).sum(axis=1) / counts).sum() / total
        found[attribute.name] = float(np.sqrt(max(0, between - (len(counts) - 1) / len(column))))
    return found


def _importances(state: "State") -> dict[str, float]:
    """Those of the curves or else, as most measures have none, the attributes' associations."""
    if (curves := state.model.reuse.curves) is not None:
        return curves.measure.importances
    if "associations" not in state.index.cache:
        cases, _ = state.known()
        cases = cases.take(sample_cases(cases, 2 * _REFERENCES, state.model.seed))
        outcomes = cases.outcomes[:, None]
        if not state.index.outcome_type.interpolates:
            outcomes = 1.0 * (outcomes == np.unique(outcomes))
        state.index.cache["associations"] = _associations(cases, outcomes)
    return state.index.cache["associations"]


def missed(state: "State", names: frozenset[str]) -> list[str]:
    """Of the attributes that a query lacks, those that bear on the outcome, the most first."""
    names -= {state.model.recipe.group}
    curves = state.model.reuse.curves
    if not names or (curves is not None and curves.unknown_share(names) < _SLIGHT):
        return []
    importances = _importances(state)
    least = _NOTABLE * max(importances.values())
    notable = [name for name in sorted(names) if importances.get(name, 0) > least]
    return sorted(notable, key=lambda name: -importances[name])
