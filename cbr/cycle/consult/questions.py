"""Which absent attribute would settle an answer most.

The cases that are like the query in what it gives show what the absent values may be. A gain is the
mutual information of an attribute and the outcome among those cases, in bits.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cycle.answering.corrections import uncompared
from cbr.cycle.consult import gains
from cbr.kernels.rounding import FARTHEST
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import shuffled_sample

if TYPE_CHECKING:
    from cbr.cycle.state.snapshot import State

# An answer is settled when no question gains more. Such a one would make an interval 0.4% narrower,
# or move a probability of 50% by four points.
SETTLED = 0.005
# More cases cost time, and change few rankings.
_MOST = 192
# Fewer show no spread, so a small base lends half of its cases.
_FEWEST = 48
# Of a base between those, one case in this many counts as being like the query.
_PART = 8


class Pool(NamedTuple):
    """The positions of some cases in an index, and their weights, which add up to 1."""

    positions: np.ndarray
    weights: np.ndarray


def _sampled(index: CaseIndex, positions: np.ndarray, most: int) -> np.ndarray:
    if len(positions) <= most:
        return positions
    return positions[shuffled_sample(index.cases.take(positions), most, 0)]


def _are_singular(cases: CaseBase, positions: np.ndarray) -> bool:
    """Whether most of those cases have a class or a solution of their own, as in a fault guide."""
    distinct = len(np.unique(cases.outcomes[positions]))
    return cases.outcome_column.kind != "number" and distinct > max(2, len(positions) / 2)


def _around(index: CaseIndex, point: Table) -> Pool:
    """The best cases. Those that tie at the last place share the places that are left."""
    size = int(np.clip(len(index) // _PART, min(_FEWEST, (len(index) + 1) // 2), _MOST))
    (positions,), (keys,) = index.nearest(point, size + 1)
    size = min(size, int(np.count_nonzero(keys > FARTHEST)))
    if not size:
        return _everywhere(index)
    if _are_singular(index.cases, positions):
        # Then a case that differs in a given value says nothing of those that match in full.
        size = min(size, int(np.count_nonzero(keys >= index.own_keys(point)))) or size
    last = keys[size - 1 : size]
    if size == len(keys) or keys[size] < last:
        return Pool(positions[:size], np.full(size, 1 / size))
    better = positions[keys > last]
    (tied,) = index.search.tied(point, last, LeftOut.of(None), size + 1)
    tied = _sampled(index, tied, _MOST)
    masses = np.r_[np.ones(len(better)), np.full(len(tied), (size - len(better)) / len(tied))]
    return Pool(np.r_[better, tied], masses / size)


def _everywhere(index: CaseIndex) -> Pool:
    """For a query that tells nothing. Its pool is larger, because all outcomes are still open."""
    positions = _sampled(index, np.arange(len(index)), 8 * _MOST)
    return Pool(positions, np.full(len(positions), 1 / len(positions)))


def _ranked(
    state: "State", index: CaseIndex, pool: Pool, query: Table, absent: frozenset[str]
) -> dict[str, float]:
    cases, curves = index.cases.take(pool.positions), state.model.reuse.curves
    if curves is None:
        asked = absent - uncompared(state)
        found = gains.by_outcomes(cases, pool.weights, asked, state.index.measure)
    else:
        found = gains.by_curves(cases, pool.weights, query, absent, curves)
    # Rounded, so that the order of a sum decides no tie.
    bits = {name: round(max(0.0, found.get(name, 0.0)), 9) for name in absent}
    return dict(sorted(bits.items(), key=lambda item: (-item[1], item[0])))


def questions(
    state: "State", index: CaseIndex, query: Table, point: Table, absent: frozenset[str]
) -> dict[str, float]:
    """For one query, given both plain and as a point of the index that answered it."""
    return _ranked(state, index, _around(index, point), query, absent) if absent else {}


def first_questions(state: "State") -> dict[str, float]:
    """Before anything is known."""
    index = state.known_index()
    blank = index.cases.situations.coded_row({})
    absent = frozenset(index.cases.schema.names)
    return _ranked(state, index, _everywhere(index), blank, absent)
