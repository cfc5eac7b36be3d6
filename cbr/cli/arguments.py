"""Every command, with its flags."""

import argparse
from collections.abc import Callable

import cbr
from cbr.cli import flags
from cbr.cli.flags import Parser, count, flag, or_none, repeated, share
from cbr.errors import unknown


def _fit(parser: Parser) -> None:
    flags.cases(parser, needs_outcome=False)
    flag(parser, "-o --output", "MODEL", "the model file to write")
    flags.saving(parser)
    flag(parser, "--write-similarity", "FILE.toml", "write the inferred similarity, to edit")
    group = flags.modelling(parser)
    flags.reusing(group)
    flag(group, "--retain", "NAME", "which new cases to keep (default: always)", default="always")
    flag(group, "--abstain", "SHARE", "give no answer below this confidence", type=share)
    flag(group, "--min-familiarity", "SHARE", "or below this familiarity, as 2%", type=share)
    flag(group, "--no-relearn", None, "keep what is fitted as it is, however many cases come")
    flag(group, "--calibrate", None, "calibrate 'predict --level' now, and not at each run")
    flags.reading(parser)


def _queried(parser: Parser) -> None:
    flags.output(parser, "table", "csv", "json")
    flag(parser, "--id", "COL", "the column that names the queries (default: the model's, or id)")
    flags.scope(parser)
    flags.reading(parser)


def _predict(parser: Parser) -> None:
    flags.model(parser)
    flags.rows(parser, "queries")
    flag(parser, "--explain", None, "add the energies, and the cases for and against")
    text = "add the interval, or the classes, that hold the truth this often, as 90%"
    flag(parser, "--level", "SHARE", text, type=share)
    flag(parser, "--familiarity", None, "add how like the known cases each query is, from 0 to 1")
    _queried(parser)


def _retrieve(parser: Parser) -> None:
    flags.model(parser)
    flags.rows(parser, "queries")
    flag(parser, "-k", "K", "how many, or all (default: 5)", type=count(1, all=None), default=5)
    flag(parser, "--min-similarity", "SHARE", "the least to show", type=share, default=0.0)
    text = "how much matches should differ from each other, from 0 (default) to 1"
    flag(parser, "--diversity", "SHARE", text, type=share, default=0.0)
    flag(parser, "--reconsider", None, "search the cases that curation pruned too")
    _queried(parser)


def _ask(parser: Parser) -> None:
    flags.model(parser)
    text = "what is known already, as name=value ..."
    parser.add_argument("rows", metavar="VALUES", nargs="*", default=[], help=text)
    flag(parser, "--max-questions", "N", "stop after this many", type=count(1))


def _counterfactuals(parser: Parser) -> None:
    flags.model(parser)
    parser.add_argument("rows", metavar="QUERY", nargs="+", help="as name=value ...")
    text = "the wanted class (default: any other), or a range of numbers, as 10..20 or ..20"
    flag(parser, "--to", "OUTCOME", text)
    repeated(parser, "--fixed", "COL,...", "attributes that must stay")
    flag(parser, "-k", "K", "the most to give (default: 3)", type=count(1), default=3)
    flags.output(parser, "table", "csv", "json")


def _retain(parser: Parser) -> None:
    flags.model(parser)
    flags.rows(parser, "cases")
    flag(parser, "--confirmed", None, "vouch for them, so that each decides an identical query")
    flags.reading(parser)


def _update(parser: Parser) -> None:
    flags.model(parser)
    text = "an id and then name=value ..., where name= makes a gap; or a file with a column of ids"
    parser.add_argument("rows", metavar="CHANGES", nargs="+", help=text)
    flag(parser, "--id", "COL", "the file's column of ids (default: the model's, or id)")
    flags.reading(parser)


def _add_column(parser: Parser) -> None:
    flags.model(parser)
    parser.add_argument("name", metavar="NAME", help="of the new column")
    text = "number, category, boolean, date, text, or levels as low,mid,high"
    parser.add_argument("column_kind", metavar="KIND", help=text)


def _configure(parser: Parser) -> None:
    flags.model(parser)
    flag(parser, "--refit", None, "fit the similarity and the calibration to today's cases")
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    text = "how many cases an answer rests on: a number, all or auto"
    flag(group, "-k", "K", text, type=count(1, all=None, auto="auto"))
    flag(group, "--similarity", "NAME|FILE.toml", "how to compare cases")
    flag(group, "--reuse", "NAME", "the energy: coat, kernel or vote")
    flag(group, "--adapt", "NAME", "how precedents are adapted: additive, differences or none")
    flag(group, "--retain", "NAME", "which new cases to keep")
    text = "give no answer below this confidence, or none"
    flag(group, "--abstain", "SHARE", text, type=or_none(share))
    text = "give no answer below this familiarity, or none"
    flag(group, "--min-familiarity", "SHARE", text, type=or_none(share))
    text = "whether the model learns again by itself as cases come"
    group.add_argument("--relearn", action=argparse.BooleanOptionalAction, help=text)
    flags.costs_and_groups(group, ", or none")


def _cases_or_model(parser: Parser) -> None:
    text = "a file of cases, - for standard input, or a model"
    parser.add_argument("data", metavar="DATA|MODEL", help=text)
    flags.columns(parser, "the column to predict, in a file of cases")


def _audit(parser: Parser) -> None:
    _cases_or_model(parser)
    flag(parser, "--all", None, "list every case, with its influence, role and suspicion")
    flags.output(parser, "table", "csv", "json")
    flag(parser, "--similarity", "NAME|FILE.toml", "how to compare cases (default: gower)")
    flag(parser, "--group", "COL", "judge a case without those that share this column")
    flags.seed(parser)
    flags.reading(parser)


def _revise(parser: Parser) -> None:
    flags.model(parser)
    parser.add_argument("case", metavar="ID", help="of an active or an archived case")
    parser.add_argument("corrected", metavar="OUTCOME", help="its right outcome")
    flag(parser, "--new-class", None, "accept a class that no case has")


def _mark(parser: Parser) -> None:
    flags.model(parser)
    text = "pinned (plans keep it), banned (plans drop it) or confirmed (its outcome holds)"
    parser.add_argument(
        "mark", metavar="MARK", choices=("pinned", "banned", "confirmed"), help=text
    )
    parser.add_argument("cases", metavar="ID", nargs="*", default=[], help="without any, it lists")
    flag(parser, "--clear", None, "take the mark off")


def _purge(parser: Parser) -> None:
    flags.model(parser)
    parser.add_argument("cases", metavar="ID", nargs="*", default=[], help="active or archived")
    flag(
        parser, "--archive", None, "erase every removed case, and every pruned one but corrections"
    )


def _curate(parser: Parser) -> None:
    _cases_or_model(parser)
    flag(parser, "-o --output", "FILE", "write the kept rows as they were, or a model as NAME.cbr")
    flags.saving(parser)
    flag(parser, "--report", "REPORT.html", "write a report that needs no other file")
    flag(parser, "--plan", "FILE", "write the plan, with a reason for each removal, to edit")
    flag(parser, "--apply", "FILE", "follow that plan instead of selecting")
    flag(parser, "--start", "FILE", "select again, changing that plan as little as can be")
    group = flags.modelling(parser, reuse="kernel, or auto under another similarity")
    text = "keep the smallest base that validates within this of the whole, as 1%"
    flag(group, "--tolerance", "SHARE", text, type=share)
    repeated(group, "--keep", "ID,...", "cases that must stay")
    repeated(group, "--drop", "ID,...", "cases that must go")
    flags.reading(parser)


def _evaluate(parser: Parser) -> None:
    flags.cases(parser)
    flag(parser, "--folds", "N", "of cross-validation (default: 5)", type=count(2), default=5)
    flag(parser, "--by", "COL", "give the metrics for each value of this column")
    flags.output(parser, "table", "csv", "json")
    flags.reusing(flags.modelling(parser, several=True))
    flags.reading(parser)


def _info(parser: Parser) -> None:
    flags.model(parser)
    flag(parser, "--history", None, "list every change")


def _export(parser: Parser) -> None:
    flags.model(parser)
    flags.output(parser, "csv", "json", "table")


def _serving(parser: Parser) -> None:
    group = parser.add_argument_group("the server (its token is CBR_TOKEN, or else a new one)")
    text = "to listen on; 0 takes any free one (default: 8000)"
    flag(group, "--port", "N", text, type=count(0), default=8000)
    flag(group, "--host", "ADDRESS", "to listen on (default: 127.0.0.1)", default="127.0.0.1")
    flag(group, "--workers", "N", "how many processes (default: 1)", type=count(1), default=1)
    flag(group, "--read-only", None, "refuse every change to the model")
    repeated(group, "--allow-host", "NAME", "another name by which clients reach the server")
    repeated(group, "--allow-origin", "URL", "another site whose pages may call the API")


def _serve(parser: Parser) -> None:
    flags.model(parser)
    _serving(parser)


def _demo(parser: Parser) -> None:
    flags.seed(parser)
    flag(parser, "--serve", None, "open the sample in the workbench")
    _serving(parser)


_COMMANDS: dict[str, tuple[Callable[[Parser], None], str, str]] = {
    "demo": (_demo, "See it work, on a table of tumours.", ""),
    "fit": (_fit, "Make a model from a file of cases.", "cars.csv --outcome price -o cars.cbr"),
    "predict": (_predict, "Predict the outcome of each query.", "cars.cbr new.csv --format csv"),
    "retrieve": (
        _retrieve,
        "Find the cases most like a query.",
        "cars.cbr year=2012 make=octavia --where fuel=diesel",
    ),
    "ask": (_ask, "Answer a query by asking for what matters most.", "cars.cbr year=2012"),
    "counterfactuals": (
        _counterfactuals,
        "Find small changes that would change an answer.",
        "cars.cbr year=2012 miles=90000 --to 9000.. --fixed year",
    ),
    "retain": (_retain, "Add cases to a model, all or none.", "cars.cbr sold.csv"),
    "update": (_update, "Change values of cases, all or none.", "cars.cbr 17 miles=84000"),
    "add-column": (_add_column, "Add an attribute to a model.", "cars.cbr sunroof boolean"),
    "configure": (_configure, "Change a model's settings.", "cars.cbr -k 10 --abstain 60%"),
    "audit": (_audit, "Find the outcomes that look wrong.", "cars.csv --outcome price"),
    "revise": (_revise, "Correct the outcome of a case.", "cars.cbr 17 8400"),
    "mark": (_mark, "Pin, ban or confirm cases.", "cars.cbr pinned 17 52"),
    "purge": (_purge, "Erase cases for good.", "cars.cbr 17 52"),
    "curate": (
        _curate,
        "Shrink a file or a model to the cases that matter.",
        "cars.csv --outcome price --max-cases 10% -o kept.csv",
    ),
    "evaluate": (
        _evaluate,
        "Cross-validate, and compare similarities.",
        "cars.csv --outcome price --similarity gower --similarity forest",
    ),
    "serve": (_serve, "Serve a model as an HTTP API and a workbench.", "cars.cbr --port 8000"),
    "info": (_info, "Describe a model.", "cars.cbr --history"),
    "export": (_export, "Write out every case, or the model as ONNX.", "cars.cbr -o all.csv"),
    "plugins": (lambda _: None, "List the measures, energies, policies and methods.", ""),
}


def _resources(parser: Parser) -> None:
    group = parser.add_argument_group("resources")
    flag(group, "--threads", "N", "the most to use (default: one for each core)", type=count(1))
    flag(group, "--memory", "SIZE", "the most working memory, as 500MB (default: 1GB)")


def _top() -> Parser:
    listed = "\n".join(f"  {name:17}{summary}" for name, (_, summary, _) in _COMMANDS.items())
    parser = Parser(
        prog="cbr",
        usage="cbr COMMAND [options]",
        description="Case-based reasoning: retrieve similar cases, predict from them, and keep\n"
        f"the few that matter.\n\ncommands:\n{listed}",
        epilog="Start with 'cbr demo'. 'cbr COMMAND --help' gives a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"cbr {cbr.__version__}")
    _resources(parser)
    return parser


def parser_of(command: str) -> argparse.ArgumentParser:
    declare, summary, example = _COMMANDS[command]
    line = f"cbr {command} {example}".strip()
    parser = Parser(prog=f"cbr {command}", description=f"{summary}\n\nexample:\n  {line}")
    declare(parser)
    _resources(parser)
    needed = [
        " ".join([*action.option_strings, str(action.metavar)]) + " ..." * (action.nargs == "+")
        for action in parser._actions
        if action.required
    ]
    parser.usage = " ".join([parser.prog, *needed, "[options]"])
    return parser


def parse(words: list[str]) -> argparse.Namespace:
    """Flags may come anywhere after the command, and those of resources before it too."""
    top = _top()
    top.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = top.parse_args(words or ["--help"])
    if not args.words:
        top.error("give a command")
    args.command, *rest = args.words
    if args.command not in _COMMANDS:
        top.error(str(unknown("command", args.command, _COMMANDS)))
    return parser_of(args.command).parse_intermixed_args(rest, args)
