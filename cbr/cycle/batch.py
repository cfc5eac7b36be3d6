"""Answering a query, or a table of them, from one state."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cbr import registry, resources
from cbr.cases.query.coding import Queries, one_query, wishful_queries
from cbr.cycle.answering import direct
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrections import Corrections
from cbr.cycle.model import Model
from cbr.cycle.retrieve import Scope
from cbr.cycle.solution import Solution
from cbr.cycle.state.snapshot import State
from cbr.cycle.stream import now
from cbr.cycle.trust import conformal
from cbr.cycle.trust.assessment import Trust
from cbr.cycle.trust.familiarity import familiarity
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import InputError, shown, warn
from cbr.outcomes.base import label_array
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


def check_solvable(index: CaseIndex) -> None:
    _ = index.cases.outcome_column
    if not len(index):
        raise InputError("The case base is empty, so there is nothing to solve from.")


def solvable(state: State, scope: Scope | None) -> Scope:
    """The cases to solve from. They are copied only for an energy over all that pass a filter."""
    check_solvable(state.index)
    scope = scope or Scope(state.index)
    if scope.filter is not None:
        if not scope.filter.share:
            raise InputError(f"No case passes the filter {shown(scope.filter.where)}.")
        if state.model.reuse.size(len(state.index)) == len(state.index):
            scope.gather()
    return scope


def revised(model: Model, solution: Solution, query: Callable[[], Any]) -> Solution:
    """After abstention and the revise hooks."""
    unsure = model.recipe.abstain is not None and solution.confidence < model.recipe.abstain
    least = model.recipe.min_familiarity
    if (unsure or (least and solution.familiarity < least)) and not solution._decided:
        solution.outcome = None
    for hook in model.hooks:
        with registry.blaming(hook, "revise hook"):
            solution.outcome = hook(query(), solution)
    return solution


def solution(state: State, query: Any, scope: Scope) -> Solution:
    scope, model = solvable(state, scope), state.model
    asked = one_query(state.index.cases, query, state.index.measure.takes_lists)
    asked = now.dated(state, asked)

    def general() -> Trust:
        index, table = scope.seen_by(asked), asked.table
        near = model.reuse.neighbourhoods(index, table, index.measure.encode(table))
        return Trust(state, asked, Corrections(state, scope).answers(near, asked))

    plain = scope.where is None and not scope.weights
    found = direct.solution(state, asked, general) if plain else None
    return revised(model, found or Solution(general(), 0, asked.table), lambda: dict(query))


def _each_block(
    state: State,
    queries: Any,
    scope: Scope | None,
    read: Callable[[Answers, Queries], T],
    *,
    calibrated: bool = False,
) -> tuple[int, list[tuple[np.ndarray, T]]]:
    """The number of queries, and for each block its rows and what `read` makes of its answers."""
    model, scope, found = state.model, solvable(state, scope), []
    groups = wishful_queries(state.index.cases, queries, state.index.measure.takes_lists)
    corrections = Corrections(state, scope)
    calibrated |= bool(corrections)
    if calibrated or state.index.outcome_type.interpolates or model.reuse.energy.uses_bandwidth:
        model.calibration()  # once, and not in each thread
    for rows, given in groups:
        group = now.dated(state, given)
        index, table = scope.seen_by(group), group.table

        def work(near: Neighbourhoods, part: slice, rows: Any = rows, group: Any = group) -> Any:
            # A query with wishes is a group of its own.
            block = group if len(rows) == 1 else group._replace(table=group.table[part])
            return rows[part], read(corrections.answers(near, block), block)

        found += model.reuse.in_blocks(work, index, table, index.measure.encode(table))
    return sum(len(rows) for rows, _ in groups), found


def _in_order(blocks: Iterable[tuple[np.ndarray, Sequence[T]]]) -> list[T]:
    by_row = {row: x for rows, block in blocks for row, x in zip(rows.tolist(), block, strict=True)}
    return [by_row[row] for row in range(len(by_row))]


def solutions(state: State, queries: Any, scope: Scope | None = None) -> list[Solution]:
    def read(answers: Answers, block: Queries) -> list[Solution]:
        trust, table = Trust(state, block, answers), block.table
        found = [Solution(trust, row, table[row : row + 1]) for row in range(len(table))]
        for near in (answers.near, getattr(answers, "plain", answers).near):
            near.__dict__.pop("pairs", None)  # the bulk of a block, and no longer needed
        return found

    _, blocks = _each_block(state, queries, scope, read)
    return [
        revised(state.model, each, lambda each=each: each._query.rows()[0])  # type: ignore[misc]
        for each in _in_order(blocks)
    ]


def predict(state: State, queries: Any, scope: Scope | None = None) -> np.ndarray:
    if state.model.hooks or state.model.recipe.abstains:
        return label_array([solution.outcome for solution in solutions(state, queries, scope)])
    count, blocks = _each_block(state, queries, scope, lambda answers, _: answers.targets)
    targets = np.empty(count)
    for rows, block in blocks:
        targets[rows] = block
    return state.index.outcome_type.answers(targets)


def familiarities(state: State, queries: Any) -> np.ndarray:
    groups = wishful_queries(state.index.cases, queries, state.index.measure.takes_lists)
    if state.model.scales.abridged:
        warn(
            "The model was saved without its archive, so familiarity goes by the kept cases alone, "
            "and misses more of the strange queries."
        )
    out = np.empty(sum(len(rows) for rows, _ in groups))
    for rows, group in groups:
        out[rows] = familiarity(state, group)
    return out


def ranges(state: State, queries: Any, level: float, scope: Scope, *, numeric: bool) -> list[Any]:
    """For each query, its interval or its set of outcomes."""
    check_solvable(state.index)
    bound = conformal.Bound(state, level, numeric=numeric)
    if state.model.hooks and not numeric:
        return [solution.outcome_set(level) for solution in solutions(state, queries, scope)]
    _, blocks = _each_block(state, queries, scope, bound, calibrated=True)
    return _in_order(blocks)


def intervals(state: State, queries: Any, level: float, scope: Scope) -> "pd.DataFrame":
    ends = np.reshape(ranges(state, queries, level, scope, numeric=True), (-1, 2))
    return _frame(ends, queries, ["low", "high"])


def _frame(values: np.ndarray, queries: Any, columns: Any) -> "pd.DataFrame":
    import pandas as pd

    if hasattr(queries, "id_index"):
        index = queries.id_index()
    else:
        index = queries.index if isinstance(queries, pd.DataFrame) else None
    return pd.DataFrame(values, index=index, columns=columns, copy=False)


def _check_size(rows: int, columns: int, what: str) -> None:
    job = f"A table of {rows:,} × {columns:,} {what}"
    resources.check_memory(8 * rows * columns, job, "Ask for fewer queries at a time")


def by_candidate(
    state: State, queries: Any, part: str, scope: Scope | None = None
) -> "pd.DataFrame":
    """The `energies` or the `probabilities` of the answers, with a column for each candidate."""

    def read(answers: Answers, _: Queries) -> tuple[np.ndarray, ...]:
        near = answers.near
        return near.candidates, near.outcome_type.listed(near.present), getattr(answers, part)

    count, blocks = _each_block(state, queries, scope, read, calibrated=part == "probabilities")
    outcome_type = state.index.outcome_type
    offered = (np.broadcast_to(each, listed.shape)[listed] for _, (each, listed, _) in blocks)
    columns = outcome_type.columns(offered)
    _check_size(count, len(columns), part)
    out = np.full((count, len(columns)), np.inf if part == "energies" else 0.0)
    for rows, (candidates, listed, values) in blocks:
        if np.array_equal(candidates, columns[None]) and listed.all():
            out[rows] = values
        else:
            places = columns.searchsorted(np.broadcast_to(candidates, listed.shape)[listed])
            out[rows[listed.nonzero()[0]], places] = values[listed]
    return _frame(out, queries, list(map(outcome_type.key, columns)))


def similarities(scope: Scope, queries: Any) -> "pd.DataFrame":
    scope.gather()
    groups = wishful_queries(scope.index.cases, queries, scope.index.measure.takes_lists)
    count, size = sum(len(rows) for rows, _ in groups), len(scope.index)
    _check_size(count, size, "similarities")
    out = np.empty((count, size))
    for rows, group in groups:
        index, table = scope.seen_by(group), group.table

        def fill(part: slice, rows: Any = rows, table: Any = table, index: Any = index) -> None:
            keys = index.measure.keys(index.measure.encode(table[part]), index.points)
            out[rows[part]] = index.measure.similarity_of(keys)

        blocks = resources.spans(len(rows), 2**18 // max(1, size))
        resources.run_all(fill, blocks, threaded=index.measure.compiled)
    return _frame(out, queries, scope.index.cases.id_index())
