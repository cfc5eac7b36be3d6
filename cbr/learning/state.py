"""Checks on fitted state that comes from a file. Kernels check no bounds, so these must."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr import limits
from cbr.errors import InputError

State = dict[str, Any]


def check(sound: Any, part: str) -> None:
    if not sound:
        raise InputError(f"The saved state of a learned similarity is damaged, at {part!r}.")


def stored(
    state: Any, name: str, dtype: Any, *shape: int | None, most: float = limits.MAGNITUDE
) -> np.ndarray:
    """The array of that name and shape, in which None stands for any length."""
    array: Any = state.get(name) if isinstance(state, Mapping) else None
    check(isinstance(array, np.ndarray) and array.ndim == len(shape), name)
    check(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    check(np.can_cast(array.dtype, dtype), name)
    check(array.dtype.kind != "f" or (np.abs(array, dtype=np.float64) <= most).all(), name)
    return np.array(array, dtype, order="C")


def parameters(state: Any, name: str, *shape: int | None) -> np.ndarray:
    """Learnt numbers: at least one, and small enough that no key overflows."""
    array = stored(state, name, np.float64, *shape, most=1e30)
    check(array.size, name)
    return array


def single(array: np.ndarray) -> np.ndarray:
    """Learnt numbers are saved in half the bytes, and used as they are saved."""
    return np.ascontiguousarray(array, np.float32)
