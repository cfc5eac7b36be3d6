"""Which cases count among a query's best k, and how much, so that row order plays no part.

Cases that tie at the k-th place share the places that are left, each with the same *mass*. Where
many tie, a few stand for the rest, outcome by outcome: the masses of the classes, or the mean of
the numbers, stay exact, and an energy's cost does not grow with the tie.
"""

from typing import NamedTuple

import numpy as np

from cbr.cases import Table
from cbr.cases.copies import fingerprints
from cbr.kernels.energy.ties import share_places
from cbr.kernels.rounding import FARTHEST
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex

MOST_TIED = 32


class Counted(NamedTuple):
    """(queries, width) arrays, best first. `masses` is None if every case has a mass of 1.

    A row's masses add up to `size` at most. A short row is padded with its best case, at mass 0.
    """

    positions: np.ndarray
    keys: np.ndarray
    masses: np.ndarray | None
    size: int


class Ranking:
    """The best cases of some queries, from which those that count for any k up to `most` follow."""

    def __init__(
        self, index: CaseIndex, queries: Table, most: int, left_out: LeftOut | np.ndarray | None
    ) -> None:
        self.index, self.queries, self.left_out = index, queries, left_out
        # Where ties have been met, more cases are retrieved, and most then need no second search.
        self._asked = index.search.depth(most, most + index.cache.get("slack", 1))
        self.positions, self.keys = index.nearest(queries, self._asked, left_out)
        self._known: dict[tuple[object, ...], tuple[np.ndarray, np.ndarray]] = {}

    def counted(self, k: int) -> Counted:
        keys, width = self.keys, self.keys.shape[1]
        size = min(k, width)
        if len(keys) == 1:  # in plain floats, which are quicker
            clear = keys.item(size - 1) > max(
                FARTHEST, keys.item(size) if size < width else FARTHEST
            )
        else:
            clear = (keys[:, size - 1] > keys[:, size : size + 1].max(1, initial=FARTHEST)).all()
        if not clear:
            return self._shared(size)
        return Counted(_leading(self.positions, size), _leading(keys, size), None, size)

    def _shared(self, size: int) -> Counted:
        positions, keys, index = self.positions.copy(), self.keys.copy(), self.index
        masses, counts = np.empty(keys.shape), np.empty((len(keys), 3), np.int64)
        widest = share_places(
            keys,
            positions,
            size,
            index.measure.similarity_of(np.maximum(keys, FARTHEST)),
            masses,
            counts,
        )
        if widest == self._asked or (widest > MOST_TIED and counts[:, 1].max() > MOST_TIED):
            positions, keys, masses, widest = self._completed(positions, keys, masses, counts)
            slack = min(MOST_TIED, 2 * (widest - size))
            index.cache["slack"] = max(slack, index.cache.get("slack", 1))
        widest = max(widest, size)
        return Counted(
            _leading(positions, widest), _leading(keys, widest), _leading(masses, widest), size
        )

    def _completed(
        self, positions: np.ndarray, keys: np.ndarray, masses: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """With the ties that are long, or that the search cut short, in full; and the width."""
        better, tied, places = counts.T
        widths, width = better + tied, keys.shape[1]
        rows = np.flatnonzero((tied > places) & ((widths == self._asked) | (tied > MOST_TIED)))
        last = keys[rows, better[rows]]
        ties = self._ties(rows, last)
        widths[rows] = better[rows] + [len(shares) for _, shares in ties]
        slots = np.arange(max(width, widths.max()))
        positions, keys, masses = (x.take(slots, 1, mode="clip") for x in (positions, keys, masses))
        for row, key, (standing, shares) in zip(rows.tolist(), last, ties, strict=True):
            tie = row, slice(better[row], widths[row])
            positions[tie], keys[tie], masses[tie] = standing, key, shares * places[row]
        counted = slots < widths[:, None]
        positions, keys = (np.where(counted, each, each[:, :1]) for each in (positions, keys))
        return positions, keys, masses * counted, int(widths.max())

    def _ties(self, rows: np.ndarray, keys: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For those queries, the cases that stand for all of that key, and the share of each."""
        if not len(rows):
            return []
        left_out = LeftOut.of(self.left_out)[rows]
        marks = [each for each in (left_out.own, left_out.now) if len(each)]
        names = [(x.tobytes(),) for x in np.vstack([self.queries.data[:, rows], keys, *marks]).T]
        new = {name: at for at, name in enumerate(names) if name not in self._known}
        at = np.array(list(new.values()), np.int64)
        queries = self.queries.take(rows[at])
        found = self.index.search.tied(queries, keys[at], left_out[at], self._asked) if new else ()
        for name, tied in zip(new, found, strict=True):
            self._known[name] = _standing_for(self.index, tied)
        return [self._known[name] for name in names]


def _leading(rows: np.ndarray, width: int) -> np.ndarray:
    return np.ascontiguousarray(rows[:, :width])


def _by_outcome(index: CaseIndex, positions: np.ndarray) -> np.ndarray:
    """Sorted by outcome and then by values. For vast ties, the base is sorted once for all."""

    def ordered(some: np.ndarray) -> np.ndarray:
        prints = fingerprints(index.cases.situations.take(some))
        return some[np.lexsort((prints, index.targets(some)))]

    if "by outcome" not in index.cache:
        if len(positions) * MOST_TIED < len(index):
            return ordered(positions)
        order = ordered(np.arange(len(index)))
        index.cache["by outcome"] = order, np.argsort(order).astype(np.int32)
    order, ranks = index.cache["by outcome"]
    return order[np.sort(ranks[positions])]


def _standing_for(index: CaseIndex, tied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the tied cases, evenly spaced within each outcome, and the share of each."""
    if len(tied) <= MOST_TIED:
        return tied, np.full(len(tied), 1 / len(tied))
    tied = _by_outcome(index, tied)
    targets = index.targets(tied)
    knots, counts = index.outcome_type.pooled(targets, MOST_TIED)
    starts = targets.searchsorted(knots)
    lengths = targets.searchsorted(knots, "right") - starts
    slots = (counts * MOST_TIED / len(tied)).round().astype(np.int64).clip(1, lengths)
    knot = np.repeat(np.arange(len(knots)), slots)
    within = np.arange(len(knot)) - (slots.cumsum() - slots)[knot]
    standing = tied[starts[knot] + (2 * within + 1) * lengths[knot] // (2 * slots[knot])]
    earlier = np.argsort(standing)
    return standing[earlier], (counts / slots / len(tied))[knot[earlier]]
