"""Tables to files."""

import csv
import datetime as dt
import decimal
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from cbr.cases import values
from cbr.cases.table import Column
from cbr.errors import InputError, LimitError, require, shown
from cbr.readers.escapes import escaped, is_risky
from cbr.readers.outputs import PathLike, replacing

EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "excel",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS, _SHEET_DIGITS = 1_048_576, 16_384, 32_767, 15
# What XML cannot hold, or would turn into a line feed, and text that looks like its escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Columns = Mapping[str, Sequence[Any]]


class Numeral(str):
    """A number as its file spelt it, such as -1,50. It is written as it is."""

    __slots__ = ()


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return float(value) if isinstance(value, decimal.Decimal) else as_text(value)


def as_text(value: Any) -> str:
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, list | tuple | dict | set | frozenset | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_jsonable, skipkeys=True)
    return str(value)


def _field(value: Any) -> Any:
    value = values.plain(value)
    if value is None or isinstance(value, int | float | decimal.Decimal | Numeral):
        return value
    return escaped(as_text(value))


class CsvWriter:
    """Rows, the header too, as CSV on a text stream. Gaps are empty, and no text is a formula.

    >>> import sys
    >>> CsvWriter(sys.stdout).write([-1.5, "-x", None, "a,b"])
    -1.5,'-x,,"a,b"
    """

    def __init__(self, stream: TextIO, *, separator: str = ",") -> None:
        self._writer = csv.writer(_LineFeeds(stream), delimiter=separator, lineterminator="\r\n")

    def write(self, row: Iterable[Any]) -> None:
        self._writer.writerow(map(_field, row))


class _LineFeeds:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, line: str) -> None:
        self._stream.write(line[:-2] + "\n")


def write_rows(path: Path, rows: Iterable[Iterable[Any]], separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = CsvWriter(stream, separator=separator)
        for row in rows:
            writer.write(row)


def _rows(columns: Columns) -> Iterable[Sequence[Any]]:
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _record(names: Iterable[str], row: Iterable[Any]) -> str:
    # JSON has no infinity.
    row = (str(x) if isinstance(x, float) and math.isinf(x) else x for x in row)
    return json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=_jsonable)


def _write_json(path: Path, columns: Columns, *, lines: bool) -> None:
    records = (_record(columns, row) for row in zip(*columns.values(), strict=True))
    with path.open("w", encoding="utf-8", newline="") as stream:
        if lines:
            stream.writelines(f"{record}\n" for record in records)
        else:
            stream.write("[\n" + ",\n".join(records) + "\n]\n")


def _write_parquet(path: Path, columns: Columns) -> None:
    arrow = require("pyarrow", extra="files", purpose="Writing Parquet")
    parquet = require("pyarrow.parquet", extra="files", purpose="Writing Parquet")
    arrays = {}
    for name, column in columns.items():
        try:
            arrays[name] = arrow.array(column)
        except (arrow.ArrowException, OverflowError, TypeError):
            # A Parquet column has one type, and only text holds them all.
            arrays[name] = arrow.array([None if x is None else as_text(x) for x in column])
    try:
        parquet.write_table(arrow.table(arrays), path)
    except arrow.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold this table: {error}") from error


def _sheet_value(value: Any) -> Any:
    """`value` if a sheet holds it exactly, else its text."""
    if isinstance(value, dt.date):
        exact = value.year > 1900 and not getattr(value, "tzinfo", None)
        exact = exact and getattr(value, "microsecond", 0) % 1000 == 0
    elif isinstance(value, int):
        exact = abs(value) < 10**_SHEET_DIGITS
    else:
        exact = value is None or (values.is_number(value) and math.isfinite(value))
    if exact:
        return value
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))
    if len(text) > _SHEET_CHARACTERS:
        raise LimitError(
            f"An Excel cell holds {_SHEET_CHARACTERS:,} characters, and {shown(text)} has "
            f"{len(text):,}. Write CSV or Parquet."
        )
    return text


def _write_excel(path: Path, columns: Columns) -> None:
    openpyxl = require("openpyxl", extra="files", purpose="Writing Excel")
    if len(columns) > _SHEET_COLUMNS or any(len(each) >= _SHEET_ROWS for each in columns.values()):
        raise LimitError(
            f"An Excel sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns. "
            "Write CSV or Parquet."
        )
    rows = [[_sheet_value(value) for value in row] for row in _rows(columns)]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str | float):
            return value
        # Left to itself, openpyxl takes "=..." for a formula and rounds floats to 16 digits.
        made = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        made.data_type = "s" if isinstance(value, str) else "n"
        if isinstance(value, str) and (is_risky(value) or "_x000" in value):
            made.quotePrefix = True
        return made

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(path)


def output_format(path: PathLike) -> str:
    """The format that `write_table` gives a path. Call it before long work, to fail early."""
    suffix = Path(path).suffix.lower()
    if suffix not in EXTENSIONS:
        raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(EXTENSIONS)}.")
    return EXTENSIONS[suffix]


def write_table(path: PathLike, columns: Mapping[str, Column]) -> None:
    """Write columns in the format of the path's extension, whole or not at all."""
    format = output_format(path)
    plain = {str(name): [values.plain(x) for x in column] for name, column in columns.items()}
    lengths = {name: len(column) for name, column in plain.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"The columns differ in length: {shown(lengths)}.")
    with replacing(path) as temporary:
        try:
            if format == "excel":
                _write_excel(temporary, plain)
            elif format == "parquet":
                _write_parquet(temporary, plain)
            elif format in ("json", "jsonl"):
                _write_json(temporary, plain, lines=format == "jsonl")
            else:
                write_rows(temporary, _rows(plain), "\t" if format == "tsv" else ",")
        except UnicodeEncodeError as error:
            raise InputError(f"Cannot write {path}: {shown(error.object)} is no text.") from error
