"""CoAT over the whole base for classes, in O(n log n) a query, from each anchor's sorted row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels import class_inversions
from cbr.similarity.index import CaseIndex

_BLOCK = 2**16  # keys at a time
_TASK = 256  # anchors for each hand-over to a thread
_WORTH_THREADS = 2**17


class Run(NamedTuple):
    """Anchors of one class, as places in the order by class, and the span of that whole class."""

    column: int
    anchors: slice
    kin: slice


class SortedRows:
    """The base in order of class. Rows are kept if all n² keys fit in memory, else rebuilt."""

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
        self._kept: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, index: CaseIndex) -> "SortedRows":
        if "sorted rows" not in index.cache:
            index.cache["sorted rows"] = cls(index)
        return index.cache["sorted rows"]

    def blocks(self, run: Run, *, keep: bool) -> Iterator[tuple[Table, np.ndarray]]:
        """The run's anchors, a few at a time, with their rows as `anchor_counts` takes them."""
        n = len(self.points)
        keep = keep and 8 * n * n <= resources.memory()
        for part in resources.spans(run.anchors.stop - run.anchors.start, _BLOCK // n):
            part = _shifted(part, run.anchors.start)
            rows = self._kept.get(part.start)
            if rows is None:
                rows = self._sorted(self.points[part], run.kin)
                if keep:
                    self._kept[part.start] = rows
            yield self.points[part], rows

    def _sorted(self, anchors: Table, kin: slice) -> np.ndarray:
        keys = self.measure.keys(anchors, self.points)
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
        for anchors, rows in base.blocks(run, keep=True):
            for part in resources.spans(len(anchors), _BLOCK // len(queries)):
                keys = measure.keys(anchors[part], queries)
                own = run.kin.stop - run.kin.start
                class_inversions.anchor_counts(rows[part], own, keys, counts)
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
        blocks = base.blocks(run, keep=False)
        return sum(class_inversions.row_inversions(rows, own) for _, rows in blocks)

    return sum(resources.run_all(at_anchors, base.runs, threaded=index.measure.compiled))
