"""A plugin's similarity of whole situations, in a form that runs as fast as a built-in."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.errors import InputError, PluginError, check_choice
from cbr.kernels.rounding import FARTHEST, round_keys
from cbr.kernels.similarity.distances import ABSOLUTE, SQUARED
from cbr.similarity.plugged import Adapter, compared, embedded
from cbr.similarity.terms import Term, Terms

Columns = Mapping[str, np.ndarray | list[Any]]


class Embedding:
    """The base of a plugin that compares situations as points.

    A subclass defines `embed`, and may have `fit(cases)`, `get_state` and `set_state` as any
    plugin may. Each case is embedded once, and the points are searched as a built-in's are. For a
    score that no `metric` gives, define `compare`.

    Attributes:
        metric: "euclidean" or "manhattan", which score 1 / (1 + distance), or "cosine", which is
            0 from a right angle on. A coordinate that is NaN is skipped.

    >>> import cbr
    >>> class Logarithms(Embedding):
    ...     def embed(self, columns):
    ...         return np.log10(np.column_stack([columns["mass"], columns["price"]]))
    >>> cases = cbr.CaseBase.from_table({"mass": [1, 100], "price": [10, 10]})
    >>> cbr.Engine(cases, Logarithms()).similarities([{"mass": 1000, "price": 10}]).values
    array([[0.25, 0.5 ]])
    """

    metric: Literal["euclidean", "manhattan", "cosine"] = "euclidean"

    def embed(self, columns: Columns) -> np.ndarray:
        """Situations as points. Each point must depend on its own row alone.

        Args:
            columns: each attribute's values for one or more rows. Numbers are an array of floats,
                with NaN for a gap; any other kind is a list, with None.

        Returns:
            An array (rows, coordinates). By default, the attributes that are numbers.
        """
        return np.column_stack([each for each in columns.values() if isinstance(each, np.ndarray)])

    def compare(self, query: np.ndarray, cases: np.ndarray) -> np.ndarray:
        """Score many pairs of points at once, in place of `metric`. Threads may share it.

        Args:
            query: the queries' points, whose coordinates lie along the last axis.
            cases: the cases' points, in a shape that broadcasts against `query`.

        Returns:
            A score from 0 to 1 for each pair.

        Raises:
            NotImplementedError: unless a subclass defines it.
        """
        raise NotImplementedError


def _columns(table: Table) -> Columns:
    return {
        each.name: table.data[j].copy() if each.kind == "number" else table.values(j)
        for j, each in enumerate(table.attributes)
    }


class Embedded(Adapter):
    """An `Embedding` as a measure."""

    def __init__(self, wrapped: Embedding) -> None:
        super().__init__(wrapped)
        check_choice("metric", wrapped.metric, ("euclidean", "manhattan", "cosine"))
        self._own = type(wrapped).compare is not Embedding.compare
        self._metric = None if self._own else wrapped.metric
        self.symmetric = not self._own or getattr(wrapped, "symmetric", False) is True

    def fit(self, cases: CaseBase) -> Self:
        cases = cases if isinstance(cases, CaseBase) else CaseBase.from_table(cases)
        return super().fit(cases).prepare(cases)

    def prepare(self, cases: CaseBase) -> Self:
        """The number of coordinates is that of the first case, or else of a row of gaps."""
        if not self.fitted:
            return self.fit(cases)
        table = cases.situations[:1] if len(cases) else cases.situations.coded_row({})
        width = self._width = self._points(table).shape[1]
        if not width:
            raise InputError(f"The similarity {self!r} embeds a case in no coordinates.")
        if self._metric == "euclidean":
            self._terms = Terms.euclidean(width)
        elif self._metric:
            # Between unit vectors, 1 − cosine is half the squared distance.
            form, scale = (ABSOLUTE, 1.0) if self._metric == "manhattan" else (SQUARED, 0.5)
            self._terms = Terms((Term(j, form, scale) for j in range(width)), mean=False)
        return self

    def _points(self, table: Table) -> np.ndarray:
        points = embedded(self.wrapped, _columns(table), len(table)).reshape(len(table), -1)
        return points.astype(np.float64, copy=False)

    def encode(self, table: Table) -> Table:
        points = self._points(table) if len(table) else np.empty((0, self._width))
        if points.shape[1] != self._width or np.isinf(points).any():
            raise PluginError(
                f"The similarity {self!r} must embed every case in {self._width} finite numbers."
            )
        if self._metric == "cosine":
            with np.errstate(invalid="ignore"):  # the zero vector has no direction: all gaps
                points = points / np.sqrt(np.nansum(points * points, axis=1, keepdims=True))
        return Table(points.T)

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        if not self._own:
            return super().grouped_keys(queries, cases, shape)
        groups, rows, width = shape
        asked = queries.data.T.reshape(groups, rows, self._width)
        held = cases.data.T.reshape(groups, width, self._width)
        return round_keys(compared(self.wrapped, asked, held))

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        if self._metric == "cosine":
            return np.maximum(1 + keys, 0.0)
        return keys if self._own else np.where(keys > FARTHEST, 1 / (1 - keys), 0.0)
