"""Measures of categories: equality, levels in order, and tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cbr.cases import Attribute
from cbr.cases.shared import key_of
from cbr.cases.values import plain
from cbr.errors import InputError, check_choice, check_number, shown, unknown
from cbr.kernels.similarity import composite as forms
from cbr.similarity.local.base import Curve, Curves, Local, as_label, check_flag
from cbr.similarity.local.numbers import Linear


class Equality(Local):
    """1 for equal values of any kind, else 0.

    >>> Equality()("oak", "oak"), Equality()("oak", "elm")
    (1.0, 0.0)
    """

    def _curves(self, attribute: Attribute) -> Curves:
        return Curve(forms.EQUAL), Curve(forms.EQUAL)

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        key = key_of(plain(query_value))
        return np.array([key_of(plain(value)) == key for value in values], np.float64)


class Ordinal(Local):
    """Evenly spaced `levels`, by default those that the attribute was declared with.

    Args:
        levels: distinct values, in order.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> Ordinal(["low", "mid", "high"])("low", "mid")
    0.5
    """

    def __init__(self, levels: Iterable[Any] | None = None, *, prefer: str | None = None) -> None:
        if prefer is not None:
            check_choice("value of prefer", prefer, ("less", "more"))
        listed = isinstance(levels, Iterable) and not isinstance(levels, str | Mapping | set)
        self.levels, self.prefer = list(levels) if levels is not None and listed else None, prefer
        self._positions = {as_label(level): i for i, level in enumerate(self.levels or ())}
        if levels is not None and not 0 < len(self._positions) == len(self.levels or ()):
            raise InputError(f"levels must be a list of distinct values, not {shown(levels)}.")
        self.symmetric = prefer is None

    def _line(self, levels: Sequence[Any]) -> Linear:
        if not levels:
            raise InputError(
                "Ordinal() needs its levels in order, as in Ordinal(['low', 'high']), unless the "
                "attribute is declared with them."
            )
        return Linear(max(1, len(levels) - 1), prefer=self.prefer)

    def _curves(self, attribute: Attribute) -> Curves | None:
        if self.levels in (None, list(attribute.levels)):
            return self._line(attribute.levels)._curves(attribute)
        return None

    def check(self, value: Any) -> int:
        if as_label(value) not in self._positions:
            raise unknown("level", value, self._positions)
        return self._positions[as_label(value)]

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        line = self._line(self.levels or ())
        return line.batch(self.check(query_value), [self.check(value) for value in values])


class Table(Local):
    """Scores that you list, as `scores[query_value][case_value]` or by pairs of values.

    With `symmetric`, a pair that is listed one way round serves both ways. Of the pairs that are
    not listed, equal values score 1 and the others `default`.

    >>> drive = Table({"4wd": {"fwd": 0.2}, "fwd": {"4wd": 0.9, "rwd": 0.5}})
    >>> drive("4wd", "fwd"), drive("fwd", "4wd"), drive("rwd", "fwd"), drive("rwd", "4wd")
    (0.2, 0.9, 0.5, 0.0)
    """

    def __init__(self, scores: Any, *, symmetric: bool = True, default: float = 0.0) -> None:
        if hasattr(scores, "columns") and hasattr(scores, "iterrows"):
            scores = {value: row.dropna().to_dict() for value, row in scores.iterrows()}
        if not isinstance(scores, Mapping):
            raise InputError(f"scores must be a mapping of mappings, not {shown(scores)}.")
        self.default = check_number("default", default, least=0, most=1)
        self._mirrored = check_flag("symmetric", symmetric)
        self.scores: dict[str, dict[str, float]] = {}
        for key, row in scores.items():
            if isinstance(key, tuple) and len(key) == 2 and not isinstance(row, Mapping):
                key, row = key[0], {key[1]: row}
            first = as_label(key)
            if not isinstance(row, Mapping):
                raise InputError(f"scores.{first} must map values to scores, not {shown(row)}.")
            for value, score in row.items():
                second = as_label(value)
                checked = check_number(f"scores.{first}.{second}", score, least=0, most=1)
                self.scores.setdefault(first, {})[second] = checked
        self.symmetric = all(
            self._score(a, b) == self._score(b, a) for a, row in self.scores.items() for b in row
        )

    def get_args(self) -> dict[str, Any]:
        return {"scores": self.scores, "symmetric": self._mirrored, "default": self.default}

    def _score(self, first: str, second: str) -> float:
        if second in self.scores.get(first, ()):
            return self.scores[first][second]
        if self._mirrored and first in self.scores.get(second, ()):
            return self.scores[second][first]
        return 1.0 if first == second else self.default

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        first = as_label(query_value)
        return np.array([self._score(first, as_label(value)) for value in values], np.float64)
