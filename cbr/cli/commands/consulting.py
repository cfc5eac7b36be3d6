"""`cbr ask` and `cbr counterfactuals`."""

import sys
from argparse import Namespace
from typing import Any

from cbr.cases import CaseBase
from cbr.cases.values import to_number
from cbr.cli import describing, inputs, outputs, queries
from cbr.cli.flags import UsageError
from cbr.cli.screen import Screen
from cbr.cli.terminal import safe
from cbr.cycle import Between, Engine, Solution
from cbr.cycle.inner import SETTLED, check_solvable, state_of
from cbr.errors import InputError, shown, unknown, warn
from cbr.formatting import counted, percent, rounded, value_text
from cbr.readers import parse_value
from cbr.readers.reading import find_name
from cbr.storage import load
from cbr.views import outcomes
from cbr.views.columns import columns_of


def _standing(cases: CaseBase, solution: Solution) -> str:
    answer = outcomes.answer_text(cases, solution.outcome)
    if cases.schema.has_classes and solution.outcome is not None:
        answer += f" ({percent(solution.confidence, 0)})"
    return f"So far: {answer}"


def _reply(prompt: str) -> str:
    """A reply that is not typed at a terminal is echoed, so that the dialogue can be read."""
    reply = input(safe(prompt))
    if not sys.stdin.isatty():
        print(safe(reply))
    return reply.strip()


def _told(screen: Screen, known: CaseBase, name: str) -> dict[str, Any]:
    """One attribute's value, or nothing if it is skipped. A reply that is bad is asked again."""
    column = columns_of(known)[name]
    prompt = f"{name}? " if column.attribute.kind == "text" else f"{name} ({column.summary()})? "
    doubted = None
    while reply := _reply(prompt):
        try:
            _, value = parse_value(known, name, reply)
            code = known.situations.coded_row({name: value}).data[column.place, 0]
        except InputError:
            levels = ", ".join(map(value_text, column.attribute.levels))
            wanted = f"one of {levels}" if levels else f"a value of kind {column.attribute.kind}"
            screen.paragraph(f"Give {wanted}, or press Enter to skip it.", "  ")
            continue
        if column.attribute.kind == "category" and code < 0 and reply != doubted:
            doubted = reply
            screen.paragraph(f"{unknown(name, value, column.labels)} Repeat it to use it.", "  ")
            continue
        return {} if value is None else {name: value}
    return {}


def _consult(screen: Screen, engine: Engine, query: dict[str, Any], most: int | None) -> str:
    """Add the replies to the query, and say why the dialogue ended."""
    known, _ = state_of(engine).known()
    asked: set[str] = set()
    while len(asked) != most:
        gains = {name: x for name, x in engine.questions(query).items() if name not in asked}
        if not gains:
            return "There is nothing more to ask."
        name = next(iter(gains))
        if query and gains[name] < SETTLED:
            return "No other question would change the answer much."
        asked.add(name)
        try:
            told = _told(screen, known, name)
        except EOFError:
            screen.say()
            break
        if told:
            query |= told
            screen.say(f"  {_standing(known, engine.solve(query))}")
    return "More questions might change the answer."


def run_ask(args: Namespace) -> None:
    engine, screen = load(args.model), Screen()
    check_solvable(state_of(engine).index)
    query = queries.mapping(engine.cases, args.rows)
    engine.questions(query)  # so that a bad query is refused before anything is shown
    screen.say("Press Enter to skip a question, and Ctrl-D to stop.")
    ending = _consult(screen, engine, query, args.max_questions)
    if not query:
        raise InputError("No value was given, so there is nothing to answer from.")
    screen.say(ending)
    screen.say()
    solution = engine.solve(query)
    describing.show_solution(screen, engine.cases, "The answer", solution)
    if engine.cases.outcome_column.kind == "number":
        low, high = map(rounded, solution.interval(0.9))
        screen.say()
        screen.say(f"  The 90% interval is {low} to {high}.")


def _wanted(cases: CaseBase, text: str | None) -> Any:
    outcome = cases.outcome_column
    if outcome.kind != "number":
        return text and parse_value(cases, outcome.name, text)[1]
    if text is None or ".." not in text:
        raise UsageError("The outcome is a number, so give --to a range, as 10..20, 10.. or ..20.")
    try:
        return Between(*(to_number(end) if end.strip() else None for end in text.split("..", 1)))
    except InputError:
        raise UsageError(f"The ends of --to must be numbers, not {shown(text)}.") from None


def run_counterfactuals(args: Namespace) -> None:
    results = outputs.Results(args, [args.model])
    engine = load(args.model)
    check_solvable(state_of(engine).index)
    cases = engine.cases
    query = queries.mapping(cases, args.rows)
    names = [name for text in args.fixed for name in _names(cases, text)]
    found = engine.counterfactuals(query, _wanted(cases, args.to), names, args.k)
    with results.opened():
        if results.format != "table":
            cells = [x.changes if results.nested else _changes(query, x.changes) for x in found]
            rows = [[cell, x.outcome, x.match.id] for cell, x in zip(cells, found, strict=True)]
            results.write(["changes", "outcome", "case"], rows)
            if found.reason:
                warn(found.reason)
            return
        answer = outcomes.answer_text(cases, engine.solve(query).outcome)
        results.screen.say(f"As it is: {cases.outcome_column.name} = {answer}", bold=True)
        results.screen.say()
        if found.reason:
            results.screen.say(found.reason)
        else:
            rows = [
                [outcomes.answer_text(cases, x.outcome), x.match.id, _changes(query, x.changes)]
                for x in found
            ]
            results.write([cases.outcome_column.name, "as in case", "with"], rows)
    results.announce(counted(len(found), "counterfactual"))


def _names(cases: CaseBase, text: str) -> list[str]:
    """One attribute, whose name may have a comma, or a list of them."""
    names = cases.schema.names
    listed = [text] if find_name(text, names) else inputs.listed(text)
    return [find_name(name, names) or name for name in listed]


def _changes(query: dict[str, Any], changes: dict[str, Any]) -> str:
    return "; ".join(
        f"{name} = {value_text(value)}, not {value_text(query[name])}"
        for name, value in changes.items()
    )
