"""Stored cases as the service shows them: found by id, searched, sorted, and written as CSV."""

import hashlib
import io
import re
import sys
import unicodedata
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
from cbr.readers.values.numbers import read_number
from cbr.serve.replies import Case, Csv, Mark, Status
from cbr.views.columns import Column, columns_of
from cbr.writing import CsvWriter

STATUSES: dict[int, Status] = {ACTIVE: "active", PRUNED: "pruned", REMOVED: "removed"}
MARKS: tuple[Mark, ...] = get_args(Mark)
_MOST_WORDS = 10
# A keyboard or a word processor picks one of these for the typist.
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u02bc\u201c\u201d\u2013\u2212", "'''\"\"--")
_GROUPED = re.compile(r"-?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")
_TRUTHS = {"no": 0.0, "yes": 1.0}
_SHOWN_DIGITS = 10  # of a number in the workbench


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


def numbers_in(text: str) -> list[float]:
    """What a text means as a number, under a decimal point and then under a decimal comma."""
    meanings = dict.fromkeys(read_number(text.strip()).values())
    return [number for number in meanings if abs(number) <= sys.float_info.max]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS).casefold()


def _having(column: Column, word: str) -> np.ndarray:
    attribute, labels = column.attribute, column.labels
    # A number within a record, or one that names a category, is shown with separators too.
    bare = word.replace(",", "") if _GROUPED.fullmatch(word) else word
    texts = (_folded(as_text(each)) for each in labels)
    found = [float(code) for code, text in enumerate(texts) if word in text or bare in text]
    if attribute.kind == "boolean":
        found = [_TRUTHS[word]] if word in _TRUTHS else []
    elif attribute.kind == "number" and (numbers := numbers_in(word)):
        number = float(numbers[0])
        rounding = 0 if number.is_integer() else 5 / 10**_SHOWN_DIGITS
        return np.isclose(column.floats, number, rtol=rounding, atol=0)
    elif not labels:
        with suppress(InputError):
            found = [values.to_float(attribute, word)]
    return np.isin(column.floats, found)


def searched(cases: CaseBase, text: str) -> np.ndarray:
    """Which cases have every word: as their id, as a number or date, or within any other value."""
    passing = np.ones(len(cases), bool)
    for typed in _folded(text).split()[:_MOST_WORDS]:
        word = typed.rstrip(",;:") or typed  # as after an item of a list
        ids = [word in _folded(id) if isinstance(id, str) else word == str(id) for id in cases]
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


def as_csv(
    cases: CaseBase, positions: np.ndarray, name: str, status: np.ndarray | None = None
) -> Csv:
    """A download in which no text is a formula. Each case's `status`, if given, comes last."""

    def unused(heading: str) -> str:
        return unused(f"_{heading}") if heading in cases.schema.order else heading

    def lines(rows: Iterable[Iterable[object]]) -> str:
        writer = CsvWriter(text := io.StringIO())
        for row in rows:
            writer.write(row)
        return text.getvalue()

    def parts() -> Iterator[str]:
        schema = cases.schema
        last = [] if status is None else [unused("status")]
        # The mark tells Excel that the file is UTF-8.
        yield "\ufeff" + lines([[unused(schema.id or "id"), *schema.order, *last]])
        for span in resources.spans(len(positions), 2000):
            some = cases.take(positions[span])
            rows = [[id, *row.values()] for id, row in zip(some, some.rows(), strict=True)]
            if status is not None:
                for row, code in zip(rows, status[positions[span]].tolist(), strict=True):
                    row.append(STATUSES[code])
            yield lines(rows)

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Csv(parts(), headers=headers)
