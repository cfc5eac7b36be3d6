"""A change as one record after the snapshot, so that writing it costs only its own size."""

import math
from typing import Any

import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Table
from cbr.cases.shared import SharedList
from cbr.cycle.state.receipts import Receipt
from cbr.cycle.state.snapshot import Change
from cbr.similarity import Similarity
from cbr.storage import embeddings, migrations
from cbr.storage.checks import check_cases, checked_ids, checked_tests, checked_time, expect
from cbr.storage.records import Record

_LOGGED = ("retain", "revise", "update", "remove", "prune", "restore", "tag", "untag", "test")


def can_log(change: Change) -> bool:
    """A purge or a new model takes a new snapshot instead."""
    return change.action in _LOGGED and change.model is None


def replay_cost(change: Change, cases: int) -> int:
    """Roughly, in retains. Any other change copies a column or more."""
    return 1 if change.action in ("retain", "test") else 1 + cases // 1000


def to_record(change: Change, measure: Similarity) -> Record:
    data: dict[str, Any] = {"time": change.time, "ids": change.ids}
    if change.cases is not None:
        data["columns"] = _cells(change.cases.situations) + _cells(change.cases.extras)
        if vectors := embeddings.to_data(measure, change.cases.situations):
            data["embeddings"] = vectors
    if change.action == "revise":
        data["outcome"] = codec.encode(change.outcome)
    if change.detail:
        data["detail"] = codec.encode(change.detail)
    if change.tests is not None:
        data["tests"] = codec.encode(change.tests)
    if change.receipt:
        data["receipt"] = change.receipt
    return Record.of(change.action, data)


def _cells(table: Table) -> list[list[Any]]:
    """Codes differ between processes, so their values are written. All else stays a float."""
    return [
        [codec.encode(table.value(j, x)) for x in column]
        if j in table.vocabularies
        else [None if math.isnan(x) else x for x in column]
        for j, column in enumerate(table.data.tolist())
    ]


def from_record(record: Record, base: CaseBase) -> Change:
    expect(record.name in _LOGGED, "a record is of an unknown kind")
    data, cases = record.parsed(), None
    ids = checked_ids(data["ids"])
    if record.name in ("retain", "update"):
        columns, split = data["columns"], len(base.schema.attributes)
        situations = _table(base.situations, columns[:split], len(ids))
        extras = _table(base.extras, columns[split:], len(ids))
        cases = check_cases(CaseBase(base.schema, SharedList(ids), situations, extras))
        embeddings.restore(data.get("embeddings", []), situations)
    outcome = codec.decode(data["outcome"]) if record.name == "revise" else None
    migrations.revised_outcome(outcome, base)
    detail, time = dict(codec.decode(data.get("detail", {}))), checked_time(data["time"])
    receipt = Receipt(*data["receipt"]) if "receipt" in data else None
    tests = checked_tests(codec.decode(data["tests"])) if record.name == "test" else None
    return Change(
        record.name, ids, cases, outcome, detail=detail, receipt=receipt, tests=tests, time=time
    )


def _table(like: Table, columns: list[list[Any]], length: int) -> Table:
    expect(list(map(len, columns)) == [length] * len(like.attributes), "a case lacks a column")
    for j, vocabulary in like.vocabularies.items():
        values = map(codec.decode, columns[j])
        columns[j] = [None if value is None else vocabulary.add(value) for value in values]
    return like.like(np.array(columns, np.float64).reshape(len(columns), length))
