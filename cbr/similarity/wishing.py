"""Any measure, for one query that has ranges or lists in the place of values."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np

from cbr.cases import Table
from cbr.cases.query.wishes import Wish
from cbr.resources import spans
from cbr.similarity.base import Similarity, Wrapper, group_by_group
from cbr.similarity.index import CaseIndex

T = TypeVar("T")

_ROWS_AT_ONCE = 4096


class Wishing(Wrapper):
    """Compares each case with the query that suits it best, of all that the wishes allow.

    That has the case's own value where this fulfils the wish, and else the listed value or the end
    of a range that the measure finds most like it. Cases compare with each other as usual.

    A point is the inner measure's, then the wished attributes as they are, then 1 for the query
    or 0 for a case. Whatever is encoded is the query, so the cases' points come from `of_cases`.
    """

    fitted = True
    symmetric = False

    def __init__(self, measure: Similarity, query: Table, wishes: Mapping[int, Wish]) -> None:
        self.measure, self.compiled, self.learned = measure, measure.compiled, measure.learned
        self._columns = list(wishes)
        # One table, so that values which no case has share a coding: the query, then the ends.
        names = [query.attributes[column].name for column in wishes]
        (row,) = query.rows()
        rows, self._ends, self._wishes = [row], [], list(wishes.values())
        for name, wish in zip(names, self._wishes, strict=True):
            self._ends.append(slice(len(rows), len(rows) + len(wish.ends)))
            rows += [row | {name: end} for end in wish.ends]
        self._rows = query.coded({name: [each[name] for each in rows] for name in row}, len(rows))
        self._points = measure.encode(self._rows)

    def _joined(self, points: Table, table: Table, is_query: bool) -> Table:
        flags = np.full(len(table), float(is_query))
        return points.like(np.vstack([points.data, table.data[self._columns], flags]), points.gaps)

    def of_cases(self, points: Table, cases: Table) -> Table:
        """From the cases' points under the inner measure, and their rows."""
        return self._joined(points, cases, False)

    def encode(self, table: Table) -> Table:
        first = np.zeros(len(table), np.int64)
        return self._joined(self._points.take(first), self._rows.take(first), True)

    def _inner(self, points: Table) -> Table:
        return points.like(points.data[: len(self._points.array)], points.gaps)

    def _repeated(self, count: int) -> np.ndarray:
        return self._rows.data[:, :1].repeat(count, axis=1)

    def _suited(self, wished: np.ndarray) -> Table:
        """For the wished attributes (wishes, cases) of some cases, the query that suits each."""
        queries = self._repeated(wished.shape[1])
        for column, wish, ends, own in zip(
            self._columns, self._wishes, self._ends, wished, strict=True
        ):
            fulfilled = wish.fulfilled_by(own)
            missed, best = ~fulfilled & ~np.isnan(own), np.zeros(1, np.int64)
            if len(wish.ends) > 1 and missed.any():
                distinct, inverse = np.unique(own[missed], return_inverse=True)
                probes = self._repeated(len(distinct))
                probes[column] = distinct
                points = self.measure.encode(self._rows.like(probes, self._rows.gaps))
                best = self.measure.keys(self._points[ends], points).argmax(axis=0)[inverse]
            queries[column, fulfilled] = own[fulfilled]
            queries[column, missed] = self._rows.data[column, ends][best]
        return self._rows.like(queries, self._rows.gaps)

    def _with_query(self, cases: Table, *, reverse: bool = False) -> np.ndarray:
        """The key of the query with each case, or of each case with the query."""
        keys = np.empty(len(cases))
        for some in spans(len(cases), _ROWS_AT_ONCE):
            wished = cases[some].data[len(self._points.array) : -1]
            sides = self.measure.encode(self._suited(wished)), self._inner(cases[some])
            first, second = sides[::-1] if reverse else sides
            keys[some] = self.measure.grouped_keys(first, second, (len(first), 1, 1)).ravel()
        return keys

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        return group_by_group(self._scores, queries, cases, shape)

    def _scores(self, queries: Table, cases: Table) -> np.ndarray:
        asking, asked = queries.data[-1] > 0, cases.data[-1] > 0
        if asking.all():
            keys = np.empty((len(queries), len(cases)))
        else:
            keys = self.measure.keys(self._inner(queries), self._inner(cases))
        if asked.any():
            keys[:, asked] = self._with_query(queries, reverse=True)[:, None]
        if asking.any():
            keys[asking] = self._with_query(cases)
        return keys

    def _case_by_case(
        self, explain: Callable[[Table, Table], Iterable[T]], cases: Table
    ) -> list[T]:
        """What `explain` says of each case, under the query that suits it."""
        suited = self._suited(cases.data[self._columns])
        _, first, inverse = np.unique(
            suited.data[self._columns], return_index=True, return_inverse=True, axis=1
        )
        found: dict[int, T] = {}
        for number, row in enumerate(first.tolist()):
            rows = np.flatnonzero(inverse == number)
            found.update(zip(rows, explain(suited[row : row + 1], cases.take(rows)), strict=True))
        return [found[i] for i in range(len(cases))]

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        found = self._case_by_case(lambda *two: zip(*self.measure.parts(*two), strict=True), cases)
        return [parts for parts, _ in found], [coverage for _, coverage in found]

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        names, _ = self.measure.key_parts(self._rows[:1], cases[:1])
        found = self._case_by_case(lambda *two: self.measure.key_parts(*two)[1].T, cases)
        return names, np.reshape(found, (len(cases), len(names))).T

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        return self._case_by_case(self.measure.matched_words, cases)


def under_wishes(index: CaseIndex, query: Table, wishes: Mapping[int, Wish]) -> CaseIndex:
    """The same cases, under the measure of one query that has wishes."""
    measure, cases = Wishing(index.measure, query, wishes), index.cases
    other = CaseIndex(cases, measure, measure.of_cases(index.points, cases.situations))
    if cases.schema.outcome:
        other.outcome_type = index.outcome_type
    return other
