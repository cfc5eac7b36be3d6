"""Hard filters: what users write, and the ranges of floats that they stand for."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.cases import values
from cbr.cases.casebase import CaseBase
from cbr.cases.shared import key_of
from cbr.cases.table import Table
from cbr.errors import InputError, shown, unknown, warn
from cbr.lazy import cached_property

_SAMPLE = 64  # cases that tell roughly how many pass
_FEW_CASES = 2**14  # up to here, it is as quick to test them all
_FEW_EDGES = 16  # up to here, a comparison with each beats a binary search


@attrs.frozen
class Between:
    """A range of numbers, dates or ordinal levels. Both ends count.

    In `where` it is a filter. As a value in a query it is a wish: a case within it matches in full,
    and any other as well as it does the nearer end.

    Args:
        low: the least value, or None for no bound.
        high: the greatest value, or None for no bound.
    """

    low: Any = None
    high: Any = None


@attrs.frozen
class Not:
    """A filter that passes the cases whose value is known and fails another filter.

    A gap fails both a filter and its `Not`, as in SQL. `[Not("a"), None]` lets gaps through too.

    >>> import cbr
    >>> cases = cbr.CaseBase.from_table({"x": [1, 2, 3], "town": ["a", "b", None]})
    >>> [match.id for match in cbr.Engine(cases).retrieve({"x": 1}, where={"town": Not("a")})]
    [1]

    Args:
        value: a value, a list of values, None, a `Between`, a `Contains` or a `Not`.
    """

    value: Any


@attrs.frozen
class Contains:
    """A filter that passes a set or list with a given item, or a text with a given piece of text.

    Items must be equal. Within a text, letter case plays no part.

    >>> import cbr
    >>> cases = cbr.CaseBase.from_table({"x": [1, 2], "tags": [{"lift"}, {"lift", "yard"}]})
    >>> found = cbr.Engine(cases).retrieve({"x": 1}, where={"tags": Contains("yard")})
    >>> [match.id for match in found]
    [1]

    Args:
        value: the item, or a list of items that must all be there. For any one of them, give a
            list of `Contains`.
    """

    value: Any


class Condition(NamedTuple):
    """The floats that pass: those with an odd number of the rising `edges` at or below them.

    `gaps` says whether a gap passes. None means that it does not, under `Not` either.
    """

    edges: np.ndarray
    gaps: bool | None = None

    def holds(self, floats: np.ndarray) -> np.ndarray:
        if len(self.edges) > _FEW_EDGES:
            passing = (self.edges.searchsorted(floats, "right") & 1 == 1) & (floats == floats)
        else:
            first, *others = self.edges.tolist() or [math.nan]
            passing = floats >= first
            for edge in others:
                passing ^= floats >= edge
        return passing | np.isnan(floats) if self.gaps else passing


def _edges(ranges: Iterable[tuple[float, float]]) -> np.ndarray:
    """Of the union of ranges that hold their start and not their end."""
    edges: list[float] = []
    for start, end in sorted(ranges):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        elif start < end:
            edges += start, end
    return np.array(edges, np.float64)


def _closed(low: float, high: float) -> tuple[float, float]:
    return low, math.nextafter(high, math.inf)


def _is_many(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _floats_of(table: Table, column: int, given: Any) -> list[float]:
    """What a value may be stored as. The first is its own float.

    0.3 in a column of 32-bit floats became 0.30000001192, and each stands for the other.
    """
    attribute, value = table.attributes[column], values.plain(given)
    if attribute.coded:
        code = table.vocabularies[column].find_alike(value, label=attribute.kind == "category")
        return [] if code is None else [code]
    number = values.to_float(attribute, value)
    if attribute.kind != "number" or number.is_integer() or abs(number) >= 2**23:
        return [number]
    narrow = float(np.float32(number))
    typed = float(f"{narrow:.7g}")
    return [number, typed, narrow] if typed == number or isinstance(given, np.float32) else [number]


def _between(table: Table, column: int, wanted: Between) -> Condition:
    attribute = table.attributes[column]
    if attribute.coded:
        raise InputError(f"a range needs numbers, dates or levels, not a {attribute.kind}")
    low, high = wanted.low, wanted.high
    lows = [-math.inf] if low is None or low == -math.inf else _floats_of(table, column, low)
    highs = [math.inf] if high is None or high == math.inf else _floats_of(table, column, high)
    if lows[0] > highs[0]:
        raise InputError(f"the range from {low} to {high} is empty")
    twins = [_closed(x, x) for x in lows + highs if not lows[0] <= x <= highs[0]]
    return Condition(_edges([_closed(lows[0], highs[0]), *twins]))


def _holds(value: Any, item: Any) -> bool:
    if isinstance(value, str):
        return str(item).casefold() in value.casefold()
    if isinstance(value, Collection):
        return key_of(item) in map(key_of, map(values.plain, value))
    return key_of(value) == key_of(item)


def _containing(table: Table, column: int, wanted: Contains) -> Condition:
    if column not in table.vocabularies:
        kind = table.attributes[column].kind
        raise InputError(f"Contains needs sets, lists or texts, not a {kind}")
    items = list(map(values.plain, wanted.value if _is_many(wanted.value) else [wanted.value]))
    if any(item is None or isinstance(item, Between | Contains | Not) for item in items):
        raise InputError(f"Contains takes an item or a list of items, not {shown(wanted.value)}")
    known = enumerate(table.vocabularies[column].values)
    return Condition(_edges((c, c + 1) for c, x in known if all(_holds(x, i) for i in items)))


def _as_whole(table: Table, column: int, wanted: Any) -> list[Any]:
    """Where the cases hold sets or lists, what is given may be one such value, in either form."""
    known = table.vocabularies[column].values if column in table.vocabularies else ()
    if table.attributes[column].kind != "object" or not any(map(_is_many, known[:_SAMPLE])):
        return []
    if not _is_many(wanted):
        if not _floats_of(table, column, wanted):
            name, item = table.attributes[column].name, shown(wanted)
            warn(f"{name!r} holds sets or lists, and none is {item}. Try Contains({item}).")
        return []
    items = list(map(values.plain, wanted))
    if not all(isinstance(item, str | int | float) for item in items):
        return []
    return [wanted, items, tuple(items), set(items), frozenset(items)]


def _condition(table: Table, column: int, wanted: Any) -> Condition:
    if type(wanted) in (str, int) and table.attributes[column].kind != "object":
        return Condition(_edges(_closed(x, x) for x in _floats_of(table, column, wanted)))
    if isinstance(wanted, Between):
        return _between(table, column, wanted)
    if isinstance(wanted, Contains):
        return _containing(table, column, wanted)
    if isinstance(wanted, Not):
        edges, gaps = _condition(table, column, wanted.value)
        between = np.concatenate([[-np.inf], edges, [np.inf]]).reshape(-1, 2)
        return Condition(_edges(between.tolist()), None if gaps is None else not gaps)
    if values.plain(wanted) is None:
        return Condition(_edges([]), True)
    ranges: list[tuple[float, float]] = []
    verdicts = set()
    for each in [*(wanted if _is_many(wanted) else [wanted]), *_as_whole(table, column, wanted)]:
        nested = _is_many(each) and table.attributes[column].kind != "object"
        if nested or isinstance(each, Between | Contains | Not) or values.plain(each) is None:
            edges, gaps = _condition(table, column, each)
            ranges += map(tuple, edges.reshape(-1, 2).tolist())
        else:
            gaps = None
            ranges += [_closed(x, x) for x in _floats_of(table, column, each)]
        verdicts.add(gaps)
    return Condition(_edges(ranges), True in verdicts or (False if verdicts == {False} else None))


def _place(cases: CaseBase, name: str) -> tuple[Table, int]:
    for table in (cases.situations, cases.extras):
        for column, attribute in enumerate(table.attributes):
            if attribute.name == name:
                return table, column
    raise unknown("column to filter by", name, cases.schema.order)


class Filter:
    """The cases of one base that pass every entry of `where`. Making it reads none of them.

    An entry is a value, None for a gap, a `Between`, `Not` or `Contains`, or a list of any of
    these, of which one must pass. `conditions` holds each one's table, column and `Condition`.
    """

    def __init__(self, cases: CaseBase, where: Mapping[str, Any]) -> None:
        if not isinstance(where, Mapping):
            raise InputError(f"where must be a mapping by column, not {shown(where)}.")
        self.cases, self.where = cases, where
        self.conditions: list[tuple[Table, int, Condition]] = []
        for name, wanted in where.items():
            table, column = _place(cases, name)
            try:
                self.conditions.append((table, column, _condition(table, column, wanted)))
            except InputError as error:
                raise values.located(error, name, None) from None

    def _passing(self, rows: slice) -> np.ndarray:
        masks = [each.holds(table.data[column, rows]) for table, column, each in self.conditions]
        return reduce(np.logical_and, masks) if masks else np.ones(len(self.cases), bool)[rows]

    @cached_property
    def mask(self) -> np.ndarray:
        """For each case, whether it passes."""
        return self._passing(slice(None))

    @cached_property
    def positions(self) -> np.ndarray:
        return self.mask.nonzero()[0]

    @cached_property
    def share(self) -> float:
        """Roughly the share of the cases that pass. It is 0 only if none does."""
        size = len(self.cases)
        if (
            size > _FEW_CASES
            and (sample := self._passing(slice(0, size, size // _SAMPLE | 1))).any()
        ):
            return np.count_nonzero(sample) / len(sample)
        return len(self.positions) / max(1, size)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """For a kernel: both tables, the conditions, and all their edges. A condition is (whether
        in the second table, column, first row, first edge, end of its edges, whether gaps pass).
        """
        rows, cases = [], self.cases
        edges: list[float] = []
        for table, column, condition in self.conditions:
            span = len(edges), len(edges) + len(condition.edges)
            rows.append((table is cases.extras, column, table.start, *span, bool(condition.gaps)))
            edges += condition.edges.tolist()
        conditions = np.array(rows, np.int64).reshape(-1, 6)
        return cases.situations.array, cases.extras.array, conditions, np.array(edges, np.float64)


NO_FILTER = (np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 6), np.int64), np.zeros(0))
