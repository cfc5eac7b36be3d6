"""Queries, checked and put in the coding of a case base."""

import math
from collections import defaultdict
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from cbr.cases.casebase import CaseBase
from cbr.cases.intake.factored import Factored
from cbr.cases.intake.frames import Frame, to_frame
from cbr.cases.query.wishes import TakesLists, Wish, is_wish
from cbr.cases.records import as_data, labels_of
from cbr.cases.table import Table
from cbr.errors import InputError, shown, unknown, warn

_NO_WISH = frozenset({str, int, float, bool, type(None)})


class Queries(NamedTuple):
    """Situations, and the attributes that they leave out altogether."""

    table: Table
    absent: frozenset[str]


class Wishful(Queries):
    """One query with wishes, by column. In its table, a typical value stands for each."""

    wishes: Mapping[int, Wish] = MappingProxyType({})

    @classmethod
    def of(cls, table: Table, absent: frozenset[str], wishes: Mapping[int, Wish]) -> "Wishful":
        query = cls(table, absent)
        query.wishes = wishes
        return query


def checked_mapping(cases: CaseBase, query: Any) -> Mapping[str, Any]:
    """A mapping, an object with fields or a named row, whose every name the base knows."""
    if type(query) is dict and cases.schema.known.issuperset(query):
        return query
    if not isinstance(query, Mapping):
        labels = labels_of(query)
        query = dict(zip(labels, query, strict=True)) if labels else as_data(query)
    if not isinstance(query, Mapping):
        if getattr(query, "ndim", None) != 1 or not hasattr(query, "to_dict"):
            raise InputError(f"A query must be a mapping of attributes, not {shown(query)}.")
        query = {str(name): value for name, value in query.to_dict().items()}
    if not cases.schema.known.issuperset(query):
        name = next(name for name in query if name not in cases.schema.known)
        raise unknown("attribute", name, cases.schema.order)
    return query


def one_query(cases: CaseBase, query: Any, takes_lists: TakesLists) -> Queries:
    query = checked_mapping(cases, query)
    wishes = {}
    if not _NO_WISH.issuperset(map(type, query.values())):
        query = dict(query)
        for j, name in enumerate(cases.schema.names):
            if is_wish(cases.situations, j, query.get(name), takes_lists):
                wishes[j] = Wish.of(cases.situations, j, query[name])
                query[name] = wishes[j].typical
    table = cases.situations.coded_row(query)
    if table.gaps and all(map(math.isnan, table.array.ravel().tolist())):
        raise InputError("The query has no known attribute, so there is nothing to compare.")
    absent = frozenset(cases.schema.names).difference(query) if table.gaps else frozenset()
    return Wishful.of(table, absent, wishes) if wishes else Queries(table, absent)


def _frame(cases: CaseBase, table: Any) -> Frame:
    if isinstance(table, CaseBase):
        return Frame(table.columns(), len(table), {})
    frame = to_frame(table, cases.schema.names)
    for name in frame.columns:
        if name not in cases.schema.known:
            warn(f"{unknown('column', name, cases.schema.order)} It is not used.")
    return frame


def _without_wishes(
    situations: Table, frame: Frame, takes_lists: TakesLists
) -> tuple[Frame, dict[int, dict[int, Wish]]]:
    """The rows with a typical value in the place of each wish, and the wishes by row and column."""
    columns, wishes = dict(frame.columns), defaultdict[int, dict[int, Wish]](dict)
    for j, attribute in enumerate(situations.attributes):
        column = columns.get(name := attribute.name, ())
        numeric = isinstance(column, np.ndarray) and not column.dtype.hasobject
        distinct = column.distinct if isinstance(column, Factored) else column
        if numeric or _NO_WISH.issuperset(map(type, distinct)):
            continue
        columns[name] = column = list(column)
        for row, value in enumerate(column):
            if is_wish(situations, j, value, takes_lists):
                wishes[row][j] = Wish.of(situations, j, value)
                column[row] = wishes[row][j].typical
    return frame._replace(columns=columns), wishes


def wishful_queries(
    cases: CaseBase, table: Any, takes_lists: TakesLists
) -> list[tuple[np.ndarray, Queries]]:
    """As `many_queries`, but a row may have wishes. Each that has is a group of its own."""
    if isinstance(table, CaseBase):
        return many_queries(cases, table)
    frame, wishes = _without_wishes(cases.situations, _frame(cases, table), takes_lists)
    groups = _grouped(cases, table, frame)
    if not wishes:
        return groups
    found: list[tuple[np.ndarray, Queries]] = []
    for rows, (coded, absent) in groups:
        plain = np.flatnonzero(~np.isin(rows, list(wishes)))
        if len(plain):
            found.append((rows[plain], Queries(coded.take(plain), absent)))
        for at in np.delete(np.arange(len(rows)), plain)[:, None]:
            found.append((rows[at], Wishful.of(coded.take(at), absent, wishes[rows[at].item()])))
    return found


def many_queries(cases: CaseBase, table: Any) -> list[tuple[np.ndarray, Queries]]:
    """The row positions and the queries of each group that leaves out the same attributes.

    Only rows given as mappings can differ in that. Apart, no row's answer depends on another.
    """
    return _grouped(cases, table, _frame(cases, table))


def _grouped(cases: CaseBase, table: Any, frame: Frame) -> list[tuple[np.ndarray, Queries]]:
    coded = cases.situations.coded(frame.columns, frame.length)
    # A row of gaps among stored cases, or in an estimator's X, is answered as without evidence.
    typed = not isinstance(table, CaseBase | Frame)
    if typed and coded.gaps and (blank := np.isnan(coded.data).all(axis=0)).any():
        raise InputError(
            f"Query row {blank.argmax()} (counted from 0) has no known attribute, so there is "
            f"nothing to compare. The attributes are {shown(list(cases.schema.names))}."
        )
    names = frozenset(cases.schema.names)
    if coded.gaps and type(table) in (list, tuple) and isinstance(table[0], Mapping):
        groups: dict[frozenset[str], list[int]] = {}
        for position, row in enumerate(table):
            groups.setdefault(names.difference(map(str, row)), []).append(position)
        return [
            (np.array(rows), Queries(coded.take(np.array(rows)), absent))
            for absent, rows in groups.items()
        ]
    absent = names.difference(frame.columns) if frame.length else frozenset()
    return [(np.arange(frame.length), Queries(coded, absent))]
