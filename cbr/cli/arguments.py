"""Every command and flag. A group of flags that commands share is declared once."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

import cbr
from cbr.errors import InputError, shown, unknown


class UsageError(InputError):
    """The command line itself is wrong."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise UsageError(f"{message}{stop} See '{self.prog} --help'.")


def _size(text: str) -> int | float:
    try:
        if text.endswith("%"):
            size = float(text[:-1]) / 100
        else:
            size = int(text) if text.isdecimal() else float(text)
        if size > 0 and (isinstance(size, int) or size <= 1):
            return size
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a count or a share, as 50 or 10%, not {shown(text)}")


def _share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= share <= 1:
            return share
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a share, as 0.05 or 5%, not {shown(text)}")


def _count(least: int, **words: Any) -> Callable[[str], Any]:
    """A parser of whole numbers from `least` up, and of `words` that stand for values."""

    def parse(text: str) -> Any:
        if text in words:
            return words[text]
        if text.isdecimal() and int(text) >= least:
            return int(text)
        wanted = " or ".join([f"a whole number from {least} up", *words])
        raise argparse.ArgumentTypeError(f"give {wanted}, not {shown(text)}")

    return parse


def _flag(group: Any, names: str, metavar: str | None, help: str, **options: Any) -> None:
    """Without a `metavar`, a switch."""
    options |= {"metavar": metavar} if metavar else {"action": "store_true"}
    group.add_argument(*names.split(), help=help.replace("%", "%%"), **options)


def _flags(group: Any, names: str, metavar: str, help: str) -> None:
    _flag(group, names, metavar, f"{help}; may be repeated", action="append", default=[])


def _reading(parser: _Parser) -> None:
    group = parser.add_argument_group("reading the file (worked out unless given)")
    _flags(group, "--kind", "COL=KIND", "number, category, boolean, date, text, or low,mid,high")
    _flag(group, "--format-in", "NAME", "csv, tsv, excel, parquet, json, jsonl or arff")
    _flag(group, "--separator", "CHAR", "between the cells, such as ';' or tab")
    _flag(group, "--decimal", "CHAR", "the decimal mark, '.' or ','")
    _flag(group, "--encoding", "NAME", "such as utf-8 or cp1252")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    _flag(group, "--names", "A,B,...", "names for the columns")
    _flag(group, "--dates", "ORDER", "dmy, mdy or ymd")
    _flag(group, "--sheet", "SHEET", "of an Excel file: a name, or a place from 1")
    _flags(group, "--missing", "TEXT", "the mark of a gap, in place of the usual ones")


def _cases(parser: _Parser, *, needs_outcome: bool = True) -> None:
    parser.add_argument("data", metavar="DATA", help="a file of cases, or - for standard input")
    without = "" if needs_outcome else "; without one, the model only retrieves"
    _columns(parser, f"the column to predict{without}", required=needs_outcome)


def _columns(parser: _Parser, outcome: str, *, required: bool = False) -> None:
    _flag(
        parser,
        "--outcome",
        "COL",
        f"{outcome}; may be repeated",
        required=required,
        action="append",
    )
    _flag(parser, "--id", "COL", "the column that names the cases (default: the row, from 0)")
    _flags(parser, "--ignore", "COL", "a column to keep but not compare")


def _modelling(parser: _Parser, *, reuse: str = "by the similarity", several: bool = False) -> Any:
    group = parser.add_argument_group("the model ('cbr plugins' lists the names)")
    declare = _flags if several else _flag
    declare(group, "--similarity", "NAME|FILE.toml", "how to compare cases (default: gower)")
    _flag(group, "--reuse", "NAME", f"the energy: coat, kernel, vote or auto (default: {reuse})")
    _flag(group, "--auto", None, "choose the similarity and the energy by inner validation")
    text = "when --auto may take an opaque measure: margin (for a wide lead), allow or never"
    _flag(group, "--opaque", "WHEN", text, choices=("margin", "allow", "never"), default="margin")
    _flag(group, "--max-cases", "50|10%", "keep only this many cases", type=_size)
    _flag(group, "--method", "NAME", "how to select them (default: energy)", default="energy")
    _seed(group)
    _stakes(parser.add_argument_group("rare classes, and cases that go together"))
    return group


def _stakes(group: Any, undo: str = "") -> None:
    text = f"what that error costs, as ill,well=15, where others cost 1{undo}; may be repeated"
    _flag(group, "--cost", "TRUE,ANSWERED=COST", text, action="append", dest="costs")
    text = f"a factor on the cost of missing a class, or balanced{undo}; may be repeated"
    _flag(group, "--class-weight", "CLASS=W", text, action="append", dest="class_weights")
    _flag(group, "--floor", "N", "the least cases that each class keeps", type=_count(1))
    _flag(group, "--group", "COL", f"judge a case without those that share this column{undo}")
    _flag(group, "--time", "COL", f"judge a case by those that are earlier in this column{undo}")


def _seed(group: Any) -> None:
    _flag(group, "--seed", "N", "of all that is random (default: 0)", type=_count(0), default=0)


def _reusing(group: Any) -> None:
    text = "how many cases an answer rests on: a number, all or auto (default: auto)"
    _flag(group, "-k", "K", text, type=_count(1, all=None, auto="auto"), default="auto")
    _flag(group, "--adapt", "NAME", "adapt numeric outcomes to the query, as by differences")


def _model(parser: _Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that 'cbr fit' wrote")


def _rows(parser: _Parser, what: str) -> None:
    text = f"a file of {what}, - for standard input, or one as name=value ..."
    parser.add_argument("rows", metavar=what.upper(), nargs="+", help=text)


def _scope(parser: _Parser) -> None:
    text = (
        "only cases that pass: fuel=diesel, make=audi,vw, year=2010..2015, 'make!=vw' or tags~abs"
    )
    _flags(parser, "--where", "FILTER", text)
    _flags(parser, "--weight", "COL=W", "the weight of an attribute")


def _output(parser: _Parser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, help=f"default: {formats[0]}")
    _flag(parser, "-o --output", "FILE", "write here, in the format that the extension names")


def _saving(parser: _Parser) -> None:
    _flag(parser, "--overwrite", None, "replace a model even if what people entered there is lost")
    _flag(parser, "--no-archive", None, "leave the cases that are not kept out of the model")


def _fit(parser: _Parser) -> None:
    _cases(parser, needs_outcome=False)
    _flag(parser, "-o --output", "MODEL", "the model file to write")
    _saving(parser)
    _flag(parser, "--write-similarity", "FILE.toml", "write the inferred similarity, to edit")
    group = _modelling(parser)
    _reusing(group)
    _flag(group, "--retain", "NAME", "which new cases to keep (default: always)", default="always")
    _flag(group, "--abstain", "SHARE", "give no answer below this confidence", type=_share)
    _flag(group, "--min-familiarity", "SHARE", "or below this familiarity, as 2%", type=_share)
    _flag(group, "--calibrate", None, "calibrate 'predict --level' now, and not at each run")
    _reading(parser)


def _queried(parser: _Parser) -> None:
    _output(parser, "table", "csv", "json")
    _flag(parser, "--id", "COL", "the column that names the queries (default: the model's, or id)")
    _scope(parser)
    _reading(parser)


def _predict(parser: _Parser) -> None:
    _model(parser)
    _rows(parser, "queries")
    _flag(parser, "--explain", None, "add the energies, and the cases for and against")
    text = "add the interval, or the classes, that hold the truth this often, as 90%"
    _flag(parser, "--level", "SHARE", text, type=_share)
    _flag(parser, "--familiarity", None, "add how like the known cases each query is, from 0 to 1")
    _queried(parser)


def _retrieve(parser: _Parser) -> None:
    _model(parser)
    _rows(parser, "queries")
    _flag(parser, "-k", "K", "how many, or all (default: 5)", type=_count(1, all=None), default=5)
    _flag(parser, "--min-similarity", "SHARE", "the least to show", type=_share, default=0.0)
    text = "how much matches should differ from each other, from 0 (default) to 1"
    _flag(parser, "--diversity", "SHARE", text, type=_share, default=0.0)
    _queried(parser)


def _retain(parser: _Parser) -> None:
    _model(parser)
    _rows(parser, "cases")
    _reading(parser)


def _update(parser: _Parser) -> None:
    _model(parser)
    text = "an id and then name=value ..., where name= makes a gap; or a file with a column of ids"
    parser.add_argument("rows", metavar="CHANGES", nargs="+", help=text)
    _flag(parser, "--id", "COL", "the file's column of ids (default: the model's, or id)")
    _reading(parser)


def _add_column(parser: _Parser) -> None:
    _model(parser)
    parser.add_argument("name", metavar="NAME", help="of the new column")
    text = "number, category, boolean, date, text, or levels as low,mid,high"
    parser.add_argument("column_kind", metavar="KIND", help=text)


def _or_none(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if text.lower() == "none" else parse(text)


def _configure(parser: _Parser) -> None:
    _model(parser)
    _flag(parser, "--refit", None, "fit the similarity and the calibration to today's cases")
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    text = "how many cases an answer rests on: a number, all or auto"
    _flag(group, "-k", "K", text, type=_count(1, all=None, auto="auto"))
    _flag(group, "--similarity", "NAME|FILE.toml", "how to compare cases")
    _flag(group, "--reuse", "NAME", "the energy: coat, kernel or vote")
    _flag(group, "--adapt", "NAME", "how to adapt numeric outcomes, or none", type=_or_none(str))
    _flag(group, "--retain", "NAME", "which new cases to keep")
    text = "give no answer below this confidence, or none"
    _flag(group, "--abstain", "SHARE", text, type=_or_none(_share))
    text = "give no answer below this familiarity, or none"
    _flag(group, "--min-familiarity", "SHARE", text, type=_or_none(_share))
    _stakes(group, ", or none")


def _cases_or_model(parser: _Parser) -> None:
    text = "a file of cases, - for standard input, or a model"
    parser.add_argument("data", metavar="DATA|MODEL", help=text)
    _columns(parser, "the column to predict, in a file of cases")


def _audit(parser: _Parser) -> None:
    _cases_or_model(parser)
    _flag(parser, "--all", None, "list every case, with its influence, role and suspicion")
    _output(parser, "table", "csv", "json")
    _flag(parser, "--similarity", "NAME|FILE.toml", "how to compare cases (default: gower)")
    _flag(parser, "--group", "COL", "judge a case without those that share this column")
    _seed(parser)
    _reading(parser)


def _revise(parser: _Parser) -> None:
    _model(parser)
    parser.add_argument("case", metavar="ID", help="of an active or an archived case")
    parser.add_argument("corrected", metavar="OUTCOME", help="its right outcome")
    _flag(parser, "--new-class", None, "accept a class that no case has")


def _mark(parser: _Parser) -> None:
    _model(parser)
    text = "pinned (plans keep it), banned (plans drop it) or confirmed (it is no suspect)"
    parser.add_argument(
        "mark", metavar="MARK", choices=("pinned", "banned", "confirmed"), help=text
    )
    parser.add_argument("cases", metavar="ID", nargs="*", default=[], help="without any, it lists")
    _flag(parser, "--clear", None, "take the mark off")


def _purge(parser: _Parser) -> None:
    _model(parser)
    parser.add_argument("cases", metavar="ID", nargs="*", default=[], help="active or archived")
    _flag(parser, "--archive", None, "erase every removed and pruned case")


def _curate(parser: _Parser) -> None:
    _cases_or_model(parser)
    _flag(parser, "-o --output", "FILE", "write the kept rows as they were, or a model as NAME.cbr")
    _saving(parser)
    _flag(parser, "--report", "REPORT.html", "write a report that needs no other file")
    _flag(parser, "--plan", "FILE", "write the plan, with a reason for each removal, to edit")
    _flag(parser, "--apply", "FILE", "follow that plan instead of selecting")
    _flag(parser, "--start", "FILE", "select again, changing that plan as little as can be")
    group = _modelling(parser, reuse="auto")
    text = "keep the smallest base that validates within this of the whole, as 1%"
    _flag(group, "--tolerance", "SHARE", text, type=_share)
    _flags(group, "--keep", "ID,...", "cases that must stay")
    _flags(group, "--drop", "ID,...", "cases that must go")
    _reading(parser)


def _evaluate(parser: _Parser) -> None:
    _cases(parser)
    _flag(parser, "--folds", "N", "of cross-validation (default: 5)", type=_count(2), default=5)
    _output(parser, "table", "csv", "json")
    _reusing(_modelling(parser, several=True))
    _reading(parser)


def _info(parser: _Parser) -> None:
    _model(parser)
    _flag(parser, "--history", None, "list every change")


def _export(parser: _Parser) -> None:
    _model(parser)
    _output(parser, "csv", "json", "table")


def _serving(parser: _Parser) -> None:
    group = parser.add_argument_group("the server (its token is CBR_TOKEN, or else a new one)")
    text = "to listen on; 0 takes any free one (default: 8000)"
    _flag(group, "--port", "N", text, type=_count(0), default=8000)
    _flag(group, "--host", "ADDRESS", "to listen on (default: 127.0.0.1)", default="127.0.0.1")
    _flag(group, "--workers", "N", "how many processes (default: 1)", type=_count(1), default=1)
    _flag(group, "--read-only", None, "refuse every change to the model")
    _flags(group, "--allow-host", "NAME", "another name by which clients reach the server")
    _flags(group, "--allow-origin", "URL", "another site whose pages may call the API")


def _serve(parser: _Parser) -> None:
    _model(parser)
    _serving(parser)


def _demo(parser: _Parser) -> None:
    _seed(parser)
    _flag(parser, "--serve", None, "open the sample in the workbench")
    _serving(parser)


_COMMANDS: dict[str, tuple[Callable[[_Parser], None], str, str]] = {
    "demo": (_demo, "See it work, on a table of tumours.", ""),
    "fit": (_fit, "Make a model from a file of cases.", "cars.csv --outcome price -o cars.cbr"),
    "predict": (_predict, "Predict the outcome of each query.", "cars.cbr new.csv --format csv"),
    "retrieve": (
        _retrieve,
        "Find the cases most like a query.",
        "cars.cbr year=2012 make=octavia --where fuel=diesel",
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
    "export": (_export, "Write out every case, archived ones too.", "cars.cbr -o all.csv"),
    "plugins": (lambda _: None, "List the measures, energies, policies and methods.", ""),
}


def _resources(parser: _Parser) -> None:
    group = parser.add_argument_group("resources")
    _flag(group, "--threads", "N", "the most to use (default: one for each core)", type=_count(1))
    _flag(group, "--memory", "SIZE", "the most working memory, as 500MB (default: 1GB)")


def _top() -> _Parser:
    listed = "\n".join(f"  {name:12}{summary}" for name, (_, summary, _) in _COMMANDS.items())
    parser = _Parser(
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
    parser = _Parser(prog=f"cbr {command}", description=f"{summary}\n\nexample:\n  {line}")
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
