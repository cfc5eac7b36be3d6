"""Python values as tagged JSON, and back. Decoding builds data and never runs code.

What JSON lacks is written as `{"$": tag, "v": payload}`. The model file holds this form, so a
tag never changes its meaning.
"""

import base64
import datetime as dt
import decimal
import enum
import hashlib
import json
import math
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr import limits
from cbr.errors import InputError, LimitError, shown

Hook = Callable[[Any], Any]

_AS_TEXT: dict[str, tuple[type, Hook]] = {
    "datetime": (dt.datetime, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
}
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_ARRAY_KINDS = "biufU"


def _tagged(tag: str, payload: Any) -> dict[str, Any]:
    return {"$": tag, "v": payload}


def _check_depth(depth: int, bound: int) -> None:
    if depth > bound:
        raise LimitError(f"A value is nested more than {bound} levels deep.")


def member_value(member: enum.Enum) -> Any:
    """What stands for a member, since a file cannot import its class: its value, else its name."""
    return member.value if isinstance(member.value, str | int | float) else member.name


def encode(value: Any, other: Hook | None = None, depth: int = 0) -> Any:
    """`value` as plain JSON data. `other` turns any other object into data that this can encode."""
    # A measure nested to the limit takes a few levels of data for each level of its own.
    _check_depth(depth, limits.NESTING * (5 if other else 1))

    def inner(item: Any) -> Any:
        return encode(item, other, depth + 1)

    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, enum.Enum):
        value = member_value(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else _tagged("float", repr(value))
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, Mapping):
        if "$" not in value and all(isinstance(key, str) for key in value):
            return {key: inner(item) for key, item in value.items()}
        return _tagged("dict", [[inner(key), inner(item)] for key, item in value.items()])
    for tag, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            items = [inner(item) for item in value]  # type: ignore[attr-defined]
            return _tagged(tag, items if kind is tuple else sorted(items, key=repr))
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return _tagged(tag, str(value))
    if isinstance(value, dt.timedelta):
        return _tagged("timedelta", [value.days, value.seconds, value.microseconds])
    if isinstance(value, bytes):
        return _tagged("bytes", base64.b64encode(value).decode())
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in _ARRAY_KINDS:
            return inner(value.tolist())
        data = base64.b64encode(value.tobytes()).decode()
        return _tagged("array", [value.dtype.str, list(value.shape), data])
    networkx = sys.modules.get("networkx")
    if networkx and isinstance(value, networkx.Graph):
        nodes = [list(node) for node in value.nodes(data=True)]
        edges = [list(edge) for edge in value.edges(data=True)]
        parts = [value.is_directed(), value.is_multigraph(), value.graph, nodes, edges]
        return _tagged("graph", inner(parts))
    if other:
        return _tagged("plugin", inner(other(value)))
    raise InputError(f"A value of type {type(value).__name__} cannot be stored: {shown(value)}.")


def decode(data: Any, other: Hook | None = None) -> Any:
    """The inverse of `encode`. Malformed data raises `InputError`."""
    try:
        return _decode(data, other, 0)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"A stored value is malformed ({error}).") from error


def _decode(data: Any, other: Hook | None, depth: int) -> Any:
    _check_depth(depth, limits.NESTING * 10)
    if isinstance(data, list):
        return [_decode(item, other, depth + 1) for item in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: _decode(item, other, depth + 1) for key, item in data.items()}
    tag, payload = data["$"], _decode(data["v"], other, depth + 1)
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](payload)
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][1](payload)
    if tag == "plugin" and other:
        return other(payload)
    return _BUILDERS[tag](payload)


def _array(payload: list[Any]) -> np.ndarray:
    dtype, shape, data = payload
    if dtype[1] not in _ARRAY_KINDS or not dtype[2:].isdigit():
        raise ValueError(f"array type {shown(dtype)}")
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()


def _graph(payload: list[Any]) -> Any:
    import networkx as nx

    directed, multiple, attributes, nodes, edges = payload
    graph = [[nx.Graph, nx.DiGraph], [nx.MultiGraph, nx.MultiDiGraph]][multiple][directed]()
    graph.graph.update(attributes)
    graph.add_nodes_from((node, dict(data)) for node, data in nodes)
    graph.add_edges_from((source, target, dict(data)) for source, target, data in edges)
    return graph


_BUILDERS: dict[str, Hook] = {
    "array": _array,
    "bytes": base64.b64decode,
    "dict": dict,
    "float": float,
    "graph": _graph,
    "timedelta": lambda parts: dt.timedelta(*parts),
}


def canonical(value: Any) -> str:
    """Text that is the same for equal values, in any process."""
    if isinstance(value, bool | float) and value % 1 == 0:
        value = int(value)
    # Ids are mostly integers, and each fit takes several digests of each.
    return str(value) if type(value) is int else json.dumps(encode(value), sort_keys=True)


def digest(value: Any) -> int:
    """A 63-bit hash of a value.

    Fitted state refers to categories, words and ids by digest, so that purging a case leaves none
    of its values in a model file.
    """
    hashed = hashlib.blake2b(canonical(value).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, "big") >> 1
