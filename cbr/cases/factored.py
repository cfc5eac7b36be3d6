"""A column in which few values recur, so that each need be read only once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cbr.lazy import cached_property

# No two of these are equal across types, as 1 and True are.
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
        kinds = set(map(type, column))
        if float in kinds and str in kinds:  # pandas has NaN for a gap among texts
            column = [None if type(x) is float and x != x else x for x in column]
            kinds = set(map(type, column))
        if not kinds <= _LABELS:
            return None
        places = {value: code for code, value in enumerate(dict.fromkeys(column))}
        return cls(np.fromiter(map(places.__getitem__, column), np.intp, len(column)), list(places))

    @cached_property
    def _values(self) -> list[Any]:
        return list(map([*self.distinct, None].__getitem__, self.codes.tolist()))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        return self._values[rows]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)
