"""`cbr fit`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from cbr.cli import describing, inputs, outputs
from cbr.cli.flags import UsageError
from cbr.cli.screen import Screen
from cbr.cycle.inner import settle, state_of
from cbr.fitting import fit
from cbr.similarity import to_toml
from cbr.storage.files import check_replaceable, save
from cbr.views import models


def run_fit(args: Namespace) -> None:
    if args.output is None and args.write_similarity is None:
        raise UsageError("Name the model file with -o MODEL. See 'cbr fit --help'.")
    if args.write_similarity is not None and not inputs.is_toml(args.write_similarity):
        raise UsageError("The file of --write-similarity must end in .toml.")
    sources = inputs.files_among(args.data, args.similarity)
    outputs.check([args.write_similarity], sources, args.output)
    if args.output is not None:
        planning = args.max_cases is not None
        check_replaceable(args.output, overwrite=args.overwrite, planning=planning)
    options: dict[str, Any] = inputs.fit_options(args)
    options |= {
        "similarity": inputs.similarity(inputs.similarity_name(args)),
        "k": args.k,
        "adapt": inputs.plugin("adapt", args.adapt),
        "retain": inputs.plugin("retain", args.retain),
        "abstain": args.abstain,
        "min_familiarity": args.min_familiarity,
        "relearn": not args.no_relearn,
    }
    screen, cases = Screen(), inputs.case_file(args).cases
    describing.show_columns(screen, cases)
    engine = (
        None if args.output is None else fit(cases, **options, **inputs.case_options(args, cases))
    )
    if engine is not None:
        if args.calibrate:
            settle(state_of(engine))
        describing.show_trials(screen, engine)
        screen.say()
        screen.fields(models.fields(engine))

    def write_similarity(path: Path) -> None:
        path.write_text(to_toml(cases), encoding="utf-8")

    with outputs.together([(args.write_similarity, write_similarity)]):
        if engine is not None:
            save(engine, args.output, archive=not args.no_archive, overwrite=args.overwrite)
    screen.say()
    screen.say(f"Wrote {' and '.join(filter(None, [args.output, args.write_similarity]))}.")
