"""A k-d tree of one snapshot, and how later snapshots keep using it."""

import math
from typing import Self

import attrs
import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.cases.query.filters import NO_FILTER, Filter
from cbr.kernels.lanes import LANES
from cbr.kernels.search.tree_building import (
    FARTHEST_VALUE,
    LEAF,
    fill,
    grow,
    narrow_rows,
    split_node,
    tail_of,
)
from cbr.kernels.search.tree_search import LINES, OTHERS, SHRINK, SQUARES, shortlist
from cbr.search.base import LeftOut
from cbr.search.bounds import Bound, Rise

_SAMPLE = 1024
_MOST_RANGES = 32
_NO_RANGES = np.zeros((0, 4), np.float32)


def _frame(points: Table, columns: np.ndarray) -> np.ndarray:
    """(columns, 4): a centre, a unit, whether there are gaps, and the usual range in that unit."""
    frame = np.zeros((len(columns), 4))
    for j, column in enumerate(columns):
        sample = points.data[column, :: len(points) // _SAMPLE | 1]
        sample = np.sort(sample[~np.isnan(sample)])
        centre, span, extent = 0.0, 1.0, 1.0
        if len(sample):
            centre = sample[len(sample) // 2]
            typical = np.abs(sample - centre)[sample != centre]
            span = float(np.median(typical).clip(1e-200, 1e200)) if len(typical) else 1.0
            extent = max(1.0, (sample[-1] - sample[0]) / span)
        gaps = points.gaps and np.isnan(points.data[column]).any()
        frame[j] = centre, 1 / span, gaps, extent
    return frame


def _worth(bound: Bound, columns: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """(columns, 3): the slope, the cap and whether it is a category, to choose splits by.

    A split of a category's codes helps only the queries whose code is among them, so each is worth
    less than the one before.
    """
    worth = np.zeros((len(columns), 3), np.float32)
    for rise in bound.rises:
        if rise.below or rise.above:
            j = int(np.searchsorted(columns, rise.column))
            cap = min(math.sqrt(rise.cap) if rise.square else rise.cap, 1e15)
            slope = (rise.below + rise.above) / 2 / frame[j, 1]
            if rise.dead:
                slope = min(slope, cap / (rise.dead * frame[j, 1]))
            category = slope == math.inf
            worth[j, :2] += min(3 * cap / frame[j, 3] if category else slope, 1e15), cap
            worth[j, 2] = category
    return worth


def _run_of(rise: Rise, gaps: bool) -> int:
    plain = rise.below == rise.above < math.inf == rise.cap and not (rise.dead or gaps)
    run = SQUARES if plain and rise.square else LINES if plain and not rise.rooted else OTHERS
    return run + 3 * (not rise.rooted)


def _rows(points: Table, columns: np.ndarray, frame: np.ndarray) -> np.ndarray:
    rows = np.empty((len(points), len(columns)), np.float32)
    narrow_rows(points.array, points.start, columns, frame, rows)
    return rows


def _grown(rows: np.ndarray, order: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, int]:
    """What `grow` gives, with a task for each child of the root."""
    root = np.zeros((1, LANES, 3), np.int32)
    runs = root[0, : split_node(rows, order, 0, len(order), worth, root[0])]
    runs[:, 2] = -1
    inner = [run for run in runs if run[1] > LEAF]

    def subtree(run: np.ndarray) -> tuple[np.ndarray, int]:
        return grow(rows, order[run[0] : run[0] + run[1]], worth)

    grown, nodes = resources.run_all(subtree, inner, label="Indexing"), 1
    for run, (children, _) in zip(inner, grown, strict=True):
        children[:, :, 0] += run[0]
        children[:, :, 2] += nodes * (children[:, :, 2] > 0)
        run[2], nodes = nodes, nodes + len(children)
    depth = 1 + max((depth for _, depth in grown), default=0)
    return np.concatenate([root, *(children for children, _ in grown)]), depth


@attrs.frozen(eq=False, kw_only=True)
class Tree:
    """The arrays of `kernels.tree_building`, over some `columns` of the points.

    `order` gives each slot's position in this snapshot, or −1 for a case that is gone. The cases
    that it lacks are the `strays`, and all from `known` on. `codes` holds the distinct
    values of the columns that have a gauge.
    """

    columns: np.ndarray
    frame: np.ndarray
    values: np.ndarray
    order: np.ndarray
    children: np.ndarray
    boxes: np.ndarray
    codes: dict[int, np.ndarray]
    depth: int
    known: int
    strays: np.ndarray = attrs.field(factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, points: Table, bound: Bound) -> Self:
        """O(n log n). It takes about half the points' memory, and as much again while it grows."""
        columns = np.array(bound.columns)
        size, frame = len(points), _frame(points, columns)
        rows, order = _rows(points, columns, frame), np.arange(size, dtype=np.int32)
        children, depth = _grown(rows, order, _worth(bound, columns, frame))
        values = np.zeros(rows.size + LANES, np.float32)  # the last leaf is read in whole lanes too
        boxes = np.empty((len(children), len(columns), 2 * LANES), np.float32)
        fill(rows, order, children, values, boxes)
        arrays = {"values": values, "order": order, "children": children, "boxes": boxes}
        codes = {column: np.unique(points.data[column]) for column, _ in bound.gauges}
        return cls(columns=columns, frame=frame, codes=codes, depth=depth, known=size, **arrays)

    def route(self, queries: Table, bound: Bound) -> np.ndarray:
        """An order of the queries in which each finds much of what it reads in the cache."""
        order = np.arange(len(queries), dtype=np.int32)
        rows = _rows(queries, self.columns, self.frame)
        grow(rows, order, _worth(bound, self.columns, self.frame))
        return order.astype(np.int64)

    def moved(self, sources: np.ndarray) -> Self | None:
        """For cases that were at `sources`, or are new at −1. None if too little of it is left."""
        held = np.flatnonzero((sources >= 0) & (sources < self.known))
        if 2 * len(held) < len(self.order):
            return None
        places = np.full(self.known + 1, -1, np.int32)
        places[sources[held]] = held
        order, lacking = places[self.order], np.ones(len(sources) + 1, bool)
        lacking[order] = False
        strays = np.flatnonzero(lacking[:-1])
        return attrs.evolve(self, order=order, known=len(sources), strays=strays)


class Whole:
    """A tree, and the cases of a snapshot that it lacks as a tail which every query reads."""

    def __init__(self, tree: Tree, points: Table) -> None:
        self.tree, self._points, self.frame = tree, points, tree.frame
        lacking = np.concatenate((tree.strays, np.arange(tree.known, len(points))))
        values, order, gaps = tail_of(points.array, points.start, lacking, tree.columns, tree.frame)
        if any(gaps.tolist()):
            self.frame = tree.frame.copy()
            self.frame[gaps, 2] = True
        self._tail = values, order
        self._arrays = self.frame, tree.values, tree.order, tree.children, tree.boxes, tree.depth
        self._codes = {j: np.union1d(x, points.data[j, lacking]) for j, x in tree.codes.items()}
        self._places = {column: j for j, column in enumerate(tree.columns.tolist())}

    def terms(self, bound: Bound) -> np.ndarray:
        """A bound, as the kernel takes it."""
        rows, gaps = [], self.frame[:, 2].tolist()
        for rise in bound.rises:
            place = self._places.get(rise.column, -1) if rise.below or rise.above else -1
            rows.append((*rise, place, _run_of(rise, gaps[place])))
        return np.array(sorted(rows, key=lambda row: row[-1]), np.float64)

    def _ranges(self, filter: Filter) -> np.ndarray:
        """What a filter asks of the tree's own columns, narrowed as their values were."""
        rows, most = [], FARTHEST_VALUE
        for table, column, (edges, _) in filter.conditions:
            if table is self._points and column in self._places:
                j = self._places[column]
                centre, unit = self.frame[j, :2].tolist()
                ends = (edges if len(edges) <= 2 * _MOST_RANGES else edges[[0, -1]]).tolist()
                ends = [min(max((end - centre) * unit, -most), most) for end in ends]
                for i in range(0, len(ends), 2):
                    rows.append((j, ends[i], ends[i + 1], i + 2 == len(ends)))
        return np.array(rows, np.float32) if rows else _NO_RANGES

    def shortlist(
        self,
        queries: Table,
        terms: np.ndarray,
        bound: Bound,
        filter: Filter | None,
        left_out: LeftOut,
        k: int,
        lists: np.ndarray,
        bars: np.ndarray,
    ) -> int:
        """See `kernels.tree_search.shortlist`."""
        tests = (NO_FILTER, _NO_RANGES) if filter is None else (filter.arrays, self._ranges(filter))
        margins = bound.error[0] ** 4 + 8 * SHRINK, 4 * bound.error[1]
        patience = len(self._points) // 256 + 64 * (k + 8)
        factors = np.zeros((len(bars), len(bound.gauges)))
        for place, gauge in enumerate(bound.gauges):
            if gauge.column in self._codes:
                factors[:, place] = gauge.factors(queries, self._codes[gauge.column])
        sides = queries.array, queries.start, factors, terms, self._arrays, self._tail
        return shortlist(*sides, *tests, left_out.arrays, k, margins, patience, lists, bars)
