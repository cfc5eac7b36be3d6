"""CoAT over the whole base for classes, in O(n log n) a query, from each anchor's sorted row."""

from typing import NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels import class_inversions
from cbr.similarity.index import CaseIndex

_BLOCK = 2**16  # keys at a time
_KEPT_BLOCK = 2**19  # longer, because the fetching ahead stops at the end of a block
_TASK = 256  # anchors for each hand-over to a thread
_WORTH_THREADS = 2**17
_BYTES_PER_PAIR = 10  # a key, and half an entry of a guide


class Run(NamedTuple):
    """Anchors of one class, as places in the order by class, and the span of that whole class."""

    column: int
    anchors: slice
    kin: slice


class Rows(NamedTuple):
    """Each anchor's keys: the `own` of its class sorted, then the rest sorted; and their guides."""

    keys: np.ndarray
    own: int
    guides: list[np.ndarray]

    @classmethod
    def guided(cls, keys: np.ndarray, own: int) -> "Rows":
        guides = []
        for start, stop in ((0, own), (own, keys.shape[1])):
            guides.append(np.empty((len(keys), 2 + (stop - start) // 2), np.int32))
            class_inversions.make_guides(keys, start, stop, guides[-1])
        return cls(keys, own, guides)

    def add_counts(self, part: slice, asked: np.ndarray, out: np.ndarray) -> None:
        """out[0] += Σ A[a] and out[1] += Σ B[a], given those anchors' keys to the queries."""
        keys, own, n = self.keys[part], self.own, self.keys.shape[1]
        class_inversions.count_below(keys, 0, own, self.guides[0][part], asked, True, out[0])
        below = np.zeros(asked.shape[1], np.int64)
        class_inversions.count_below(keys, own, n, self.guides[1][part], asked, False, below)
        out[1] += len(keys) * (n - own) - below


class SortedRows:
    """The base in order of class. Rows are kept if all of them fit in memory, else rebuilt."""

    def __init__(self, index: CaseIndex) -> None:
        targets = index.targets()
        order = np.argsort(targets, kind="stable")
        self.measure, self.points = index.measure, index.points.take(order)
        self.targets = targets[order]
        self.runs: list[Run] = []
        start = 0
        for column, count in enumerate(np.bincount(targets).tolist()):
            kin = slice(start, start + count)
            self.runs += [Run(column, _shifted(part, start), kin) for part in _even(count)]
            start += count
        self._kept: dict[int, Rows] = {}
        self._keeps = _BYTES_PER_PAIR * len(index) ** 2 <= resources.memory()
        self._step = (_KEPT_BLOCK if self._keeps else _BLOCK) // max(1, len(index))

    @classmethod
    def of(cls, index: CaseIndex) -> "SortedRows":
        if "sorted rows" not in index.cache:
            index.cache["sorted rows"] = cls(index)
        return index.cache["sorted rows"]

    def blocks(self, run: Run) -> list[slice]:
        """The run's anchors, a few at a time."""
        parts = resources.spans(run.anchors.stop - run.anchors.start, self._step)
        return [_shifted(part, run.anchors.start) for part in parts]

    def rows(self, anchors: slice, kin: slice) -> Rows:
        rows = self._kept.get(anchors.start)
        if rows is None:
            rows = Rows.guided(self.sorted(anchors, kin), kin.stop - kin.start)
            if self._keeps:
                self._kept[anchors.start] = rows
        return rows

    def sorted(self, anchors: slice, kin: slice) -> np.ndarray:
        keys = self.measure.keys(self.points[anchors], self.points)
        own = kin.stop - kin.start
        if kin.start:
            keys[:, : kin.stop] = np.roll(keys[:, : kin.stop], own, axis=1)
        keys[:, :own].sort()
        keys[:, own:].sort()
        return keys


def _even(count: int) -> list[slice]:
    return resources.spans(count, -(-count // max(1, -(-count // _TASK))))


def _shifted(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def energies(index: CaseIndex, queries: Table) -> np.ndarray:
    """(queries, classes), exactly."""
    base, measure = SortedRows.of(index), index.measure
    out = np.zeros((len(queries), len(index.classes.labels)), np.int64)
    threaded = measure.compiled and len(index) * len(queries) >= _WORTH_THREADS

    def as_anchor(block: slice) -> None:
        keys = measure.keys(queries[block], base.points)
        packed = keys.view(np.int64)
        packed |= base.targets
        keys.sort()
        class_inversions.query_counts(packed, index.own_keys(queries[block]), out[block])

    def at_anchors(run: Run) -> np.ndarray:
        counts = np.zeros((2, len(queries)), np.int64)
        for block in base.blocks(run):
            anchors, rows = base.points[block], base.rows(block, run.kin)
            for part in resources.spans(len(anchors), _BLOCK // len(queries)):
                rows.add_counts(part, measure.keys(anchors[part], queries), counts)
        return counts

    blocks = resources.spans(len(queries), _BLOCK // len(index))
    resources.run_all(as_anchor, blocks, threaded=threaded)
    found = resources.run_all(at_anchors, base.runs, threaded=threaded)
    for run, (low, high) in zip(base.runs, found, strict=True):
        out[:, run.column] += high - low
    return out + np.sum(found, axis=0)[0, :, None]


def total_energy(index: CaseIndex) -> int:
    base = SortedRows.of(index)

    def at_anchors(run: Run) -> int:
        own = run.kin.stop - run.kin.start
        rows = (base.sorted(block, run.kin) for block in base.blocks(run))
        return sum(class_inversions.row_inversions(keys, own) for keys in rows)

    return sum(resources.run_all(at_anchors, base.runs, threaded=index.measure.compiled))
