"""How like the known cases a query is, beside how like each other they are."""

import attrs
import numpy as np

from cbr import resources
from cbr.cases import CaseBase
from cbr.cases.query.coding import Queries
from cbr.cycle.state.snapshot import State
from cbr.cycle.stream import now
from cbr.cycle.trust.scales import Scales
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import InputError
from cbr.search.base import LeftOut
from cbr.similarity.base import Similarity
from cbr.similarity.custom import as_similarity
from cbr.similarity.index import CaseIndex
from cbr.similarity.ranges import usual_range
from cbr.validation.folds import Grouping
from cbr.validation.references import References

_MOST_REFERENCES, _FEWEST_REFERENCES = 1000, 200
_MOST_PAIRS = 10**8
# Each choice of attributes has its own table, which a query should hardly have to wait for.
_MOST_PARTIAL_PAIRS = 2 * 10**6
_MOST_PATTERNS = 256
_WHOLE: frozenset[str] = frozenset()


def _without_outliers(cases: CaseBase) -> CaseBase:
    """A learned measure is chosen to withstand them, so they must not flatten a column here."""
    table = cases.situations
    data = table.data.copy()
    for attribute, column in zip(table.attributes, data, strict=True):
        if usual := usual_range(attribute, column[~np.isnan(column)]):
            column.clip(*usual, out=column)
    return CaseBase(cases.schema, cases.id_list, table.like(data), cases.extras)


def _without_gaps(cases: CaseBase) -> CaseBase:
    """With a typical value in each gap. A case that is skipped there would match any value."""
    table = cases.situations
    data = table.data.copy()
    for attribute, column in zip(table.attributes, data, strict=True):
        gaps = np.isnan(column)
        if gaps.any() and not gaps.all():
            values, counts = np.unique(column[~gaps], return_counts=True)
            middle = counts.cumsum().searchsorted(counts.sum() / 2)
            column[gaps] = values[counts.argmax() if attribute.coded else middle]
    return CaseBase(cases.schema, cases.id_list, table.like(data), cases.extras)


def _fills_gaps(state: State) -> bool:
    return state.everything.situations.gaps and not state.model.scales.skips_gaps


def _plain(state: State, cases: CaseBase) -> Similarity:
    measure = as_similarity("gower")
    measure.group = state.model.recipe.group
    return measure.fit(_without_outliers(cases))


def _known(state: State) -> CaseIndex:
    """The active and the pruned cases, with their gaps filled, under the measure that judges.

    A learned measure drops what does not predict and clips what is far, so that a query unlike any
    case can look near. The default measure judges in its place.
    """
    measure, scales = state.model.measure, state.model.scales
    if not measure.learned and not _fills_gaps(state):
        return state.known_index()

    def held() -> CaseIndex | None:
        everything, judged, index = state.index.cache.get("known", (None, None, None))
        return index if everything is state.everything and judged is scales else None

    if (index := held()) is not None:
        return index
    with resources.turn(scales, "known"):
        if (index := held()) is None:
            cases, _ = state.known()
            if measure.learned:
                plain = scales.plain or _plain(state, cases)
                measure = scales.plain = plain.prepare(cases)
            index = CaseIndex(_without_gaps(cases) if _fills_gaps(state) else cases, measure)
            state.index.cache["known"] = (state.everything, scales, index)
    return index


def _references(state: State, most: int) -> References:
    """A sample of the known cases. As a query, a case has its gaps."""
    index = _known(state)
    key = f"familiar {most} {state.model.recipe.group!r} {state.model.seed}"
    if key not in index.cache:
        asked = CaseIndex(state.known()[0], index.measure) if _fills_gaps(state) else index
        everyone = References.all_of(asked, Grouping(state.model.reuse.grouping.group))
        index.cache[key] = everyone.sample(most, state.model.seed)
    return index.cache[key]


def _closeness(state: State, index: CaseIndex, kept: np.ndarray | None = None) -> np.ndarray:
    """The sorted best keys of a sample of the cases, each left out with its copies and group."""
    pairs = _MOST_PARTIAL_PAIRS if index.absent else _MOST_PAIRS
    most = pairs // len(index) if index.measure.compiled else 0
    references = _references(state, min(max(most, _FEWEST_REFERENCES), _MOST_REFERENCES))
    references = references._replace(points=index.measure.encode(references.queries))
    if kept is not None:
        references, index = references.against(kept, len(index)), index.take(kept)
    best = [
        index.nearest(group.points, 1, left_out)[1].ravel()
        for _, group, left_out in references.groups()
    ]
    return np.sort(np.concatenate([[], *best]))


def _table(state: State, index: CaseIndex, absent: frozenset[str]) -> np.ndarray:
    """Cases are nearer on fewer attributes, so each choice of them has a table of its own."""
    tables = state.model.scales.closeness
    if (table := tables.get(absent)) is not None:
        return table
    with resources.turn(tables, absent):
        if (table := tables.get(absent)) is None:
            table = _closeness(state, index)
            if len(tables) >= _MOST_PATTERNS:
                tables.pop(next(filter(None, list(tables)), absent), None)
            tables[absent] = table
    return table


def familiarity(state: State, queries: Queries, near: Neighbourhoods | None = None) -> np.ndarray:
    """For each query, the share of left-out cases whose best match is no closer than its own.

    `near` may have the queries' neighbourhoods, which spare a search if they are of the same cases.
    """
    index = _known(state)
    if not len(index):
        raise InputError("The case base is empty, so no query is familiar.")
    index = index.for_query(queries.absent, {})
    table = _table(state, index, queries.absent)
    asked = now.no_later(state, queries.table)
    if near is not None and near.index is index and asked is queries.table:
        keys = near.best_keys()
    else:
        keys = index.nearest(index.measure.encode(asked), 1)[1][:, 0]
    return table.searchsorted(keys, "right") / max(1, len(table))


def on_arrival(state: State, count: int) -> np.ndarray:
    """That of each of the last known cases, to the cases that came before it."""
    index = _known(state)
    table, places = _table(state, index, _WHOLE), np.arange(len(index))
    earlier = LeftOut(times=places, now=places[-count:])
    keys = index.nearest(index.points[-count:], 1, earlier)[1][:, 0]
    return table.searchsorted(keys, "right") / max(1, len(table))


def settle(state: State) -> None:
    """Work out the table for whole queries now."""
    if len(index := _known(state)):
        _table(state, index, _WHOLE)


def abridged(state: State) -> Scales:
    """For the engine without its pruned cases: they still say how near a usual query comes."""
    index, (_, active) = _known(state), state.known()
    closeness = {_WHOLE: _closeness(state, index, active)} if len(active) else {}
    return attrs.evolve(state.model.scales, closeness=closeness, abridged=True)
