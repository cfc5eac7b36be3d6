"""Rows as one column-major array of floats, which is what kernels read."""

import datetime as dt
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.cases.intake.factored import Factored
from cbr.cases.records import as_data
from cbr.cases.schema import Attribute
from cbr.cases.shared import Vocabulary, claim, detached
from cbr.errors import InputError, shown, warn

Column = np.ndarray | Sequence[Any]
# Values of these types tend to recur in a column, so each is coded once.
_REPEATING = frozenset({str, int, bool, dt.date, dt.datetime})
_FLAT_KINDS = frozenset({"number", "boolean", "category", "text"})
_NUMBERS = frozenset({float, int})


def as_rows(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True))))


class Table:
    """An immutable view of the rows `start:stop` of `array`, which is (columns, capacity).

    `array` is C-contiguous float64, so a kernel takes it whole, with the bounds. `Attribute` says
    how values become floats. A query's value that the cases lack has a negative code: `-1 - i` is
    entry `i` of the column's vocabulary in `novel`. So two codes are equal just when their values
    are. `gaps` is false only if there is no NaN.
    """

    __slots__ = ("_tail", "array", "attributes", "gaps", "novel", "start", "stop", "vocabularies")

    def __init__(
        self,
        array: np.ndarray,
        attributes: tuple[Attribute, ...] = (),
        vocabularies: Mapping[int, Vocabulary] | None = None,
        novel: Mapping[int, Vocabulary] | None = None,
        gaps: bool | None = None,
    ) -> None:
        """With an array alone, a table of features: what a learned measure encodes rows as."""
        self.array = np.ascontiguousarray(array, dtype=np.float64)
        self.attributes = attributes
        self.vocabularies = vocabularies or {}
        self.novel = novel or {}
        self.gaps = bool(np.isnan(self.array).any()) if gaps is None else gaps
        self.start, self.stop = 0, self.array.shape[1]
        self._tail: set[int] = set()

    @classmethod
    def empty(cls, attributes: tuple[Attribute, ...]) -> "Table":
        """No rows, and new vocabularies."""
        vocabularies = {j: Vocabulary() for j, each in enumerate(attributes) if each.coded}
        return cls(np.empty((len(attributes), 0)), attributes, vocabularies)

    def __len__(self) -> int:
        return self.stop - self.start

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the rows in view."""
        coding = (self.attributes, self.vocabularies, self.novel)
        return Table, (np.ascontiguousarray(self.data), *coding, self.gaps)

    @property
    def data(self) -> np.ndarray:
        """(columns, rows). Do not write to it."""
        return self.array[:, self.start : self.stop]

    def like(self, array: np.ndarray, gaps: bool | None = None) -> "Table":
        """Other rows in the same coding."""
        return Table(array, self.attributes, self.vocabularies, self.novel, gaps)

    def __getitem__(self, rows: slice) -> "Table":
        """Consecutive rows, without a copy."""
        start, stop, _ = rows.indices(self.stop - self.start)
        return self._rows_of(self.array, self.start + start, self.start + max(start, stop))

    def take(self, rows: np.ndarray) -> "Table":
        """A copy of the rows at those positions."""
        array = self.array.take(rows + self.start if self.start else rows, 1)
        return self._rows_of(array, 0, len(rows))

    def _rows_of(self, array: np.ndarray, start: int, stop: int) -> "Table":
        """`like` for some of its own rows, without the checks: each query makes several."""
        table = object.__new__(Table)
        table.array, table.start, table.stop, table._tail = array, start, stop, set()
        table.attributes, table.vocabularies = self.attributes, self.vocabularies
        table.novel, table.gaps = self.novel, self.gaps
        return table

    def extended(self, other: "Table") -> "Table":
        """These rows and then `other`'s, at the amortised cost of `other` alone."""
        array, start, tail = self.array, self.start, self._tail
        stop = self.stop + len(other)
        if stop > array.shape[1] or not claim(tail, self.stop):
            start, stop, tail = 0, len(self) + len(other), set()
            array = np.empty((len(array), stop + stop // 2 + 8))
            array[:, : len(self)] = self.data
        array[:, stop - len(other) : stop] = other.data
        longer = self.like(array, self.gaps or other.gaps)
        longer.start, longer.stop, longer._tail = start, stop, tail
        tail.add(stop)
        return longer

    def replaced(self, positions: np.ndarray, rows: "Table") -> "Table":
        """A copy with other rows at those positions."""
        array = self.data.copy()
        array[:, positions] = rows.data
        return self.like(array, self.gaps or rows.gaps)

    def compacted(self) -> "Table":
        """A copy with vocabularies of its own, which hold just the values of these rows."""
        array, vocabularies = self.data.copy(), {}
        for j, old in self.vocabularies.items():
            known = ~np.isnan(array[j])
            used, array[j, known] = np.unique(array[j, known], return_inverse=True)
            vocabularies[j] = old.take(used.astype(np.int64).tolist())
        return Table(array, self.attributes, vocabularies)

    def with_gaps_in(self, names: Iterable[str]) -> "Table":
        """A copy with gaps in the named columns."""
        array, blank = self.data.copy(), set(names)
        array[[each.name in blank for each in self.attributes]] = np.nan
        return self.like(array, True)

    def value(self, column: int, number: float) -> Any:
        """The Python value behind a float of a column, not copied; None for a gap."""
        if number != number:
            return None
        if column not in self.vocabularies:
            return values.from_float(self.attributes[column], float(number))
        if number < 0:
            return self.novel[column].values[-1 - int(number)]
        return self.vocabularies[column].values[int(number)]

    def _decoded(self, column: int, numbers: list[float]) -> list[Any]:
        vocabulary, attribute = self.vocabularies.get(column), self.attributes[column]
        if not (self.gaps and math.isnan(sum(numbers))) and column not in self.novel:
            if vocabulary is not None and not vocabulary.mutable:
                return list(map(vocabulary.values.__getitem__, map(int, numbers)))
            if attribute.kind == "number":
                if not attribute.integral:
                    return numbers
                if all(map(float.is_integer, numbers)):
                    return list(map(int, numbers))
        return [detached(self.value(column, number)) for number in numbers]

    def is_flat(self) -> bool:
        """Whether its values can only be texts, finite numbers, booleans and gaps."""
        coded = (*self.vocabularies.values(), *self.novel.values())
        kinds = {each.kind for each in self.attributes}
        return kinds <= _FLAT_KINDS and all(each.flat for each in coded)

    def values(self, column: int) -> list[Any]:
        """A column as Python values that are the caller's own."""
        return self._decoded(column, self.data[column].tolist())

    def lists(self) -> dict[str, list[Any]]:
        """`values` of every column, by name."""
        columns = enumerate(self.data.tolist())
        return {self.attributes[j].name: self._decoded(j, numbers) for j, numbers in columns}

    def rows(self) -> list[dict[str, Any]]:
        """Each row as a mapping that is the caller's own."""
        return as_rows(self.lists()) if self.attributes else [{} for _ in range(len(self))]

    def coded_row(
        self, row: Mapping[str, Any], *, grow: bool = False, verbatim: Container[Attribute] = ()
    ) -> "Table":
        """One mapping in this table's coding. With `grow`, new values join the vocabularies.

        A category takes the spelling that is known, except in the `verbatim` columns.
        """
        novel: dict[int, Vocabulary] | None = None if grow else {}
        numbers: list[float] = []
        most = limits.MAGNITUDE
        for j, each in enumerate(self.attributes):
            value: Any = row.get(each.name)
            number: float | None = None
            if type(value) is str:
                if j in self.vocabularies:
                    number = self.vocabularies[j].find_text(value)
            elif type(value) in _NUMBERS and each.kind == "number" and -most <= value <= most:
                number = value
            if number is None:
                number = self._code(j, value, novel, None, verbatim)
            numbers.append(number)
        array = np.array(numbers, dtype=np.float64).reshape(-1, 1)
        return Table(array, self.attributes, self.vocabularies, novel, math.isnan(sum(numbers)))

    def coded(
        self,
        columns: Mapping[str, Column],
        length: int,
        *,
        grow: bool = False,
        verbatim: Container[Attribute] = (),
    ) -> "Table":
        """Columns in this table's coding. One that is absent is all gaps."""
        novel: dict[int, Vocabulary] | None = None if grow else {}
        array = np.empty((len(self.attributes), length))
        for j, attribute in enumerate(self.attributes):
            column = columns.get(attribute.name)
            array[j] = np.nan if column is None else self._code_column(j, column, novel, verbatim)
        return Table(array, self.attributes, self.vocabularies, novel)

    def _code_column(
        self,
        j: int,
        column: Column,
        novel: dict[int, Vocabulary] | None,
        verbatim: Container[Attribute],
    ) -> Any:
        kind = self.attributes[j].kind
        if isinstance(column, np.ndarray):
            if kind == "number" and column.dtype.kind in "biuf":
                numbers = column.astype(np.float64, copy=False)
                if column.dtype.kind != "f" or not (np.abs(numbers) > limits.MAGNITUDE).any():
                    return numbers
            if kind == "boolean" and column.dtype.kind == "b":
                return column
            column = list(column) if column.dtype.kind in "mM" else column.tolist()
        if novel is None and j in self.vocabularies:
            self.vocabularies[j].expected = len(column)
        # The first cases are stored as they are. Later values take the type that these have.
        first = j in self.vocabularies and not self.vocabularies[j].values
        if (factored := Factored.of(column)) is not None:
            with suppress(InputError):  # it comes again below, with its row
                each = [self._code(j, x, novel, None, verbatim, first) for x in factored.distinct]
                return np.array([*each, math.nan]).take(factored.codes)
        seen: dict[Any, float] = {}
        codes = []
        for row, value in enumerate(column):
            if type(value) not in _REPEATING:
                codes.append(self._code(j, value, novel, row, verbatim, first))
                continue
            if value not in seen:
                seen[value] = self._code(j, value, novel, row, verbatim, first)
            codes.append(seen[value])
        return codes

    def _code(
        self,
        j: int,
        value: Any,
        novel: dict[int, Vocabulary] | None,
        row: int | None,
        verbatim: Container[Attribute],
        exact: bool = False,
    ) -> float:
        value = values.plain(value)
        if value is None:
            return math.nan
        attribute, vocabulary = self.attributes[j], self.vocabularies.get(j)
        try:
            if vocabulary is None:
                blank = type(value) is str and not value.strip() and value not in attribute.levels
                return math.nan if blank else values.to_float(attribute, value)
            value = value if type(value) is str else as_data(value)
            code = vocabulary.find(value) if exact else vocabulary.find_alike(value)
            if code is None and not exact and attribute.kind == "category":
                code = vocabulary.find_alike(value, label=attribute not in verbatim)
                if code is not None and novel is None:
                    known = shown(vocabulary.values[code])
                    warn(f"Column {attribute.name!r}: took {shown(value)} for the known {known}.")
            # A stored model may have blank text as a value.
            if code is not None or values.is_blank(value):
                return math.nan if code is None else code
            values.check_cell(value)
            if novel is None:
                return vocabulary.add(value)
            return -1 - novel.setdefault(j, Vocabulary()).add(value)
        except InputError as error:
            raise values.located(error, attribute.name, row) from None
