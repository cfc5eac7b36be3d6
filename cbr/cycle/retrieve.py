"""Hard filters, and retrieved cases as the user sees them."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Id, Table, values
from cbr.errors import InputError, shown, unknown
from cbr.lazy import cached_property
from cbr.similarity.base import Similarity
from cbr.similarity.index import CaseIndex


@attrs.frozen
class Between:
    """A filter on numbers, dates or ordinal levels. Both ends count, and None leaves one open."""

    low: Any = None
    high: Any = None


@attrs.frozen(slots=False)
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

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Match, attrs.astuple(self, recurse=False)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Three fields cost as much as the search, so `matches` leaves them until read."""
            if name not in ("case", "parts", "coverage"):
                raise AttributeError(f"A match has no attribute {name!r}.")
            return getattr(self._details, name)[self._row]


class _Details:
    """The other fields of a list of matches. It holds those cases alone, and not the base."""

    def __init__(self, found: CaseBase, measure: Similarity, query: Table) -> None:
        self.found, self.measure, self.query = found, measure, query

    @cached_property
    def case(self) -> list[dict[str, Any]]:
        return self.found.rows()

    @cached_property
    def _compared(self) -> tuple[list[dict[str, float]], list[float]]:
        return self.measure.parts(self.query, self.found.situations)

    @property
    def parts(self) -> list[dict[str, float]]:
        return self._compared[0]

    @property
    def coverage(self) -> list[float]:
        return self._compared[1]


def matches(index: CaseIndex, query: Table, positions: np.ndarray, keys: np.ndarray) -> list[Match]:
    details = _Details(index.cases.take(positions), index.measure, query)
    found, similarities = [], index.measure.similarity_of(keys).tolist()
    for row, id in enumerate(details.found.id_list):
        match = object.__new__(Match)
        match.__dict__.update(id=id, similarity=similarities[row], _details=details, _row=row)
        found.append(match)
    return found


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
