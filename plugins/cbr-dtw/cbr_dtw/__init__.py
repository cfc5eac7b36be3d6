"""Dynamic time warping as a local measure for cbr."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np


def _series(value: Any) -> np.ndarray:
    parts = value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
    series = np.array(parts, np.float64)
    if series.ndim != 1 or not len(series) or not np.isfinite(series).all():
        raise ValueError(f"{value!r} is not a series of finite numbers")
    return series


@numba.njit(nogil=True)
def _cost(a: np.ndarray, b: np.ndarray, window: int) -> float:
    """The least sum of |a[i] − b[j]| over alignments with |i − j| ≤ window. O(len(a) × window)."""
    row = np.full(len(b) + 1, np.inf)
    row[0] = 0.0
    for i in range(len(a)):
        start = max(0, i - window)
        diagonal, row[start] = row[start], np.inf
        for j in range(start, min(len(b), i + window + 1)):
            best = min(diagonal, row[j], row[j + 1])
            diagonal, row[j + 1] = row[j + 1], best + abs(a[i] - b[j])
    return row[-1]


class TimeWarping:
    """Compares time series of any lengths, after aligning them by dynamic time warping."""

    symmetric = True

    def __init__(self, window: int | None = None, scale: float | None = None) -> None:
        if window is not None and not (isinstance(window, int) and window >= 0):
            raise ValueError(f"window must be a whole number from 0 up, not {window!r}")
        if scale is not None and not 0 < scale < math.inf:
            raise ValueError(f"scale must be above 0, not {scale!r}")
        self.window, self.scale = window, scale
        self._spread = 1.0

    def fit(self, values: Sequence[Any]) -> None:
        if values:
            self._spread = float(np.concatenate([_series(each) for each in values]).std()) or 1.0

    def get_state(self) -> dict[str, float]:
        return {"spread": self._spread}

    def set_state(self, state: dict[str, float]) -> None:
        self._spread = float(state["spread"])

    def __call__(self, query_value: Any, case_value: Any) -> float:
        a, b = _series(query_value), _series(case_value)
        steps = len(a) + len(b)
        window = steps if self.window is None else min(steps, self.window)
        distance = 2 * _cost(a, b, max(window, abs(len(a) - len(b)))) / steps
        scale = self.scale or self._spread
        return scale / (scale + distance)
