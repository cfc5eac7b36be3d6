"""Which cases may not vouch for each other, and the folds that keep them apart."""

import heapq

import attrs
import numpy as np

from cbr.cases.casebase import CaseBase
from cbr.cases.copies import copy_groups
from cbr.cases.schema import Attribute
from cbr.errors import InputError, check_count, shown, unknown
from cbr.kernels.rounding import round_keys
from cbr.validation.sampling import case_priorities, class_priorities, group_priorities, targets_of

Fold = tuple[np.ndarray, np.ndarray]


def _column(cases: CaseBase, option: str, name: object) -> tuple[Attribute, np.ndarray]:
    columns = {
        attribute.name: (attribute, table.data[j])
        for table in (cases.situations, cases.extras)
        for j, attribute in enumerate(table.attributes)
        if attribute != cases.schema.outcome
    }
    if not isinstance(name, str):
        raise InputError(f"{option} must be the name of a column, not {shown(name)}.")
    if name in cases.schema.known and name not in columns:
        raise InputError(f"{option} cannot be {name!r}, which is the id or the outcome.")
    if name not in columns:
        raise unknown(f"{option} column", name, columns)
    return columns[name]


@attrs.frozen
class Grouping:
    """A case is judged without the others of its `group`, and by cases earlier in `time` alone.

    Each is the name of a column, compared or ignored, or None. With `fills_time`, a case that was
    retained without a time has the latest of those that came before it.
    """

    group: str | None = None
    time: str | None = None
    fills_time: bool = False

    def groups(self, cases: CaseBase) -> np.ndarray | None:
        """Each case's group as 0, 1 ... A case with a gap there is a group of its own."""
        if self.group is None:
            return None
        _, values = _column(cases, "group", self.group)
        return np.unique(values, return_inverse=True, equal_nan=False)[1]

    def clusters(self, cases: CaseBase) -> np.ndarray | None:
        """The same, where a case's copies are of its group too; None if each case is alone."""
        groups, copies = self.groups(cases), copy_groups(cases.situations)
        if groups is None:
            copies = np.unique(copies, return_inverse=True)[1]
            return copies if 0 < copies.max(initial=0) < len(cases) - 1 else None
        from scipy.sparse import coo_array, csgraph

        links = coo_array((np.ones(len(cases)), (groups, groups[copies])), (len(cases),) * 2)
        joined = csgraph.connected_components(links, directed=False)[1][groups]
        return np.unique(joined, return_inverse=True)[1]

    def times(self, cases: CaseBase) -> np.ndarray | None:
        if self.time is None:
            return None
        attribute, values = _column(cases, "time", self.time)
        if attribute.coded:
            raise InputError(
                f"time needs dates, numbers or ordered levels, and {self.time!r} is a "
                f"{attribute.kind}. Declare its kind."
            )
        if (gaps := np.isnan(values)).any():
            if self.fills_time:
                earliest = 0.0 if gaps.all() else np.nanmin(values)
                return np.where(gaps, np.fmax(np.fmax.accumulate(values), earliest), values)
            id = cases.id_list[int(gaps.argmax())]
            raise InputError(f"The case {shown(id)} has no {self.time!r} to be ordered by.")
        return values

    def most_folds(self, cases: CaseBase) -> int:
        """As many as the groups and the times allow."""
        groups, times = self.clusters(cases), self.times(cases)
        most = len(cases) if groups is None else int(groups.max(initial=0)) + 1
        return most if times is None else min(most, len(np.unique(times)) - 1)

    def folds(self, cases: CaseBase, count: int, seed: int) -> list[Fold]:
        """The positions of the training and of the test cases, for each of `count` folds."""
        if check_count("folds", count, least=2) > len(cases):
            raise InputError(f"{len(cases)} cases are too few for {count} folds.")
        groups, times = self.groups(cases), self.times(cases)
        if times is not None:
            return self._forward(times, groups, count)
        clusters = self.clusters(cases)
        if clusters is not None and clusters.max() >= count - 1:
            groups = clusters
        if groups is not None and groups.max() < count - 1:
            raise InputError(
                f"{self.group!r} has {groups.max() + 1} group(s), too few for {count} folds."
            )
        fold = deal(case_priorities(cases, seed), targets_of(cases), groups, count)
        return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]

    def _forward(self, times: np.ndarray, groups: np.ndarray | None, count: int) -> list[Fold]:
        """`count` + 1 periods of about equal size. Each but the first is tested on its past."""
        _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
        if len(sizes) <= count:
            raise InputError(
                f"{self.time!r} has {len(sizes)} distinct time(s), and {count} folds need more."
            )
        places = np.arange(1, count + 1)
        starts = sizes.cumsum().searchsorted(places * len(times) / (count + 1)) + 1
        # Every period has at least one moment, however many cases share another.
        starts = np.maximum.accumulate((starts - places).clip(0, len(sizes) - count - 1)) + places
        period, folds = starts.searchsorted(moment, "right"), []
        for held in places:
            past, test = period < held, np.flatnonzero(period == held)
            if groups is not None:
                past &= ~np.isin(groups, groups[test])
            if not past.any():
                raise InputError(
                    f"Every case before period {held} shares its {self.group!r} with a case in "
                    "it, so none is left to learn from. Give group or time, not both."
                )
            folds.append((np.flatnonzero(past), test))
        return folds


def deal(
    priorities: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, count: int
) -> np.ndarray:
    """Each row's fold, from 0, stratified by target as far as whole groups allow.

    Integer targets are classes. The order of the rows plays no part: see `row_priorities`.
    """
    numeric = targets.dtype.kind == "f"
    if not numeric:
        targets = class_priorities(priorities, targets)[targets]
    if groups is None:
        order = np.lexsort([priorities, targets])
        turns = np.arange(len(order)) % count
        if numeric:  # else the first fold would have the least of every run of neighbours
            runs = np.arange(len(order)) // count
            turns[np.lexsort([priorities[order], runs])] = turns.copy()
        return turns[np.argsort(order)]
    sizes = np.bincount(groups)
    means = round_keys(np.bincount(groups, targets) / sizes)
    filled = [(0, each) for each in range(count)]
    fold = np.empty(len(sizes), np.int64)
    # The large groups first, and those of a like size by outcome, each to the smallest fold.
    keys = [group_priorities(priorities, groups), means, -np.log2(sizes) // 2]
    for group in np.lexsort(keys).tolist():
        size, fold[group] = filled[0]
        heapq.heapreplace(filled, (size + sizes[group], filled[0][1]))
    return fold[groups]
