"""How every kernel is compiled."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, register_jitable

from cbr import resources
from cbr.kernels.cache import KernelCache

# An index of this type skips the check for negative indices, which would stop a loop vectorising.
# Keep both sides of a sum unsigned: numba adds a signed to an unsigned integer as floats.
U: Any = np.uint64

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# The seconds that a twin may take in all, which is about what compiling would.
_PATIENCE = 1.0
# A process that calls a kernel this often is taken to go on, however quick the calls are.
_MOST_CALLS = 400

if hasattr(os, "register_at_fork"):
    # A child that was forked while another thread compiled would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _Deferral:
    """Stands in where numba would compile a kernel, and runs its twin until compiling pays."""

    def __init__(self, compiled: Any, twin: Callable[..., Any]) -> None:
        self._compile = compiled._compile_for_args
        self._cache = compiled._cache
        self._twin = twin
        self._spent = 0.0

    def __call__(self, *arguments: Any) -> Any:
        if resources.precompiles() or self._spent > _PATIENCE or self._is_cached():
            return self._compile(*arguments)
        return self._run_twin

    def _is_cached(self) -> bool:
        """The disk is read at the first call only."""
        return not self._spent and isinstance(self._cache, KernelCache) and self._cache.has_code()

    def _run_twin(self, *arguments: Any) -> Any:
        start = time.thread_time()
        with np.errstate(all="ignore"):
            result = self._twin(*arguments)
        self._spent += max(time.thread_time() - start, _PATIENCE / _MOST_CALLS)
        return result


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    reorder: bool = False,
    twin: Callable[..., Any] | Literal["itself"] | None = None,
) -> Any:
    """Compile at first use, without the GIL, and cache on disk where there is room.

    With `reorder`, a sum of floats may be taken in any order, so that it vectorises. A kernel that
    makes keys must not use it: a key may not depend on where in a block its case lies.

    A `twin` gives the same result to the bit without compiling, and serves the first calls. A
    kernel can be its own if it is plain Python, and takes `exp` and the like from `math`.
    """
    if function is None:
        return lambda later: kernel(later, reorder=reorder, twin=twin)
    options: dict[str, Any] = _OPTIONS | {"fastmath": {"reassoc", "nsz"} if reorder else False}
    compiled = numba.njit(**options)(function)
    with suppress(OSError, RuntimeError):
        compiled._cache = KernelCache(function)
    if twin is not None:
        compiled.twin = function if twin == "itself" else twin
        compiled._compile_for_args = _Deferral(compiled, compiled.twin)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A helper of kernels. Called from Python, it is not compiled."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _either(_context: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second`, for integers, as a conditional move.

    Left to itself, LLVM makes a branch of it, which a binary search misses half the time.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return numba.int64(numba.boolean, numba.int64, numba.int64), generate


def _prefetch(_context: Any, address: Any) -> Any:
    """Start loading an address into the second-level cache. It never faults."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, word(0), word(2), word(1)])

    return numba.void(numba.int64), generate


either: Any = intrinsic(_either)
prefetch: Any = intrinsic(_prefetch)
