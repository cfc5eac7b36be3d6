"""What each column of a case base holds."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.cases.strict_json import jsonable
from cbr.cases.values import plain
from cbr.formatting import clipped, value_text
from cbr.outcomes import outcome_type
from cbr.views import Listing

# What fits on a line of a terminal, on a screen of one, and in a form's menu.
_MOST_VALUES = 4
_LONGEST_VALUE = 24
_MOST_COLUMNS = 60
_MOST_CHOICES = 300


def _some(values: Sequence[Any], joint: str = ", ") -> str:
    texts = [clipped(value_text(value), _LONGEST_VALUE) for value in values[:_MOST_VALUES]]
    return joint.join(texts + ["…"] * (len(values) > _MOST_VALUES))


class Column(NamedTuple):
    """The column at a `place` of a table."""

    attribute: Attribute
    role: Literal["attribute", "outcome", "ignored"]
    table: Table
    place: int

    @property
    def floats(self) -> np.ndarray:
        return self.table.data[self.place]

    @property
    def known(self) -> np.ndarray:
        """The floats that are no gaps."""
        return self.floats[~np.isnan(self.floats)]

    @property
    def labels(self) -> list[Any]:
        """The value that each code or level stands for. A quantity has none."""
        coded = self.attribute.coded
        return list(self.table.vocabularies[self.place].values if coded else self.attribute.levels)

    def value(self, number: float) -> Any:
        return self.table.value(self.place, number)

    def values(self) -> list[Any]:
        return self.table.values(self.place)

    def ranked(self) -> np.ndarray:
        """The distinct floats, the commonest first."""
        distinct, counts = np.unique(self.known, return_counts=True)
        return distinct[np.argsort(-counts, kind="stable")]

    def summary(self) -> str:
        """Its levels, its range, or its commonest values."""
        if self.attribute.levels:
            return _some(self.attribute.levels, " < ")
        known = self.known
        if len(known) and self.attribute.kind in ("number", "date"):
            return " to ".join(value_text(self.value(end)) for end in (known.min(), known.max()))
        ranked = self.ranked()
        text = _some(list(map(self.value, ranked[: _MOST_VALUES + 1])))
        return f"{text} ({len(ranked):,} in all)" if len(ranked) > _MOST_VALUES else text

    def usual(self) -> dict[str, Any]:
        """What a form can offer for it: choices, an example, or a range."""
        attribute = self.attribute
        if attribute.kind in ("boolean", "ordinal"):
            return {"choices": list(attribute.levels) or [False, True]}
        if attribute.kind == "category":
            ranked = self.ranked()
            found = [plain(self.value(code)) for code in ranked[:_MOST_CHOICES]]
            # In an order that a new case does not upset, since outcomes take their colours from it.
            found.sort(key=lambda x: (0, x, "") if isinstance(x, int | float) else (1, 0, str(x)))
            return {"choices": found, "more": len(ranked) > _MOST_CHOICES}
        if not len(known := self.known):
            return {}
        if attribute.coded:
            return {"example": self.value(known[0])}
        steps = np.quantile(known, np.linspace(0, 1, 6), method="nearest")
        low, *quintiles, high = map(self.value, steps)
        found_range = {"low": low, "high": high, "quintiles": quintiles}
        if attribute.kind == "number" and (low, high) == (0, 1) and np.isin(known, (0, 1)).all():
            return found_range | {"binary": True}
        return found_range


def columns_of(cases: CaseBase) -> dict[str, Column]:
    """All but the id, by name, in the user's order."""
    found = {}
    for place, each in enumerate(cases.situations.attributes):
        found[each.name] = Column(each, "attribute", cases.situations, place)
    for place, each in enumerate(cases.extras.attributes):
        ignored = each != cases.schema.outcome
        found[each.name] = Column(each, "ignored" if ignored else "outcome", cases.extras, place)
    return {name: found[name] for name in cases.schema.order}


def described(cases: CaseBase) -> list[Any]:
    """The columns as JSON: enough to make a form, or a schema, from them."""
    return [
        jsonable({"name": name, "kind": each.attribute.kind, "role": each.role, **each.usual()})
        for name, each in columns_of(cases).items()
    ]


def overview(cases: CaseBase) -> tuple[Listing, Counter[str]]:
    """A row for each of the first columns, and how many of each kind are left out."""
    rows = [[cases.schema.id, "id", 0, _some(cases.ids)]] if cases.schema.id else []
    rest: Counter[str] = Counter()
    for place, (name, column) in enumerate(columns_of(cases).items()):
        kind = column.attribute.kind if column.role == "attribute" else column.role
        if column.role == "outcome":
            kind += f", {outcome_type(cases).noun}"
        if place < _MOST_COLUMNS:
            rows.append([name, kind, len(cases) - len(column.known), column.summary()])
        else:
            rest[kind] += 1
    return Listing(["column", "kind", "gaps", "values"], rows), rest
