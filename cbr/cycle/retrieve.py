"""Hard filters, and retrieved cases as the user sees them."""

from collections.abc import Collection, Mapping
from typing import Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Id, Table, values
from cbr.errors import InputError, shown, unknown
from cbr.similarity.index import CaseIndex


@attrs.frozen
class Between:
    """A filter on numbers, dates or ordinal levels. Both ends count, and None leaves one open."""

    low: Any = None
    high: Any = None


@attrs.frozen
class Match:
    """A retrieved case.

    `parts` holds the local similarity of each attribute that was compared, if the measure has
    such parts, and `coverage` is the share of the weight that they carry.
    """

    id: Id
    similarity: float
    case: Mapping[str, Any]
    parts: Mapping[str, float]
    coverage: float


def matches(index: CaseIndex, query: Table, positions: np.ndarray, keys: np.ndarray) -> list[Match]:
    found = index.cases.take(positions)
    parts, coverage = index.measure.parts(query, found.situations)
    similarities = index.measure.similarity_of(keys).tolist()
    return list(map(Match, found.id_list, similarities, found.rows(), parts, coverage))


def _passes(table: Table, column: int, wanted: Any) -> np.ndarray:
    attribute, data = table.attributes[column], table.data[column]
    if isinstance(wanted, Between):
        if attribute.coded:
            raise InputError(f"a range needs numbers, dates or levels, not a {attribute.kind}")
        low, high = (
            open_end if end is None or end == open_end else values.to_float(attribute, end)
            for end, open_end in ((wanted.low, -np.inf), (wanted.high, np.inf))
        )
        if low > high:
            raise InputError(f"the range from {wanted.low} to {wanted.high} is empty")
        return (data >= low) & (data <= high)
    many = isinstance(wanted, Collection) and not isinstance(wanted, str | bytes | Mapping)
    passing = np.zeros(len(data), bool)
    for value in map(values.plain, wanted if many else [wanted]):
        if value is None:
            passing |= np.isnan(data)
        elif not attribute.coded:
            passing |= data == values.to_float(attribute, value)
        elif (code := table.vocabularies[column].find(value)) is not None:
            passing |= data == code
    return passing


def passing(cases: CaseBase, where: Mapping[str, Any]) -> np.ndarray:
    """The positions of the cases that pass every filter. A gap passes only a filter of None."""
    if not isinstance(where, Mapping):
        raise InputError(f"where must be a mapping by column, not {shown(where)}.")
    places = {
        attribute.name: (table, column)
        for table in (cases.situations, cases.extras)
        for column, attribute in enumerate(table.attributes)
    }
    keep = np.ones(len(cases), bool)
    for name, wanted in where.items():
        if name not in places:
            raise unknown("column to filter by", name, places)
        try:
            keep &= _passes(*places[name], wanted)
        except InputError as error:
            raise values.located(error, name, None) from None
    return np.flatnonzero(keep)
