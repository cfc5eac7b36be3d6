"""Ways to score the distinct values of a column against each other."""

import abc
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cbr import resources
from cbr.cases.values import is_number
from cbr.cases.vectors import Growing, rows_at
from cbr.errors import InputError
from cbr.kernels.similarity.values import EMPTY, recall, remember
from cbr.progress import track
from cbr.similarity.plugged import compared, embedded

_LEAST_CAPACITY = 2**10
_COSTLY_BATCH = 512


def cache_bytes() -> int:
    """The most that one cache of one attribute may hold."""
    return resources.memory() // 8


class Scorer(abc.ABC):
    """Numbers the values that it is given from 0, by slot.

    One thread adds at a time, while others may be scoring earlier slots.
    """

    # Whether `scores` leaves the GIL for most of its time.
    compiled = True

    @abc.abstractmethod
    def add(self, values: Sequence[Any]) -> None:
        """Give the next slots to these values, or raise `InputError` for one that is not usable."""

    @abc.abstractmethod
    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(groups, n, m) from slots (groups, n) and (groups, m). A gap is −1: any score will do."""

    def among(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        """A new scorer's scores of one value with each of some others."""
        self.add([query_value, *values])
        slots = np.arange(len(values) + 1)[None]
        return self.scores(slots[:, :1].copy(), slots[:, 1:].copy())[0, 0]


def blank(anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.zeros((*anchors.shape, others.shape[1]))


def clipped(cosines: np.ndarray) -> np.ndarray:
    """Into [0, 1], with the few ulps forgiven by which a unit vector misses its own length."""
    cosines[cosines > 1 - 1e-14] = 1.0
    return np.maximum(cosines, 0.0, out=cosines)


class Embedded(Scorer):
    """Keeps what a measure's `embed` makes of each value.

    The first values are a whole column. Their array may be the vocabulary's own, so it is never
    copied to make room for the later ones.
    """

    def __init__(self, measure: Any) -> None:
        self.measure = measure
        self.first: np.ndarray | None = None
        self.shape: tuple[int, ...] | None = None  # of one row

    def add(self, values: Any) -> None:
        if self.measure.stored_as is None:
            self.add_rows(embedded(self.measure, values, len(values)))
            return
        batches = resources.spans(len(values), _COSTLY_BATCH)
        rows = [
            embedded(self.measure, values[some], len(values[some]))
            for some in (track(batches, "Embedding") if len(batches) > 1 else batches)
        ]
        self.add_rows(np.concatenate(rows, dtype=np.float32))

    def add_rows(self, rows: np.ndarray) -> None:
        """`add`, for values that are embedded already."""
        self.shape = rows.shape[1:] if self.shape is None else self.shape
        if rows.shape[1:] != self.shape:
            raise InputError(
                f"a value has {rows[0].size} numbers, where another has {math.prod(self.shape)}"
            )
        if self.first is None:
            self._later, self.first = Growing(np.zeros((0, *self.shape))), rows
        else:
            self._later.extend(rows)

    def runs(self) -> list[tuple[int, np.ndarray]]:
        """The rows of all slots, as one or two arrays, each with its first slot."""
        assert self.first is not None
        length = self._later.length  # read first: another thread may be adding
        later = [(len(self.first), self._later.array[:length])] if length else []
        return [(0, self.first), *later]

    def rows(self, slots: np.ndarray) -> np.ndarray:
        """The row of each slot. A gap has that of slot 0."""
        (_, first), *later = self.runs()
        flat = np.maximum(slots.ravel(), 0)
        late = np.flatnonzero(flat >= len(first)) if later else ()
        if len(late):
            found = first[np.minimum(flat, len(first) - 1)].astype(np.float64)
            found[late] = later[0][1][flat[late] - len(first)]
        else:
            found = rows_at(first, flat)
        return found.reshape(*slots.shape, *first.shape[1:])


class Compared(Embedded):
    """By a measure's `compare`."""

    def add(self, values: Any) -> None:
        numbers = isinstance(values, list) and all(map(is_number, values))
        super().add(np.array(values, np.float64) if numbers else values)

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        if self.first is None:
            return blank(anchors, others)
        sides = (np.asarray(self.rows(slots), np.float64) for slots in (anchors, others))
        return compared(self.measure, *sides)


class Remembered(Scorer):
    """Asks `batch` once for each pair of values, and forgets them all when its table is full."""

    compiled = False

    def __init__(
        self,
        batch: Callable[[Any, list[Any]], np.ndarray],
        check: Callable[[Any], object] | None = None,
    ) -> None:
        self._batch, self._check = batch, check
        self._values: list[Any] = []
        self._lock = resources.Lock()
        self._forget(_LEAST_CAPACITY)

    def _forget(self, capacity: int) -> None:
        self._table = np.full(capacity, EMPTY, np.int64), np.empty(capacity)
        self._count = 0

    def add(self, values: Sequence[Any]) -> None:
        if self._check:
            for value in values:
                self._check(value)
        self._values.extend(values)

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        out = blank(anchors, others)
        # Held over the calls too: no pair is asked for twice, and `batch` need not be thread-safe.
        with self._lock:
            if recall(*self._table, anchors, others, out):
                lacking = group, row, column = np.nonzero(np.isnan(out))
                pairs = anchors[group, row] << 32 | others[group, column]
                pairs, inverse = np.unique(pairs, return_inverse=True)
                scores = self._asked(pairs)
                out[lacking] = scores[inverse]
                self._keep(pairs, scores)
        return out

    def _asked(self, pairs: np.ndarray) -> np.ndarray:
        anchors, others = pairs >> 32, (pairs & 0xFFFFFFFF).tolist()
        bounds = [0, *(np.flatnonzero(np.diff(anchors)) + 1).tolist(), len(pairs)]
        scores, values = np.empty(len(pairs)), self._values
        for start, stop in itertools.pairwise(bounds):
            batch = [values[slot] for slot in others[start:stop]]
            scores[start:stop] = self._batch(values[anchors[start]], batch)
        return scores

    def _keep(self, pairs: np.ndarray, scores: np.ndarray) -> None:
        most = max(_LEAST_CAPACITY, 1 << (cache_bytes() // 32).bit_length())  # 16 bytes an entry
        known, known_scores = self._table
        needed = 2 * (self._count + len(pairs))
        if needed > most:
            pairs, scores = pairs[: most // 2], scores[: most // 2]
            self._forget(most)
        elif needed > len(known):
            used = known != EMPTY
            pairs, scores = np.append(known[used], pairs), np.append(known_scores[used], scores)
            self._forget(min(most, 1 << needed.bit_length()))
        self._count += len(pairs)
        remember(*self._table, pairs, scores)
