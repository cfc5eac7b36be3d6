"""What the texts of a column of cases stand for. `cases.inference` then gives the values a kind."""

import datetime as dt
import math
import re
from collections.abc import Callable, Container, Iterable
from typing import Any

import numpy as np

from cbr.cases.intake import inference
from cbr.cases.schema import Attribute, KindSpec
from cbr.cases.table import Column as Values
from cbr.errors import shown
from cbr.readers.options import kind_option
from cbr.readers.source import LONG
from cbr.readers.values import clocks, labels
from cbr.readers.values.column import Column
from cbr.readers.values.dates import is_season, read_month
from cbr.readers.values.numbers import CODE, doubtful_amounts
from cbr.readers.values.scalars import AS_GAP, TRUTH, to_scalars

_ADDRESS = re.compile(r"(?:[12]?[0-9]{1,2}\.){3}(?:0|[1-9][0-9]?|[12][0-9]{2})")
_DATE_NAME = re.compile(r"date|datum|fecha|day\b|when|born|created|_(at|on)$", re.IGNORECASE)


def _strays(column: Column, fits: Callable[[str], Any]) -> list[str] | None:
    """The words that do not fit a kind. None if they are half of the cells or more."""
    strays, room = [], _count(column, column.words) / 2
    for text in column.words:
        if not fits(text):
            strays.append(text)
            if (room := room - column.texts[text]) <= 0:
                return None
    return strays


def _count(column: Column, texts: Iterable[str]) -> int:
    return sum(map(column.texts.__getitem__, texts))


def _is_pure(column: Column, strays: list[str], kind: str) -> bool:
    """Whether no cell is stray. A few strays are mistakes, and many make a column of labels."""
    count, total = _count(column, strays), _count(column, column.words)
    if strays and inference.are_mistakes(count, total):
        said = f"{shown(strays[0])} is not a {kind}, as the other values are. Correct it, or "
        column.refuse(strays[0], f"{said}{AS_GAP}, or give {kind_option(column.name, 'category')}")
    if strays and (len(column.words) - len(strays) > 5 or total - count < 20):
        said = f"most values are {kind}s, but {count:,} such as {shown(strays[0])} are not"
        column.note("mixed", strays[0], f"{said}, so the column is read as categories")
    return not strays


def _are_codes(column: Column, words: list[str], strays: list[str]) -> bool:
    """Whether the digits are names, such as 007 or a card's number, which numbers would spoil."""
    numbers = [next(iter(ways.values())) for x in words if (ways := column.read("decimal", x))]
    # "Inf" alone among words is a word.
    if all(map(_ADDRESS.fullmatch, words)) or (strays and all(abs(x) == math.inf for x in numbers)):
        return True
    code = next((text for text in words if CODE.match(text) and text not in column.exact), None)
    if code is None:
        long = any(type(x) is int and abs(x) >= LONG for x in numbers)
        if not long or any(x % 1 for x in numbers):
            return False
        code = next((text for text in words if "e+" in text.lower()), None)
    if code and (column.exact or len(set(map(len, words))) > 1):
        said = f"{shown(code)} is among what look like codes, so the column is read as categories."
        column.note("codes", code, f"{said} For numbers, give {kind_option(column.name, 'number')}")
    return True


def _unread(column: Column, choice: str, doubtful: Container[str] = ()) -> list[str] | None:
    """The strays among numbers or dates. Text that its file marks as text is one."""

    def fits(text: str) -> bool:
        marked = isinstance(column.exact.get(text), str)
        return bool(column.read(choice, text)) and not marked and text not in doubtful

    return _strays(column, fits)


def _clock_kind(column: Column) -> str | None:
    """The kind of a column of times of day or durations, else None."""
    strays = _strays(column, clocks.is_clock)
    if strays is None or not any(map(clocks.is_clear, column.words)):
        return None
    texts = [text for text in column.words if text not in strays]
    kind, sure = clocks.clock_kind(texts, column.name)
    if dt.timedelta in column.types:
        kind, sure = "duration", True
    if not _is_pure(column, strays, kind):
        return None
    if not sure:
        said = f"read as durations. For times of day, give {kind_option(column.name, 'time')}"
        column.note("clock", texts[0], said)
    return kind


def _values(column: Column, *, outcome: bool) -> Values | None:
    quoted = column.source.typed and str in column.types
    if not quoted and column.numbers is not None:
        return column.numbers
    if column.types & {list, dict}:
        return labels.to_objects(column)
    if not (words := column.words):
        return None
    if all(text.lower() in TRUTH for text in words):
        return to_scalars(column, "boolean")
    if not outcome and all(x[0] in "[{" and labels.nested(x) is not x for x in words):
        return labels.to_objects(column)
    strays = None if quoted else _unread(column, "decimal")
    if strays is not None and (doubtful := doubtful_amounts(words)):
        strays = _unread(column, "decimal", doubtful)
    if strays is not None and not _are_codes(column, words, strays):
        return to_scalars(column, "number") if _is_pure(column, strays, "number") else None
    # An outcome is a class or a number, so its months and times are the names of classes.
    if (len(words) > 1 and all(map(is_season, words))) or (outcome and all(map(read_month, words))):
        return None
    strays = _unread(column, "dates")
    if strays is not None and _is_pure(column, strays, "date"):
        return to_scalars(column, "date")
    if not (outcome or column.source.typed) and (kind := _clock_kind(column)):
        return to_scalars(column, kind)
    # Any other values for which the file had a type.
    exact = [column.exact.get(text, text) for text in words]
    if len(set(map(type, exact))) == 1 and not isinstance(exact[0], str | int | bytes):
        return column.mapped(column.exact | dict.fromkeys(column.soft))
    return None


def as_values(column: Column, *, outcome: bool) -> Values | None:
    """Numbers, dates, times, truth values or lists. None if the column holds labels."""
    found = _values(column, outcome=outcome)
    if isinstance(found, np.ndarray) and len(numbers := found[~np.isnan(found)]):
        # As a spreadsheet counts days: 1954 to 2064 under a date's name, and else 2009 to 2030.
        named = _DATE_NAME.search(column.name)
        low, high = (20_000, 60_000) if named else (40_000, 47_800)
        if low < numbers.min() <= numbers.max() < high and (named or len(numbers) > 3):
            said = "read as numbers. If they are a spreadsheet's dates, give "
            column.source.note("serial", said + kind_option(column.name, "date"), 0, column.name)
    return found


def as_labels(column: Column, *, outcome: bool) -> tuple[Values, str]:
    texts = labels.to_texts(column)
    counts = {text: count for text, count in column.texts.items() if texts[text] is not None}
    kind = inference.label_kind(counts)
    # Outcomes that recur are classes, however long their names.
    free = kind == "text" and not (outcome and 2 * len(counts) <= sum(counts.values()))
    return column.mapped(texts if free else texts | labels.merged(column, counts)), kind


def _as_categories(column: Column) -> dict[str, Any]:
    """Numbers stay numbers where nothing is lost by it, so that a query's 3 matches a file's 3."""
    texts = labels.to_texts(column)
    present = [text for text in texts.values() if text is not None]
    if all(text.lower() in TRUTH for text in present):
        return texts | {text: TRUTH[text.lower()] for text in present}
    quoted = column.source.typed and column.array.dtype == object and str in column.types
    if not quoted and all(column.read("decimal", x) and not CODE.match(x) for x in present):
        numbers = labels.label_numbers(column, present)
        fractions = [number for number in numbers.values() if number % 1]
        # 1.1 and 1.10 are two versions.
        if len(numbers) == len(present) and len(set(fractions)) == len(fractions):
            return texts | numbers
    return texts | labels.merged(column, present, keep=True)


def as_declared(column: Column, spec: KindSpec) -> Values:
    attribute = Attribute.declared(column.name, spec)
    if attribute.levels:
        return labels.to_levels(column, attribute.levels)
    if attribute.kind == "ordinal":
        return column.cells if (found := as_values(column, outcome=True)) is None else found
    if attribute.kind == "object":
        return labels.to_objects(column)
    if attribute.coded:
        return column.mapped((labels.to_texts if spec == "text" else _as_categories)(column))
    return to_scalars(column, attribute.kind)
