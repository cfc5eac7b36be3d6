"""The values of a query that no known case has, or that lie beyond all of theirs."""

from typing import Any

import attrs
import numpy as np

from cbr.cases import Table
from cbr.cases.strict_json import jsonable
from cbr.cycle.state.snapshot import REMOVED, State

_RANGED = ("number", "date", "duration")
_LEVELLED = ("category", "boolean", "ordinal")
# So many cases vouch for nearly every value, which spares a pass over a large base.
_FIRST = 1000


@attrs.frozen
class Novelty:
    """A value of a query that is outside the known range, or a level never seen.

    Attributes:
        attribute: its name.
        value: the query's.
        low: the least value among the known cases; None for a level.
        high: the greatest.
    """

    attribute: str
    value: Any
    low: Any = None
    high: Any = None

    def to_dict(self) -> dict[str, Any]:
        """The fields, as strict JSON."""
        return {name: jsonable(x) for name, x in attrs.asdict(self, recurse=False).items()}


def novelties(state: State, query: Table) -> list[Novelty]:
    """Of one query, beside the active and the pruned cases."""
    if state.model.scales.abridged or state.is_abridged:
        return []  # the erased cases may have had any value
    recipe, found = state.model.recipe, []
    first, asked = state.index.cases.situations[:_FIRST].data, query.data
    vouched = (first == asked).any(axis=1)
    ranged = np.array([each.kind in _RANGED for each in query.attributes])
    ranged[state.model.reuse.label_columns] = False
    vouched |= ranged & (first <= asked).any(axis=1) & (first >= asked).any(axis=1)
    for column in np.flatnonzero(~vouched & (asked == asked)[:, 0]).tolist():
        name, kind = query.attributes[column].name, query.attributes[column].kind
        number = asked.item(column)
        # A new subject and a later date are what a query is expected to have.
        if name in (recipe.group, recipe.time) or kind not in _RANGED + _LEVELLED:
            continue
        known = state.everything.situations.data[column][state.status != REMOVED]
        if (known == number).any() or np.isnan(known).all():
            continue
        within = (known < number).any() and (known > number).any()
        if within and ranged[column]:
            continue
        ends = [np.nanmin(known), np.nanmax(known)] if kind in _RANGED and not within else []
        found.append(Novelty(name, *(query.value(column, x) for x in (number, *ends))))
    return found
