"""Reference methods that take a size and share it out among the classes. Numbers are one class."""

import numpy as np

from cbr import resources
from cbr.maintenance.selection.problem import Choice, Method, Problem
from cbr.progress import track
from cbr.similarity.index import CaseIndex

_MOST_ROUNDS = 20


def _quotas(problem: Problem) -> np.ndarray:
    """In proportion to the classes (Sainte-Laguë), after the floors and the forced cases."""
    assert problem.size is not None
    counts = problem.counts(problem.allowed)
    quotas = np.maximum(problem.floors, problem.counts(problem.forced))
    for _ in range(problem.size - quotas.sum()):
        quotas[np.where(quotas < counts, counts / (quotas + 0.5), 0).argmax()] += 1
    return quotas


def _closeness(index: CaseIndex) -> np.ndarray:
    """(queries, cases): the keys, moved into [0, 1]. Two cases with nothing to compare get 0."""
    size, job = len(index), f"k-medoids on {len(index):,} cases of one class"
    resources.check_memory(10 * size**2, job, "Use method='energy' or 'random'")
    keys = np.empty((size, size))
    for block in resources.spans(size, 2**18 // size):
        keys[block] = index.measure.keys(index.points[block], index.points)
    keys -= keys.min(where=keys > -1e280, initial=keys.max())
    np.maximum(keys, 0, out=keys)
    keys /= keys.max() or 1
    return keys


def _built(closeness: np.ndarray, count: int, forced: list[int]) -> list[int]:
    """Greedily, the case that most raises everyone's closeness to their nearest medoid."""
    medoids, best, gains = [], np.zeros(len(closeness)), closeness.sum(axis=0)
    for turn in range(count):
        medoids.append(forced[turn] if turn < len(forced) else int(gains.round(9).argmax()))
        offered = closeness[:, medoids[-1]]
        for row in np.flatnonzero(offered > best):
            gains -= closeness[row].clip(best[row], offered[row]) - best[row]
            best[row] = offered[row]
        gains[medoids[-1]] = -np.inf
    return medoids


def _medoids(closeness: np.ndarray, count: int, forced: list[int]) -> list[int]:
    """Then each medoid moves to the most central case of its cluster, until none does."""
    medoids = _built(closeness, count, forced)
    for _ in range(_MOST_ROUNDS):
        before = list(medoids)
        clusters = np.array([row[medoids].argmax() for row in closeness])
        clusters[medoids] = np.arange(count)
        for place in range(len(forced), count):
            members = np.flatnonzero(clusters == place)
            totals = np.round(sum(closeness[row, members] for row in members), 9)
            if totals.max() > totals[members == medoids[place]]:
                medoids[place] = int(members[totals.argmax()])
        if medoids == before:
            break
    return medoids


class KMedoids(Method):
    """Class-wise k-medoids: each class keeps its most central cases, in proportion to its size."""

    def choose(self, problem: Problem) -> Choice:
        kept = []
        for group, quota in enumerate(track(_quotas(problem).tolist(), "Clustering")):
            members = np.flatnonzero(problem.allowed & (problem.groups == group))
            forced = np.flatnonzero(problem.forced[members]).tolist()
            kept.append(members[_medoids(_closeness(problem.index.take(members)), quota, forced)])
        return Choice(np.concatenate(kept))


class Random(Method):
    """A random sample, stratified by class."""

    def choose(self, problem: Problem) -> Choice:
        order = problem.shuffled[problem.allowed[problem.shuffled]]
        order = order[np.argsort(~problem.forced[order], kind="stable")]
        quotas = enumerate(_quotas(problem))
        kept = [order[problem.groups[order] == group][:quota] for group, quota in quotas]
        return Choice(np.concatenate(kept))
