"""A column as labels: gaps told from names, and spellings of one name brought together."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from cbr.errors import shown
from cbr.lazy import cached_property
from cbr.readers import gaps
from cbr.readers.column import Column
from cbr.readers.conventions import Conventions
from cbr.readers.escapes import is_risky
from cbr.readers.numbers import LONG, is_padded
from cbr.readers.options import kind_option, option
from cbr.readers.records import check_nesting
from cbr.readers.scalars import TRUTH, is_number
from cbr.readers.source import SPACES, folded
from cbr.readers.writing import as_text

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_YES_NO = {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}


def spelt(cell: Any) -> str:
    """A value as the text that a CSV file would have for it."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < LONG
    return as_text(int(cell) if whole else cell)


def _as_texts(cells: list[Any]) -> list[Any]:
    return [cell if cell is None or type(cell) is str else spelt(cell) for cell in cells]


def _is_gap(text: str, labels: Iterable[str], conventions: Conventions) -> bool:
    """Of a text that may mark a gap. Beside "+" or "A-", a dash is a label too."""
    if text in conventions.gap_marks or text[0] == "#":
        return True
    return text in gaps.DASHES and not any(is_risky(x) or x.endswith(("+", "-")) for x in labels)


def to_texts(column: Column, conventions: Conventions) -> list[Any]:
    """Each cell as text. Dashes are gaps, and so are the words that mark gaps among numbers."""
    labels = [text for text in column.texts if text not in column.soft]
    labels += map(spelt, column.others)
    soft = [text for text in column.soft if _is_gap(text, labels, conventions)]
    hint = f"If it is a value, list the marks of a gap with {option('missing')}"
    if soft:
        column.note("marks", soft[0], f"read {', '.join(map(shown, soft))} as a gap. {hint}")
    codes = len(labels) > 1 and all(len(text) == 2 and text.isupper() for text in labels)
    if codes and "NA" in column.marks and not column.source.options.missing and "NA" in column.raw:
        line = column.lines[column.raw.index("NA")]
        column.source.note("NA", f"read 'NA' as a gap. {hint}", line, column.name)
    return _as_texts(column.mapped(dict.fromkeys(soft)) if soft else column.cells)


def merged(column: Column, labels: list[Any], *, keep: bool = False) -> list[Any]:
    """Labels that differ only in case or spacing take their commonest spelling, unless `keep`."""
    groups = defaultdict(list)
    for label, _ in Counter(x for x in labels if isinstance(x, str)).most_common():
        groups[folded(label)].append(label)
    usual = {other: group[0] for group in groups.values() for other in group[1:]}
    if not usual:
        return labels
    joint = "apart from" if keep else "as"
    pairs = ", ".join(f"{shown(x)} {joint} {shown(usual[x])}" for x in list(usual)[:5])
    pairs += f" and {len(usual) - 5:,} more" if len(usual) > 5 else ""
    if keep:
        column.note("merged", next(iter(usual)), f"kept {pairs}, as the kind is declared")
        return labels
    hint = f". To keep them apart, give {kind_option(column.name, 'category')}"
    hint = "" if column.source.orders else hint
    column.note("merged", next(iter(usual)), f"read {pairs}{hint}")
    return [usual.get(label, label) if isinstance(label, str) else label for label in labels]


def to_ids(column: Column, *, whole: bool | None = None) -> list[Any]:
    """Ints if every id is plainly one, else text. `whole` decides that beforehand."""
    column.marks = frozenset({""})
    texts = [None if cell is None else spelt(cell) for cell in column.cells]
    digits = [text and _WHOLE.fullmatch(text.removesuffix(".0")) for text in texts]
    if whole is None:
        whole = all(digits)
    return [int(x[0]) if whole and x else text for x, text in zip(digits, texts, strict=True)]


def to_objects(column: Column) -> list[Any]:
    """Lists and mappings, which a cell of text holds as JSON."""
    meanings = {}
    for text in column.texts:
        if text[0] in "[{":
            try:
                meanings[text] = json.loads(text)
            except (ValueError, RecursionError):
                continue
            check_nesting(meanings[text], column.source, None, column.name)
    return column.mapped(meanings)


def label_numbers(column: Column, conventions: Conventions, texts: Iterable[str]) -> dict[str, Any]:
    """The numbers behind those labels that are plainly numbers."""
    read = conventions.decimal.read
    readings = {text: read(text) for text in texts if not text.strip("0123456789.,-")}
    found = conventions.decimal.meanings(column, readings)
    return {text: number for text, number in found.items() if abs(number) < LONG}


class Known:
    """The values that a column has in a case base, to be found again from a file's cells."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = [x for x in values if not isinstance(x, list | tuple | dict | set)]
        self._exact = {spelt(x): x for x in self._values}
        self._exact |= {x: x for x in self._values if isinstance(x, str) and x}
        self._untidy = {x for x in self._exact if x != x.strip(SPACES) or "\r" in x}
        self._numbers = {x: x for x in self._values if is_number(x)}
        self._has_truths = any(isinstance(x, bool) for x in self._values)
        self._only_numbers = len(self._numbers) == len(values)

    @cached_property
    def _folded(self) -> dict[str, Any]:
        near = {folded(text): value for text, value in reversed(self._exact.items())}
        return TRUTH | _YES_NO | {"1": True, "0": False} | near if self._has_truths else near

    def _found(self, column: Column, conventions: Conventions, texts: list[str]) -> dict[str, Any]:
        """For texts that are not spelt as any value is."""
        # A base that starts empty takes numbers as read_cases would: if all are plainly so.
        numeric = self._numbers or (not self._values and all(map(_WHOLE.fullmatch, texts)))
        numbers = label_numbers(column, conventions, texts) if numeric else {}
        # A dash among numbers is a gap, even if some are negative.
        beside = () if self._only_numbers else self._exact
        found: dict[str, Any] = {}
        for text in texts:
            number = numbers.get(text)
            if number in self._numbers:
                found[text] = self._numbers[number]
            elif folded(text) in self._folded:
                found[text] = value = self._folded[folded(text)]
                if isinstance(value, str) and value.strip(SPACES) != text:
                    column.note("matched", text, f"read {shown(text)} as {shown(value)}")
            elif text.lower() in column.soft_marks and _is_gap(text, beside, conventions):
                found[text] = None
                column.note("marks", text, f"read {shown(text)} as a gap")
            elif number is not None and self._only_numbers and not is_padded(text):
                found[text] = number
        return found

    def matched(self, column: Column, conventions: Conventions) -> list[Any]:
        """Each cell as the base's value. One that the base lacks is left as it is."""
        exact = self._exact
        if column.source.options.missing is None:
            # What the base holds as a value, such as "NA", is no gap.
            column.marks = frozenset(x for x in column.marks if not x or x not in exact)
        texts = column.cells if column.is_text else _as_texts(column.cells)
        distinct = [text for text in dict.fromkeys(texts) if text is not None]
        found: dict[Any, Any] = {text: exact[text] for text in distinct if text in exact}
        found |= self._found(column, conventions, [x for x in distinct if x not in found])
        novel = [text for text in distinct if text not in found]
        found |= zip(novel, merged(column, list(map(str, novel))), strict=True)
        matched = list(map(found.get, texts))
        # The cell as it came goes first, for a base whose own values have stray spaces.
        for i, raw in enumerate(column.raw) if self._untidy else ():
            if type(raw) is str and raw in self._untidy:
                matched[i] = raw
        return matched


def to_levels(
    column: Column, levels: Sequence[Any], conventions: Conventions, lenient: bool = False
) -> list[Any]:
    found = Known(levels).matched(column, conventions)
    for cell, value in zip(column.cells, found, strict=True):
        if value is not None and value not in levels and not lenient:
            raise column.error(cell, f"{shown(cell)} is not among the levels {shown(list(levels))}")
    return found
