"""Shortlists for a distance that is a sum of squares, plus a costly rest that is never negative."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.search.best import keep_best
from cbr.search.base import Found, LeftOut, Measure, Search, unfilled
from cbr.search.products import Distances, Matrix, Products
from cbr.search.pruned import SCORED, SPARE
from cbr.search.scan import CONSECUTIVE, Scan

# Fewer are scanned in the time that the extra steps take.
FEWEST_PAIRS = 2**14
_HELD = 2**22  # products at a time: 16 MB
# A listed case costs about as much as this many scanned ones, since a scan has an inverted index.
DEARER = 5
# Lists differ in length, so they are scored in pieces this long, and little padding is scored.
_PIECE = 32
# The lists of a block are scored in full at the length of the longest, so that has a limit.
_MOST_RANKED = 512
_ROUNDING = 2.0**-38  # of a key: see kernels/rounding.py


class Split(Measure, Protocol):
    """A key is its `rest_keys`, less the squared distance in all the columns after a row's own."""

    def rest_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        """As `grouped_keys`, from the rows' own columns alone. None is above 0."""


class _Products(NamedTuple):
    """Queries as 32-bit rows, and their (queries, cases) scores: see `Distances`."""

    asked: np.ndarray
    scores: np.ndarray


def _padded(rows: np.ndarray, positions: np.ndarray, count: int, step: int) -> np.ndarray:
    """The positions of each of the rising `rows` as a list, filled with −1 to whole steps."""
    lengths = np.bincount(rows, minlength=count)
    lists = np.full((count, max(1, -(-lengths.max() // step)) * step), -1)
    lists[np.arange(lists.shape[1]) < lengths[:, None]] = positions
    return lists


class Capped(Products):
    """The cases that are nearest by the squares are scored in full. The k-th of their keys then
    rules out each case that is further than that by the squares alone.
    """

    measure: Split

    def _space(self) -> Distances:
        columns = np.arange(len(self.points.attributes), len(self.points.array))
        return Distances(columns, np.ones(len(columns)), self.points)

    def _pays(self, queries: int) -> bool:
        return queries * len(self.points) >= FEWEST_PAIRS and super()._pays(queries)

    def _blocks(self, count: int, k: int) -> tuple[list[slice], bool]:
        step = min(_HELD // len(self.points), SCORED // ((k + SPARE) * len(self.points.array)))
        return resources.spans(count, min(256, step)), self.measure.compiled

    def _route(self, queries: Table) -> np.ndarray:
        """Queries that point the same way list the same cases, which then stay in the cache."""
        return np.argsort(queries.data[self._matrix.space.columns].argmax(axis=0))

    def _products(self, queries: Table) -> _Products:
        asked = np.ascontiguousarray(self._matrix.space.queries(queries), np.float32)
        parts = [each.scored(asked @ each.rows.T, slice(None)) for each in self._parts()]
        scores = parts[0] if len(parts) == 1 else np.hstack(parts)
        if self.filter is not None:
            scores -= np.where(self.filter.mask, 0, np.float32(np.inf))
        return _Products(asked, scores)

    def _floors(self, asked: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """(queries, m): what a case scores at least, if its squared distance is at most that."""
        space = self._matrix.space
        own = np.einsum("ij,ij->i", asked, asked, dtype=np.float64)
        return space.floors(asked, (own - space.scales[0] ** 2 * squares.T) / 2).T

    def _rest_keys(self, queries: Table, lists: np.ndarray) -> np.ndarray:
        points = self.points
        own = points.like(points.array[: len(points.attributes)], points.gaps)
        pieces = lists.reshape(-1, _PIECE)
        keys = np.zeros(pieces.shape)
        used = np.flatnonzero(pieces[:, 0] >= 0)
        for part in resources.spans(len(used), SCORED // (_PIECE * len(own.array))):
            some = used[part]
            owners = queries.take(some * _PIECE // lists.shape[1])
            listed = own.take(points.start + pieces[some].clip(min=0).ravel())
            keys[some] = self.measure.rest_keys(owners, listed, (len(some), 1, _PIECE))[:, 0]
        return keys.reshape(lists.shape)

    def _reaching(
        self, queries: Table, products: _Products, bars: np.ndarray, left_out: LeftOut
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lists of the cases whose key may reach each query's bar, rising and then −1; and a mask
        of the queries that are quicker to scan, whose lists are empty.
        """
        asked, scores = products
        floors = self._floors(asked, -bars[:, None]).astype(np.float32)
        reaching = scores >= floors
        crowded = np.array(list(map(np.count_nonzero, reaching))) > len(self.points) // DEARER
        crowded |= ~np.isfinite(floors[:, 0])
        reaching[crowded] = False
        rows, positions = np.divmod(np.flatnonzero(reaching), len(self.points))
        seen = np.broadcast_to(~left_out[rows].hides(positions[:, None])[:, 0], rows.shape)
        lists = _padded(rows[seen], positions[seen], len(bars), _PIECE)
        # A key is rounded, so a rest that is just below the bar may still reach it.
        room = self._rest_keys(queries, lists) - (1 + _ROUNDING) * bars[:, None]
        near = np.take_along_axis(scores, lists, axis=1) >= self._floors(asked, room)
        near &= lists >= 0
        crowded |= near.sum(axis=1) > _MOST_RANKED
        near[crowded] = False
        return _padded(np.nonzero(near)[0], lists[near], len(bars), 1), crowded

    def _settled(self, queries: Table, k: int, left_out: LeftOut) -> tuple[Found, np.ndarray]:
        with np.errstate(all="ignore"):
            products = self._products(queries)
            lists, scores = unfilled(len(queries), k + SPARE)
            keep_best(products.scores, 0, CONSECUTIVE, left_out.arrays, scores, lists)
            lists[scores == -np.inf] = -1
            _, keys = self._ranked(queries, lists, k)
            lists, crowded = self._reaching(queries, products, keys[:, -1], left_out)
        return self._ranked(queries, lists, k), np.flatnonzero(crowded)

    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        hidden = LeftOut.of(left_out)
        if not self._pays(len(queries)):
            yield from self.fallback.tied(queries, keys, hidden)
            return
        for rows in self._blocks(len(queries), k)[0]:
            block = queries[rows]
            with np.errstate(all="ignore"):
                products = self._products(block)
                lists, crowded = self._reaching(block, products, keys[rows], hidden[rows])
            positions, best = self._ranked(block, lists, lists.shape[1])
            rest = rows.start + np.flatnonzero(crowded)
            scanned = self.fallback.tied(queries.take(rest), keys[rest], hidden[rest])
            equal = best == keys[rows, None]
            for row, is_crowded in enumerate(crowded):
                yield next(scanned) if is_crowded else positions[row, equal[row]]

    def successor(
        self, measure: Measure, points: Table, sources: np.ndarray | None = None
    ) -> Search:
        if measure is not self.measure or sources is not None:
            return measure.search(points)
        return Capped(Scan(measure, points), Matrix(self._matrix))
