"""Measures of vectors."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from cbr.cases.vectors import Growing
from cbr.errors import InputError, check_number, shown
from cbr.kernels.similarity.values import cosines, lengths
from cbr.similarity.local.base import Local, check_flag
from cbr.similarity.local.scorers import Embedded, Scorer, blank, clipped
from cbr.similarity.ranges import value_range

# Past this size, or below its inverse, the square of a number would leave the range of floats.
_EXTREME = 1e100


def _vector(value: Any) -> np.ndarray:
    parts = value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
    try:
        vector = np.asarray(parts, np.float64)
    except (OverflowError, TypeError, ValueError):
        vector = np.empty(0)
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise InputError(f"{shown(value)} is not a vector of finite numbers.")
    return vector


def stacked(values: Any) -> np.ndarray:
    """(values, length) from vectors in any form. An array of finite floats is not copied."""
    whole = isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind == "f"
    if whole and np.isfinite(values.sum(dtype=np.float64)):
        return values
    vectors = [_vector(value) for value in values]
    for value, vector in zip(values, vectors, strict=True):
        if len(vector) != len(vectors[0]):
            raise InputError(
                f"{shown(value)} has {len(vector)} numbers, where another vector has "
                f"{len(vectors[0])}."
            )
    return np.array(vectors)


class Directions(Embedded):
    """Cosines. The zero vector is like nothing but itself."""

    def __init__(self, measure: "Cosine") -> None:
        super().__init__(measure)
        self._lengths = Growing(np.zeros(0))

    def add_rows(self, rows: np.ndarray) -> None:
        if rows.ndim != 2 or not np.isfinite(sizes := lengths(rows)).all():
            raise InputError(f"{self.measure!r} needs a vector of finite numbers for each value.")
        extreme = (sizes > _EXTREME) | ((sizes < 1 / _EXTREME) & (sizes > 0))
        if extreme.any():
            rows = rows / np.where(extreme, sizes, 1)[:, None]
            sizes = lengths(rows)
        self._lengths.extend(sizes)
        super().add_rows(rows)

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        out = blank(anchors, others)
        if out.size and self.first is not None:
            asked = np.array(self.rows(anchors), np.float64)
            for start, rows in self.runs():
                cosines(asked, rows, start, self._lengths.array, anchors, others, out)
        return clipped((1 + out) / 2 if self.measure.signed else out)


class PairedDirections(Embedded):
    """Cosines between the first half of a query's row and the second half of a case's."""

    def __init__(self, measure: "Cosine") -> None:
        super().__init__(measure)
        self._halves = Directions(measure)

    def add_rows(self, rows: np.ndarray) -> None:
        self._halves.add_rows(rows.reshape(2 * len(rows), -1))
        super().add_rows(rows)

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        return self._halves.scores(np.maximum(2 * anchors, -1), 2 * others + 1)


class Cosine(Local):
    """The cosine of the angle between two vectors, such as embeddings; 0 from a right angle on.

    A vector is a list, an array, or text such as "[0.1, 0.7]". A subclass that overrides `embed`
    compares any kind of value by the vectors that it makes. If it sets `paired`, and clears
    `symmetric`, each row holds a value's vector as a query and then its vector as a case.

    Args:
        signed: score (1 + cosine) / 2, so that only opposite vectors score 0.

    >>> Cosine()([1, 0], [3, 4]), Cosine(signed=True)([1, 0], [0, 2])
    (0.6, 0.5)
    """

    signed = False
    paired = False

    def __init__(self, *, signed: bool = False) -> None:
        self.signed = check_flag("signed", signed)

    def embed(self, values: Any) -> np.ndarray:
        return stacked(values)

    def _scorer(self) -> Scorer:
        return PairedDirections(self) if self.paired else Directions(self)


class Distance(Local):
    """For points: falls in a straight line from 1 to 0 at the Euclidean distance `span`.

    A point is a list, an array, or text such as "[0.1, 0.7]".

    Args:
        span: by default, the diagonal of the box that holds the fitted points.

    Raises:
        InputError: if `span` is not above 0.

    >>> Distance(10)([0, 0], [3, 4])
    0.5
    """

    symmetric = True

    def __init__(self, span: float | None = None) -> None:
        self.span = None if span is None else check_number("span", span, positive=True)
        self._span = self.span

    @property
    def fitted(self) -> bool:
        """Whether it has a span, given or fitted."""
        return self._span is not None

    def fit(self, values: Sequence[Any]) -> Self:
        """Find the span, unless it was given.

        Args:
            values: the points.

        Returns:
            The measure itself.

        Raises:
            InputError: if they are not vectors of one length.
        """
        if self.span is None:
            self._span = math.hypot(*map(value_range, stacked(values).T))
        return self

    def get_state(self) -> dict[str, float] | None:
        """The fitted span, as a model file holds it, or None if there is none."""
        return {"span": self._span} if self.span is None and self._span is not None else None

    def set_state(self, state: Mapping[str, float]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        self._span = check_number("A span", state["span"], least=0)

    def embed(self, values: Any) -> np.ndarray:
        return stacked(values)

    def compare(self, query: np.ndarray, cases: np.ndarray) -> np.ndarray:
        if self._span is None:
            raise InputError("Distance() has no span yet. Give it one, or call fit(points).")
        # By coordinate, since NumPy is slow over a short last axis.
        squares: Any = sum((query[..., j] - cases[..., j]) ** 2 for j in range(query.shape[-1]))
        return np.maximum(1 - np.sqrt(squares) / self._span, 0.0) if self._span else squares == 0
