"""Tables to files, in which no text runs as a formula."""

import csv
import datetime as dt
import decimal
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from cbr.cases import values
from cbr.cases.intake.frames import to_frame
from cbr.cases.strict_json import as_text, jsonable
from cbr.cases.table import Column
from cbr.errors import InputError, LimitError, require, shown
from cbr.outputs import PathLike, replacing

EXTENSIONS = {f".{name}": name for name in ("csv", "tsv", "parquet", "json", "jsonl")}
EXTENSIONS |= {".xlsx": "excel", ".tab": "tsv", ".pq": "parquet", ".ndjson": "jsonl"}
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS, _SHEET_DIGITS = 1_048_576, 16_384, 32_767, 15
_TOO_BIG = "Write CSV or Parquet."
# What XML cannot hold, or would turn into a line feed, and text that looks like its escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Apostrophes may lead, so that text which looks escaped is escaped again and comes back whole.
RISKY = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")

Columns = Mapping[str, Sequence[Any]]


class Numeral(str):
    """A number as its file spelt it, such as -1,50. It is written as it is."""

    __slots__ = ()


def _marked(value: Any) -> Any:
    """A duration as text that names its days, so that it is not read as a time of day."""
    if isinstance(value, dt.timedelta):
        return f"{value.days} days {value - dt.timedelta(value.days)}"
    return value


def _field(value: Any) -> Any:
    value = _marked(values.plain(value))
    if value is None or isinstance(value, int | float | decimal.Decimal | Numeral):
        return value
    return "'" + text if RISKY.match(text := as_text(value)) else text


class CsvWriter:
    """Rows, the header too, as CSV. Gaps are empty, and no text is a formula.

    Args:
        stream: An open text stream.
        separator: The character between cells.

    >>> import sys
    >>> CsvWriter(sys.stdout).write([-1.5, "-x", None, "a,b"])
    -1.5,'-x,,"a,b"
    """

    def __init__(self, stream: TextIO, *, separator: str = ",") -> None:
        # Only with CRLF as the line end does the csv module quote a cell with a lone CR.
        feeds = SimpleNamespace(write=lambda line: stream.write(line[:-2] + "\n"))
        self._writer = csv.writer(feeds, delimiter=separator, lineterminator="\r\n")

    def write(self, row: Iterable[Any]) -> None:
        """Write one line.

        Args:
            row: Its values.
        """
        self._writer.writerow(map(_field, row))


def _rows(columns: Columns, header: bool = True) -> Iterable[Sequence[Any]]:
    return chain([list(columns)] * header, zip(*columns.values(), strict=True))


def write_csv(path: Path, columns: Columns, separator: str, *, header: bool = True) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = CsvWriter(stream, separator=separator)
        for row in _rows(columns, header):
            writer.write(row)


def _write_json(path: Path, columns: Columns, *, lines: bool) -> None:
    # An infinite cell is kept as text, since null would be read as a gap.
    rows = (
        (str(x) if isinstance(x, float) and math.isinf(x) else _marked(x) for x in row)
        for row in _rows(columns, header=False)
    )
    records = (as_text(dict(zip(columns, row, strict=True))) for row in rows)
    with path.open("w", encoding="utf-8", newline="") as stream:
        if lines:
            stream.writelines(f"{record}\n" for record in records)
        else:
            stream.write("[\n" + ",\n".join(records) + "\n]\n")


def _arrow_array(arrow: Any, column: Sequence[Any]) -> Any:
    """The values in a type that holds them exactly. Only text holds them all."""
    if any(isinstance(x, dt.datetime) for x in column):
        # Else a first date would cut the times off the later ones.
        column = [dt.datetime.combine(x, dt.time()) if type(x) is dt.date else x for x in column]
    with suppress(arrow.ArrowException, OverflowError, TypeError):
        array = arrow.array(column)
        # A struct gives each mapping the keys of all, and Parquet has no empty one.
        shape = str(array.type)
        if "struct<" not in shape:
            return array
        if "struct<>" not in shape and jsonable(array.to_pylist()) == jsonable(column):
            return array
    return arrow.array([None if x is None else as_text(x) for x in column])


def _write_parquet(path: Path, columns: Columns) -> None:
    arrow = require("pyarrow", extra="files", purpose="Writing Parquet")
    parquet = require("pyarrow.parquet", extra="files", purpose="Writing Parquet")
    arrays = {name: _arrow_array(arrow, column) for name, column in columns.items()}
    try:
        parquet.write_table(arrow.table(arrays), path)
    except arrow.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold this table: {error}") from error


def _sheet_cell(sheet: Any, value: Any) -> Any:
    """`value` if a sheet holds it exactly, else its text."""
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, dt.date):
        exact = value.year > 1900 and not getattr(value, "tzinfo", None)
        exact = exact and getattr(value, "microsecond", 0) % 1000 == 0
    elif isinstance(value, dt.timedelta):
        exact = value.days >= 0 and value.microseconds % 1000 == 0
    else:
        exact = value is None or (isinstance(value, int) and abs(value) < 10**_SHEET_DIGITS)
    if exact:
        return value
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(_marked(value)))
    if len(text) > _SHEET_CHARACTERS:
        raise LimitError(f"An Excel cell holds {_SHEET_CHARACTERS:,} characters. {_TOO_BIG}")
    # Left to itself, openpyxl takes "=..." for a formula and rounds floats to 16 digits.
    cell = WriteOnlyCell(sheet, text)
    number = isinstance(value, float | decimal.Decimal) and math.isfinite(value)
    cell.data_type = "n" if number else "s"
    if not number and (RISKY.match(text) or "_x000" in text):
        cell.quotePrefix = True
    return cell


def _write_excel(path: Path, columns: Columns) -> None:
    book = require("openpyxl", extra="files", purpose="Writing Excel").Workbook(write_only=True)
    if len(columns) > _SHEET_COLUMNS or any(len(each) >= _SHEET_ROWS for each in columns.values()):
        raise LimitError(
            f"A sheet has {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. {_TOO_BIG}"
        )
    with closing(book.create_sheet()) as sheet:
        for row in _rows(columns):
            sheet.append([_sheet_cell(sheet, value) for value in row])
    book.save(path)


def output_format(path: PathLike) -> str:
    """Check a path for `write_table`, before long work.

    Args:
        path: An InputError is raised if its extension is unknown.

    Returns:
        The format, such as "csv" or "excel".
    """
    suffix = Path(path).suffix.lower()
    if suffix not in EXTENSIONS:
        raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(EXTENSIONS)}.")
    return EXTENSIONS[suffix]


def write_table(path: PathLike, columns: Mapping[str, Column]) -> None:
    """Write a table, whole or not at all.

    Args:
        path: Its extension gives the format: .csv, .tsv, .xlsx, .parquet, .json or .jsonl.
        columns: The values of each column, by name.

    Raises:
        InputError: The path cannot be written, or the format cannot hold the table.
    """
    format = output_format(path)
    plain = {name: list(map(values.plain, x)) for name, x in to_frame(columns).columns.items()}
    with replacing(path) as temporary:
        try:
            if format == "excel":
                _write_excel(temporary, plain)
            elif format == "parquet":
                _write_parquet(temporary, plain)
            elif format in ("json", "jsonl"):
                _write_json(temporary, plain, lines=format == "jsonl")
            else:
                write_csv(temporary, plain, "\t" if format == "tsv" else ",")
        except UnicodeEncodeError as error:
            raise InputError(f"Cannot write {path}: {shown(error.object)} is no text.") from error
