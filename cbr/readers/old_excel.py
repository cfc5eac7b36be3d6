"""Workbooks of Excel 97 to 2003: .xls."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from cbr.errors import require
from cbr.readers.layout import laid_out
from cbr.readers.sheets import Sheet, as_shown, chosen, unmerged
from cbr.readers.source import Block, Source

SIGNATURE = b"\xd0\xcf\x11\xe0"
# A locked .xlsx lies in the same kind of container, under this name.
_LOCKED = "EncryptedPackage".encode("utf-16-le")


def _value(cell: Any, book: Any) -> Any:
    import xlrd

    kind, value = cell.ctype, cell.value
    if kind == xlrd.XL_CELL_NUMBER:
        form = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        whole = value.is_integer() and abs(value) <= 2**53
        return as_shown(int(value) if whole else value, getattr(form, "format_str", None) or "")
    if kind == xlrd.XL_CELL_DATE:
        moment = xlrd.xldate_as_datetime(value, book.datemode)
        return moment.time() if 0 <= value < 1 else moment
    if kind == xlrd.XL_CELL_BOOLEAN:
        return bool(value)
    if kind == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code[value]
    return value if kind == xlrd.XL_CELL_TEXT else None


def _values(sheet: Any) -> Iterator[list[Any]]:
    return ([_value(cell, sheet.book) for cell in row] for row in sheet.get_rows())


def read_old_excel(stream: IO[bytes], source: Source) -> Iterator[Block]:
    content = stream.read()
    if _LOCKED in content:
        raise source.error("this workbook is locked. Save it without a password")
    xlrd = require("xlrd", extra="files", purpose="Reading .xls")
    source.unit = "row"
    with source.library("Excel"):
        book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
        )
        sheets = [Sheet(x.name, not x.visibility, partial(_values, x), x) for x in book.sheets()]
        sheet = chosen(sheets, source)
        ranges = [(left, top + 1, bottom) for top, bottom, left, _ in sheet.own.merged_cells]
        yield from laid_out(unmerged(sheet.values(), ranges), source, text=False)
