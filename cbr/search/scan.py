"""Scoring every case, in blocks that stay in cache, on the thread pool."""

from collections.abc import Iterator

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.search.best import keep_best
from cbr.search.base import NOTHING, Found, LeftOut, Search, unfilled

_BLOCK = 2**16  # keys at a time: half a megabyte
_TASK = 2**19  # pairs that are worth a hand-over to a thread
_LONG_LIST = 256  # past this k, sorting beats insertion
_PENALTIES = np.array([-np.inf, 0.0])  # for failing a filter, and for passing it
CONSECUTIVE = np.zeros(0, np.int64)


def best_of(keys: np.ndarray, k: int, positions: np.ndarray | None = None) -> Found:
    """Each row's k greatest keys, of equal ones the earlier, and their columns or `positions`."""
    if k > _LONG_LIST:
        columns = np.ascontiguousarray(np.argsort(-keys, axis=1, kind="stable")[:, :k])
        best = np.take_along_axis(keys, columns, axis=1)
    else:
        columns, best = unfilled(len(keys), k)
        if k:
            keep_best(keys, 0, CONSECUTIVE, NOTHING.arrays, best, columns)
    if positions is None:
        return columns, best
    return np.where(best > -np.inf, np.take_along_axis(positions, columns, axis=1), 0), best


class Scan(Search):
    """Serves any measure. It never holds all the keys, nor scores a case that fails the filter
    unless that is cheaper than skipping it.
    """

    def _blocks(self, queries: Table, share: slice) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """The keys with a share of the cases: each block's start, its positions if they do not
        follow on from there, and its keys.
        """
        filter, step = self.filter, _BLOCK // len(queries)
        if filter is not None and not (self.measure.compiled and filter.share > 0.25):
            chosen = share.start + np.flatnonzero(filter.mask[share])
            for part in resources.spans(len(chosen), step):
                yield 0, chosen[part], self.measure.keys(queries, self.points.take(chosen[part]))
            return
        for start in range(share.start, share.stop, step):
            part = slice(start, min(start + step, share.stop))
            keys = self.measure.keys(queries, self.points[part])
            if filter is not None:
                keys += _PENALTIES.take(filter.mask[part].view(np.uint8))
            yield start, CONSECUTIVE, keys

    def _rows(self, queries: Table, left_out: LeftOut) -> np.ndarray:
        """(queries, cases): every key, with −inf for a case that is not to be seen."""
        rows = np.full((len(queries), len(self.points)), -np.inf)
        for start, chosen, keys in self._blocks(queries, slice(0, len(self.points))):
            rows[:, chosen if len(chosen) else slice(start, start + keys.shape[1])] = keys
        if left_out is not NOTHING:
            np.copyto(rows, -np.inf, where=left_out.hides(np.arange(len(self.points))))
        return rows

    def _best(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        count, size = len(queries), len(self.points)
        if k <= _LONG_LIST and count * size <= _BLOCK:
            chosen = CONSECUTIVE if self.filter is None else self.filter.positions
            points = self.points if self.filter is None else self.points.take(chosen)
            positions, best = unfilled(count, k)
            if self.filter is None or len(chosen):
                keep_best(
                    self.measure.keys(queries, points), 0, chosen, left_out.arrays, best, positions
                )
            return positions, best

        def scan(task: tuple[slice, slice]) -> Found:
            block, hidden = queries[task[0]], left_out[task[0]]
            if k > _LONG_LIST:
                return best_of(self._rows(block, hidden), k, np.arange(size)[None])
            positions, best = unfilled(len(block), k)
            for start, chosen, keys in self._blocks(block, task[1]):
                keep_best(keys, start, chosen, hidden.arrays, best, positions)
            return positions, best

        step = _TASK // size if k > _LONG_LIST else max(32, min(256, _TASK // size))
        blocks = resources.spans(count, step)
        # Too few queries to fill the threads: share out the cases instead.
        pieces = min(resources.threads() // len(blocks), count * size // _TASK)
        shares = resources.spans(size, size if k > _LONG_LIST else -(-size // max(1, pieces)))
        tasks = [(block, share) for share in shares for block in blocks]
        found = resources.run_all(scan, tasks, threaded=self.measure.compiled, label="Scanning")
        if len(found) == 1:
            return found[0]
        by_share = [found[rows] for rows in resources.spans(len(found), len(blocks))]
        positions, best = (
            np.hstack([np.vstack([pair[side] for pair in share]) for share in by_share])
            for side in (0, 1)
        )
        return (positions, best) if len(shares) == 1 else best_of(best, k, positions)

    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        for rows in resources.spans(len(queries), min(256, _TASK // max(1, len(self.points)))):
            scored = self._rows(queries[rows], LeftOut.of(left_out)[rows])
            yield from map(np.flatnonzero, (scored == keys[rows, None]) & (scored > -np.inf))
