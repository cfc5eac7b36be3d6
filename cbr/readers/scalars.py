"""A column as numbers, dates or truth values."""

import datetime as dt
import decimal
import re
from typing import Any

import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.cases.schema import Attribute
from cbr.cases.table import Column as Values
from cbr.errors import InputError, shown
from cbr.readers.column import Column
from cbr.readers.conventions import Convention, Conventions, Readings
from cbr.readers.dates import has_short_year
from cbr.readers.numbers import LONG, unit_of
from cbr.readers.options import option
from cbr.readers.source import objects
from cbr.readers.writing import as_text

# As spreadsheets write them, in several languages.
TRUTH = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro"), True)
TRUTH |= dict.fromkeys(("false", "falsch", "faux", "falso"), False)
_SERIAL = re.compile(r"[1-7][0-9]{4}(?:[.,][0-9]+)?")
_DAY_ZERO = dt.datetime(1899, 12, 30)


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | decimal.Decimal) and not isinstance(cell, bool)


def _checked(column: Column, kind: str, meanings: dict[str, Any], lenient: bool) -> list[Any]:
    """Each cell as a value that a case base takes. With `lenient`, a bad one is a reported gap."""
    attribute = Attribute(column.name, kind)

    def value_of(cell: Any) -> Any:
        value = meanings.get(cell, cell) if type(cell) is str else cell
        if value is None or isinstance(value, InputError):
            problem = value
        else:
            try:
                number = values.to_float(attribute, value)
                return value if type(value) is int and kind == "number" else _as(attribute, number)
            except InputError as error:
                problem = error
        if problem and lenient:
            column.note("unread", cell, f"{problem}. Such values are read as gaps")
        elif problem:
            raise column.error(cell, str(problem), type(problem))
        return None

    done = {text: value_of(text) for text in column.texts}
    return [done[cell] if type(cell) is str else value_of(cell) for cell in column.cells]


def _as(attribute: Attribute, number: float) -> Any:
    return number if attribute.kind == "number" else values.from_float(attribute, number)


def _soft_gaps(column: Column, conventions: Conventions) -> dict[str, Any]:
    if column.soft:
        conventions.gap_marks.update(column.soft)
        column.note("marks", column.soft[0], f"read {', '.join(map(shown, column.soft))} as a gap")
    return dict.fromkeys(column.soft)


def _meanings(
    column: Column, convention: Convention, what: str, readings: Readings | None, lenient: bool
) -> dict[str, Any]:
    """The value of each text, or the error that says why it has none."""
    readings = readings or {text: convention.read(text) for text in column.texts}
    try:
        meanings = convention.meanings(column, readings)
    except InputError:
        if not lenient:
            raise
        why = f"is ambiguous without {option(convention.name)}"
        return {
            text: next(iter(ways.values()))
            if len(set(ways.values())) == 1
            else InputError(f"{shown(text)} {why if ways else f'is not {what}'}")
            for text, ways in readings.items()
        }
    for text in column.texts.keys() - meanings.keys():
        why = f"is not {what}"
        if readings.get(text):
            way = convention.of(column)
            why += f" under {option(convention.name, way)}" if way else ""
            why += "" if convention.given else ", written as the other values are"
        meanings[text] = InputError(f"{shown(text)} {why}")
    return meanings


def to_numbers(
    column: Column,
    conventions: Conventions,
    readings: Readings | None = None,
    lenient: bool = False,
) -> np.ndarray:
    """Whole numbers without a gap as int64, and others as floats."""
    array = column.array
    if array.dtype.kind in "iuf" and not column.source.options.missing:
        if not (np.abs(array.astype(float)) > limits.MAGNITUDE).any():
            return array
    elif readings is None and (plain := conventions.plain_numbers(column)) is not None:
        return plain
    meanings = _meanings(column, conventions.decimal, "a number", readings, lenient)
    units = {unit_of(text): text for text in column.texts if is_number(meanings[text])}
    units.pop("", None)
    if len(units) > 1:
        one, other, *_ = units.values()
        meanings[other] = InputError(f"{shown(other)} and {shown(one)} are in different currencies")
    bare = [text for text in column.texts if "%" not in text and is_number(meanings[text])]
    if any(meanings[text] for text in bare) and any("%" in text for text in column.texts):
        said = f"{shown(bare[0])} has no percent sign and is read as it is, while 50% is 0.5"
        column.note("percent", bare[0], said)
    numbers = _checked(column, "number", meanings | _soft_gaps(column, conventions), lenient)
    whole = all(type(number) is int and abs(number) < LONG for number in numbers)
    return np.array(numbers, dtype=np.int64 if whole else float)


def _compact(text: str) -> dt.datetime | None:
    """20240131, 2024-01 and a spreadsheet's 45322: dates only in a column known to hold dates."""
    if _SERIAL.fullmatch(text):
        return _DAY_ZERO + dt.timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    for pattern, length in (("%Y%m%d", 8), ("%Y-%m", 7)):
        try:
            if len(text) == length:
                return dt.datetime.strptime(text, pattern)
        except ValueError:
            continue
    return None


def to_dates(
    column: Column,
    conventions: Conventions,
    readings: Readings | None = None,
    lenient: bool = False,
) -> list[Any]:
    if any(map(is_number, column.others)):
        texts = [str(cell) if is_number(cell) else cell for cell in column.cells]
        column = Column(column.name, objects(texts), column.lines, column.source)
    meanings = _meanings(column, conventions.dates, "a date", readings, lenient)
    short = serial = False
    for text, value in meanings.items():
        if isinstance(value, InputError):
            meanings[text] = day = _compact(text) or value
            if _SERIAL.fullmatch(text) and not serial:
                serial = True
                column.note("serial", text, f"read {text} as a spreadsheet's day, {as_text(day)}")
        elif not short and has_short_year(text):
            short = True
            said = f"the years have two digits, and {shown(text)} is read as {as_text(value)}"
            column.note("century", text, said)
    return _checked(column, "date", meanings | _soft_gaps(column, conventions), lenient)


def to_truths(column: Column, conventions: Conventions, lenient: bool = False) -> list[Any]:
    meanings = {text: TRUTH.get(text.lower(), text.removesuffix(".0")) for text in column.texts}
    return _checked(column, "boolean", meanings | _soft_gaps(column, conventions), lenient)


def to_scalars(
    column: Column, kind: str, conventions: Conventions, lenient: bool = False
) -> Values:
    if kind == "boolean":
        return to_truths(column, conventions, lenient)
    return (to_numbers if kind == "number" else to_dates)(column, conventions, None, lenient)
