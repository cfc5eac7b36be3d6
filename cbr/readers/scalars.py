"""A column as numbers, dates or truth values."""

import datetime as dt
import decimal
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
from cbr.readers.writing import as_text

# As spreadsheets write them, in several languages.
TRUTH = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro"), True)
TRUTH |= dict.fromkeys(("false", "falsch", "faux", "falso"), False)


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
    numbers = _checked(column, "number", meanings | _soft_gaps(column, conventions), lenient)
    whole = all(type(number) is int and abs(number) < LONG for number in numbers)
    return np.array(numbers, dtype=np.int64 if whole else float)


def _compact(text: str) -> dt.datetime | None:
    """20240131 and 2024-01, which are dates only in a column known to hold dates."""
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
    meanings = _meanings(column, conventions.dates, "a date", readings, lenient)
    short = None
    for text, value in meanings.items():
        if isinstance(value, InputError):
            meanings[text] = _compact(text) or value
        elif short is None and has_short_year(text):
            short = text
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
