"""Held-out metrics for each value of a column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.schema import CONTINUOUS
from cbr.errors import InputError, LimitError, shown, unknown
from cbr.evaluation.metrics import Tested, compared
from cbr.formatting import value_text

if TYPE_CHECKING:
    import pandas as pd

# A quantity with more values than this is cut into ranges of about equal count.
_MOST_VALUES = 12
_RANGES = 4
# Past this, a column names cases and not groups of them.
_MOST_GROUPS = 200


def _column(cases: CaseBase, by: str) -> tuple[Table, int]:
    for table in (cases.situations, cases.extras):
        for place, attribute in enumerate(table.attributes):
            if attribute.name == by:
                return table, place
    raise unknown("column", by, cases.schema.order)


def check_by(cases: CaseBase, by: object) -> None:
    """Before any fitting."""
    if by is None:
        return
    if not isinstance(by, str):
        raise InputError(f"by must be the name of one column, not {shown(by)}.")
    table, place = _column(cases, by)
    kind = table.attributes[place].kind
    if kind == "object":
        raise InputError(f"Cannot group by {by!r}, which holds lists or records.")
    if kind not in CONTINUOUS and (count := len(np.unique(table.data[place]))) > _MOST_GROUPS:
        raise LimitError(
            f"Cannot group by {by!r}: it has {count:,} values, past the limit of {_MOST_GROUPS}."
        )


def _groups(table: Table, place: int, floats: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    """Each value or range in order, and then a gap, with a mask of the floats that have it."""
    gaps = np.isnan(floats)
    distinct = np.unique(floats[~gaps])
    attribute = table.attributes[place]
    if attribute.kind in CONTINUOUS and len(distinct) > _MOST_VALUES:
        edges = np.quantile(floats[~gaps], np.arange(1, _RANGES) / _RANGES, method="lower")
        # If most share the greatest value, the others are still set apart from them.
        ranges = edges.clip(max=distinct[-2]).searchsorted(floats)
        found = []
        for each in np.unique(ranges[~gaps]):
            mask = (ranges == each) & ~gaps
            ends = (table.value(place, end) for end in (floats[mask].min(), floats[mask].max()))
            found.append((" to ".join(dict.fromkeys(map(value_text, ends))), mask))
    else:
        found = [(table.value(place, each), floats == each) for each in distinct]
        if attribute.coded:
            found.sort(key=lambda pair: _order(pair[0]))
    return found + [(None, gaps)] * bool(gaps.any())


def _order(label: Any) -> tuple[float, str]:
    """Numbers by size, and then the rest as text."""
    return label if isinstance(label, int | float) else np.inf, str(label)


def _part(fold: Tested, mask: np.ndarray) -> Tested:
    rows = np.flatnonzero(mask)
    return fold._replace(test=fold.test.take(rows), answers=[fold.answers[row] for row in rows])


def by_value(folds: Sequence[Tested], by: str) -> "pd.DataFrame":
    """See `Validation.by`. The folds' test cases share one coding."""
    import pandas as pd

    columns = [_column(fold.test, by) for fold in folds]
    floats = np.concatenate([table.data[place] for table, place in columns])
    stops = np.cumsum([len(fold.test) for fold in folds])[:-1]
    labels, rows = [], []
    for label, mask in _groups(*columns[0], floats):
        masks = zip(folds, np.split(mask, stops), strict=True)
        found, constant = compared([_part(fold, own) for fold, own in masks if own.any()])
        row: dict[str, float] = {"cases": int(mask.sum())}
        for name, value in constant.items():
            if isinstance(value, float):
                row |= {name: found[name], f"baseline_{name}": value}
        labels.append(label)
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(labels, dtype=object, name=by))
