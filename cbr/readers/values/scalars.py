"""A column as numbers, dates, truth values, times of day or durations."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import numpy as np

from cbr.cases import values
from cbr.cases.schema import Attribute
from cbr.cases.strict_json import as_text
from cbr.cases.table import Column as Values
from cbr.errors import InputError, shown
from cbr.readers.options import option
from cbr.readers.source import LONG
from cbr.readers.values import clocks
from cbr.readers.values.column import Column
from cbr.readers.values.numbers import unit_of

# As spreadsheets write them, in several languages.
TRUTH = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro"), True)
TRUTH |= dict.fromkeys(("false", "falsch", "faux", "falso"), False)
AS_GAP = f"list it as a gap with {option('missing')}"
_SERIAL = re.compile(r"[1-7][0-9]{4}(?:[.,][0-9]+)?")
_LONG_YEAR = re.compile("[0-9]{4}")


def _refuse_others(column: Column, found: dict[str, Any], choice: str, what: str) -> None:
    for text in [text for text in column.words if text not in found]:
        said = f"{shown(text)} is not {what}"
        if column.read(choice, text) and (way := column.way(choice)):
            said += f" under {option(choice, way)}"
            said += "" if column.source.options.get(choice) else ", as the other values are"
        column.refuse(text, f"{said}. Correct it, or {AS_GAP}")


def _numbers(column: Column) -> dict[str, Any]:
    found = column.meanings("decimal", column.texts)
    _refuse_others(column, found, "decimal", "a number")
    units = {unit: text for text in found if (unit := unit_of(text))}
    if len(units) > 1:
        one, other, *_ = units.values()
        column.refuse(other, f"{shown(other)} and {shown(one)} are in different currencies")
        del found[other]
    bare = next((text for text, number in found.items() if number and "%" not in text), None)
    if bare and any("%" in text for text in found):
        said = f"{shown(bare)} has no percent sign and is read as it is, while 50% is 0.5"
        column.note("percent", bare, said)
    return found


def _dates(column: Column) -> dict[str, Any]:
    found = column.meanings("dates", column.texts)
    if short := [text for text in found if not _LONG_YEAR.search(text)]:
        last = max(short, key=found.__getitem__)
        said = f"the years have two digits, and the latest, {shown(last)}, is read as "
        ahead = ", which is in the future" if found[last] > dt.datetime.now() else ""
        column.note("century", last, said + as_text(found[last]) + ahead)
    # 20240131 and a spreadsheet's 45322 are dates only in a column known to hold dates.
    for text in [text for text in column.texts if text not in found]:
        if _SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86_400)
            found[text] = day = column.source.day_zero + dt.timedelta(seconds=seconds)
            column.note("serial", text, f"read {text} as a spreadsheet's day, {as_text(day)}")
        elif len(text) == 8:
            with suppress(ValueError):
                found[text] = dt.datetime.strptime(text, "%Y%m%d")
    _refuse_others(column, found, "dates", "a date")
    return found


def _durations(column: Column) -> dict[str, Any]:
    found = {text: clocks.read_duration(text, column.name) for text in column.words}
    if short := next(filter(clocks.has_two_parts, found), None):
        said = f"{shown(short)} is read as {found[short]}. If that is wrong, write three parts"
        column.note("parts", short, said)
    return found | {x: y for x, y in column.exact.items() if isinstance(y, dt.timedelta)}


def _others(column: Column) -> dict[str, Any]:
    spelt = {x: TRUTH.get(x.lower(), x.removesuffix(".0")) for x in column.words}
    return {text: column.exact.get(text, value) for text, value in spelt.items()}


def to_scalars(column: Column, kind: str) -> Values:
    """Whole numbers without a gap come as int64, other numbers as floats, the rest as a list."""
    if kind == "number" and column.numbers is not None:
        return column.numbers
    attribute, meanings = Attribute(column.name, kind), dict.fromkeys(column.texts)
    read = {"number": _numbers, "date": _dates, "duration": _durations}.get(kind, _others)
    for text, value in read(column).items():
        try:
            number = values.to_float(attribute, value)
            whole = kind == "number" and type(value) is int and abs(value) < LONG
            meanings[text] = value if whole else values.from_float(attribute, number)
        except InputError as error:
            column.refuse(text, str(error), type(error))
    if column.soft:
        column.source.gap_marks.update(column.soft)
        column.note("marks", column.soft[0], f"read {', '.join(map(shown, column.soft))} as a gap")
    found = column.mapped(meanings)
    if kind != "number":
        return found
    return np.array(found, dtype=np.int64 if set(map(type, found)) <= {int} else float)
