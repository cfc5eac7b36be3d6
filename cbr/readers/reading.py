"""Files of cases."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from cbr.cases import CaseBase
from cbr.cases.frames import Frame
from cbr.cases.schema import KindSpec
from cbr.errors import InputError, shown, unknown
from cbr.readers import copying, inferring, labels
from cbr.readers.column import Column
from cbr.readers.conventions import Conventions
from cbr.readers.formats import blocks_of, source_of
from cbr.readers.inferring import Typed
from cbr.readers.options import ReadOptions, kind_option, option
from cbr.readers.outputs import PathLike, check_distinct
from cbr.readers.sizing import within_memory
from cbr.readers.source import Names, joined


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that a user means by `name`, despite case and spaces."""
    return Names(names).find(name)


def _holds_numbers(typed: Typed | None) -> bool:
    return typed is not None and typed.kind is None and isinstance(typed.values, np.ndarray)


class CaseFile:
    """A file of cases, read once: its `cases`, and its rows as the user had them.

    It takes what `read_cases` takes.
    """

    def __init__(
        self,
        path: PathLike,
        outcome: str | None = None,
        *,
        id: str | None = None,
        kinds: Mapping[str, KindSpec] | None = None,
        ignore: Iterable[str] = (),
        **options: Unpack[ReadOptions],
    ) -> None:
        ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        kinds = kinds or {}
        wanted = [str(name) for name in (outcome, id, *ignored, *kinds) if name is not None]
        self._path = path
        self._source = source_of(path, options, wanted)
        self._block = joined(within_memory(path, blocks_of(path, self._source), self._source))
        if not len(self._block.lines) and not kinds:
            raise self._source.error("it has no rows")
        self._names = Names(self._block.columns)
        self._conventions = Conventions(self._source)
        self._conventions.enter(self._block)
        self._outcome, self._id = (None if x is None else self._name(x) for x in (outcome, id))
        self._ignored = [self._name(name) for name in ignored]
        self._kinds = {self._name(name): spec for name, spec in kinds.items()}
        self.cases = self._cases()

    def copy_rows(self, positions: Iterable[int], target: PathLike) -> None:
        """Write the rows at these positions of `cases`, with each cell as the file had it."""
        check_distinct(target, self._path)
        rows = np.fromiter(positions, dtype=np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self.cases):
            raise InputError(f"Positions must be from 0 to {len(self.cases) - 1}.")
        copying.copy_rows(self._block, rows, target, self.cases, self._conventions)

    def _name(self, given: Any) -> str:
        source, names = self._source, self._block.columns
        found = self._names.find(str(given))
        if found is not None:
            return found
        text = str(unknown("column", given, names))
        if source.headerless and not source.options.names:
            text += f" The file has no header: name its columns with {option('names')}."
        elif source.separator and len(names) == 1:
            text += f" If the file has several columns, give {option('separator')}."
        raise source.error(text)

    def _column(self, name: str) -> Column:
        return Column(name, self._block.columns[name], self._block.lines, self._source)

    def _ids(self, column: Column) -> Typed:
        textual = self._kinds.get(column.name) == "text"
        ids = labels.to_ids(column, whole=False if textual else None)
        first: dict[Any, int] = {}
        for id, line in zip(ids, column.lines.tolist(), strict=True):
            if id is None:
                raise self._source.error("the id is missing", line, column.name)
            if first.setdefault(id, line) != line:
                text = f"the id {shown(id)} is also in {self._source.unit} {first[id]}"
                raise self._source.error(text, line, column.name)
        return Typed(ids)

    def _unless_labels(self, column: Column) -> Typed | None:
        name, conventions = column.name, self._conventions
        if name == self._id:
            return self._ids(column)
        if name in self._kinds:
            return inferring.as_declared(column, self._kinds[name], conventions)
        try:
            if name not in self._source.kinds:
                return inferring.as_scalars(column, conventions)
            typed = inferring.as_declared(column, self._source.kinds[name], conventions)
            # A file that calls a column numeric has not said that it is no class.
            return Typed(typed.values) if typed.kind == "number" else typed
        except InputError:
            if name not in self._ignored:
                raise
            return None

    def _note_quoted(self, found: dict[str, Typed | None]) -> None:
        """Beside true numbers, a column of digits in quotes may well be meant as codes."""
        quoted = {
            name: all(cell is None or isinstance(cell, str) for cell in cells)
            for name, cells in self._block.columns.items()
            if cells.dtype == object and _holds_numbers(found[name])
        }
        if all(quoted.values()):
            return
        for name, is_quoted in quoted.items():
            if is_quoted and name not in self._kinds:
                said = "text that is read as numbers. To keep it as text, give "
                self._source.note("quoted", said + kind_option(name, "text"), None, name)

    def _typed(self) -> dict[str, Typed]:
        """Labels come last, since the other columns show how the file marks a gap."""
        found = {name: self._unless_labels(self._column(name)) for name in self._block.columns}
        self._note_quoted(found)
        return {
            name: typed or inferring.as_labels(self._column(name), self._conventions)
            for name, typed in found.items()
        }

    def _cases(self) -> CaseBase:
        typed, lines = self._typed(), self._block.lines
        if self._outcome is not None and len(lines):
            outcomes = typed[self._outcome].values
            numeric = isinstance(outcomes, np.ndarray)
            gaps = np.flatnonzero(np.isnan(outcomes) if numeric else [x is None for x in outcomes])
            if len(gaps):
                text = "the outcome is missing"
                text += f", as in {len(gaps) - 1:,} more rows" if len(gaps) > 1 else ""
                cell = self._block.columns[self._outcome][gaps[0]]
                if isinstance(cell, str) and cell.strip():
                    text += f". If {shown(cell)} is an outcome, give {option('missing', '')}"
                raise self._source.error(text, lines[gaps[0]], self._outcome)
        frame = Frame(
            {name: each.values for name, each in typed.items()},
            len(lines),
            {name: each.kind for name, each in typed.items() if each.kind is not None},
        )
        try:
            return CaseBase.from_table(
                frame, self._outcome, id=self._id, kinds=self._kinds, ignore=self._ignored
            )
        except InputError as error:
            text = str(error)
            if self._source.separator and len(typed) == 1:
                text += f" If the file has several columns, give {option('separator')}."
            raise self._source.error(text, kind=type(error)) from None


def read_cases(
    path: PathLike,
    outcome: str | None = None,
    *,
    id: str | None = None,
    kinds: Mapping[str, KindSpec] | None = None,
    ignore: Iterable[str] = (),
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    dates: str | None = None,
    sheet: str | int | None = None,
    missing: Sequence[str] | None = None,
) -> CaseBase:
    """Cases from CSV, TSV, Excel, Parquet, JSON, JSON Lines, ARFF or KEEL; "-" is standard input.

    `outcome`, `id`, `kinds` and `ignore` are as in `CaseBase.from_table`, but match names despite
    case and spaces. The other options are worked out from the file, and settle what it leaves open:
    `decimal` is "." or ",", `dates` is "dmy", "mdy" or "ymd", `names` replace the header or stand
    for it, `sheet` is a name or a place from 1, and `missing` replaces the usual marks of a gap.
    Whatever is passed over or merged is reported in a `CBRWarning`.
    """
    return CaseFile(
        path,
        outcome,
        id=id,
        kinds=kinds,
        ignore=ignore,
        format=format,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header=header,
        names=names,
        dates=dates,
        sheet=sheet,
        missing=missing,
    ).cases
