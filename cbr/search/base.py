"""What every kind of search offers."""

import abc
from collections.abc import Iterator
from typing import Protocol, Self

import attrs
import numpy as np

from cbr.cases import Table
from cbr.cases.query.filters import Filter
from cbr.search.bounds import Bound

Found = tuple[np.ndarray, np.ndarray]  # positions and keys, each (queries, k), best first

_NO_GROUPS, _NO_TIMES = np.zeros(0, np.int64), np.zeros(0)


def _integers(values: np.ndarray | None) -> np.ndarray:
    return _NO_GROUPS if values is None else np.ascontiguousarray(values, np.int64)


def _floats(values: np.ndarray | None) -> np.ndarray:
    return _NO_TIMES if values is None else np.ascontiguousarray(values, np.float64)


@attrs.frozen(eq=False)
class LeftOut:
    """The cases that each query may not retrieve. A part that is not given is empty.

    Query q never sees case c if `groups[c] == own[q]`, nor unless `times[c] < now[q]`. Without
    `groups`, each case is the group of its position. An `own` of −1 leaves out no group.
    """

    groups: np.ndarray = attrs.field(default=None, converter=_integers)
    own: np.ndarray = attrs.field(default=None, converter=_integers)
    times: np.ndarray = attrs.field(default=None, converter=_floats)
    now: np.ndarray = attrs.field(default=None, converter=_floats)

    @classmethod
    def of(cls, given: "LeftOut | np.ndarray | None") -> "LeftOut":
        """From itself, from one position for each query, or from None."""
        if given is None:
            return NOTHING
        return given if isinstance(given, LeftOut) else cls(own=given)

    def __getitem__(self, rows: slice | np.ndarray) -> "LeftOut":
        """For some of the queries."""
        if self is NOTHING:
            return self
        own, now = (each[rows] if len(each) else each for each in (self.own, self.now))
        return LeftOut(self.groups, own, self.times, now)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """As `kernels.best.is_left_out` takes it."""
        return self.groups, self.own, self.times, self.now

    def hides(self, positions: np.ndarray) -> np.ndarray:
        """(queries, m): which of the cases at `positions`, (m,) or (queries, m), are left out."""
        hidden = np.zeros((1, positions.shape[-1]), bool)
        if len(self.own):
            groups = self.groups[positions] if len(self.groups) else positions
            hidden = groups == self.own[:, None]
        return hidden | ~(self.times[positions] < self.now[:, None]) if len(self.now) else hidden


NOTHING = LeftOut()


class Measure(Protocol):
    """What a search needs of a similarity. `Similarity` says what each of these does."""

    compiled: bool

    def keys(self, queries: Table, cases: Table) -> np.ndarray: ...

    def grouped_keys(
        self, queries: Table, cases: Table, shape: tuple[int, int, int]
    ) -> np.ndarray: ...

    def bound(self) -> Bound: ...

    def squares(self) -> tuple[np.ndarray, np.ndarray] | None: ...

    def vectors(self, points: Table) -> np.ndarray | None: ...

    def search(self, points: Table) -> "Search": ...


class Search(abc.ABC):
    """The cases of one snapshot, as the `points` of a `measure`, less those that fail `filter`.

    Queries are points too. A position is a case's place among all the points, filtered or not.
    Threads may share a search.
    """

    def __init__(self, measure: Measure, points: Table) -> None:
        self.measure, self.points = measure, points
        self.filter: Filter | None = None

    def among(self, filter: Filter) -> Self:
        """The same search, for the cases that pass a filter. None of them is copied."""
        narrower = object.__new__(type(self))
        narrower.__dict__.update(self.__dict__, filter=filter)
        return narrower

    def positions(self) -> np.ndarray:
        """Of the cases that pass the filter."""
        return np.arange(len(self.points)) if self.filter is None else self.filter.positions

    def depth(self, k: int, wanted: int) -> int:
        """How many of `wanted` ≥ k cases may be asked for, with no change to the best k."""
        return wanted

    def best(self, queries: Table, k: int, left_out: LeftOut | np.ndarray | None = None) -> Found:
        """Each query's best k cases, or all if there are fewer. Of equal keys, the earlier first.

        `left_out` may be just one position for each query. Under a `LeftOut`, queries may differ
        in how many cases they see, and a short row is padded with position 0 and the key −inf.
        """
        k = min(k, len(self.points) - isinstance(left_out, np.ndarray))
        if k <= 0 or not len(queries):
            return unfilled(len(queries), max(k, 0))
        positions, keys = self._best(queries, k, LeftOut.of(left_out))
        if self.filter is not None and keys[0, -1] == -np.inf:
            width = np.count_nonzero((keys > -np.inf).any(axis=0))
            return positions[:, :width].copy(), keys[:, :width].copy()
        return positions, keys

    @abc.abstractmethod
    def _best(self, queries: Table, k: int, left_out: LeftOut) -> Found:
        """The same, for some queries and 0 < k ≤ len(points), always padded to k."""

    @abc.abstractmethod
    def tied(
        self,
        queries: Table,
        keys: np.ndarray,
        left_out: LeftOut | np.ndarray | None = None,
        k: int = 1,
    ) -> Iterator[np.ndarray]:
        """For each query in turn, the rising positions of all the cases that have its key.

        `k` is what `best` was asked for, on which the shortlist of two stages depends.
        """

    def successor(
        self, measure: Measure, points: Table, sources: np.ndarray | None = None
    ) -> "Search":
        """The search of a later snapshot, or under a query's own weights, reusing what it can.

        `sources` gives each point's position here, or −1 for a new one. Without it, the cases are
        these, and perhaps more after them.
        """
        return measure.search(points)


def unfilled(rows: int, k: int) -> Found:
    """Nothing but padding."""
    keys = np.empty((rows, k))
    keys.fill(-np.inf)
    return np.zeros((rows, k), np.int64), keys
