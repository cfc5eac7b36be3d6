"""A user's function or plugin as a whole similarity."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from cbr import registry
from cbr.cases import CaseBase, Table
from cbr.cases.aliases import Row
from cbr.errors import InputError, shown
from cbr.kernels.rounding import round_keys
from cbr.similarity.base import Similarity, group_by_group
from cbr.similarity.embedding import Embedded, Embedding
from cbr.similarity.plugged import Adapter, checked_scores


class _Fitted(Protocol):
    """A measure that is not a plain function, such as a built-in."""

    def fit(self, cases: CaseBase, /) -> object: ...


SimilarityLike: TypeAlias = (
    Literal["auto", "gower", "additive", "euclidean", "k-prototypes", "weights", "linear", "snn"]
    | str
    | type
    | _Fitted
    | Embedding
    | Callable[[Row, Row], float]
)
"""A registered name, a measure, or a function of the query and a case, from 0 to 1."""


class Custom(Adapter):
    """Calls `wrapped(query, case)` on mappings of attributes, or its `batch` on lists of them."""

    symmetric = compiled = False
    _absent: frozenset[str] = frozenset()

    def _rows(self, table: Table) -> list[dict[str, Any]]:
        rows = table.rows()
        for row in rows if self._absent else ():
            for name in self._absent:
                del row[name]
        return rows

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        return group_by_group(self._scores, queries, cases, shape)

    def _scores(self, queries: Table, cases: Table) -> np.ndarray:
        shape = (len(queries), len(cases))
        anchors, others, measure = self._rows(queries), self._rows(cases), self.wrapped
        with registry.blaming(measure, "similarity"):
            if hasattr(measure, "batch"):
                scores = measure.batch(anchors, others)
            else:
                scores = [[measure(anchor, other) for other in others] for anchor in anchors]
        scores = checked_scores(measure, scores, shape, lambda i, j: (anchors[i], others[j]))
        return round_keys(scores)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        if weights:
            raise InputError(f"The similarity {self!r} takes no weights per query.")
        other = copy.copy(self)
        other._absent = absent
        return other


def as_similarity(similarity: Any, seed: int | None = None) -> Similarity:
    """The caller's own copy of a measure, from a name, an object or a function of two mappings.

    A built-in that is asked for by name takes the seed.
    """
    measure = registry.resolve("similarity", similarity)
    if isinstance(measure, Similarity):
        if seed and isinstance(similarity, str) and "random_state" in measure.get_args():
            return registry.create("similarity", similarity, random_state=seed)
        return measure
    if isinstance(measure, Embedding) and not callable(measure):
        return Embedded(measure)
    if not callable(measure):
        raise InputError(
            f"A similarity must be a name, a measure or a function, not {shown(similarity)}."
        )
    return Custom(measure)
