"""A column in which few values recur, so that each need be read only once."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from cbr.lazy import cached_property

# No two of these are equal across types. A whole number may still hide a True or a 1.0.
_LABELS = frozenset({str, int, type(None)})


class Factored(Sequence[Any]):
    """Row i has `distinct[codes[i]]`, or a gap for −1. The values are in order of appearance."""

    def __init__(self, codes: np.ndarray, distinct: list[Any]) -> None:
        self.codes = codes
        self.distinct = distinct

    @classmethod
    def of(cls, column: Sequence[Any]) -> "Factored | None":
        """None unless the column has only texts, whole numbers and gaps."""
        if isinstance(column, Factored):
            return column
        firsts: dict[Any, int] = {}
        try:
            rows = np.fromiter(map(firsts.setdefault, column, count()), np.intp, len(column))
        except TypeError:  # a list, say
            return None
        # pandas has NaN for a gap among texts.
        distinct = [None if type(x) is float and x != x else x for x in firsts]
        kinds = set(map(type, distinct))
        if not kinds <= _LABELS or (int in kinds and not _LABELS.issuperset(map(type, column))):
            return None
        codes = np.empty(len(column), np.intp)
        codes[list(firsts.values())] = np.arange(len(firsts))
        return cls(codes.take(rows), distinct)

    @cached_property
    def _values(self) -> list[Any]:
        return list(map([*self.distinct, None].__getitem__, self.codes.tolist()))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        return self._values[rows]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)
