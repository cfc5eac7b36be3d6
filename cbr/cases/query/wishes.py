"""Ranges and lists in a query: any of their values will do, and the nearer to one the better."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.cases import values
from cbr.cases.query.filters import Between, Contains, Not
from cbr.cases.table import Table
from cbr.errors import InputError, shown

_LISTS = (list, tuple, set, frozenset)
_FILTERS = (Between, Contains, Not)


# Whether the measure of a text or category, by its name, compares a list as one value.
TakesLists = Callable[[str], bool]


def is_wish(table: Table, column: int, value: Any, takes_lists: TakesLists) -> bool:
    """In a column of lists or sets, a list is a value like any other."""
    attribute = table.attributes[column]
    if not (attribute.coded and isinstance(value, _LISTS)):
        return isinstance(value, _LISTS + _FILTERS)
    held = attribute.kind == "object" or table.vocabularies[column].mutable
    return not (held or takes_lists(attribute.name))


def check_no_wishes(table: Table, case: Mapping[str, Any], takes_lists: TakesLists) -> None:
    """A query that is retained must have values. Other columns refuse a wish by themselves."""
    for column, vocabulary in table.vocabularies.items():
        name = table.attributes[column].name
        if is_wish(table, column, case.get(name), takes_lists) and len(vocabulary.values):
            error = InputError(f"a case needs one value, not the wish {shown(case[name])}")
            raise values.located(error, name, None)


class Wish(NamedTuple):
    """`ranges` of floats that fulfil it, and the `ends`: the values to miss it by."""

    ranges: list[tuple[float, float]]
    ends: list[Any]
    # The one value that stands for it, where only one can: in adaptation, and for familiarity.
    typical: Any

    @classmethod
    def of(cls, table: Table, column: int, given: Any) -> "Wish":
        """Raises `InputError`, naming the column, for a wish that nothing could fulfil."""
        attribute = table.attributes[column]
        try:
            options = _options(given)
            ranges = [_range(table, column, each) for each in options]
        except InputError as error:
            raise values.located(error, attribute.name, None) from None
        if attribute.coded:
            return cls(ranges, options, options[0])
        ends = list(dict.fromkeys(x for pair in ranges for x in pair if math.isfinite(x)))
        middle = np.mean([x for x in ranges[0] if math.isfinite(x)])
        typical = float(middle // 1 if attribute.levels or attribute.kind == "boolean" else middle)
        *found, first = (values.from_float(attribute, x) for x in (*ends, typical))
        return cls(ranges, found, first)

    def fulfilled_by(self, floats: np.ndarray) -> np.ndarray:
        return np.any([(low <= floats) & (floats <= high) for low, high in self.ranges], axis=0)


def _options(given: Any) -> list[Any]:
    options = list(given) if isinstance(given, _LISTS) else [given]
    if isinstance(given, set | frozenset):
        options.sort(key=repr)
    if not options:
        raise InputError("an empty list asks for nothing. Leave the attribute out")
    for each in options:
        if isinstance(each, Not | Contains):
            raise InputError(f"{type(each).__name__} is a filter. Give it in where=")
        if isinstance(each, _LISTS) or values.plain(each) is None:
            raise InputError(f"a list in a query holds values or ranges, not {shown(each)}")
    return options


def _range(table: Table, column: int, option: Any) -> tuple[float, float]:
    attribute = table.attributes[column]
    if attribute.coded:
        if isinstance(option, Between):
            raise InputError(f"a range needs numbers, dates or levels, not a {attribute.kind}")
        code = table.coded_row({attribute.name: option}).data[column, 0]
        return code, code
    ends = (option.low, option.high) if isinstance(option, Between) else (option, option)
    low, high = (
        far if end is None or end == far else values.to_float(attribute, values.plain(end))
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low > high:
        raise InputError(f"the range from {ends[0]} to {ends[1]} is empty")
    if math.isinf(low) and math.isinf(high):
        raise InputError("a range without ends asks for nothing. Leave the attribute out")
    return low, high
