"""The classic editing and condensing rules, as references for selection by energy.

They use only the order of keys from each case as the query, so any similarity serves. Of equally
similar cases the earlier is nearer, and a tied vote goes to the nearest. None holds all n² keys.
"""

import abc
from collections.abc import Iterator

import numpy as np

from cbr import resources
from cbr.errors import InputError
from cbr.maintenance.selection.problem import Choice, Method, Problem
from cbr.progress import track
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import case_priorities

K = 3
# DROP3 fetches this many neighbours at a time, so that few removals call for a new search.
_DEPTH = 16


def _vote(classes: list[int]) -> int:
    return max(classes, key=classes.count, default=-1)


def _edited(index: CaseIndex) -> np.ndarray:
    """Wilson's rule: the positions whose K nearest others vote for their class."""
    classes = index.targets()
    positions, _ = index.nearest(index.points, K, np.arange(len(index)))
    return np.flatnonzero(classes == [_vote(row) for row in classes[positions].tolist()])


def _local_sets(index: CaseIndex) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For blocks of cases: the key of each one's nearest enemy, which is of another class, and a
    mask of the others that are nearer than that.
    """
    classes = index.targets()
    step = min(2**19, resources.memory() // 32) // len(index)
    for block in track(resources.spans(len(index), step), "Comparing"):
        keys = index.measure.keys(index.points[block], index.points)
        enemies = np.where(classes[block, None] != classes, keys, -np.inf).max(axis=1)
        np.fill_diagonal(keys[:, block], -np.inf)
        yield block, enemies, keys > enemies[:, None]


class _Rule(Method):
    """A rule for classes that decides its own size. It never sees a dropped case."""

    takes_size = False

    def choose(self, problem: Problem) -> Choice:
        name = type(self).__name__
        if not problem.outcome_type.categorical:
            raise InputError(
                f"{name} is for an outcome of classes, but this one is a "
                f"{problem.outcome_type.noun}. Use the method 'energy', 'backward', 'k-medoids' "
                "or 'random'."
            )
        pool = np.flatnonzero(problem.allowed)
        way_out = "Select from a sample"
        resources.check_memory(self._bytes_per_case * len(pool), f"{name} on this base", way_out)
        index = problem.index.take(pool, same_classes=True)
        return Choice(pool[self._kept(index, problem.forced[pool], problem)])

    _bytes_per_case = 128

    @abc.abstractmethod
    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray: ...


def _condensed(
    index: CaseIndex, order: np.ndarray, forced: np.ndarray, size: int | None
) -> np.ndarray:
    """Hart's rule: pass through `order` again and again, adding each case that 1-NN gets wrong.

    It starts from the forced cases and the first of each class that they lack.
    """
    classes, kept = index.targets(), np.zeros(len(index), bool)
    best, nearest = np.full(len(index), -np.inf), np.zeros(len(index), np.int64)

    def add(case: int) -> None:
        keys = index.measure.keys(index.points, index.points[case : case + 1])[:, 0]
        nearer = (keys > best) | ((keys == best) & (case < nearest))
        best[nearer], nearest[nearer], kept[case] = keys[nearer], case, True

    firsts = order[np.unique(classes[order], return_index=True)[1]]
    for case in [*np.flatnonzero(forced), *firsts[~np.isin(classes[firsts], classes[forced])]]:
        add(case)
    place = 0
    for _ in range((size or len(index)) - kept.sum()):
        wrong = np.flatnonzero(((classes[nearest] != classes) & ~kept)[order])
        if not len(wrong):
            break
        place = wrong[np.searchsorted(wrong, place) % len(wrong)]
        add(order[place])
    return np.flatnonzero(kept)


class CNN(_Rule):
    """Condensed nearest neighbours (Hart): in random order, add the cases that 1-NN gets wrong."""

    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray:
        order = np.argsort(case_priorities(index.cases, problem.options.random_state))
        return _condensed(index, order, forced, problem.size)


class RelativeCover(_Rule):
    """Relative cover (Smyth and McKenna): CNN, first taking cases that cover what few others do.

    A case covers itself and those in whose local set it lies. Its relative cover is the sum, over
    them, of 1 ÷ the number of cases that cover each.
    """

    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray:
        cover = np.zeros(len(index))
        for block, _, reaches in _local_sets(index):
            np.fill_diagonal(reaches[:, block], True)
            cover += (1 / reaches.sum(axis=1)) @ reaches
        return _condensed(index, np.argsort(-cover.round(9), kind="stable"), forced, problem.size)


class ENN(_Rule):
    """Edited nearest neighbours (Wilson): remove the cases that their 3 nearest vote against."""

    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray:
        return _edited(index)


class ICF(_Rule):
    """Iterative case filtering (Brighton and Mellish): ENN, then remove the inner cases in rounds.

    A case goes if its local set is larger than the number of local sets that it lies in.
    """

    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray:
        kept = np.union1d(_edited(index), np.flatnonzero(forced))
        while len(kept):
            surplus = np.zeros(len(kept), np.int64)
            for block, _, reaches in _local_sets(index.take(kept, same_classes=True)):
                surplus[block] += reaches.sum(axis=1)
                surplus -= reaches.sum(axis=0)
            staying = (surplus <= 0) | forced[kept]
            if staying.all():
                break
            kept = kept[staying]
        return kept


class _Neighbours:
    """Each case's K + 1 or more nearest among the kept, and who has each among its first K."""

    def __init__(self, index: CaseIndex, kept: np.ndarray) -> None:
        self.index, self.kept = index, np.isin(np.arange(len(index)), kept)
        self.lists: list[list[int]] = [[] for _ in range(len(index))]
        self.associates: list[set[int]] = [set() for _ in range(len(index))]
        self._fetch(list(range(len(index))))
        for case, nearest in enumerate(self.lists):
            self._link(case, nearest)

    def _link(self, case: int, nearest: list[int]) -> None:
        for neighbour in nearest[:K]:
            self.associates[neighbour].add(case)

    def _fetch(self, cases: list[int]) -> None:
        kept, points = np.flatnonzero(self.kept), self.index.points
        queries, depth = points.take(np.array(cases)), min(_DEPTH, len(kept))
        found, _ = self.index.measure.search(points.take(kept)).best(queries, depth)
        for case, nearest in zip(cases, kept[found].tolist(), strict=True):
            self.lists[case] = [other for other in nearest if other != case]

    def of_associates(self, case: int) -> dict[int, list[int]]:
        associates = sorted(self.associates[case])
        for each in associates:
            self.lists[each] = [other for other in self.lists[each] if self.kept[other]]
        if short := [each for each in associates if len(self.lists[each]) <= K]:
            self._fetch(short)
        return {each: self.lists[each][: K + 1] for each in associates}

    def remove(self, case: int, lists: dict[int, list[int]]) -> None:
        """`lists` is what `of_associates` gave."""
        self.kept[case] = False
        for each, nearest in lists.items():
            self._link(each, [other for other in nearest if other != case])


class DROP3(_Rule):
    """DROP3 (Wilson and Martinez): ENN, then remove each case that its associates do not need.

    The associates of a case have it among their 3 nearest, and count even once they are removed.
    The cases furthest from an enemy are tried first.
    """

    _bytes_per_case = 1500

    def _kept(self, index: CaseIndex, forced: np.ndarray, problem: Problem) -> np.ndarray:
        kept, classes = np.union1d(_edited(index), np.flatnonzero(forced)), index.targets().tolist()
        if not len(kept):
            return kept
        enemies = [keys for _, keys, _ in _local_sets(index.take(kept, same_classes=True))]
        order = kept[np.argsort(np.concatenate(enemies), kind="stable")]
        neighbours = _Neighbours(index, kept)

        def right(case: int, voters: list[int]) -> bool:
            return _vote([classes[voter] for voter in voters[:K]]) == classes[case]

        for case in track(order[~forced[order]].tolist(), "Removing"):
            lists = neighbours.of_associates(case)
            gain = sum(
                right(each, [other for other in nearest if other != case]) - right(each, nearest)
                for each, nearest in lists.items()
            )
            if gain >= 0:
                neighbours.remove(case, lists)
        return np.flatnonzero(neighbours.kept)
