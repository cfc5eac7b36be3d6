"""The types of what callers give as a row or a table."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias


class _Arrow(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = ..., /) -> object: ...


class _Lazy(Protocol):
    def collect(self) -> object: ...


class _Cursor(Protocol):
    def fetchall(self) -> Iterable[Any]: ...


Row: TypeAlias = Mapping[str, Any]
"""A query or a case: values by column."""

TableLike: TypeAlias = Mapping[Any, Any] | Iterable[Any] | _Arrow | _Lazy | _Cursor
"""A data frame, an array, a mapping of columns, some rows, a database's cursor, or a `CaseBase`."""
