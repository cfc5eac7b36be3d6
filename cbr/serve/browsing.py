"""Stored cases as the service shows them: found by id, searched, sorted, and written as CSV."""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import get_args

import numpy as np
from pydantic_core import to_json

from cbr import resources
from cbr.cases import CaseBase, Id, values
from cbr.cases.strict_json import as_text, jsonable
from cbr.cycle.inner import ACTIVE, PRUNED, REMOVED, State
from cbr.errors import InputError, unknown
from cbr.serve.replies import Case, Csv, Mark, Status
from cbr.views.columns import Column, columns_of
from cbr.writing import CsvWriter

STATUSES: dict[int, Status] = {ACTIVE: "active", PRUNED: "pruned", REMOVED: "removed"}
MARKS: tuple[Mark, ...] = get_args(Mark)
_MOST_WORDS = 10


def located(state: State, text: str) -> tuple[Id, int]:
    """The id that an address spells, and its place among all cases."""
    whole = text not in state.everything and re.fullmatch(r"-?[0-9]{1,40}", text)
    id = int(text) if whole else text
    return id, int(state.everything.positions([id])[0])


def listed(state: State, positions: Iterable[int]) -> list[Case]:
    at = np.fromiter(positions, np.int64)
    cases, found = state.everything.take(at), []
    for id, row, status in zip(cases, cases.rows(), state.status[at].tolist(), strict=True):
        marks = [mark for mark in MARKS if id in state.tags.get(mark, ())]
        case = Case(id=id, case=jsonable(row), status=STATUSES[status], marks=marks, version="")
        case["version"] = hashlib.sha256(to_json(case)).hexdigest()[:16]
        found.append(case)
    return found


def _having(column: Column, word: str) -> np.ndarray:
    attribute, labels = column.attribute, column.labels
    found = [float(code) for code, each in enumerate(labels) if word in as_text(each).casefold()]
    if not labels and attribute.kind != "boolean":
        with suppress(InputError):
            found = [values.to_float(attribute, word)]
    return np.isin(column.floats, found)


def searched(cases: CaseBase, text: str) -> np.ndarray:
    """Which cases have every word: as their id, as a number or date, or within any other value."""
    passing = np.ones(len(cases), bool)
    for word in text.casefold().split()[:_MOST_WORDS]:
        ids = [word in id.casefold() if isinstance(id, str) else word == str(id) for id in cases]
        cells = [_having(column, word) for column in columns_of(cases).values()]
        passing &= np.logical_or.reduce([np.array(ids, bool), *cells])
    return passing


def _ranks(labels: list[object]) -> np.ndarray:
    """Numbers by size, and then the rest by their text."""
    keys = [(0, x, "") if values.is_number(x) else (1, 0, as_text(x).casefold()) for x in labels]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).astype(float)


def ordered(cases: CaseBase, positions: np.ndarray, name: str, descending: bool) -> np.ndarray:
    """By a column, with the gaps last. Without a name, in the order that they came."""
    if not name:
        return positions[::-1] if descending else positions
    columns = columns_of(cases)
    if name not in columns:
        raise unknown("column to sort by", name, columns)
    column = columns[name]
    keys = column.floats[positions]
    if column.attribute.coded:
        known = ~np.isnan(keys)
        keys[known] = _ranks(column.labels)[keys[known].astype(np.int64)]
    return positions[np.argsort(-keys if descending else keys, kind="stable")]


def as_csv(cases: CaseBase, positions: np.ndarray, name: str) -> Csv:
    """A download in which no text is a formula."""

    def lines(rows: Iterable[Iterable[object]]) -> str:
        writer = CsvWriter(text := io.StringIO())
        for row in rows:
            writer.write(row)
        return text.getvalue()

    def parts() -> Iterator[str]:
        schema = cases.schema
        id = schema.id or "id"
        while id in schema.order:
            id = f"_{id}"
        # The mark tells Excel that the file is UTF-8.
        yield "\ufeff" + lines([[id, *schema.order]])
        for span in resources.spans(len(positions), 2000):
            some = cases.take(positions[span])
            yield lines([id, *row.values()] for id, row in zip(some, some.rows(), strict=True))

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Csv(parts(), headers=headers)
