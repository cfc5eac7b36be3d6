"""`cbr predict`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from cbr.cases.intake.frames import Frame
from cbr.cli import describing, inputs, outputs, queries
from cbr.cycle import Engine, Solution
from cbr.cycle.inner import check_solvable, state_of
from cbr.formatting import counted, rounded, value_text
from cbr.storage import load
from cbr.views import outcomes

# Rows in memory at a time. A solution holds its whole neighbourhood.
_PLAIN_ROWS, _EXPLAINED_ROWS = 10_000, 256
_REASONS = ("confidence", "energies", "probabilities", "supporting", "opposing")


def _reasons(solution: Solution, outcome: str, *, nested: bool) -> list[Any]:
    """The values of `_REASONS`. In a flat format, each is one cell."""
    if nested:
        found = solution.to_dict(matches=outcomes.EVIDENCE, explain=True)
        for witness in found["supporting"] + found["opposing"]:
            witness["outcome"] = witness["case"][outcome]
        return [found[name] for name in _REASONS]
    numbers = (solution.energies, solution.probabilities)
    sides = [side[: outcomes.EVIDENCE] for side in (solution.supporting, solution.opposing)]
    return [
        solution.confidence,
        *(
            "; ".join(f"{value_text(label)}: {rounded(x, 6)}" for label, x in each.items())
            for each in numbers
        ),
        *("; ".join(str(each.match.id) for each in side) for side in sides),
    ]


def _trust_names(args: Namespace, engine: Engine) -> list[str]:
    ranges = [] if args.level is None else outcomes.range_names(engine.cases)
    return ranges + ["familiarity"] * args.familiarity


def _trust(
    args: Namespace, engine: Engine, frame: Frame, scope: dict[str, Any], format: str
) -> list[list[Any]]:
    """The columns of `_trust_names`."""
    names, columns = _trust_names(args, engine), []
    if "low" in names:
        columns += engine.intervals(frame, args.level, **scope).to_numpy().T.tolist()
    if "familiarity" in names:
        columns.append(engine.familiarity(frame).tolist())
    if format == "table":
        columns = [list(map(rounded, column)) for column in columns]
    if "outcome_set" in names:
        sets = [sorted(x, key=value_text) for x in engine.outcome_sets(frame, args.level, **scope)]
        nested = format in ("json", "jsonl")
        columns.insert(0, sets if nested else ["; ".join(map(value_text, each)) for each in sets])
    return columns


def _header(args: Namespace, engine: Engine, key: str) -> list[str]:
    ours = ["prediction", *(_REASONS if args.explain else ()), *_trust_names(args, engine)]
    return [outputs.free_name(key, [*ours, *_REASONS]), *ours]


def _write(
    args: Namespace,
    results: outputs.Results,
    engine: Engine,
    block: tuple[str, Sequence[Any], Frame],
    scope: dict[str, Any],
) -> None:
    (key, ids, frame), cases = block, engine.cases
    header, trust = _header(args, engine, key), _trust(args, engine, frame, scope, results.format)
    if not args.explain:
        answers = engine.predict(frame, **scope).tolist()
        if results.format == "table":
            answers = [outcomes.answer_text(cases, each) for each in answers]
        results.write(header, zip(ids, answers, *trust, strict=True))
        return
    solved = zip(ids, engine.solutions(frame, **scope), *trust, strict=True)
    if results.format != "table":
        outcome, nested = cases.outcome_column.name, results.nested
        rows = (
            [id, each.outcome, *_reasons(each, outcome, nested=nested), *rest]
            for id, each, *rest in solved
        )
        results.write(header, rows)
        return
    for id, solution, *rest in solved:
        if results.count:
            results.screen.say()
        describing.show_solution(results.screen, cases, f"Query {value_text(id)}", solution)
        if rest:
            results.screen.say()
            results.screen.table(header[-len(rest) :], [rest], "  ")
        results.count += 1


def run_predict(args: Namespace) -> None:
    results = outputs.Results(args, inputs.files_among(args.model, queries.file_of(args)))
    engine = load(args.model)
    check_solvable(state_of(engine).index)
    scope = queries.scope(args, engine.cases)
    blocks = queries.blocks(args, engine.cases, _EXPLAINED_ROWS if args.explain else _PLAIN_ROWS)
    with results.opened():
        for block in results.tracked(blocks, "Predicting"):
            _write(args, results, engine, block, scope)
        if not results.count:
            results.write(_header(args, engine, args.id or engine.cases.schema.id or "id"), [])
    results.announce(counted(results.count, "prediction"))
