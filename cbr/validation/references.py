"""Cases with known outcomes as queries to a base, and what each may not see of it."""

from typing import NamedTuple

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.query.coding import many_queries
from cbr.errors import InputError
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping
from cbr.validation.sampling import row_priorities, sample

_FEWEST_HELD_OUT = 20


class References(NamedTuple):
    """`truth` holds targets of the base, with −1 for a class that it lacks.

    `own` is each one's position in the base, or −1: a reference never counts itself. `left_out` is
    given where it may not count some others either: its copies, its group, or the future.
    """

    queries: Table
    points: Table
    truth: np.ndarray
    own: np.ndarray
    ids: np.ndarray
    left_out: LeftOut | None = None

    @classmethod
    def within(cls, index: CaseIndex, grouping: Grouping | None = None) -> "References":
        """The base's own cases; for a learned measure, those that it does not flatter."""
        everything = cls.all_of(index, grouping)
        own, points = index.measure.held_out_points(index.cases) or (None, index.points)
        if own is None or len(own) < min(len(index), _FEWEST_HELD_OUT):
            return everything
        return everything.take(own)._replace(points=points)

    @classmethod
    def all_of(cls, index: CaseIndex, grouping: Grouping | None = None) -> "References":
        """With a `grouping`, even an empty one, a case's copies are left out with it."""
        cases, own, left_out = index.cases, np.arange(len(index)), None
        groups, times = (
            (grouping.clusters(cases), grouping.times(cases)) if grouping else (None,) * 2
        )
        if groups is not None or times is not None:
            groups = own if groups is None else groups
            left_out = LeftOut(groups, groups, times, times)
        truth = index.targets() if cases.schema.outcome else np.zeros(len(cases))
        return cls(cases.situations, index.points, truth, own, _ids(cases), left_out)

    @classmethod
    def apart(cls, index: CaseIndex, cases: CaseBase) -> "References":
        """A separate set of cases."""
        if not isinstance(cases, CaseBase) or not len(cases):
            raise InputError("reference must be a CaseBase with at least one case.")
        ((_, (queries, _)),) = many_queries(index.cases, cases)
        name = index.cases.outcome_column.name
        outcomes = cases.columns()[cases.outcome_column.name]
        # A solution that no case has is still compared with those that they have.
        grow = index.cases.schema.has_solutions
        codes = index.cases.extras.coded({name: outcomes}, len(cases), grow=grow).data[0]
        truth = index.outcome_type.foreign_targets(codes)
        # Their ids may be those of other cases, which a measure has learnt from.
        ids = np.full(len(cases), None)
        return cls(queries, index.measure.encode(queries), truth, np.full(len(cases), -1), ids)

    def take(self, rows: np.ndarray) -> "References":
        queries, points = self.queries.take(rows), self.points.take(rows)
        left_out = None if self.left_out is None else self.left_out[rows]
        return References(
            queries, points, self.truth[rows], self.own[rows], self.ids[rows], left_out
        )

    def priorities(self, seed: int) -> np.ndarray:
        return row_priorities(self.queries, self.truth, seed)

    def sample(self, most: int, seed: int) -> "References":
        """About that many. Under an order in time, the first have too little past to judge by."""
        some = self
        if self.left_out is not None and len(now := self.left_out.now):
            some = self.take(np.flatnonzero(now >= np.median(now)))
        return some if len(some.own) <= most else some.take(sample(some.priorities(seed), most))

    def against(self, kept: np.ndarray, size: int) -> "References":
        """For `index.take(kept, same_classes=True)`, of an index of that size."""
        places, left_out = np.full(size + 1, -1), self.left_out
        places[kept] = np.arange(len(kept))
        if left_out is not None:
            times = left_out.times[kept] if len(left_out.times) else None
            left_out = LeftOut(left_out.groups[kept], left_out.own, times, left_out.now)
        return self._replace(own=places[self.own], left_out=left_out)

    def groups(self) -> list[tuple[np.ndarray, "References", LeftOut | np.ndarray | None]]:
        """Those that leave out no case, one, and more: their rows, themselves, and what to leave
        out. A reference that would see no case at all is in none of them.
        """
        alone, several = self.own, np.zeros(len(self.own), bool)
        seeing = ~several
        if (left_out := self.left_out) is not None:
            size = max(left_out.groups.max(), left_out.own.max(initial=0)) + 1
            counts = np.bincount(left_out.groups, minlength=size)[left_out.own]
            members = np.full(size, -1)
            members[left_out.groups] = np.arange(len(left_out.groups))
            alone, several = members[left_out.own], (counts > 1) | bool(len(left_out.now))
            seeing = _has_past(left_out) if len(left_out.now) else counts < len(left_out.groups)
        found: list[tuple[np.ndarray, References, LeftOut | np.ndarray | None]] = []
        for part, chosen in enumerate((~several & (alone < 0), ~several & (alone >= 0), several)):
            if len(rows := np.flatnonzero(chosen & seeing)):
                group = self.take(rows)
                found.append((rows, group, (None, alone[rows], group.left_out)[part]))
        return found


def _ids(cases: CaseBase) -> np.ndarray:
    return np.fromiter(cases, object, len(cases))


def _has_past(left_out: LeftOut) -> np.ndarray:
    """Whether a case of another group is earlier than each query."""
    earliest = left_out.groups[left_out.times.argmin()]
    of_others = left_out.times[left_out.groups != earliest].min(initial=np.inf)
    return np.where(left_out.own == earliest, of_others, left_out.times.min()) < left_out.now
