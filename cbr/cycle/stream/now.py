"""The time of a query, where that is an attribute. *Now* is the time of the latest active case."""

import numpy as np

from cbr.cases import Table
from cbr.cases.query.coding import Queries, Wishful
from cbr.cycle.state.snapshot import State


def _now(state: State) -> tuple[int, float] | None:
    """The column of the time, and its latest value."""
    table, name = state.index.cases.situations, state.model.recipe.time
    if name is None or name not in (names := state.index.cases.schema.names) or not len(table):
        return None
    latest = float(np.fmax.reduce(table.data[names.index(name)]))
    return None if np.isnan(latest) else (names.index(name), latest)


def _with_time(table: Table, column: int, rows: np.ndarray, time: float) -> Table:
    if not rows.any():
        return table
    data = table.data.copy()
    data[column, rows] = time
    return table.like(data)


def dated(state: State, queries: Queries) -> Queries:
    """Under curves, a query without a time is asked now, and not at the average of all times."""
    if not queries.table.gaps or isinstance(queries, Wishful) or state.model.reuse.curves is None:
        return queries
    if (now := _now(state)) is None:
        return queries
    column, latest = now
    table = _with_time(queries.table, column, np.isnan(queries.table.data[column]), latest)
    return Queries(table, queries.absent - {state.model.recipe.time})


def no_later(state: State, table: Table) -> Table:
    """With now in place of later times, which every new query has and which make none strange."""
    # A model from a file of format 1 or 2 answers as it did, until it is fitted again.
    if state.model.scales.skips_gaps or (now := _now(state)) is None:
        return table
    column, latest = now
    return _with_time(table, column, table.data[column] > latest, latest)
