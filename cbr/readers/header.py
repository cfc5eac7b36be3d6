"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from cbr.errors import shown
from cbr.lazy import cached_property
from cbr.readers.dates import read_date
from cbr.readers.gaps import DASHES, is_any_mark
from cbr.readers.numbers import read_number
from cbr.readers.options import option
from cbr.readers.source import SPACES, Row, Source, folded

_MOST_TITLES = 60
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 50, 200


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip(SPACES))


def filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]


def is_word(cell: Any) -> bool:
    """Text that is no number, date, truth value or mark of a gap."""
    if not isinstance(cell, str):
        return False
    text = cell.strip(SPACES)
    known = is_any_mark(text) or text.lower() in ("true", "false")
    return not (known or read_number(text) or read_date(text))


class _Sample:
    """The columns under a row, to tell whether that row is like them."""

    def __init__(self, rows: Sequence[Row], top: list[Any]) -> None:
        self._rows = [cells for _, cells in rows if cells != top]
        self._top = top[:_SAMPLE_COLUMNS]

    @cached_property
    def votes(self) -> Counter[str]:
        """Each cell of the row is a "name" over numbers, a "number", a "label" or "new"."""
        votes: Counter[str] = Counter()
        for j, cell in enumerate(self._top):
            below = [str(row[j]).strip(SPACES) for row in self._rows if j < len(row)]
            below = [text for text in below if not is_any_mark(text)]
            if is_blank(cell) or is_any_mark(str(cell).strip(SPACES)):
                continue
            few = below[:_SAMPLE_ROWS]
            if few and 2 * sum(map(is_word, few)) < len(few):
                votes["name" if is_word(cell) else "number"] += 1
            elif not few and not is_word(cell):
                votes["number"] += 1
            elif str(cell).strip(SPACES) in below:
                votes["label"] += 1
            elif 4 * len(set(below)) <= len(below):
                votes["new"] += 1
        return votes


def _hits(cells: Sequence[Any], source: Source) -> int:
    return len(source.wanted.intersection(folded(str(cell)) for cell in cells))


def _start(head: Sequence[Row], source: Source) -> int:
    """The position of the first row that is no title."""
    top = [cells for _, cells in head[:_MOST_TITLES]]
    counts = [len(filled(cells)) for cells in top]
    # The second widest, so that one row with too many cells does not turn the header into a title.
    usual = sorted(counts)[-2:][0]
    if source.options.header is False:
        for i, cells in enumerate(top):
            lone = (
                counts[i] == 1 and (usual > 2 or len(cells) < usual) and is_word(filled(cells)[0])
            )
            if not (lone or str(cells[0]).startswith("# ")):
                return i
        return 0
    # pandas leaves the name of its index blank.
    index = [usual == len(cells) == 2 and is_blank(cells[0]) for cells in top]
    first = next(i for i, count in enumerate(counts) if 2 * (count + index[i]) > usual)

    @cache
    def merit(i: int) -> tuple[int, bool, int, bool]:
        worded = all(is_word(x) or is_any_mark(str(x)) for x in filled(top[i]))
        return _hits(top[i], source), not str(top[i][0]).startswith("#"), counts[i], worded

    best = first
    for i in range(first + 1, len(top)):
        if all(is_word(cell) or is_blank(cell) for cell in top[i]) and merit(i) > merit(best):
            wide = 2 * counts[i] > usual
            better = merit(i)[:2] > merit(best)[:2] and len(top[i]) >= counts[best]
            if wide and (better or _Sample(head[i + 1 :], top[i]).votes["name"]):
                best = i
    return best


def _counts_up(cells: Sequence[Any]) -> bool:
    """Whether the numbers in a row are 0, 1, 2 ... or a run of years, as names may be."""
    texts = [str(cell).strip(SPACES) for cell in filled(cells) if not is_word(cell)]
    if len(texts) < 2 or not all(text.isdecimal() and len(text) < 5 for text in texts):
        return False
    first = int(texts[0])
    run = [int(text) for text in texts] == list(range(first, first + len(texts)))
    return run and (first == 0 or 1900 <= first <= 2100)


def starts_with_units(body: Sequence[Row]) -> bool:
    """Whether the first row has words over several columns of numbers, and nothing like a case."""
    cells = filled(body[0][1]) if len(body) >= 4 else []
    dashes = sum(str(cell).strip(SPACES) in DASHES for cell in cells)
    if not cells or dashes + sum(map(is_word, cells)) < len(cells):
        return False
    votes = _Sample(body[1:], body[0][1]).votes
    return votes["name"] > (0 if dashes else 1) and not votes["label"]


def find_header(head: Sequence[Row], source: Source) -> tuple[int, bool]:
    """Among rows that are not blank: where the table starts, and whether with a header."""
    start = _start(head, source)
    if source.options.header is not None:
        return start, source.options.header
    line, cells = head[start]
    votes = _Sample(head[start + 1 :], cells).votes
    data = votes["number"] + votes["label"]
    like_data = votes["number"] or 2 * votes["label"] > min(len(filled(cells)), _SAMPLE_COLUMNS)
    if votes["name"] or not like_data or (_hits(cells, source) and not votes["label"]):
        if votes["number"] > votes["name"] and not _hits(cells, source) and not _counts_up(cells):
            text = "this row has numbers in it, and is read as the header. If it is a case, give "
            source.note("header", text + option("header", False), line)
        return start, True
    if start or votes["new"] >= data or _counts_up(cells):
        raise source.error(
            f"cannot tell whether {shown(cells)} is the header or a case. Give "
            f"{option('header', True)} or {option('header', False)}, or else "
            f"{option('separator')} if the cells are cut wrongly",
            line,
        )
    if not source.options.names:
        source.note(
            "header",
            "this row looks like a case, so the file is read as having no header. Confirm that "
            f"with {option('header', False)} or {option('names')}, or give "
            f"{option('header', True)}",
            line,
        )
    return start, False
