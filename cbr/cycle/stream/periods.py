"""The track record as a table by period."""

from typing import TYPE_CHECKING

import numpy as np

from cbr.cycle.state import steps
from cbr.cycle.state.snapshot import State
from cbr.cycle.stream import record
from cbr.cycle.stream.testing import testing
from cbr.errors import check_count

if TYPE_CHECKING:
    import pandas as pd

# A rate over fewer cases than this is mostly chance, so a short record has fewer periods.
_FEWEST = 30
_MEANS = {
    "error": record.ERROR,
    "constant_error": record.CONSTANT,
    "coverage": record.COVERED,
    "unfamiliar": record.UNFAMILIAR,
}
COLUMNS = ("first", "last", "cases", *_MEANS)


def _moments(state: State, count: int) -> np.ndarray:
    """Of the last cases: their values of `time`, or else when they were retained."""
    cases = state.everything
    if (times := state.model.recipe.grouping.times(cases)) is not None:
        return times[len(cases) - count :]
    retained = {id: x.time for x in state.history if x.action == "retain" for id in x.ids}
    return np.array([retained[id] for id in cases.ids[len(cases) - count :]])


def _shown(state: State, moment: float) -> object:
    import datetime as dt

    for table in (state.everything.situations, state.everything.extras):
        for column, attribute in enumerate(table.attributes):
            if attribute.name == state.model.recipe.time:
                return table.value(column, moment)
    return dt.datetime.fromtimestamp(int(moment), dt.UTC)


def _mean(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=np.float64)) if len(known) else None


def by_period(state: State, periods: int) -> list[dict[str, object]]:
    """A mapping of `COLUMNS` for each period, the earliest first. What is not known is None."""
    check_count("periods", periods)
    if state.record.waiting:
        state = steps.after(state, testing(state, patient=True))
    tests = state.record.tests
    rows = np.flatnonzero(~np.isnan(tests[:, record.ERROR]))
    if not len(rows):
        return []
    moments = _moments(state, len(tests))
    rows = rows[np.argsort(moments[rows], kind="stable")]
    return [
        {
            "first": _shown(state, float(moments[part[0]])),
            "last": _shown(state, float(moments[part[-1]])),
            "cases": len(part),
            **{name: _mean(tests[part, column]) for name, column in _MEANS.items()},
        }
        for part in np.array_split(rows, max(1, min(periods, len(rows) // _FEWEST)))
    ]


def frame(state: State, periods: int) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(by_period(state, periods), columns=list(COLUMNS))
    return table.astype(dict.fromkeys(_MEANS, float)).rename_axis("period")
