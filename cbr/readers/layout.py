"""From rows of cells to named columns, past titles, notes, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from cbr.errors import shown
from cbr.readers.header import filled, find_header, is_blank, is_word, texts_of
from cbr.readers.options import option
from cbr.readers.source import (
    SPACES,
    TEXT,
    Block,
    Row,
    Source,
    block_rows,
    folded,
    is_mark,
    objects,
    unescaped,
)

_HEAD_ROWS, _HEAD_CELLS = 1_000, 500_000
_FOOT_ROWS = 10
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?|average:?|mean:?", re.IGNORECASE)
_NOTE = re.compile(r"[*(©]|\w[\w ]*: |(source|note|generated|exported|end of)\b", re.IGNORECASE)


def _head(rows: Iterator[Row], source: Source) -> list[Row]:
    """The first rows, with one blank row for each run of them."""
    head: list[Row] = []
    size = 0
    for line, cells in rows:
        source.check_width(len(cells), line)
        if filled(cells) or (head and head[-1][1]):
            head.append((line, cells if filled(cells) else []))
        if (size := size + len(cells)) >= _HEAD_CELLS or len(head) >= _HEAD_ROWS:
            break
    return head


def _holds_values(cells: list[Any]) -> bool:
    """Whether they are numbers, dates or the like, and not just marks of a gap."""
    return not any(map(is_word, cells)) and not all(map(is_mark, texts_of(cells)))


class _Table:
    """The columns that the first rows show, and the rules that each later row is held to."""

    def __init__(self, source: Source, header: Row | None, body: list[Row], *, text: bool) -> None:
        self.source, self.text = source, text
        self.line, self.header = header or (0, [])
        widths = Counter(len(cells) for _, cells in body)
        self.width = len(self.header) or widths.most_common(1)[0][0]
        self.width = self.width if text else max([self.width, *widths])
        columns = [
            [cells[j] for _, cells in body if j < len(cells) and not is_blank(cells[j])]
            for j in range(self.width)
        ]
        self.kept = self._named(columns, len(body)) if header else self._unnamed(columns)
        self.unseen = [j for j in range(self.width) if j not in self.kept and not columns[j]]
        self.first = min(self.kept)
        labels = columns[self.first][:-_FOOT_ROWS] or columns[self.first][:1]
        self.starts_with_number = not any(map(is_word, labels[:20]))
        self.has_phrases = any(" " in text for text in texts_of(labels))
        tops = {j: (columns[j][:-_FOOT_ROWS] or columns[j][:1])[:20] for j in self.kept}
        self.numeric = [j for j, top in tops.items() if _holds_values(top)]
        self.has_totals = any(_TOTAL.fullmatch(str(cell).strip(SPACES)) for cell in labels)

    def _named(self, columns: list[list[Any]], length: int) -> dict[int, str]:
        source, names, beyond = self.source, {}, False
        passed: dict[str, list[str]] = {"empty": [], "side notes": [], "row numbers": []}
        keep_all = len(source.options.get("names", ())) == self.width
        for j, (cells, name) in enumerate(
            zip_longest(columns, texts_of(self.header), fillvalue="")
        ):
            name = str(unescaped(name)) if self.text else name
            place = f"{j + 1} {shown(name)}" if name else str(j + 1)
            if keep_all or (folded(name or f"x{j}") in source.wanted and (name or cells)):
                names[j], beyond = name or f"x{j}", False
            elif not name and not cells:
                passed["empty"].append(place)
                beyond = bool(names)
            # pandas and R write them without a name, shuffled or not.
            elif not (name or j) and len(set(filter(str.isdecimal, texts_of(cells)))) == length:
                passed["row numbers"].append(place)
            elif (beyond or not name) and length and 2 * len(cells) <= length:
                passed["side notes"].append(place)
            else:
                names[j], beyond = name or f"x{j}", False
                if not name:
                    source.note("name", "the column had no name", self.line, names[j])
        for what, places in passed.items():
            if places:
                listed = ", ".join(places[:10]) + ", ..." * (len(places) > 10)
                source.note(what, f"passed over column{'s' * (len(places) > 1)} {listed}: {what}")
        if not names:
            raise source.error("no column has a name", self.line)
        return dict(zip(names, source.named(list(names.values()), self.line), strict=True))

    def _unnamed(self, columns: list[list[Any]]) -> dict[int, str]:
        source, given = self.source, self.source.options.get("names")
        source.headerless = True
        used = [j for j, cells in enumerate(columns) if cells] or [0]
        trimmed = range(0 if self.text else used[0], used[-1] + 1)
        for places in (range(self.width), trimmed):
            for names in [given] if given else source.orders:
                if len(names) == len(places):
                    return dict(zip(places, source.named(names), strict=True))
        if source.orders and not given:
            raise source.error(
                f"there is no header, and {len(trimmed)} columns for the attributes "
                f"{shown(list(source.orders[0]))}. Give {option('names')}"
            )
        return dict(zip(trimmed, source.named([f"x{j}" for j in range(len(trimmed))]), strict=True))

    def is_case(self, line: int, cells: list[Any]) -> bool:
        if self.header and filled(cells) == filled(self.header) and len(self.kept) > 1:
            self.source.note("repeat", "passed over the header, here and wherever it recurs", line)
            return False
        # A first cell such as "#12" is a value, unless the row is also of the wrong shape.
        if str(cells[0]).startswith("# "):
            comment = len(cells) != self.width or len(filled(cells)) == 1 < len(self.kept)
        else:
            comment = str(cells[0]).startswith("#") and len(cells) == 1 < self.width
        if comment:
            self.source.note("comment", "passed over this comment and any later one", line)
        return not comment

    def is_full(self, cells: list[Any]) -> bool:
        """Whether a row has more than a lone cell or a few words."""
        found = filled(cells)
        return len(found) > 1 and (len(found) >= len(self.kept) or not all(map(is_word, found)))

    def is_footer(self, cells: list[Any], *, apart: bool) -> bool:
        found = filled(cells)
        if len(self.kept) == 1 or not is_word(found[0]):
            return False
        text = found[0].strip(SPACES)
        if _TOTAL.fullmatch(text):
            return not self.has_totals and not any(map(is_word, found[1:]))
        indented = len(cells) > self.first and is_blank(cells[self.first])
        if len(found) > 1 or indented:
            return self._is_spread_note(cells, apart=apart)
        unlike = len(self.kept) > 2 and len(text.split()) > 2 and not self.has_phrases
        short = self.text and len(cells) == 1
        sentence = " " in text and (self.starts_with_number or short or unlike)
        rule = len(cells) == 1 and not any(map(str.isalnum, text))
        return apart or sentence or rule or _NOTE.match(text) is not None

    def _is_spread_note(self, cells: list[Any], *, apart: bool) -> bool:
        """A note of several cells has a label, or else words where the cases have numbers."""
        found = filled(cells)
        text = found[0].strip(SPACES)
        misplaced = [cells[j] for j in self.numeric if j < len(cells) and is_word(cells[j])]
        partial = len(found) < len(self.kept)
        if partial and (text.endswith(":") or (misplaced and _NOTE.match(text))):
            return True
        phrase = any(" " in text for text in texts_of(misplaced))
        return partial and all(map(is_word, found)) and (phrase or (apart and bool(misplaced)))

    def _fitted(self, line: int, cells: list[Any]) -> list[Any]:
        source, extra = self.source, cells[self.width :]
        if extra and not is_blank(extra[0]):
            text = f"{len(cells)} cells, in a table of {self.width} columns"
            if self.text:
                text += f". Quote a cell that holds the separator, or give {option('separator')}"
            raise source.error(text, line)
        if filled(extra):
            source.note("beside", "passed over the cells beside the table, here and later", line)
        if self.text and len(cells) <= max(self.kept):
            text = f"only {len(cells)} of {self.width} cells. In such rows "
            source.note("short", text + "the last columns are read as gaps", line)
        return [*cells[: self.width], *["" if self.text else None] * (self.width - len(cells))]

    def block(self, rows: list[Row]) -> Block:
        width = self.width
        fitted = (x if len(x) == width else self._fitted(line, x) for line, x in rows)
        cells = list(chain.from_iterable(fitted))
        for j in self.unseen:
            if filled(cells[j::width]):
                self.source.note("late", f"passed over the cells of column {j + 1}: it has no name")
        array = partial(np.array, dtype=TEXT) if self.text else objects
        columns = {name: array(cells[j::width]) for j, name in self.kept.items()}
        return Block(columns, np.array([line for line, _ in rows], int))


def laid_out(rows: Iterator[Row], source: Source, *, text: bool) -> Iterator[Block]:
    """At least one block. With `text` all cells are strings, and a short row is reported."""
    head = _head(rows, source)
    solid = [row for row in head if row[1]]
    if not solid:
        raise source.error("it is empty")
    header, body = find_header(solid, source)
    top = body[0][0] if body else solid[-1][0] + 1
    table = _Table(source, header, body, text=text)
    first, width, size = table.first, table.width, block_rows(table.width)
    name = table.header[first] if first < len(table.header) else None
    pending: list[Any] = []
    # Rows after the last blank one, from `apart` on, are notes if none of them is like a case.
    blank, apart = False, 0
    for line, cells in chain((row for row in head if row[0] >= top), rows):
        # Most rows pass on a look at one cell.
        cell = cells[first] if len(cells) == width else None
        if cell is None or cell == name or str(cell).strip(SPACES)[:1] in "#":
            if not filled(cells):
                blank = True
                continue
            if not table.is_case(line, cells):
                continue
        if blank:
            blank, apart = False, len(pending)
        pending.append((line, tuple(cells)))  # which the garbage collector soon leaves alone
        # The last rows are held back, since they may prove to be a footer.
        if len(pending) == size + _FOOT_ROWS:
            yield table.block(pending[:size])
            pending, apart = pending[size:], apart - size
    for _ in range(_FOOT_ROWS):
        loose = 0 < apart < len(pending) and not any(table.is_full(x) for _, x in pending[apart:])
        if len(pending) < 2 or not table.is_footer(pending[-1][1], apart=loose):
            break
        line, cells = pending.pop()
        source.note(f"foot {line}", f"passed over the footer {shown(filled(cells)[0])}", line)
    yield table.block(pending)
