"""An outcome of several columns as one record for each case."""

from collections.abc import Mapping
from typing import Any

from cbr.cases.records import as_data
from cbr.cases.schema import Schema
from cbr.cases.table import Column, Table
from cbr.errors import InputError, shown, unknown


def gathered(schema: Schema, columns: Mapping[str, Column], length: int) -> Mapping[str, Column]:
    """The columns, with the outcome's. A part comes from its own column, or else from the record.

    Each part is checked against its kind. A record of nothing but gaps is a gap.
    """
    if not schema.parts or schema.outcome is None:
        return columns
    name, names = schema.outcome.name, [part.name for part in schema.parts]
    given = columns.get(name, [None] * length)
    records: list[Any] = [{} if x is None else as_data(x) for x in given]
    for record in records:
        if not isinstance(record, Mapping):
            raise InputError(
                f"The outcome must be a mapping of {shown(names)}, not {shown(record)}."
            )
        for key in record.keys() - names:
            raise unknown("part of the outcome", key, names)
    parts = {x: columns[x] if x in columns else [each.get(x) for each in records] for x in names}
    rows = Table.empty(schema.parts).coded(parts, length, grow=True).rows()
    return {
        **columns,
        name: [row if any(x is not None for x in row.values()) else None for row in rows],
    }
