"""`cbr retrieve`."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from cbr.cases import CaseBase
from cbr.cli import inputs, outputs, queries
from cbr.cycle import Match
from cbr.cycle.inner import state_of
from cbr.errors import warn
from cbr.formatting import counted, value_text
from cbr.readers.reading import find_name
from cbr.storage import load
from cbr.views import outcomes

_MATCHES = 20_000  # in memory at a time

# Each match, after the values of the columns that say which query it is for.
Rows = list[tuple[Sequence[Any], Match]]


def _parts(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for _, match in rows for name in match.parts))


def _write(
    results: outputs.Results, cases: CaseBase, leading: list[str], rows: Rows, parts: Iterable[str]
) -> None:
    if results.nested:
        records = [(first, match.to_dict()) for first, match in rows]
        header = [*leading, *(records[0][1] if records else ())]
        results.write(header, ([*first, *record.values()] for first, record in records))
        return
    schema, free = cases.schema, partial(outputs.free_name, taken=cases.schema.known)
    results.write(
        [
            *map(free, leading),
            schema.id or free("id"),
            *map(free, ["similarity", "coverage"]),
            *schema.order,
            *(free(f"similarity of {name}") for name in parts),
        ],
        (
            [*first, x.id, x.similarity, x.coverage, *x.case.values(), *map(x.parts.get, parts)]
            for first, x in rows
        ),
    )


def _one(
    args: Namespace, results: outputs.Results, cases: CaseBase, retrieve: Callable[..., Any]
) -> None:
    query = queries.mapping(cases, args.rows)
    (matches,) = retrieve([query])
    rows: Rows = [((), match) for match in matches]
    if not matches:
        warn("No case passes the filters." if len(cases) else "The model has no cases.")
    if results.format != "table":
        _write(results, cases, [], rows, _parts(rows))
    elif matches:
        results.screen.table(*outcomes.matches(cases, matches, query))


def _many(
    args: Namespace, results: outputs.Results, cases: CaseBase, retrieve: Callable[..., Any]
) -> None:
    blocks = queries.blocks(args, cases, max(1, _MATCHES // max(1, args.k or len(cases))))
    parts: list[str] = []
    asked = unmatched = 0
    for _, ids, frame in results.tracked(blocks, "Retrieving"):
        rows: Rows = []
        for id, matches in zip(ids, retrieve(frame), strict=True):
            if results.format == "table":
                results.screen.say(f"Query {value_text(id)}" + ("" if matches else ": no match"))
                if matches:
                    results.screen.table(*outcomes.matches(cases, matches, frame.columns))
                results.screen.say()
            rows += (((id, rank), match) for rank, match in enumerate(matches, 1))
            asked, unmatched = asked + 1, unmatched + (not matches)
        if rows and results.format != "table":
            if not results.count and (found := _parts(rows)):
                # A later block may compare an attribute that is all gaps in this one.
                parts = list(dict.fromkeys([*found, *frame.columns]))
            _write(results, cases, ["query", "rank"], rows, parts)
    if not results.count and results.format != "table":
        _write(results, cases, ["query", "rank"], [], [])
    if unmatched:
        warn(f"No case passes the filters for {unmatched:,} of the {asked:,} queries.")
    results.announce(f"the matches of {counted(asked, 'row')}")


def run_retrieve(args: Namespace) -> None:
    path = queries.file_of(args)
    results = outputs.Results(args, inputs.files_among(args.model, path))
    engine = load(args.model)
    cases = state_of(engine).known_index().cases if args.reconsider else engine.cases
    options = {"k": args.k, "min_similarity": args.min_similarity, "diversity": args.diversity}
    options["reconsider"] = args.reconsider
    retrieve = partial(engine.retrieve_many, **options, **queries.scope(args, cases))
    # A lone attribute's name is a query that lacks its value, and not a file.
    words = path is None or (find_name(path, cases.schema.known) and not os.path.exists(path))
    with results.opened():
        (_one if words else _many)(args, results, cases, retrieve)
