"""The local measure that suits a column's content, where equality would not."""

import contextlib
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.cases.values import is_number, plain
from cbr.cases.vectors import Vectors
from cbr.errors import InputError
from cbr.similarity.local.vectors import stacked

# From this length on a vector is taken for an embedding, whose direction is what counts.
_EMBEDDING = 32


def _is_numbers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "biuf"
    # One of each type is enough to look at.
    listed = isinstance(value, list | tuple)
    return listed and all(map(is_number, {type(x): plain(x) for x in value}.values()))


def _is_members(value: Any) -> bool:
    """Floats of no fixed length are a series, which no default suits."""
    if isinstance(value, list | tuple | np.ndarray):
        return all(isinstance(plain(each), str | int) for each in value)
    return isinstance(value, set | frozenset)


def suited_measure(table: Table, column: int) -> str | None:
    """Its registered name, for a column of texts, vectors of one length, or sets."""
    kind, codes = table.attributes[column].kind, table.data[column]
    if kind != "object":
        return "text" if kind == "text" else None
    present, known = (
        np.unique(codes[~np.isnan(codes)]).astype(int),
        table.vocabularies[column].values,
    )
    values: Any = known.dense(present) if isinstance(known, Vectors) else None
    if values is None:
        values = [known[code] for code in present.tolist()]
        if not (all(map(_is_numbers, values)) and len(set(map(len, values))) == 1):
            return "jaccard" if values and all(map(_is_members, values)) else None
    # One list may be the first of many lengths, as in a base that grows from nothing.
    if len(values) > 1:
        with contextlib.suppress(InputError):  # if they are empty, or have gaps
            return "cosine" if stacked(values).shape[1] >= _EMBEDDING else "distance"
    return None
