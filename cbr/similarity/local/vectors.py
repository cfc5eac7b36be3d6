"""The cosine of two vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr.errors import InputError, shown
from cbr.kernels.values import dense_dots
from cbr.similarity.local.base import Local, check_flag
from cbr.similarity.local.scorers import Growing, Scorer, blank, clipped


def _vector(value: Any) -> np.ndarray:
    parts = value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
    try:
        vector = np.asarray(parts, np.float64)
    except (OverflowError, TypeError, ValueError):
        vector = np.empty(0)
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise InputError(f"{shown(value)} is not a vector of finite numbers.")
    return vector


class _Directions(Scorer):
    def __init__(self, signed: bool) -> None:
        self._signed = signed
        self._units: Growing | None = None

    def add(self, values: Sequence[Any]) -> None:
        vectors = [_vector(value) for value in values]
        self._units = self._units or Growing(np.zeros((0, len(vectors[0]) + 1)))
        length = self._units.array.shape[1] - 1
        for value, vector in zip(values, vectors, strict=True):
            if len(vector) != length:
                raise InputError(
                    f"{shown(value)} has {len(vector)} numbers, where another vector has {length}."
                )
        # The zero vector gets an axis of its own, so that it is like nothing but itself.
        units = np.zeros((len(vectors), length + 1))
        units[:, :-1] = vectors
        units[:, -1] = ~units.any(axis=1)
        units /= np.abs(units).max(axis=1, keepdims=True)  # else the squares could overflow
        self._units.extend(units / np.sqrt((units * units).sum(axis=1, keepdims=True)))

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        out = blank(anchors, others)
        if self._units:
            dense_dots(self._units.array, anchors, others, out)
        return clipped((1 + out) / 2 if self._signed else out)


class Cosine(Local):
    """The cosine of the angle between two vectors, such as embeddings; 0 from a right angle on.

    With `signed` it is (1 + cosine) / 2, so that only opposite vectors score 0. A vector is a list,
    an array, or text such as "[0.1, 0.7]".

    >>> Cosine()([1, 0], [3, 4]), Cosine(signed=True)([1, 0], [0, 2])
    (0.6, 0.5)
    """

    def __init__(self, *, signed: bool = False) -> None:
        self.signed = check_flag("signed", signed)

    def scorer(self) -> Scorer:
        return _Directions(self.signed)
