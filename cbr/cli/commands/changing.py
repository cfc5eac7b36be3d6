"""The commands that change a model's cases."""

from argparse import Namespace
from typing import Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Id
from cbr.cli import inputs, queries
from cbr.cli.flags import UsageError
from cbr.cli.screen import Screen
from cbr.cycle.inner import apply_change, engine_at, state_of, updating, with_column
from cbr.errors import DuplicateId, InputError, shown, unknown
from cbr.formatting import counted
from cbr.maintenance import mark, marked, unmark
from cbr.progress import track
from cbr.readers import parse_value
from cbr.storage import connect, save
from cbr.views import models
from cbr.views.outcomes import class_counts


def run_retain(args: Namespace) -> None:
    with connect(args.model) as engine:
        cases, path = engine.cases, queries.file_of(args)
        # All is read first, so that other writers do not wait on a slow pipe.
        frames = queries.frames(args, cases, queries.strict(cases.schema))
        rows = [row for frame in frames for row in queries.rows_of(frame)]
        if not rows:
            raise InputError(f"{path} has no rows.")
        ids = []
        with engine.transaction():
            before = len(engine.cases)
            for number, row in enumerate(track(rows, "Retaining"), 1):
                try:
                    ids.append(engine.retain(row, confirmed=args.confirmed))
                except InputError as error:
                    where = f"{path}, case {number:,} of {len(rows):,}: " if path else ""
                    raise type(error)(f"{where}{error} Nothing was retained.") from error
            state = state_of(engine)
    after = len(state.index)
    screen, kept = Screen(), [id for id in ids if id is not None]
    named = ", ".join(map(str, kept if len(kept) <= 5 else [*kept[:3], "…", kept[-1]]))
    as_ids = f", as {'id' if len(kept) == 1 else 'ids'} {named}" if kept else ""
    screen.say(f"Retained {counted(len(kept), 'case')}{as_ids}.")
    declined, displaced = len(ids) - len(kept), before + len(kept) - after
    if declined or displaced:
        name = models.settings(engine_at(state))["retain"]
        screen.say(f"The policy {name} declined {declined:,} and archived {displaced:,}.")
    screen.say(f"{args.model} now has {counted(after, 'case')}.")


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


def run_update(args: Namespace) -> None:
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


def run_add_column(args: Namespace) -> None:
    with connect(args.model) as engine:
        engine.add_column(args.name, inputs.kind(args.column_kind))
    screen = Screen()
    screen.say(f"Added the column {args.name}. Every case has a gap there.")
    screen.say("Fill it with 'cbr update', and then fit to it with 'cbr configure --refit'.")


def run_revise(args: Namespace) -> None:
    with connect(args.model) as engine, engine.transaction():
        cases = state_of(engine).everything
        id = inputs.id_of(args.case, cases)
        name = cases.outcome_column.name
        before, (_, outcome) = cases[id][name], parse_value(cases, name, args.corrected)
        if outcome is None:
            raise InputError(f"{shown(args.corrected)} is a gap, and a case needs an outcome.")
        classes = class_counts(cases)
        if classes and outcome not in classes and not args.new_class:
            error = unknown("class", outcome, sorted(classes, key=str))
            raise InputError(f"{error} If it is a new one, add --new-class.")
        if outcome != before:
            engine.revise(id, outcome)
    if outcome == before:
        Screen().say(f"The {name} of case {id} is {shown(before)} already.")
    else:
        Screen().say(f"The {name} of case {id} was {shown(before)}, and is now {shown(outcome)}.")


def run_mark(args: Namespace) -> None:
    with connect(args.model) as engine:
        if args.cases:
            ids = inputs.ids(args.cases, state_of(engine).everything)
            (unmark if args.clear else mark)(engine, ids, args.mark)
        having = marked(engine, args.mark)
    Screen().paragraph(f"{args.mark.capitalize()}: {', '.join(map(str, having)) or 'none'}")


def run_purge(args: Namespace) -> None:
    if not args.cases and not args.archive:
        raise UsageError("Give the ids of the cases to erase, or --archive.")
    with connect(args.model) as engine, engine.transaction():
        before = state_of(engine).everything
        if args.cases:
            engine.purge(inputs.ids(args.cases, before))
        if args.archive:
            save(engine, args.model, archive=False)
        erased = len(before) - len(state_of(engine).everything)
        left = f"{len(engine.cases):,} active and {len(engine.archive):,} archived"
    Screen().say(f"Erased {counted(erased, 'case')}, which leaves {left}.")
