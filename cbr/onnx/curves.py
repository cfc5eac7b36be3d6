"""Where a query lies on the curves of an additive model, and its scores there.

The engine's own are in kernels/learning/additive.py.
"""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from cbr.kernels.learning.additive import RARE
from cbr.learning.additive.scores import Scores
from cbr.learning.encoding.axes import Basis
from cbr.onnx.graph import Graph, Value
from cbr.onnx.inputs import Coding, Query

# Below every number that a query may have, and the one that stands for a gap below that.
_BELOW = -1e200
_GAP = -1e201


class Placed(NamedTuple):
    """A query's `places` (attributes, 1) and `scores` (scores, 1).

    Both are the engine's to the last bit. A distance to a near case is a small difference, in which
    that bit can decide a tie.
    """

    places: Value
    scores: Value


def _padded(grid: np.ndarray, paired: bool) -> np.ndarray:
    """A table (scores, height, width) with one more slot on each axis, a copy of `RARE`.

    It takes the corner past the last knot, and the levels that a pair has no room for.
    """
    grid = np.concatenate([grid, grid[:, [RARE]]], axis=1)
    return np.concatenate([grid, grid[:, :, [RARE]]], axis=2) if paired else grid


class Tables:
    """The terms of a basis, whose axes lie in those `rows` of the places."""

    def __init__(
        self, g: Graph, coding: Coding, rows: np.ndarray, basis: Basis, table: np.ndarray
    ) -> None:
        self._g = g
        self._scores = len(table.T)
        axes = basis.terms[:, :2].T
        lengths = basis.terms[:, 2:4].T
        paired = axes[1] >= 0
        grids = [x.reshape(len(x), -1) for x in map(_padded, basis.tables(table.T), paired)]
        self._table = np.hstack(grids)
        self._sides = 1 + int(paired.any())
        self._capped = bool((lengths < lengths[0, ~paired][axes])[:, paired].any())

        def by_corner(by_side: Any) -> np.ndarray:
            """(2 sides, terms, 4 corners)."""
            return np.asarray(by_side)[:, :, None].repeat(4, axis=2)

        steps = np.array([[[0, 1, 0, 1]], [[0, 0, 1, 1]]])
        used = by_corner(axes >= 0)
        self._rows = by_corner(rows[axes])
        self._limits = by_corner(1.0 * lengths)
        self._strides = by_corner([np.where(paired, lengths[1] + 1.0, 1.0), paired])
        # A level has no neighbour, so a corner past it has no amount.
        between = used & (self._rows < coding.ordered)
        self._live = (between | (steps == 0)).all(axis=0)
        starts = np.cumsum([0, *(grid.shape[1] for grid in grids[:-1])])
        self._starts = starts[:, None] + (steps * between * self._strides).sum(axis=0)
        # Into [1 − shares, shares, 1, 0].
        count = len(coding.columns)
        self._factors = np.where(used, self._rows + steps * count, 2 * count + steps)

    def _parts(self, places: Value, corners: np.ndarray, sides: int) -> Value:
        """(scores, corners, 1): what each of those adds."""
        g = self._g
        lows = g.Floor(places)
        shares = places - lows
        factors = g.Concat(1.0 - shares, shares, [[1.0], [0.0]], axis=0)
        amounts = factors[self._factors[0, corners]]
        if sides == 1:
            slots = lows[self._rows[0, corners]]
        else:
            amounts = amounts * factors[self._factors[1, corners]]
            slots = lows[self._rows[:, corners]]
            if self._capped:
                slots = g.Min(slots, self._limits[:, corners, None])
            slots = (slots * self._strides[:, corners, None]).sum(0)
        slots = (slots + self._starts[corners, None]).integer()
        # The engine keeps the amounts in single precision.
        amounts = g.Cast(amounts, to=TensorProto.FLOAT).double()
        return g.Gather(self._table, slots, axis=1) * amounts

    def total(self, places: Value) -> Value:
        """(scores, 1), added up in the engine's order."""
        g = self._g
        return g.Gather(g.CumSum(self._parts(places, self._live, self._sides), 1), -1, axis=1)

    def by_term(self, places: Value) -> Value:
        """(scores, terms)."""
        parts = self._parts(places, np.ones_like(self._live), sides=2)
        return parts.reshape(self._scores, -1, 4).sum(2)


class Curves:
    """`rows` has the row of each axis in a query."""

    def __init__(self, g: Graph, coding: Coding, scores: Scores) -> None:
        self._g = g
        self._coding = coding
        self.scores = scores
        self.rows = coding.axis_rows
        self.tables = Tables(g, coding, self.rows, scores.basis, scores.table)
        axes = scores.axes
        width = max(len(axes.knots(axis)) for axis in range(len(self.rows)))
        # A ramp that starts above every number is never entered.
        self._feet = np.full((coding.ordered, max(width, 1)), -_BELOW)
        self._lengths = np.ones(self._feet.shape)
        for axis in np.flatnonzero(axes.ordered).tolist():
            knots = axes.knots(axis)
            self._feet[self.rows[axis], : len(knots)] = np.r_[_BELOW, knots[:-1]]
            self._lengths[self.rows[axis], 1 : len(knots)] = np.diff(knots)
        self._sizes = self.by_row(axes.sizes)[coding.ordered :]

    def by_row(self, of_axes: np.ndarray) -> np.ndarray:
        """(attributes, 1), with 0 for one that the curves lack."""
        found = np.zeros((len(self._coding.columns), 1))
        found[self.rows, 0] = of_axes
        return found

    def along(self, curves: np.ndarray, placed: Placed) -> Value:
        """(numbers, 1): the values of curves that have one at each slot."""
        g = self._g
        # The last entry serves the numbers that have no curve.
        starts = np.full((len(self._coding.columns), 1), float(len(curves)))
        starts[self.rows, 0] = self.scores.basis.starts[: len(self.rows)]
        places = placed.places
        if len(self._sizes):
            places = places[np.arange(self._coding.ordered)]
        lows = g.Floor(places)
        slots = (lows + starts[: self._coding.ordered]).integer()
        rises = np.r_[np.diff(curves), 0.0, 0.0]
        return g.Gather(np.r_[curves, 0.0], slots) + (places - lows) * g.Gather(rises, slots)

    def slots(self, query: Query) -> Value:
        """(categories, 1)."""
        g, codes = self._g, query.codes
        if query.ordinary:
            return codes
        return g.Where((codes < 0.0) | (codes >= self._sizes), float(RARE), codes)

    def placed(self, query: Query) -> Placed:
        g = self._g
        parts = []
        if len(self._feet):
            numbers = query.numbers
            if not query.ordinary:
                numbers = g.Where(g.IsNaN(numbers), _GAP, numbers)
            # How far, from 0 to 1, each has come from one slot to the next. All but one are whole.
            ramps = g.Clip((numbers - self._feet) / self._lengths, 0.0, 1.0)
            parts.append(g.Gather(g.CumSum(ramps, 1), [-1], axis=1))
        if len(self._sizes):
            parts.append(self.slots(query))
        places = g.Concat(*parts, axis=0) if len(parts) > 1 else parts[0]
        return Placed(places, self.tables.total(places))
