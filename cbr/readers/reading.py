"""Files of cases."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from cbr import resources, writing
from cbr.cases import CaseBase
from cbr.cases.casebase import outcome_names
from cbr.cases.intake.frames import Frame
from cbr.cases.schema import KindSpec
from cbr.cases.table import Column as Values
from cbr.errors import InputError, LimitError, shown, unknown
from cbr.outputs import PathLike, check_distinct, replacing
from cbr.readers.formats.detection import blocks_of, source_of
from cbr.readers.options import ReadOptions, kind_option, option
from cbr.readers.source import TEXT, Block, Names, Source, gaps_in, joined, unescaped
from cbr.readers.values import inferring, labels
from cbr.readers.values.column import Column
from cbr.readers.values.numbers import is_signed

# At the peak of a read: a raw cell in its block and in the whole column, and then as a value.
_BYTES_PER_CELL = 40


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that a user means by `name`, despite case and spaces."""
    return Names(names).find(name)


def _within_memory(path: PathLike, source: Source) -> Iterator[Block]:
    """The blocks. Cases do not count against the working memory, so the machine's is the bound."""
    room, cells, expected = max(resources.machine_memory(), resources.memory()) / 2**20, 0, 0.0
    for block in blocks_of(path, source):
        if not cells and source.separator and len(block.lines) > 100 and os.path.isfile(path):
            lengths = [np.strings.str_len(each).mean() for each in block.columns.values()]
            expected = os.path.getsize(path) / (1 + np.mean(lengths))
        cells += len(block.lines) * len(block.columns)
        if (needed := _BYTES_PER_CELL * max(cells, expected) / 2**20) > room:
            text = f"it needs {needed:,.0f} MB or more, and memory has {room:,.0f} MB"
            raise source.error(f"{text}. Read a sample, or use cbr.dask", kind=LimitError)
        yield block


class CaseFile:
    """A file of cases, read once: its `cases`, and its rows as the user had them.

    Args:
        path: The file. All arguments are as in `read_cases`.
        outcome: The column to predict.
        id: The column of ids.
        kinds: The kinds that are not to be inferred.
        ignore: Columns that are never compared.
        **options: The `ReadOptions`.
    """

    def __init__(
        self,
        path: PathLike,
        outcome: str | Sequence[str] | None = None,
        *,
        id: str | None = None,
        kinds: Mapping[str, KindSpec] | None = None,
        ignore: Iterable[str] = (),
        **options: Unpack[ReadOptions],
    ) -> None:
        ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        outcomes = outcome_names(outcome)
        wanted = [str(x) for x in (*outcomes, id, *ignored, *(kinds or ())) if x is not None]
        self._path, self._source = path, source_of(path, options, wanted)
        self._block = joined(_within_memory(path, self._source))
        if not len(self._block.lines) and not kinds:
            raise self._source.error("it has no rows")
        self._names = Names(self._block.columns)
        self._outcomes = list(map(self._name, outcomes))
        self._outcome = self._outcomes[0] if len(outcomes) == 1 else None
        self._id = None if id is None else self._name(id)
        self._ignored = [self._name(name) for name in ignored] + self._source.ignored
        self._kinds = {self._name(name): spec for name, spec in (kinds or {}).items()}
        self.cases = self._cases()

    def copy_rows(self, positions: Iterable[int], target: PathLike) -> None:
        """Write some rows again, with each cell as the file had it.

        Args:
            positions: Of the rows in `cases`, from 0.
            target: As for `write_table`. A format that has types gets numbers, dates and gaps.

        Raises:
            InputError: A position is out of range, or `target` is the file itself.
        """
        check_distinct(target, self._path)
        rows = np.fromiter(positions, dtype=np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self.cases):
            raise InputError(f"Positions must be from 0 to {len(self.cases) - 1}.")
        source, format = self._source, writing.output_format(target)
        columns = {name: array[rows].tolist() for name, array in self._block.columns.items()}
        if source.separator:
            columns = {name: list(map(unescaped, cells)) for name, cells in columns.items()}
        if format in ("csv", "tsv"):
            for cells in columns.values():
                cells[:] = (writing.Numeral(x) if is_signed(x) else x for x in cells)
            separator = "\t" if format == "tsv" else ";" if source.separator == ";" else ","
            header = not source.headerless or bool(source.options.get("names"))
            with replacing(target) as temporary:
                writing.write_csv(temporary, columns, separator, header=header)
            return
        kept = self.cases.take(rows)
        for name, read in (kept.columns() | ({self._id: kept.ids} if self._id else {})).items():
            if name in columns and self._block.columns[name].dtype == TEXT:
                pairs = zip(columns[name], read, strict=True)
                columns[name] = [cell if isinstance(x, str) else x for cell, x in pairs]
        writing.write_table(target, columns)

    def _name(self, given: Any) -> str:
        if (found := self._names.find(str(given))) is not None:
            return found
        text = str(unknown("column", given, self._block.columns))
        if self._source.headerless and "names" not in self._source.options:
            text += f" The file has no header: name its columns with {option('names')}."
        raise self._error(text)

    def _error(self, text: str, kind: type[InputError] = InputError) -> InputError:
        if self._source.separator and len(self._block.columns) == 1:
            text += f" If the file has several columns, give {option('separator')}."
        return self._source.error(text, kind=kind)

    def _ids(self, column: Column) -> Values:
        ids = labels.to_ids(column, whole=False if self._kinds.get(column.name) == "text" else None)
        first: dict[Any, int] = {}
        for id, line in zip(ids, self._block.lines.tolist(), strict=True):
            if id is None:
                raise self._source.error("the id is missing", line, column.name)
            if first.setdefault(id, line) != line:
                text = f"the id {shown(id)} is also in {self._source.unit} {first[id]}"
                raise self._source.error(text, line, column.name)
        return ids

    def _unless_labels(self, name: str) -> Values | None:
        column = Column(self._block, name, self._source)
        if name == self._id:
            return self._ids(column)
        try:
            if spec := self._kinds.get(name, self._source.kinds.get(name)):
                return inferring.as_declared(column, spec)
            return inferring.as_values(column, outcome=name == self._outcome)
        except InputError:
            if name in self._kinds or name not in self._ignored:
                raise
            return None

    def _frame(self) -> Frame:
        block, source = self._block, self._source
        columns: dict[str, Any] = {name: self._unless_labels(name) for name in block.columns}
        # A file that calls a column numeric has not said that it is no class.
        kinds = {name: kind for name, kind in source.kinds.items() if kind != "number"}
        numeric = [name for name, each in columns.items() if isinstance(each, np.ndarray)]
        quoted = [name for name in numeric if Column(block, name, source).types == {str}]
        # Beside true numbers, a column of digits in quotes may well be meant as codes.
        for name in quoted if len(quoted) < len(numeric) else ():
            if name not in self._kinds:
                said = "text that is read as numbers. To keep it as text, give "
                source.note("quoted", said + kind_option(name, "text"), 0, name)
        # Labels come last, since the other columns show how the file marks a gap.
        for name in [name for name, each in columns.items() if each is None]:
            column = Column(block, name, source)
            columns[name], kinds[name] = inferring.as_labels(column, outcome=name == self._outcome)
        return Frame(columns, len(block.lines), kinds)

    def _cases(self) -> CaseBase:
        frame, outcome = self._frame(), self._outcome
        if outcome is not None and len(gaps := np.flatnonzero(gaps_in(frame.columns[outcome]))):
            text = "the outcome is missing"
            text += f", as in {len(gaps) - 1:,} more rows" if len(gaps) > 1 else ""
            cell = self._block.columns[outcome][gaps[0]]
            if isinstance(cell, str) and cell.strip():
                text += f". If {shown(cell)} is an outcome, give {option('missing', '')}"
            raise self._source.error(text, self._block.lines[gaps[0]], outcome)
        try:
            return CaseBase.from_table(
                frame, self._outcomes, id=self._id, kinds=self._kinds, ignore=self._ignored
            )
        except InputError as error:
            raise self._error(str(error), type(error)) from None


def read_cases(
    path: PathLike,
    outcome: str | Sequence[str] | None = None,
    *,
    id: str | None = None,
    kinds: Mapping[str, KindSpec] | None = None,
    ignore: Iterable[str] = (),
    **options: Unpack[ReadOptions],
) -> CaseBase:
    """Read cases from CSV, TSV, a workbook, Parquet, JSON, JSON Lines, ARFF or KEEL.

    Args:
        path: The file, which may be gzipped, or "-" for standard input.
        outcome: The column to predict, or a list of columns. Names match despite case and spaces.
        id: The column of ids. Without it, they are the positions of the rows.
        kinds: The kind of a column, where it is not to be inferred.
        ignore: Columns that are stored, but never compared.
        **options: The `cbr.readers.ReadOptions`, such as `separator`, `decimal` or `sheet`.

    Returns:
        The cases. Whatever is passed over or merged is reported in a `CBRWarning`.

    Raises:
        InputError: The file is damaged or ambiguous. The message names the line and the way out.
    """
    return CaseFile(path, outcome, id=id, kinds=kinds, ignore=ignore, **options).cases
