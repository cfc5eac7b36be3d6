"""Excel workbooks: .xlsx."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import IO, Any

from cbr import limits
from cbr.errors import LimitError, require
from cbr.readers.escapes import shielded
from cbr.readers.layout import laid_out
from cbr.readers.sheets import Sheet, as_shown, chosen, unmerged
from cbr.readers.source import Block, Source

_MERGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_LAST_ROW = 1_048_576


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        value = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
        return shielded(value) if cell.style_array.quotePrefix else value
    return as_shown(value, cell.number_format) if type(value) is int else value


def _sheet(own: Any) -> Sheet:
    own.reset_dimensions()
    values = partial(own.iter_rows, values_only=True)
    return Sheet(own.title, own.sheet_state == "visible", values, own)


def _scan(archive: zipfile.ZipFile, sheet: Any) -> tuple[set[bytes], bool]:
    """A sheet's merged ranges, which openpyxl does not stream, and whether it has formulas."""
    ranges, formulas, tail = set(), False, b""
    with archive.open(sheet._worksheet_path) as part:
        while chunk := part.read(2**20):
            ranges.update(_MERGE.findall(tail + chunk))
            formulas = formulas or _FORMULA.search(tail + chunk) is not None
            tail = chunk[-100:]
    return ranges, formulas


def _downward(ranges: set[bytes]) -> Iterator[tuple[int, int, int]]:
    from openpyxl.utils import range_boundaries

    for each in ranges:
        left, top, _, bottom = range_boundaries(each.decode())
        yield left - 1, top, bottom


def _rows(sheet: Any, formulas: Any, source: Source) -> Iterator[list[Any]]:
    for line, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
        for cell, written in zip(row, next(formulas), strict=False) if formulas else ():
            if written.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise source.error(
                    f"the formula in {written.coordinate} has no saved result. Open the workbook "
                    "in a spreadsheet, and save it",
                    line,
                )
        yield [_value(cell) for cell in row]


def read_excel(stream: IO[bytes], source: Source) -> Iterator[Block]:
    openpyxl = require("openpyxl", extra="files", purpose="Reading Excel")
    # openpyxl warns of styles and extensions that it drops, none of which is a value.
    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    source.unit = "row"
    with source.library("Excel"), zipfile.ZipFile(stream) as archive:
        if "content.xml" in archive.namelist():
            raise source.error("this is an OpenDocument file. Save it as .xlsx or .csv")
        size = sum(part.file_size for part in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            text = f"it unpacks to {size:,} bytes, past the limit of {limits.WORKBOOK_BYTES:,}"
            raise source.error(f"{text}. Save it as CSV", kind=LimitError)
        load = openpyxl.load_workbook
        with closing(load(stream, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = chosen(list(map(_sheet, book.worksheets)), source).own
            ranges, has_formulas = _scan(archive, sheet)
            formulas = None
            if has_formulas:
                written = load(stream, read_only=True, keep_links=False)[sheet.title]
                written.reset_dimensions()
                formulas = written.iter_rows()
            rows = unmerged(_rows(sheet, formulas, source), _downward(ranges))
            yield from laid_out(rows, source, text=False)
