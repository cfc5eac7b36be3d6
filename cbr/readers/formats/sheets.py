"""Workbooks: .xlsx, .xlsb, .xls and .ods. Calamine reads the values, but not their styles."""

import datetime as dt
import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import fromstring

from cbr import limits
from cbr.errors import LimitError, require, shown, unknown
from cbr.readers.header import filled
from cbr.readers.layout import laid_out
from cbr.readers.options import option
from cbr.readers.source import Block, Row, Source, folded, shielded

# By row and column from 0: the number of digits that a cell shows, 0 if it is marked as text, or
# _ELAPSED if it shows minutes and seconds, which calamine takes for a time of day.
Styled = dict[tuple[int, int], int]

_ELAPSED = -1
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_BUILT_IN = {"45": "mm:ss", "47": "mm:ss.0"}
_TOP_ROWS = 60
_STYLES = "xl/styles.xml"
_FIRST_DAY = dt.datetime(1899, 12, 31)
_DAY_ZERO_1904 = dt.datetime(1904, 1, 1)
# A locked .xlsx lies in the container of an .xls, under this name.
_LOCKED = "EncryptedPackage".encode("utf-16-le")
_CELL = rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]{1,3})([0-9]{1,7})")'
_UNSAVED = re.compile(
    _CELL + rb'(?![^>]*\bt="str")[^>]*><(?:\w+:)?f\b[^<]*+(?:</(?:\w+:)?f>)?+(?!<(?:\w+:)?v>[^<])'
)


def _chosen(book: Any, source: Source) -> str:
    names, given = book.sheet_names, source.options.get("sheet")
    if given is not None:
        known = {str(i): x for i, x in enumerate(names, 1)} | {folded(x): x for x in names}
        if folded(str(given)) not in known:
            raise source.error(str(unknown("sheet", given, names)))
        return known[folded(str(given))]
    visible = [x.name for x in book.sheets_metadata if str(x.visible).endswith(".Visible")] or names
    tops = {}
    for name in visible if len(visible) > 1 else ():
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = islice(filter(filled, sheet.iter_rows()), _TOP_ROWS)
        tops[name] = [folded(str(cell)) for row in rows for cell in filled(row)]
    used = [name for name, top in tops.items() if top] or visible[:1]
    if len(used) > 1:
        # A sheet that has the wanted names, and else the first that is more than a cover.
        most = max(map(len, tops.values()))
        used.sort(key=lambda x: (-len(source.wanted & set(tops[x])), 4 * len(tops[x]) <= most))
        said = f"read the sheet {used[0]!r}, not {shown(used[1:])}: see {option('sheet')}"
        source.note("sheet", said)
    return used[0]


def _part(archive: zipfile.ZipFile, key: str, ending: str) -> str | None:
    """The part of an .xlsx to which the workbook links by an Id, or by a Type."""
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = (x.attrib["Target"] for x in links if x.attrib[key].rpartition("/")[2] == ending)
    return next((posixpath.join("xl", target).lstrip("/") for target in targets), None)


def _xlsx_styled(archive: zipfile.ZipFile, name: str, source: Source) -> Styled:
    book = fromstring(archive.read("xl/workbook.xml"))
    if any(x.get("date1904") in ("1", "true") for x in book.iterfind("{*}workbookPr")):
        source.day_zero = _DAY_ZERO_1904
    entry = next(x for x in book.iterfind("{*}sheets/*") if x.get("name") == name)
    id = next(value for key, value in entry.items() if key.endswith("}id"))
    cells = archive.read(_part(archive, "Id", id) or "")
    if re.search(rb"[<:]f[ >]", cells) and (found := _UNSAVED.search(cells)):
        said = f"the formula in {(found[1] + found[2]).decode()} has no saved result"
        raise source.error(f"{said}. Open the workbook in a spreadsheet, and save it")
    part, digits, styled = _part(archive, "Type", "styles"), {}, {}
    styles = fromstring(archive.read(part) if part else "<none/>")
    codes = {x.get("numFmtId"): x.get("formatCode", "") for x in styles.iterfind("{*}numFmts/*")}
    for i, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        number = style.get("numFmtId", "")
        shows = _shows(codes.get(number) or _BUILT_IN.get(number))
        if shows or style.get("quotePrefix") in ("1", "true"):
            digits[b"%d" % i] = shows
    pattern = _CELL + rb'[^>]*?\bs="(%b)"' % b"|".join(digits)
    for letters, row, style in re.findall(pattern, cells) if digits else ():
        column = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
        styled[int(row) - 1, column - 1] = digits[style]
    return styled


def _xls_styled(book: Any, name: str, source: Source) -> Styled:
    source.day_zero = _DAY_ZERO_1904 if book.datemode else source.day_zero
    shows = [_shows(book.format_map[style.format_key].format_str) for style in book.xf_list]
    rows = enumerate(book.sheet_by_name(name).get_rows())
    return {(i, j): n for i, row in rows for j, x in enumerate(row) if (n := shows[x.xf_index])}


def _ods_merges(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[tuple[int, int], ...]]:
    """The first and last cell of each merge down the sheet, which calamine does not read."""
    if b"rows-spanned" not in (content := archive.read("content.xml")):
        return
    sheets = {x.get(f"{_ODS}name"): x for x in fromstring(content).iter(f"{_ODS}table")}
    i = 0
    for row in sheets[name].iter(f"{_ODS}table-row"):
        j = 0
        for cell in row:
            if (span := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (i, j), (i + span - 1, j)
            j += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        i += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _shows(code: str | None) -> int:
    if re.fullmatch(r"m+:?ss?(\.0+)?(;@)?", code or "", re.IGNORECASE):
        return _ELAPSED
    return len(code) if code and code != "0" and not code.strip("0") else 0


def _value(cell: Any, digits: int | None) -> Any:
    if digits == _ELAPSED:
        # A spreadsheet's day 0 is the last of 1899.
        cell = dt.datetime.combine(_FIRST_DAY, cell) if isinstance(cell, dt.time) else cell
        return cell - _FIRST_DAY if isinstance(cell, dt.datetime) else _value(cell, None)
    if type(cell) in (int, float) and abs(cell) <= 2**53 and not cell % 1:
        # A postcode is often a number that the sheet shows with leading zeros.
        return f"{cell:0{digits}.0f}" if digits and cell >= 0 else int(cell)
    return None if cell == "" else shielded(cell) if digits == 0 else cell


def _rows(sheet: Any, styled: Styled, merged: Iterable[Any]) -> Iterator[Row]:
    """A cell that is merged down the sheet stands for each of its rows."""
    merges = defaultdict(list)
    for (top, left), (bottom, _) in merged:
        merges[top].append((left, bottom))
    carried: list[tuple[int, int, Any]] = []
    for i, row in enumerate(sheet.iter_rows()):
        cells = [_value(x, styled.get((i, j))) for j, x in enumerate([""] * sheet.start[1] + row)]
        carried = [each for each in carried if each[1] >= i]
        for j, _, value in carried if carried and filled(cells) else ():
            cells[j] = value
        carried += [(j, bottom, cells[j]) for j, bottom in merges.get(i, ()) if j < len(cells)]
        while cells and cells[-1] is None:
            cells.pop()
        yield i + 1, cells


def read_workbook(stream: IO[bytes], source: Source) -> Iterator[Block]:
    calamine = require("python_calamine", extra="files", purpose="Reading a workbook")
    content, log = stream.read(), io.StringIO()
    if _LOCKED in content:
        raise source.error("this workbook is locked. Save it without a password")
    with source.library("Excel"):
        archive = zipfile.ZipFile(stream) if content.startswith(b"PK") else None
        parts = archive.infolist() if archive else []
        if (size := sum(part.file_size for part in parts)) > limits.WORKBOOK_BYTES:
            text = f"it unpacks to {size:,} bytes, past the limit of {limits.WORKBOOK_BYTES:,}"
            raise source.error(f"{text}. Save it as CSV", kind=LimitError)
        xlsx = archive if archive and "xl/workbook.xml" in archive.namelist() else None
        if xlsx and (styles := _part(xlsx, "Type", "styles") or _STYLES) != _STYLES:
            # Calamine finds the styles, which tell dates from numbers, only under their usual name.
            with zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
                for part in xlsx.namelist():
                    copy.writestr(_STYLES if part == styles else part, xlsx.read(part))
        # First, since it refuses with an error some damage at which calamine panics.
        xlrd = None if archive else require("xlrd", extra="files", purpose="Reading .xls")
        xls = xlrd and xlrd.open_workbook(file_contents=content, logfile=log, formatting_info=True)
        stream.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(stream)
        name = _chosen(book, source)
        styled = _xlsx_styled(xlsx, name, source) if xlsx else {}
        styled = _xls_styled(xls, name, source) if xls else styled
        ods = archive if archive and "content.xml" in archive.namelist() else None
        sheet = book.get_sheet_by_name(name, load_merged_cells=not ods)
        merged = _ods_merges(ods, name) if ods else sheet.merged_cell_ranges
        yield from laid_out(_rows(sheet, styled, merged), source, text=False)
