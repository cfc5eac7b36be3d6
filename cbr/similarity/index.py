"""One snapshot of the cases, encoded by a measure and ready to be searched."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr import resources
from cbr.cases import CaseBase, Table
from cbr.cases.query.filters import Filter
from cbr.lazy import cached_property
from cbr.outcomes import OutcomeType, outcome_type
from cbr.search.base import LeftOut, Search
from cbr.similarity.base import Similarity

# Past this many coordinates, a key costs more to work out than to look up.
_COSTLY_WIDTH = 32
# The forms of query whose index is kept. Each may hold its own points of all the cases.
_MOST_FORMS = 8


class CaseIndex:
    """Cases with their points under a measure. `cache` holds what others derive from both."""

    # The attributes that the queries leave out.
    absent: frozenset[str] = frozenset()

    def __init__(self, cases: CaseBase, measure: Similarity, points: Table | None = None) -> None:
        self.cases, self.measure = cases, measure
        self.points = measure.encode(cases.situations) if points is None else points
        self.cache: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"cache": {}}

    @cached_property
    def search(self) -> Search:
        return self.measure.search(self.points)

    def following(self, earlier: "CaseIndex", sources: np.ndarray | None = None) -> "CaseIndex":
        """Itself, having taken over what it can of an earlier search: see `Search.successor`."""
        if "search" in earlier.__dict__:
            self.search = earlier.search.successor(self.measure, self.points, sources)
        return self

    @cached_property
    def outcome_type(self) -> OutcomeType:
        return outcome_type(self.cases)

    def targets(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Outcomes as energies take them: see `OutcomeType`."""
        return self.outcome_type.targets(self.cases.outcomes[positions])

    def extended(self, added: CaseBase) -> "CaseIndex":
        """With more cases, at the amortised cost of those alone."""
        encoded = self.measure.encode(added.situations)  # which may refuse a value
        cases = self.cases.extended(added)
        raw = self.points is self.cases.situations
        points = cases.situations if raw else self.points.extended(encoded)
        longer = CaseIndex(cases, self.measure, points).following(self)
        known = self.__dict__.get("outcome_type")
        if known is not None and known.knows(known.foreign_targets(added.outcomes)).all():
            longer.outcome_type = known
        return longer

    def take(self, positions: np.ndarray, *, same_classes: bool = False) -> "CaseIndex":
        """Some of the cases. With `same_classes`, a class that loses all keeps its column."""
        cases = self.cases.take(positions)
        raw = self.points is self.cases.situations
        fewer = CaseIndex(
            cases, self.measure, cases.situations if raw else self.points.take(positions)
        )
        if same_classes and cases.schema.outcome:
            fewer.outcome_type = self.outcome_type
        return fewer.following(self, positions) if 2 * len(fewer) > len(self) else fewer

    def rearranged(self, cases: CaseBase, sources: np.ndarray) -> "CaseIndex":
        """Of other cases. `sources` has the position here of each, or −1 if it must be encoded."""
        new = np.flatnonzero(sources < 0)
        if len(new) == len(cases):
            return CaseIndex(cases, self.measure)
        raw = self.points is self.cases.situations
        points = cases.situations if raw else self.points.take(sources.clip(min=0))
        if len(new):
            encoded = self.measure.encode(cases.situations.take(new))  # which may refuse a value
            points = points if raw else points.replaced(new, encoded)
        later = CaseIndex(cases, self.measure, points)
        mostly_same = 2 * (len(cases) - len(new)) > max(len(self), len(cases))
        return later.following(self, sources) if mostly_same else later

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> "CaseIndex":
        """The same cases under the measure of one query. The latest few are kept."""
        if not absent and not weights:
            return self
        key = (absent, frozenset(weights.items()))
        if (found := self.cache.get("for_query", {}).get(key)) is not None:
            return found
        with resources.turn(self.cache, "for_query", key):
            if (found := self.cache.get("for_query", {}).get(key)) is None:
                found = self._narrowed(absent, weights)
                # A new dictionary, as other threads may be reading the old one.
                forms = [*self.cache.get("for_query", {}).items(), (key, found)]
                self.cache["for_query"] = dict(forms[-_MOST_FORMS:])
        return found

    def _narrowed(self, absent: frozenset[str], weights: Mapping[str, float]) -> "CaseIndex":
        measure = self.measure.for_query(absent, weights)
        points = self.points[:] if getattr(measure, "same_points", False) else None
        narrowed = CaseIndex(self.cases, measure, points).following(self)
        narrowed.absent = absent
        if self.cases.schema.outcome:
            narrowed.outcome_type = self.outcome_type
        return narrowed

    def among(self, filter: Filter) -> "CaseIndex":
        """The same cases, with a search that sees only those that pass a filter."""
        if self.cases.schema.outcome:
            _ = self.outcome_type  # once, and not for each filter
        narrower = object.__new__(CaseIndex)
        narrower.__dict__.update(self.__dict__, search=self.search.among(filter))
        return narrower

    def nearest(
        self, queries: Table, k: int, left_out: LeftOut | np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and keys of each query's best k cases: see `Search.best`."""
        return self.search.best(queries, k, left_out)

    def own_keys(self, queries: Table) -> np.ndarray:
        """The key of each query with itself."""
        return self.measure.grouped_keys(queries, queries, (len(queries), 1, 1)).ravel()

    def pair_keys(self, queries: Table, positions: np.ndarray) -> np.ndarray:
        """(queries, k + 1, k + 1): all keys among a query, at index 0, and its k cases."""
        count, k = positions.shape
        # A costly measure should not meet the same two cases again for each query.
        if count > 1 and (not self.measure.compiled or len(queries.array) > _COSTLY_WIDTH):
            shared, inverse = np.unique(positions, return_inverse=True)
            if len(shared) * (len(shared) + 2 * count) < count * k * k:
                return self._gathered(queries, shared, inverse.reshape(count, k))
        joined = np.empty((len(queries.array), count, k + 1))
        joined[:, :, 0] = queries.data
        joined[:, :, 1:] = self.points.array.take(positions + self.points.start, 1)
        points = queries.like(joined.reshape(len(joined), -1), queries.gaps or self.points.gaps)
        return self.measure.grouped_keys(points, points, (count, k + 1, k + 1))

    def _gathered(self, queries: Table, shared: np.ndarray, slots: np.ndarray) -> np.ndarray:
        points, keys = self.points.take(shared), self.measure.keys
        count, k = slots.shape
        pairs = np.empty((count, k + 1, k + 1))
        pairs[:, 0, 0] = self.own_keys(queries)
        pairs[:, 0, 1:] = np.take_along_axis(keys(queries, points), slots, axis=1)
        pairs[:, 1:, 0] = np.take_along_axis(keys(points, queries).T, slots, axis=1)
        pairs[:, 1:, 1:] = keys(points, points)[slots[:, :, None], slots[:, None, :]]
        return pairs
