"""`cbr purge`."""

from argparse import Namespace

from cbr.cli import inputs
from cbr.cli.arguments import UsageError
from cbr.cli.screen import Screen
from cbr.cycle.inner import state_of
from cbr.storage import connect, save


def run(args: Namespace) -> None:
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
    Screen().say(f"Erased {erased:,} case{'s' * (erased != 1)}, which leaves {left}.")
