"""CoAT over the whole base for classes, in about O(n) a query, from each anchor's sorted row."""

from typing import NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.energy import sorted_inversions as kernels
from cbr.similarity.index import CaseIndex

_BLOCK = 2**16  # keys at a time
_KEPT_BLOCK = 2**19  # longer, because the fetching ahead stops at the end of a block
_TASK = 256  # anchors for each hand-over to a thread
_WORTH_THREADS = 2**17
_BYTES_PER_PAIR = 10  # a key, and an entry of a guide


class Run(NamedTuple):
    """Anchors of one class, as places in the order by class, and the span of that whole class."""

    column: int
    anchors: slice
    kin: slice


class Rows(NamedTuple):
    """Some anchors' sorted rows, and what guides a search in them: see `kernels.make_guides`."""

    entries: np.ndarray
    ranges: np.ndarray
    guides: np.ndarray
    stretches: np.ndarray

    @classmethod
    def guided(cls, entries: np.ndarray) -> "Rows":
        count, n = len(entries), entries.shape[1] - kernels.WINDOW
        guides = np.empty((count, n + 1), np.uint16 if n < 2**16 else np.uint32)
        stretches = np.empty((count, n // kernels.STRETCH + 1), np.int64)
        rows = cls(entries, np.empty((count, 2)), guides, stretches)
        kernels.make_guides(*rows)
        return rows

    def add_counts(self, part: slice, asked: np.ndarray, out: np.ndarray) -> None:
        """As `kernels.count_below`, given those anchors' keys to the queries."""
        kernels.count_below(*(array[part] for array in self), asked, out)


def sorted_entries(keys: np.ndarray, kin: slice) -> np.ndarray:
    """From the keys of anchors whose class is the cases `kin`."""
    entries = np.empty((len(keys), keys.shape[1] + kernels.WINDOW), np.int64)
    kernels.make_entries(keys, kin.start, kin.stop, entries)
    entries.sort()
    return entries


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
            rows = Rows.guided(self.sorted(anchors, kin))
            if self._keeps:
                self._kept[anchors.start] = rows
        return rows

    def sorted(self, anchors: slice, kin: slice) -> np.ndarray:
        return sorted_entries(self.measure.keys(self.points[anchors], self.points), kin)


def _even(count: int) -> list[slice]:
    return resources.spans(count, -(-count // max(1, -(-count // _TASK))))


def _shifted(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)


def query_counts(
    keys: np.ndarray, own_keys: np.ndarray, targets: np.ndarray, out: np.ndarray
) -> None:
    """out (queries, classes) += T, from keys to cases in order of class, which are overwritten."""
    bounds = np.searchsorted(targets, np.arange(out.shape[1] + 1))
    kernels.count_at_query(keys, own_keys, bounds, out)
    if (crowded := kernels.count_in_buckets(keys, bounds, out)).any():
        keys = keys if crowded.all() else keys[crowded]
        packed, counts = keys.view(np.int64), out[crowded]
        packed |= targets
        keys.sort()
        kernels.count_in_sorted(packed, counts)
        out[crowded] = counts


def energies(index: CaseIndex, queries: Table) -> np.ndarray:
    """(queries, classes), exactly."""
    base, measure = SortedRows.of(index), index.measure
    out = np.zeros((len(queries), index.outcome_type.group_count), np.int64)
    threaded = measure.compiled and len(index) * len(queries) >= _WORTH_THREADS

    def as_anchor(block: slice) -> None:
        keys = measure.keys(queries[block], base.points)
        query_counts(keys, index.own_keys(queries[block]), base.targets, out[block])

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
    for run, (_, passed) in zip(base.runs, found, strict=True):
        others = len(index) - (run.kin.stop - run.kin.start)
        # This is B − A, since what was passed is A and the other classes' cases not in B.
        out[:, run.column] += (run.anchors.stop - run.anchors.start) * others - passed
    return out + np.sum(found, axis=0)[0, :, None]


def total_energy(index: CaseIndex) -> int:
    base = SortedRows.of(index)

    def at_anchors(run: Run) -> int:
        rows = (base.sorted(block, run.kin) for block in base.blocks(run))
        return sum(map(kernels.row_inversions, rows))

    return sum(resources.run_all(at_anchors, base.runs, threaded=index.measure.compiled))
