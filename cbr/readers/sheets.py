"""What the formats of workbooks share: the choice of a sheet, merged cells and leading zeros."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from cbr.errors import shown, unknown
from cbr.readers.header import filled
from cbr.readers.options import option
from cbr.readers.source import Row, Source, folded

_TOP_ROWS = 60


class Sheet(NamedTuple):
    """`values` gives its rows, and `own` is the library's object."""

    title: str
    visible: bool
    values: Callable[[], Iterable[Any]]
    own: Any


def as_shown(number: Any, number_format: str) -> Any:
    """A postcode is often a number that the sheet shows with leading zeros."""
    if type(number) is int and number >= 0 and re.fullmatch("00+", number_format):
        return str(number).zfill(len(number_format))
    return number


def _top(sheet: Sheet) -> list[Any]:
    rows = islice(sheet.values(), 10_000)
    return [cell for row in islice(filter(filled, rows), _TOP_ROWS) for cell in filled(row)]


def chosen(sheets: Sequence[Sheet], source: Source) -> Sheet:
    given = source.options.sheet
    if given is not None:
        by_name = {folded(sheet.title): sheet for sheet in sheets}
        by_place = {str(place): sheet for place, sheet in enumerate(sheets, 1)}
        found = (by_place | by_name).get(folded(str(given)))
        if found is None:
            raise source.error(str(unknown("sheet", given, [sheet.title for sheet in sheets])))
        return found
    visible = [sheet for sheet in sheets if sheet.visible] or sheets
    used = {sheet: top for sheet in visible if (top := _top(sheet))} if len(visible) > 1 else {}
    if len(used) < 2:
        return next(iter(used or visible))

    def merit(sheet: Sheet) -> tuple[int, bool]:
        """A sheet that has the wanted names, and else the first that is more than a cover."""
        hits = source.wanted.intersection(folded(str(cell)) for cell in used[sheet])
        return len(hits), 4 * len(used[sheet]) > max(map(len, used.values()))

    found = max(used, key=merit)
    others = shown([sheet.title for sheet in used if sheet is not found])
    source.note("sheet", f"read the sheet {found.title!r}, not {others}: see {option('sheet')}")
    return found


def unmerged(rows: Iterable[list[Any]], ranges: Iterable[tuple[int, int, int]]) -> Iterator[Row]:
    """Numbered rows, in which a cell that is merged down the sheet stands for each of its rows.

    A range is its column, from 0, and its first and last row, from 1.
    """
    merges: dict[int, list[tuple[int, int]]] = {}
    for column, top, bottom in ranges:
        merges.setdefault(top, []).append((column, bottom))
    carried: dict[int, tuple[int, Any]] = {}
    for line, cells in enumerate(rows, 1):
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
