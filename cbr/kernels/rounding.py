"""Keys are rounded to 40 bits, about 12 digits, so that the order of a sum cannot break a tie."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from cbr.kernels.jit import inline

SPARE = 2**13 - 1  # the bits that rounding clears
_HALF = 2**12

# The key of a case with which there is nothing to compare. It is finite, so differences are too.
FARTHEST = -(2.0**1000)


def _reinterpret(source: Any, target: Any) -> Any:
    def typed(_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typed)


bits_of = _reinterpret(types.float64, types.int64)
float_of = _reinterpret(types.int64, types.float64)


@inline
def round_key(key: float) -> float:
    """For use inside a kernel. Adding zero turns −0.0 into 0.0."""
    bits = np.float64(key + 0.0).view(np.int64)
    return np.int64((bits + _HALF) & ~SPARE).view(np.float64)


def round_keys(keys: Any) -> np.ndarray:
    """A rounded, C-contiguous copy of an array of keys."""
    rounded = np.add(keys, 0.0, dtype=np.float64, order="C")
    bits = rounded.view(np.int64)
    bits += _HALF
    bits &= ~SPARE
    return rounded


def row_sums(rows: np.ndarray) -> np.ndarray:
    """Added up in order, unlike NumPy's sum, so that zeros which pad a row change no digit."""
    return rows.cumsum(axis=-1)[..., -1]


def row_minima(rows: np.ndarray) -> np.ndarray:
    """As a column. NumPy takes them ten times as fast if many short rows lie by column."""
    return np.asfortranarray(rows).min(axis=-1, keepdims=True)
