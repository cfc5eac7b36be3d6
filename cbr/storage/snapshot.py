"""The whole state of an engine as records, and back. docs/storage.md gives the layout."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from cbr import codec
from cbr.cases import Attribute, CaseBase, Schema, Table
from cbr.cases.shared import SharedList, Vocabulary
from cbr.cycle.engine import Engine
from cbr.cycle.inner import state_of
from cbr.cycle.model import Model
from cbr.cycle.state.receipts import Receipts
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, Event, State, check_classes, first_free_id
from cbr.cycle.stream import record as stream
from cbr.cycle.trust import assessment as trust
from cbr.similarity.index import CaseIndex
from cbr.storage import embeddings, migrations, models
from cbr.storage.checks import (
    check_cases,
    check_schema,
    checked_ids,
    checked_tests,
    checked_time,
    expect,
)
from cbr.storage.records import Record

_NAMES = ("schema", "model", "ids", "status", "retired", "history", "vocabularies")


def to_records(state: State) -> list[Record]:
    trust.before_saving(state)
    cases = state.everything
    vocabularies: dict[str, list[Any]] = {}
    columns = [*_columns(cases.situations, vocabularies), *_columns(cases.extras, vocabularies)]
    history = [
        [event.time, event.action, event.ids, _each(codec.encode, event.detail)]
        for event in state.history
    ]
    identity = {
        "ids": cases.ids,
        "next": state.next_id,
        "tags": {name: sorted(ids, key=repr) for name, ids in state.tags.items() if ids},
        "receipts": list(state.receipts.receipts),
        "erased": sorted(state.erased),
        "record": codec.encode(attrs.asdict(state.record)),
        "embeddings": embeddings.to_data(state.model.measure, cases.situations),
    }
    return [
        Record.of("schema", codec.encode(_schema_data(cases.schema))),
        Record.of("model", models.to_data(state.model)),
        Record.of("ids", identity),
        Record("status", state.status.tobytes()),
        Record("retired", np.array(sorted(state.retired), "<i8").tobytes()),
        Record.of("history", history),
        Record.of("vocabularies", vocabularies),
        *columns,
    ]


def _each(convert: codec.Hook, detail: Any) -> dict[str, Any]:
    return {key: convert(value) for key, value in detail.items()}


def _schema_data(schema: Schema) -> dict[str, Any]:
    def column(each: Attribute) -> dict[str, Any]:
        return attrs.asdict(each, recurse=False) | {"levels": list(each.levels)}

    return {
        "attributes": [column(each) for each in schema.attributes],
        "outcome": schema.outcome and column(schema.outcome),
        "ignored": [column(each) for each in schema.ignored],
        "id": schema.id,
        "order": list(schema.order),
        "parts": [column(each) for each in schema.parts],
    }


def _columns(table: Table, vocabularies: dict[str, list[Any]]) -> Iterator[Record]:
    """A vocabulary in memory only grows, so just the values that some case has are written."""
    for j, column in enumerate(table.data):
        if j in table.vocabularies:
            known = ~np.isnan(column)
            codes = column[known].astype(np.int64)
            used = np.bincount(codes) > 0
            values = table.vocabularies[j].values
            kept = (values[code] for code in np.flatnonzero(used).tolist())
            vocabularies[table.attributes[j].name] = [
                value if type(value) is str else codec.encode(value) for value in kept
            ]
            column = np.full(len(column), np.nan)
            column[known] = (used.cumsum() - 1)[codes]
        yield Record("column", column.astype("<f8", copy=False).tobytes())


def no_model(_data: Any, cases: CaseBase) -> tuple[Model, CaseIndex]:
    """In place of `models.from_data`, to read the cases of a file whose plugins are absent."""
    state = state_of(Engine(cases, lambda query, case: 0.0))
    return state.model, state.index


ModelReader = Callable[[Any, CaseBase], tuple[Model, CaseIndex]]


def from_records(
    records: Sequence[Record], read_model: ModelReader = models.from_data
) -> tuple[State, Sequence[Record]]:
    """The state that the leading records hold, and the records after them."""
    leading = records[: len(_NAMES)]
    expect(tuple(record.name for record in leading) == _NAMES, "a record is missing")
    found = {record.name: record for record in leading}
    schema = _schema(migrations.schema(codec.decode(found["schema"].parsed())))
    identity = migrations.identity(found["ids"].parsed())
    ids, next_id = checked_ids(identity["ids"]), identity["next"]
    expect(type(next_id) is int and next_id >= first_free_id(ids), "the next id is in use")

    rest, vocabularies = records[len(_NAMES) :], found["vocabularies"].parsed()
    tables = []
    for columns in (schema.attributes, schema.extras):
        tables.append(_table(columns, len(ids), rest[: len(columns)], vocabularies))
        rest = rest[len(columns) :]
    everything = check_cases(CaseBase(schema, SharedList(ids), *tables))
    check_classes(everything)
    embeddings.restore(identity["embeddings"], everything.situations)
    tags = {name: frozenset(checked_ids(each)) for name, each in identity["tags"].items()}
    everything.positions(frozenset().union(*tags.values()))

    status = np.frombuffer(found["status"].data, np.uint8)
    expect(len(status) == len(ids) and (status <= PRUNED).all(), "a case has no status")
    active = everything.take(np.flatnonzero(status == ACTIVE)) if status.any() else everything
    model, index = read_model(found["model"].parsed(), active)
    state = State(
        everything=everything,
        index=index,
        model=model,
        next_id=next_id,
        marks=status,
        retired=frozenset(np.frombuffer(found["retired"].data, "<i8").tolist()),
        history=SharedList(_event(*each) for each in found["history"].parsed()),
        tags=tags,
        receipts=Receipts.of(identity["receipts"]),
        erased=frozenset(map(checked_time, identity["erased"])),
        record=_track_record(codec.decode(identity["record"]), len(ids)),
    )
    return migrations.revised_cases(state), rest


def _track_record(data: dict[str, Any], size: int) -> stream.Record:
    counts = dict(data)
    tests = checked_tests(counts.pop("tests", stream.untested(0)))
    expect(all(type(x) is int and x >= 0 for x in counts.values()), "a count is malformed")
    record = stream.Record(tests, **counts)
    expect(record.current <= len(tests) <= size - record.waiting, "the track record is too long")
    return record


def _schema(data: dict[str, Any]) -> Schema:
    schema = Schema(
        tuple(Attribute(**each) for each in data["attributes"]),
        None if data["outcome"] is None else Attribute(**data["outcome"]),
        tuple(Attribute(**each) for each in data["ignored"]),
        data["id"],
        tuple(data["order"]),
        tuple(Attribute(**each) for each in data["parts"]),
    )
    check_schema(schema)
    return schema


def _table(
    columns: tuple[Attribute, ...], length: int, records: Sequence[Record], values: dict[str, Any]
) -> Table:
    shapes = [(record.name, len(record.data)) for record in records]
    expect(shapes == [("column", 8 * length)] * len(columns), "a column is missing or cut short")
    array = np.empty((len(columns), length))
    for j, record in enumerate(records):
        array[j] = np.frombuffer(record.data, "<f8")
    coded = {j: _vocabulary(values[each.name]) for j, each in enumerate(columns) if each.coded}
    return Table(array, columns, coded)


def _vocabulary(values: list[Any]) -> Vocabulary:
    vocabulary = Vocabulary()
    for value in values:
        value = value if type(value) is str else codec.decode(value)
        expect(value is not None, "a category is a gap")
        vocabulary.add(value)
    expect(len(vocabulary.values) == len(values), "a category is repeated")
    return vocabulary


def _event(time: float, action: str, ids: list[Any], detail: dict[str, Any]) -> Event:
    expect(type(action) is str, "an entry of the history has no action")
    return Event(checked_time(time), action, tuple(checked_ids(ids)), _each(codec.decode, detail))
