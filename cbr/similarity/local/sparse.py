"""Dot products of values as sparse vectors, by an inverted index where that pays."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cbr.cases.vectors import Growing
from cbr.kernels.similarity.values import inverted, sparse_dots
from cbr.similarity.local.grams import batches
from cbr.similarity.local.scorers import Scorer, blank, clipped

_FEWEST_INDEXED = 256


class Entries(NamedTuple):
    """Some vectors: how many entries each has, and all their items and weights in a row.

    Two vectors list their common items in the same order, so that a product is always summed in
    one order. `asked` has the weights of a vector as the query's, if they differ. `places` has
    each item's number among those that the scorer knows from the start, or −1.
    """

    sizes: Sequence[int] | np.ndarray
    items: Sequence[Hashable] | np.ndarray
    weights: Sequence[float] | np.ndarray
    asked: np.ndarray | None = None
    places: np.ndarray | None = None

    @classmethod
    def of(cls, vectors: Iterable[Mapping[Any, float]]) -> Self:
        listed = list(vectors)
        weights = [weight for each in listed for weight in each.values()]
        return cls(list(map(len, listed)), [item for each in listed for item in each], weights)


class Sparse(Scorer):
    """The vectors are those that `entries` makes of some values. It numbers `known` items."""

    def __init__(self, entries: Callable[[Sequence[Any]], Entries], known: int = 0) -> None:
        self._entries = entries
        self._known = known
        self._numbers: dict[Hashable, int] = {}
        self._bounds, self._items = Growing(np.zeros(1, np.int64)), Growing(np.zeros(0, np.int32))
        self._weights = self._asked = Growing(np.zeros(0))
        self._index: tuple[Any, ...] = (
            0,
            np.zeros(1, np.int64),
            np.zeros(0, np.int32),
            np.zeros(0),
        )

    def _numbered(self, items: Any, places: np.ndarray | None = None) -> Any:
        if places is not None:
            others = np.flatnonzero(places < 0)
            places[others] = self._numbered(items[others])
            return places
        if isinstance(items, np.ndarray):
            distinct, inverse = np.unique(items, return_inverse=True)
            return np.array(self._numbered(distinct.tolist()), np.int32)[inverse]
        numbers = self._numbers
        return [numbers.setdefault(item, self._known + len(numbers)) for item in items]

    @property
    def _distinct(self) -> int:
        return self._known + len(self._numbers)

    def add(self, values: Sequence[Any]) -> None:
        for some in batches(values) if len(values) > 1 else [slice(None)]:
            sizes, items, weights, asked, places = self._entries(values[some])
            if asked is not None:
                self._asked = self._asked if self._items.length else Growing(np.zeros(0))
                self._asked.extend(asked)
            self._bounds.extend(self._items.length + np.cumsum(sizes))
            self._items.extend(self._numbered(items, places))
            self._weights.extend(weights)
        # Later values are scanned, until they are a fifth of all.
        count = self._bounds.length - 1
        if count >= max(_FEWEST_INDEXED, 1.25 * self._index[0]):
            vectors = self._bounds.array, self._items.array, self._weights.array
            self._index = (count, *inverted(*vectors, count, self._distinct))

    def sizes(self, slots: np.ndarray) -> np.ndarray:
        bounds = self._bounds.array
        return bounds[slots + 1] - bounds[np.maximum(slots, 0)]

    def dots(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        out, spread = blank(anchors, others), np.zeros(self._distinct)
        vectors = self._bounds.array, self._items.array, self._weights.array, self._asked.array
        sparse_dots(*vectors, *self._index, spread, anchors, others, out)
        return out

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return clipped(self.dots(anchors, others))
