"""Checks of what a file holds. Kernels do not check bounds, so nothing unchecked reaches them."""

import datetime as dt
from typing import Any

import numpy as np

from cbr import limits
from cbr.cases import Attribute, CaseBase, Id, Schema, Table
from cbr.cases.schema import CONTINUOUS, KINDS
from cbr.cases.values import to_days
from cbr.cycle.stream.record import untested

# A time zone may put a date up to a day outside the calendar.
_DAYS = (to_days(dt.date.min) - 1, to_days(dt.date.max) + 2)


def expect(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def checked_ids(ids: Any) -> list[Id]:
    expect(type(ids) is list and set(map(type, ids)) <= {int, str}, "an id is of the wrong type")
    expect(len(set(ids)) == len(ids), "an id is repeated")
    return ids


def checked_time(seconds: Any) -> float:
    expect(0 <= seconds < (_DAYS[1] - 3) * 86_400, "a change has an impossible time")
    return float(seconds)


def check_schema(schema: Schema) -> None:
    columns = schema.attributes + schema.extras
    names = [column.name for column in columns]
    expect(schema.attributes and len(names) <= limits.COLUMNS, "it has no columns, or too many")
    expect(all(type(name) is str for name in names), "a column has no name")
    expect(schema.id is None or type(schema.id) is str, "the id column has no name")
    expect(len({*names, schema.id}) == len(names) + 1, "two columns have one name")
    expect(sorted(schema.order) == sorted(names), "the order of the columns is wrong")
    parts = [part.name for part in schema.parts]
    sound = all(type(name) is str for name in parts) and len(set(parts) - set(names)) == len(parts)
    expect(sound and (not parts or schema.has_solutions), "the parts of the outcome are wrong")
    for column in columns + schema.parts:
        known = column.kind in KINDS and type(column.integral) is bool
        distinct = len(set(column.levels)) == len(column.levels)
        expect(known and distinct, f"the kind of {column.name!r} is wrong")


def _bounds(table: Table, j: int, column: Attribute) -> tuple[float, float]:
    if column.kind == "number":
        return -limits.MAGNITUDE, limits.MAGNITUDE
    if column.kind == "date":
        return _DAYS
    if column.kind == "duration":
        return -999_999_999, 999_999_999
    if column.coded:
        return 0, len(table.vocabularies[j].values) - 1
    return 0, 1 if column.kind in ("boolean", "time") else len(column.levels) - 1


def check_cases(cases: CaseBase) -> CaseBase:
    for table in (cases.situations, cases.extras):
        expect(len(table) == len(cases), "the ids and the values differ in number")
        if not table.attributes:
            continue
        bounds = np.array([_bounds(table, *each) for each in enumerate(table.attributes)])
        counted = np.array([each.kind not in CONTINUOUS for each in table.attributes])
        wrong = np.any((table.data < bounds[:, :1]) | (table.data > bounds[:, 1:]), axis=1)
        codes = table.data[counted]
        wrong[counted] |= (codes > np.floor(codes)).any(axis=1)
        name = table.attributes[wrong.argmax()].name
        expect(not wrong.any(), f"a value of {name!r} is out of range")
    return cases._checked()


def checked_tests(tests: Any) -> np.ndarray:
    """Rows of a track record."""
    like = untested(0)
    sound = isinstance(tests, np.ndarray) and tests.dtype == like.dtype
    expect(sound and tests.shape[1:] == like.shape[1:], "the track record is malformed")
    return tests
