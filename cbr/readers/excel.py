"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

from cbr import limits
from cbr.errors import LimitError, require, shown, unknown
from cbr.readers.escapes import shielded
from cbr.readers.header import filled
from cbr.readers.layout import laid_out
from cbr.readers.options import option
from cbr.readers.source import Block, Row, Source, folded

_MERGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_LAST_ROW = 1_048_576
_TOP_ROWS = 60


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        value = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
        return shielded(value) if cell.style_array.quotePrefix else value
    # A postcode is often a number that the sheet shows with leading zeros.
    if type(value) is int and value >= 0 and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _top(sheet: Any) -> list[Any]:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), 10_000)
    return [cell for row in islice(filter(filled, rows), _TOP_ROWS) for cell in filled(row)]


def _chosen(book: Any, source: Source) -> Any:
    sheets, given = book.worksheets, source.options.sheet
    if given is not None:
        by_name = {folded(sheet.title): sheet for sheet in sheets}
        by_place = {str(place): sheet for place, sheet in enumerate(sheets, 1)}
        found = (by_place | by_name).get(folded(str(given)))
        if found is None:
            raise source.error(str(unknown("sheet", given, book.sheetnames)))
        return found
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    used = {sheet: top for sheet in visible if (top := _top(sheet))} if len(visible) > 1 else {}
    if len(used) < 2:
        return next(iter(used or visible))

    def merit(sheet: Any) -> tuple[int, bool]:
        """A sheet that has the wanted names, and else the first that is more than a cover."""
        hits = source.wanted.intersection(folded(str(cell)) for cell in used[sheet])
        return len(hits), 4 * len(used[sheet]) > max(map(len, used.values()))

    found = max(used, key=merit)
    others = shown([sheet.title for sheet in used if sheet is not found])
    source.note("sheet", f"read the sheet {found.title!r}, not {others}: see {option('sheet')}")
    return found


def _scan(archive: zipfile.ZipFile, sheet: Any) -> tuple[set[bytes], bool]:
    """A sheet's merged ranges, which openpyxl does not stream, and whether it has formulas."""
    ranges, formulas, tail = set(), False, b""
    with archive.open(sheet._worksheet_path) as part:
        while chunk := part.read(2**20):
            ranges.update(_MERGE.findall(tail + chunk))
            formulas = formulas or _FORMULA.search(tail + chunk) is not None
            tail = chunk[-100:]
    return ranges, formulas


def _rows(sheet: Any, formulas: Any, ranges: set[bytes], source: Source) -> Iterator[Row]:
    from openpyxl.utils import range_boundaries

    merges: dict[int, list[tuple[int, int]]] = {}
    for each in ranges:
        left, top, _, bottom = range_boundaries(each.decode())
        merges.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[int, Any]] = {}
    sheet.reset_dimensions()
    for line, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
        cells = [_value(cell) for cell in row]
        for cell, written in zip(row, next(formulas), strict=False) if formulas else ():
            if written.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise source.error(
                    f"the formula in {written.coordinate} has no saved result. Open the workbook "
                    "in a spreadsheet, and save it",
                    line,
                )
        # A cell that is merged down the sheet stands for each of its rows.
        carried = {j: held for j, held in carried.items() if held[0] >= line}
        for j, (_, value) in carried.items() if filled(cells) else ():
            cells += [None] * (j + 1 - len(cells))
            cells[j] = value
        for j, bottom in merges.get(line, ()):
            if j < len(cells):
                carried[j] = bottom, cells[j]
        while cells and cells[-1] is None:
            cells.pop()
        yield line, cells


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
            sheet = _chosen(book, source)
            ranges, has_formulas = _scan(archive, sheet)
            formulas = None
            if has_formulas:
                written = load(stream, read_only=True, keep_links=False)[sheet.title]
                written.reset_dimensions()
                formulas = written.iter_rows()
            yield from laid_out(_rows(sheet, formulas, ranges, source), source, text=False)
