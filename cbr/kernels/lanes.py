"""Thirty-two 32-bit floats as one value inside a kernel, which stays in vector registers.

Numba vectorises a loop over cases, but stores its sums after each attribute. With these, the loop
over attributes is the inner one. LLVM splits a value over whatever registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# These give a kernel its types, and mean nothing to a type checker.
F32: Any = np.float32
I64: Any = np.int64
lowest_bit: Any = trailing_zeros

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("cbr.lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def borrowing(function: Callable[..., Any]) -> Any:
    """`jit.inline` for a helper that makes no array. It skips counting the references to those that
    it is given, which takes an atomic instruction each and can double the time of a tight loop.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    return numba.njit(forceinline=True, **options)(function)


def _operation(signature: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic from `build(builder, *arguments)`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)

    by_arity = (
        lambda _context, a: (signature, generate),
        lambda _context, a, b: (signature, generate),
        lambda _context, a, b, c: (signature, generate),
    )
    return intrinsic(by_arity[len(signature.args) - 1])


def _overload(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _context: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(symbol, _Lanes, _Lanes)(
        lambda _context, builder, _signature, pair: getattr(builder, instruction)(*pair)
    )


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _overload(_symbol, _instruction)


def _at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _VECTOR.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _calling(name: str, arity: int) -> Any:
    def build(builder: Any, *arguments: Any) -> Any:
        form, full = ir.FunctionType(_VECTOR, [_VECTOR] * arity), f"llvm.{name}.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, full), arguments)

    return _operation(_LANES(*[_LANES] * arity), build)


def _below(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _store(builder: Any, address: Any, a: Any) -> None:
    builder.store(a, _at(builder, address), align=4)


def _picking(comparison: str) -> Any:
    return _operation(
        _LANES(_LANES, _LANES),
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b),
    )


# An address is that of the first float. All the lanes must lie within its array.
load = _operation(_LANES(types.int64), lambda builder, at: builder.load(_at(builder, at), align=4))
store = _operation(types.void(types.int64, _LANES), _store)
splat = _operation(_LANES(types.float32), _splat)
root, absolute, multiply_add = _calling("sqrt", 1), _calling("fabs", 1), _calling("fmuladd", 3)
# Where the first is NaN, these give the second.
larger, smaller = _picking(">"), _picking("<")
# Bit i says whether the first is below the second in lane i.
below = _operation(types.int64(_LANES, _LANES), _below)
bit_count = _operation(types.int64(types.int64), lambda builder, bits: builder.ctpop(bits))
# The second where the first is a number, and the third where it is NaN.
if_known = _operation(
    _LANES(_LANES, _LANES, _LANES),
    lambda builder, a, b, c: builder.select(builder.fcmp_ordered("==", a, a), b, c),
)
