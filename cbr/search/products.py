"""Shortlists for dense vectors, from 32-bit matrix products."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.search.best import keep_best
from cbr.kernels.search.quantised import byte_products, quantise
from cbr.search.base import Found, LeftOut, Measure, Search, unfilled
from cbr.search.pruned import SPARE, Pruned
from cbr.search.scan import CONSECUTIVE, Scan

_LEAST_WIDTH = 16
_FIRST_SCANS = 2  # queries that scan before the rows are made, which costs about as much
FIRST_PRODUCTS = 8
_BLOCK = 2**19  # products at a time
_QUERIES = 1024
# Between these lengths, products of 32-bit floats neither overflow nor lose digits.
_SHORTEST, _LONGEST = 1e-12, 1e12


class _Rows(NamedTuple):
    """Cases from `start` on. A key never falls as `rows @ query × scales − offsets` rises."""

    start: int
    rows: np.ndarray
    scales: np.ndarray | None
    offsets: np.ndarray | None

    def scored(self, products: np.ndarray, part: slice | np.ndarray) -> np.ndarray:
        """In place, from the products with some of the rows. It never reverses two products."""
        if self.scales is not None:
            products *= self.scales[part]
        if self.offsets is not None:
            products -= self.offsets[part]
        return products


class _Bytes:
    """Rows at a byte for each number. A lone query waits on memory, and these take a quarter."""

    def __init__(self, rows: np.ndarray) -> None:
        self.codes = np.empty(rows.shape, np.int8)
        self.steps, self.errors = np.empty((2, len(rows)), np.float32)
        quantise(rows, self.codes, self.steps, self.errors)

    def products(self, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each 32-bit product can be."""
        middles = np.empty(len(self.codes), np.float32)
        byte_products(self.codes, self.steps, query, middles)
        errors = self.errors * np.float32(_lengths(query[None])[0]) + np.float32(_SHORTEST**2)
        return middles - errors, middles + errors


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))


class _Cosines:
    """For a measure with `vectors`. Those of 32 bits are not copied."""

    def __init__(self, measure: Measure, width: int) -> None:
        self.measure, self.error = measure, (width + 8) * 2.0**-24

    def cases(self, points: Table, start: int) -> _Rows | None:
        rows = self.measure.vectors(points)
        if rows is None:
            return None
        lengths = _lengths(rows)
        if ((lengths > _LONGEST) | ((lengths > 0) & (lengths < _SHORTEST))).any():
            return None
        scales = (1 / np.where(lengths > 0, lengths, 1.0)).astype(np.float32)
        return _Rows(start, rows.astype(np.float32, copy=False), scales, None)

    def queries(self, points: Table) -> np.ndarray:
        rows = self.measure.vectors(points)
        assert rows is not None
        return rows / _lengths(rows)[:, None]

    def floors(self, asked: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For the k-th scores: what a case must score to have a chance. NaN if that is unknown."""
        # Keys tie from a right angle on.
        return np.where(scores > 2 * self.error, scores - 2 * self.error, np.nan)


class Distances:
    """For a sum of squares. With x and y scaled and centred, a score is (|x|² − |x − y|²) / 2."""

    def __init__(self, columns: np.ndarray, scales: np.ndarray, points: Table) -> None:
        sample = points.take(np.arange(0, len(points), len(points) // 256 | 1))
        self.columns, self.error = columns, (len(columns) + 8) * 2.0**-24
        self.centres, self.scales = np.median(sample.data[columns], axis=1), np.sqrt(scales)
        self.scales /= max(float(np.median(_lengths(self.queries(sample)))), 1e-100)

    def cases(self, points: Table, start: int) -> _Rows | None:
        rows = np.empty((len(points), len(self.columns)), np.float32)
        for part in resources.spans(len(points), 256):
            rows[part] = self.queries(points[part])
        lengths = _lengths(rows)
        if not (lengths < _LONGEST).all():
            return None
        return _Rows(start, rows, None, (lengths**2 / 2).astype(np.float32))

    def queries(self, points: Table) -> np.ndarray:
        return (points.data[self.columns].T - self.centres) * self.scales

    def floors(self, asked: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A score is off by at most error × (|x| + |y|)², and |y| ≤ |x| + |x − y|."""
        lengths = _lengths(asked)
        slack = 4 * self.error * (2 * lengths + np.sqrt(np.abs(lengths**2 - 2 * scores))) ** 2
        return np.where(lengths < _LONGEST, scores - slack - _SHORTEST**2, np.nan)


class Matrix:
    """The rows of one snapshot, made at need: an earlier snapshot's, and those of later cases."""

    def __init__(self, earlier: "Matrix | None" = None) -> None:
        self.space: Any = earlier and earlier.space
        self.head: _Rows | None = earlier.head if earlier else None
        self.bytes: _Bytes | None = earlier.bytes if earlier else None
        self.calls: int = earlier.calls if earlier else 0
        self._parts: list[_Rows] | None = None
        self._lock = resources.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Matrix, ()

    def parts(self, space: Callable[[], object], points: Table) -> list[_Rows]:
        """None at all if the measure or the values do not suit."""
        if self._parts is not None:
            return self._parts
        with self._lock, np.errstate(all="ignore"):
            if self._parts is None:
                known = len(self.head.rows) if self.head else 0
                if len(points) - known > len(points) // 64:
                    self.space, known = space(), len(points)
                    self.head = self.space and self.space.cases(points, 0)
                    self.bytes = None
                parts = [self.head]
                if known < len(points):
                    parts.append(self.space.cases(points[known:], known))
                self._parts = [] if None in parts else list(filter(None, parts))
            return self._parts

    def bytes_of_head(self) -> _Bytes | None:
        """Once lone queries have cost about as much as making them."""
        if self.bytes is None and self.head and self.calls > FIRST_PRODUCTS:
            self.bytes = _Bytes(self.head.rows)
        return self.bytes


class Products(Pruned):
    """For cosines, and for Euclidean distances in many dimensions. BLAS brings its own threads."""

    def __init__(self, fallback: Search, matrix: Matrix | None = None) -> None:
        super().__init__(fallback)
        self._matrix = matrix or Matrix()

    def _space(self) -> _Cosines | Distances | None:
        first = self.measure.vectors(self.points[:1])
        if first is not None:
            return _Cosines(self.measure, first.shape[1])
        squares = self.measure.squares()
        if squares is None or len(squares[0]) < _LEAST_WIDTH or self.points.gaps:
            return None
        return Distances(*squares, self.points)

    def _parts(self) -> list[_Rows]:
        return self._matrix.parts(self._space, self.points)

    def _pays(self, queries: int) -> bool:
        self._matrix.calls += 1
        ripe = self._matrix.calls + queries > _FIRST_SCANS + 1
        return ripe and bool(self._parts())

    def _blocks(self, count: int, k: int) -> tuple[list[slice], bool]:
        return resources.spans(count, _QUERIES), False

    def _keep(
        self, scores: np.ndarray, at: slice | np.ndarray, left_out: LeftOut, found: Found
    ) -> None:
        """Merge the scores of the cases at some positions into the best so far."""
        if self.filter is not None:
            scores -= np.where(self.filter.mask[at], 0, np.float32(np.inf))
        where = (at.start, CONSECUTIVE) if isinstance(at, slice) else (0, at)
        keep_best(scores, *where, left_out.arrays, found[1], found[0])

    def _leading(self, asked: np.ndarray, count: int, left_out: LeftOut) -> Found:
        """The positions and the scores of each query's best cases by score."""
        found, parts = unfilled(len(asked), count), self._parts()
        if len(asked) == 1 and (coarse := self._matrix.bytes_of_head()):
            head, sure, whole = parts[0], unfilled(1, count), slice(0, len(coarse.codes))
            least, most = (head.scored(each, whole) for each in coarse.products(asked[0]))
            self._keep(least[None], whole, left_out, sure)
            chosen = np.flatnonzero(most >= sure[1][0, -1])
            if len(chosen) < len(most) // 4:
                self._keep(
                    head.scored(asked @ head.rows[chosen].T, chosen), chosen, left_out, found
                )
                parts = parts[1:]
        for each in parts:
            for part in resources.spans(len(each.rows), _BLOCK // len(asked)):
                at = slice(each.start + part.start, each.start + part.stop)
                self._keep(each.scored(asked @ each.rows[part].T, part), at, left_out, found)
        return found

    def _settled(self, queries: Table, k: int, left_out: LeftOut) -> tuple[Found, np.ndarray]:
        space = self._matrix.space
        with np.errstate(all="ignore"):
            asked = np.ascontiguousarray(space.queries(queries), np.float32)
            lists, scores = self._leading(asked, k + SPARE, left_out)
            contending = scores >= space.floors(asked, scores[:, k - 1])[:, None]
        lists[~contending] = -1
        width = max(1, np.count_nonzero(contending.any(axis=0)))
        found = [
            self._ranked(queries[rows], lists[rows, :width].copy(), k)
            for rows in super()._blocks(len(queries), k)[0]
        ]
        positions, keys = (np.vstack(side) for side in zip(*found, strict=True))
        return (positions, keys), np.flatnonzero(contending[:, -1] | ~contending[:, 0])

    def successor(
        self, measure: Measure, points: Table, sources: np.ndarray | None = None
    ) -> Search:
        same, matrix = measure is self.measure and sources is None, self._matrix
        return Products(Scan(measure, points), Matrix(matrix if same else None))
