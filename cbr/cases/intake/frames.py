"""Any table in memory as plain columns."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbr import limits
from cbr.cases.intake.factored import Factored
from cbr.cases.records import as_data, fields_of, labels_of
from cbr.cases.schema import KindSpec
from cbr.cases.table import Column
from cbr.errors import InputError, LimitError, shown


class Frame(NamedTuple):
    """Columns by name, and the kinds that their dtypes declare."""

    columns: dict[str, Column]
    length: int
    kinds: dict[str, KindSpec]


def to_frame(table: Any, names: Sequence[str] | None = None, wanted: Sequence[str] = ()) -> Frame:
    """From pandas, polars, Arrow, NumPy, a mapping of columns, a database's cursor, or rows.

    Rows are mappings, objects with fields, or lists. Columns without names take `names`, or else
    x0, x1 ... So do those of named tuples, unless one of `names` or `wanted` is among their own.
    """
    if isinstance(table, Frame):
        return table
    if isinstance(table, str | bytes | os.PathLike):
        raise InputError(
            f"{shown(table)} is not a table. Read a file with cbr.read_cases or cbr.read_queries."
        )
    if hasattr(table, "__dask_graph__") and hasattr(table, "npartitions"):
        raise InputError(
            "A Dask collection is not a table in memory. Call its compute(), or use "
            "cbr.dask.predict or cbr.dask.PartitionedBase."
        )
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_pandas(table)
    if type(table).__name__ == "Series":
        raise InputError("A Series is not a table. Pass a DataFrame, even for one row or column.")
    if isinstance(table, np.ndarray):
        return _from_array(table, names)
    if isinstance(table, Mapping):
        return _from_columns(table)
    if hasattr(table, "description") and hasattr(table, "fetchall"):
        return _from_cursor(table, names, wanted)
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "collect"):
        return _from_narwhals(table)
    if not isinstance(table, Iterable):
        raise InputError(f"Expected a table, not {shown(table)}.")
    if fields_of(table):
        raise InputError(f"{shown(table)} is one row, not a table. Put it in a list.")
    rows = list(table)
    labels = labels_of(rows[0]) if rows else None
    if labels and not set(labels).isdisjoint(names or wanted):
        names = labels
    elif rows and not isinstance(rows[0], list | tuple | np.ndarray):
        rows = [row if type(row) is dict else as_data(row) for row in rows]
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        _names(keys)
        return Frame({str(key): [row.get(key) for row in rows] for key in keys}, len(rows), {})
    if labels:
        return _from_rows(rows, names or _numbered(len(labels)))
    return _from_array(np.array(rows, dtype=object), names)


def _numbered(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]


def _from_rows(rows: Sequence[Any], names: Sequence[str]) -> Frame:
    if odd := {len(row) for row in rows} - {len(names)}:
        raise InputError(f"A row has {odd.pop()} values, for {len(names)} names: {shown(names)}.")
    columns = {name: [row[j] for row in rows] for j, name in enumerate(_names(names))}
    return Frame(dict(columns), len(rows), {})


def _from_cursor(cursor: Any, names: Sequence[str] | None, wanted: Sequence[str]) -> Frame:
    if cursor.description is None:
        raise InputError("The cursor has no rows to give. Execute a SELECT on it first.")
    labels, rows = [column[0] for column in cursor.description], cursor.fetchall()
    if rows and isinstance(rows[0], Mapping):
        return to_frame(rows)
    numbered = names or _numbered(len(labels))
    by_place = set(labels).isdisjoint(names or wanted) and (names or set(numbered) & set(wanted))
    return _from_rows(rows, numbered if by_place else labels)


def _unmasked(column: np.ndarray) -> Column:
    """A masked value is a gap."""
    if not hasattr(column, "mask"):
        return column
    masked: Any = column
    if not masked.mask.any():
        return np.asarray(column)
    if column.dtype.kind == "f":
        return masked.filled(np.nan)
    return [None if gap else x for x, gap in zip(masked.data, masked.mask, strict=True)]


def _names(labels: Iterable[Any]) -> list[str]:
    names = [str(label) for label in labels]
    if len(names) > limits.COLUMNS:
        raise LimitError(f"{len(names):,} columns are past the limit of {limits.COLUMNS:,}.")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The table has {count} columns named {name!r}.")
    return names


def _from_columns(table: Mapping[Any, Any]) -> Frame:
    columns: dict[str, Column] = {}
    for name, column in zip(_names(table), table.values(), strict=True):
        if isinstance(column, str | Mapping) or not isinstance(column, Iterable):
            raise InputError(
                f"Column {name!r} is the single value {shown(column)}. A table is a mapping of "
                "columns or a list of mappings: put one row in a list."
            )
        flat = isinstance(column, np.ndarray) and column.ndim == 1
        columns[name] = _unmasked(column) if flat else list(column)  # type: ignore[arg-type]
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The columns differ in length: {shown(lengths)}.")
    return Frame(columns, next(iter(lengths.values()), 0), {})


def _from_array(array: np.ndarray, names: Sequence[str] | None) -> Frame:
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(f"A table has rows of equal length; this one has shape {array.shape}.")
    if names is None:
        names = _numbered(array.shape[1])
    if len(names) != array.shape[1]:
        raise InputError(
            f"The rows have {array.shape[1]} values, for {len(names)} attributes: {shown(names)}."
        )
    columns = map(_unmasked, (array if hasattr(array, "mask") else np.asarray(array)).T)
    return Frame(dict(zip(_names(names), columns, strict=True)), len(array), {})


def _from_pandas(table: Any) -> Frame:
    frame = Frame({}, len(table), {})
    for name, (_, series) in zip(_names(table.columns), table.items(), strict=True):
        dtype = series.dtype
        if dtype.name == "category":
            frame.kinds[name] = dtype.categories.tolist() if dtype.ordered else "category"
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            frame.columns[name] = series.to_numpy()
        # Without Arrow, pandas takes texts for equal that differ only after a NUL.
        elif dtype.name == "category" or (
            dtype.name in ("str", "string") and dtype.storage != "python"
        ):
            codes, distinct = series.factorize()
            frame.columns[name] = Factored(codes, distinct.astype(object).tolist())
        else:
            column = series.astype(object).tolist()
            frame.columns[name] = Factored.of(column) or column
    return frame


def _from_narwhals(table: Any) -> Frame:
    import narwhals as nw

    try:
        wrapped = nw.from_native(table)
        if isinstance(wrapped, nw.LazyFrame):
            wrapped = wrapped.collect()
    except (TypeError, ValueError) as error:
        raise InputError(f"A {type(table).__name__} is not a usable table: {error}") from error
    frame = Frame({}, len(wrapped), {})
    for name in _names(wrapped.columns):
        series = wrapped[name]
        if series.dtype == nw.Enum:
            frame.kinds[name] = list(series.dtype.categories)
        elif series.dtype == nw.Categorical:
            frame.kinds[name] = "category"
        native = series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count())
        frame.columns[name] = series.to_numpy() if native else series.to_list()
    return frame
