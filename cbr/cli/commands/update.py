"""`cbr update`."""

from argparse import Namespace
from typing import Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Id
from cbr.cli import inputs, queries
from cbr.cli.arguments import UsageError
from cbr.cli.screen import Screen, counted
from cbr.cycle.inner import apply_change, state_of
from cbr.cycle.state.changing import updating, with_column
from cbr.errors import DuplicateId, InputError, shown
from cbr.storage import connect


def _of_file(args: Namespace, cases: CaseBase) -> dict[Id, dict[str, Any]]:
    key = args.id or cases.schema.id or "id"
    found: dict[Id, dict[str, Any]] = {}
    if key in cases.schema.order:
        raise UsageError(f"{key!r} is a column of the model. Name the ids' column with --id.")
    # The id is read as an attribute, so that a row with nothing else in it is not refused.
    none = cases.take(np.zeros(0, np.int64))
    none.schema = attrs.evolve(none.schema, id=None)
    keyed = with_column(none, key, "text", {})
    for frame in queries.frames(args, keyed, queries.strict(keyed.schema)):
        if key not in frame.columns:
            raise InputError(f"{args.rows[0]} has no column {key!r}. Name the ids' with --id.")
        for row in queries.rows_of(frame):
            if (text := row.pop(key)) is None:
                raise InputError(f"{args.rows[0]}: row {len(found) + 1:,} has no {key!r}.")
            if (id := inputs.id_of(text, cases)) in found:
                raise DuplicateId(f"{args.rows[0]} has the id {shown(id)} twice.")
            found[id] = row
    return found


def run(args: Namespace) -> None:
    with connect(args.model) as engine:
        cases, (first, *words) = state_of(engine).everything, args.rows
        if words:
            values = {inputs.id_of(first, cases): queries.mapping(cases, words, novel=True)}
        elif queries.file_of(args) and inputs.id_of(first, cases) not in cases:
            values = _of_file(args, cases)
        else:
            raise UsageError("Give an id and then name=value ..., or a file. See 'cbr update -h'.")
        with engine.transaction():
            change = updating(state_of(engine), values)
            apply_change(engine, change)
    same = len(values) - len(change.ids)
    rest = f" {same:,} had those values already." if same else ""
    Screen().say(f"Updated {counted(len(change.ids), 'case')}.{rest}")
