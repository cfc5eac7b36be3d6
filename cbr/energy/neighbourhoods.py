"""What an energy sees: for each query of a block, the cases that it is taken over."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.cases.copies import fingerprints
from cbr.energy.adapted.expected import Expected
from cbr.energy.outcomes import OutcomeSimilarity, alike
from cbr.energy.ties import Counted, Ranking
from cbr.kernels.rounding import FARTHEST
from cbr.lazy import cached_property
from cbr.outcomes.costs import Stakes
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex


def occurrences(candidates: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How many of the targets equal each candidate."""
    ordered = np.sort(targets)
    return ordered.searchsorted(candidates, "right") - ordered.searchsorted(candidates)


def _level(keys: np.ndarray) -> np.ndarray:
    """Whether a row of ranked keys tells none of its cases from another, where they compare."""
    return ((keys == keys[:, :1]) | (keys <= FARTHEST)).all(axis=1)


class Neighbourhoods:
    """The retrieved cases of some queries, which are given as points.

    `positions`, `keys`, `outcomes` and `masses` are (queries, width), best first. `masses` is None
    if every case counts in full; else the width may exceed `size`, which is k: see `ties`.
    `candidates` is (queries, m) or (1, m), and `present` says which of them a query's cases offer.
    Outcomes and candidates are targets: see `OutcomeType`.
    """

    # How the cases were found, if they were searched for.
    ranking: Ranking | None = None
    left_out: LeftOut | np.ndarray | None = None
    # The queries before they were encoded, where those are known.
    situations: Table | None = None
    # Which queries have only values that no case has, where that is known.
    strange: np.ndarray | None = None
    stakes: Stakes | None = None
    # See `Reuse.newcomers`.
    newcomers: dict[int, np.ndarray] | None = None
    # The queries' ids, if they are known cases.
    ids: np.ndarray | None = None
    # Under adaptation by curves, what gives `expected`.
    expect: Callable[["Neighbourhoods"], Expected] | None = None
    # The answers from the pruned cases too, where those decide: see cycle/trust/partial.py.
    wider: Any = None

    def __init__(
        self,
        index: CaseIndex,
        queries: Table,
        found: Counted | tuple[np.ndarray, np.ndarray] | None,
        outcome_similarity: OutcomeSimilarity | None = None,
    ) -> None:
        self.index, self.queries, self.outcome_similarity = index, queries, outcome_similarity
        self.outcome_type = index.outcome_type.under(outcome_similarity)
        if isinstance(found, Counted):
            self.found = found
        elif found is not None:
            self.found = Counted(*found, None, found[0].shape[1])

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def positions(self) -> np.ndarray:
        return self.found.positions

    @property
    def keys(self) -> np.ndarray:
        return self.found.keys

    @property
    def masses(self) -> np.ndarray | None:
        return self.found.masses

    @property
    def size(self) -> int:
        return self.found.size

    def weighted(self, weights: np.ndarray | None = None) -> np.ndarray:
        """A weight for each case, by default 1, times its mass."""
        weights = np.ones(self.keys.shape) if weights is None else weights
        return weights if self.masses is None else weights * self.masses

    @cached_property
    def expected(self) -> Expected:
        assert self.expect is not None
        return self.expect(self)

    @cached_property
    def outcomes(self) -> np.ndarray:
        if self.expect is not None and self.outcome_type.interpolates:
            return self.expected.adapted()
        return self.index.targets(self.positions)

    @cached_property
    def pairs(self) -> np.ndarray:
        """(queries, > width, > width): the keys among the query, at index 0, and its cases."""
        if (needed := 8 * (self.size + 1) ** 2) > resources.memory():  # the message is slow to make
            job = f"Comparing {self.size:,} retrieved cases with each other"
            resources.check_memory(needed, job, "Use a smaller k")
        return self.index.pair_keys(self.queries, self.positions)

    @cached_property
    def offered(self) -> tuple[np.ndarray, np.ndarray]:
        """`candidates` and `present`."""
        kind = self.outcome_type
        if self.expect is not None and kind.categorical:
            # The curves speak for every class, also for one that no retrieved case has.
            return kind.columns([])[None], np.ones((len(self), kind.group_count), bool)
        return kind.offered(self.outcomes, self.masses)

    @property
    def candidates(self) -> np.ndarray:
        return self.offered[0]

    @property
    def present(self) -> np.ndarray:
        return self.offered[1]

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return alike(self.index, self.outcome_similarity, first, second)

    def ranked(self, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions, keys and outcomes of one query's cases, best first."""
        slots = slice(None) if self.masses is None else self.masses[row] > 0
        return self.positions[row, slots], self.keys[row, slots], self.outcomes[row, slots]

    def ranked_masses(self, row: int) -> np.ndarray:
        """Of the same cases."""
        if self.masses is None:
            return np.ones(self.keys.shape[1])
        return self.masses[row, self.masses[row] > 0]

    def impartial(self, positions: np.ndarray, keys: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """An order of ranked cases in which those of equal keys go by their values, not rows."""
        if (keys[1:] < keys[:-1]).all():
            return np.arange(len(keys))
        prints = fingerprints(self.index.cases.situations.take(positions))
        return np.lexsort((targets, prints, -keys))

    def best_keys(self) -> np.ndarray:
        return self.keys.max(axis=1)

    def _two_keys(self) -> np.ndarray:
        """Of two cases that each query sees."""
        return (self.ranking or self).keys[:, :2]

    def _tell_apart(self) -> bool:
        """A quick proof, which nearly always succeeds, that every query prefers some case."""
        keys = self._two_keys()
        if len(keys) == 1:  # in plain floats, which are quicker
            pair = keys[0].tolist()
            return pair[0] != pair[-1] and min(pair) > FARTHEST
        return bool((keys[:, 0] != keys[:, -1]).all() and keys.min(initial=0) > FARTHEST)

    @cached_property
    def blind(self) -> dict[int, np.ndarray]:
        """The queries that have no evidence, by row, each with the targets of the cases it sees.

        Such a query resembles no case, and so gives no reason to prefer one case to another.
        """
        index, strange = self.index, self.strange
        if strange is None and self._tell_apart():
            return {}
        unlike = index.measure.similarity_of(self.best_keys()) == 0
        rows = (unlike if strange is None else unlike | strange).nonzero()[0]
        if not len(rows):
            return {}
        left_out = LeftOut.of(self.left_out)
        # A learned measure sets an unseen category apart from the others by accident alone.
        learnt = np.zeros(len(self), bool)
        if strange is not None and getattr(index.measure, "learned", False):
            learnt = strange
        _, leading = index.nearest(self.queries.take(rows), 2, left_out[rows])
        found, everything = {}, index.targets()
        for row in rows[_level(leading) | learnt[rows]].tolist():
            one = slice(row, row + 1)
            (positions,), keys = index.nearest(self.queries[one], len(index), left_out[one])
            if learnt[row] or _level(keys)[0]:
                whole = keys.shape[1] == len(index) and keys[0, -1] > -np.inf
                found[row] = everything if whole else everything[positions[keys[0] > -np.inf]]
        return found


class WholeBase(Neighbourhoods):
    """Every case for every query, in the order of the base, less those left out.

    One position for each query is taken out. A `LeftOut`, which CoAT cannot take, gives masses of
    0. CoAT never asks for the (queries, size) arrays, so they are made only on demand.
    """

    def __init__(
        self,
        index: CaseIndex,
        queries: Table,
        left_out: LeftOut | np.ndarray | None,
        outcome_similarity: OutcomeSimilarity | None = None,
    ) -> None:
        super().__init__(index, queries, None, outcome_similarity)
        self.left_out = left_out

    @property
    def size(self) -> int:
        return len(self.index) - isinstance(self.left_out, np.ndarray)

    @cached_property
    def found(self) -> Counted:  # type: ignore[override]
        keys, left_out = self.index.measure.keys(self.queries, self.index.points), self.left_out
        positions = np.broadcast_to(np.arange(self.size), (len(self), self.size))
        if isinstance(left_out, np.ndarray):
            positions = positions + (positions >= left_out[:, None])
            keys = np.take_along_axis(keys, positions, axis=1)
        elif left_out is not None:
            keys[left_out.hides(positions[0])] = -np.inf
        if keys.min() > FARTHEST:
            return Counted(positions, keys, None, self.size)
        counted = (keys > FARTHEST) | (keys == keys.max(axis=1, keepdims=True))
        return Counted(positions, keys.clip(min=FARTHEST), counted.astype(np.float64), self.size)

    def _two_keys(self) -> np.ndarray:
        if "found" in self.__dict__:
            return super()._two_keys()
        # With cases left out, one key alone proves nothing.
        return self.index.measure.keys(
            self.queries, self.index.points[: 1 + (self.left_out is None)]
        )

    def best_keys(self) -> np.ndarray:
        if "found" in self.__dict__:
            return super().best_keys()
        return self.index.nearest(self.queries, 1, self.left_out)[1][:, 0]

    @cached_property
    def offered(self) -> tuple[np.ndarray, np.ndarray]:
        targets = self.index.targets()
        if "offered" not in self.index.cache:
            candidates, present = self.outcome_type.offered(targets[None])
            candidates = candidates[:, self.outcome_type.listed(present)[0]]
            self.index.cache["offered"] = candidates, occurrences(candidates, targets)
        candidates, counts = self.index.cache["offered"]
        if not isinstance(self.left_out, np.ndarray):
            return candidates, (counts > 0).repeat(len(self), axis=0)
        return candidates, counts - (candidates == targets[self.left_out, None]) > 0

    def ranked(self, row: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        keys = self.index.measure.keys(self.queries[row : row + 1], self.index.points)[0]
        positions = np.argsort(-keys, kind="stable")
        if self.left_out is not None:
            positions = positions[~LeftOut.of(self.left_out)[row : row + 1].hides(positions)[0]]
        # CoAT counts every case, as it is defined to. The votes, which read `found`, do not.
        if keys[positions[-1]] <= FARTHEST < keys[positions[0]] and "found" in self.__dict__:
            positions = positions[keys[positions] > FARTHEST]
        return positions, keys[positions], self.index.targets(positions)

    def ranked_masses(self, row: int) -> np.ndarray:
        return np.ones(len(self.ranked(row)[0]))
