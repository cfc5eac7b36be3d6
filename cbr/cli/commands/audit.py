"""`cbr audit`."""

from argparse import Namespace
from typing import Any

from cbr.cli import inputs, outputs
from cbr.cli.screen import Screen
from cbr.cycle import Engine
from cbr.formatting import counted, percent
from cbr.maintenance import Audit, audit
from cbr.storage import load

_MOST_SHOWN = 20


def _engine(args: Namespace) -> Engine:
    if inputs.names_model(args, "similarity", "group"):
        return load(args.data)
    similarity = inputs.similarity(args.similarity or "gower")
    cases = inputs.case_file(args).cases
    return Engine(cases, similarity, group=args.group, random_state=args.seed)


def _show(screen: Screen, found: Audit, args: Namespace) -> None:
    suspects, roles = found.suspects, found.cases["role"].value_counts()
    likely = int((suspects["suspicion"] > 0.5).sum())
    screen.fields(
        {
            "Cases": ", ".join(f"{count:,} {role}" for role, count in roles.items()),
            "Suspects": f"{len(suspects):,}, of which {likely:,} with a suspicion above 50%",
        }
    )
    if suspects.empty:
        return
    rows = [
        [id, outcome, likelier, percent(suspicion), ", ".join(map(str, near))]
        for id, outcome, likelier, suspicion, near in suspects.head(_MOST_SHOWN).itertuples()
    ]
    screen.say()
    screen.table(["id", "outcome", "likelier", "suspicion", "most similar"], rows)
    screen.say()
    if len(suspects) > _MOST_SHOWN:
        screen.say(f"-o FILE lists {counted(len(suspects) - _MOST_SHOWN, 'further suspect')} too.")
    if args.outcome is None:
        screen.say("Correct one with 'cbr revise', or vouch for it with 'cbr mark ... confirmed'.")


def run_audit(args: Namespace) -> None:
    results = outputs.Results(args, inputs.files_among(args.data, args.similarity))
    found = audit(_engine(args), reconsider=True)
    table = found.cases.drop(columns=["helps", "harms"]) if args.all else found.suspects
    with results.opened():
        if results.format == "table" and not args.all:
            _show(results.screen, found, args)
            return

        def cell(value: Any) -> Any:
            flat = isinstance(value, list) and not results.nested
            return ", ".join(map(str, value)) if flat else value

        results.write(["id", *table.columns], (list(map(cell, x)) for x in table.itertuples()))
