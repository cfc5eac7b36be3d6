"""The types of flags' values, and the groups of flags that commands share."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from cbr.errors import InputError, shown


class UsageError(InputError):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise UsageError(f"{message}{stop} See '{self.prog} --help'.")


def size(text: str) -> int | float:
    try:
        if text.endswith("%"):
            number = float(text[:-1]) / 100
        else:
            number = int(text) if text.isdecimal() else float(text)
        if number > 0 and (isinstance(number, int) or number <= 1):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a count or a share, as 50 or 10%, not {shown(text)}")


def share(text: str) -> float:
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= number <= 1:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a share, as 0.05 or 5%, not {shown(text)}")


def count(least: int, **words: Any) -> Callable[[str], Any]:
    """A parser of whole numbers from `least` up, and of `words` that stand for values."""

    def parse(text: str) -> Any:
        if text in words:
            return words[text]
        if text.isdecimal() and int(text) >= least:
            return int(text)
        wanted = " or ".join([f"a whole number from {least} up", *words])
        raise argparse.ArgumentTypeError(f"give {wanted}, not {shown(text)}")

    return parse


def or_none(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if text.lower() == "none" else parse(text)


def flag(group: Any, names: str, metavar: str | None, help: str, **options: Any) -> None:
    """Without a `metavar`, a switch."""
    options |= {"metavar": metavar} if metavar else {"action": "store_true"}
    group.add_argument(*names.split(), help=help.replace("%", "%%"), **options)


def repeated(group: Any, names: str, metavar: str, help: str) -> None:
    flag(group, names, metavar, f"{help}; may be repeated", action="append", default=[])


def reading(parser: Parser) -> None:
    group = parser.add_argument_group("reading the file (worked out unless given)")
    repeated(group, "--kind", "COL=KIND", "number, category, boolean, date, text, or low,mid,high")
    flag(group, "--format-in", "NAME", "csv, tsv, excel, parquet, json, jsonl or arff")
    flag(group, "--separator", "CHAR", "between the cells, such as ';' or tab")
    flag(group, "--decimal", "CHAR", "the decimal mark, '.' or ','")
    flag(group, "--encoding", "NAME", "such as utf-8 or cp1252")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    flag(group, "--names", "A,B,...", "names for the columns")
    flag(group, "--dates", "ORDER", "dmy, mdy or ymd")
    flag(group, "--sheet", "SHEET", "of an Excel file: a name, or a place from 1")
    repeated(group, "--missing", "TEXT", "the mark of a gap, in place of the usual ones")


def cases(parser: Parser, *, needs_outcome: bool = True) -> None:
    parser.add_argument("data", metavar="DATA", help="a file of cases, or - for standard input")
    without = "" if needs_outcome else "; without one, the model only retrieves"
    columns(parser, f"the column to predict{without}", required=needs_outcome)


def columns(parser: Parser, outcome: str, *, required: bool = False) -> None:
    flag(
        parser,
        "--outcome",
        "COL",
        f"{outcome}; may be repeated",
        required=required,
        action="append",
    )
    flag(parser, "--id", "COL", "the column that names the cases (default: the row, from 0)")
    repeated(parser, "--ignore", "COL", "a column to keep but not compare")


def modelling(parser: Parser, *, reuse: str = "by the similarity", several: bool = False) -> Any:
    group = parser.add_argument_group("the model ('cbr plugins' lists the names)")
    declare = repeated if several else flag
    declare(group, "--similarity", "NAME|FILE.toml", "how to compare cases (default: additive)")
    flag(group, "--reuse", "NAME", f"the energy: coat, kernel, vote or auto (default: {reuse})")
    flag(group, "--auto", None, "choose the similarity and the energy by inner validation")
    text = "when --auto may take an opaque measure: margin (for a wide lead), allow or never"
    flag(group, "--opaque", "WHEN", text, choices=("margin", "allow", "never"), default="margin")
    flag(group, "--max-cases", "50|10%", "keep only this many cases", type=size)
    flag(group, "--method", "NAME", "how to select them (default: energy)", default="energy")
    seed(group)
    costs_and_groups(parser.add_argument_group("rare classes, and cases that go together"))
    return group


def costs_and_groups(group: Any, undo: str = "") -> None:
    text = f"what that error costs, as ill,well=15, where others cost 1{undo}; may be repeated"
    flag(group, "--cost", "TRUE,ANSWERED=COST", text, action="append", dest="costs")
    text = f"a factor on the cost of missing a class, or balanced{undo}; may be repeated"
    flag(group, "--class-weight", "CLASS=W", text, action="append", dest="class_weights")
    flag(group, "--floor", "N", "the least cases that each class keeps", type=count(1))
    flag(group, "--group", "COL", f"judge a case without those that share this column{undo}")
    flag(group, "--time", "COL", f"judge a case by those that are earlier in this column{undo}")


def seed(group: Any) -> None:
    flag(group, "--seed", "N", "of all that is random (default: 0)", type=count(0), default=0)


def reusing(group: Any) -> None:
    text = "how many cases an answer rests on: a number, all or auto (default: auto)"
    flag(group, "-k", "K", text, type=count(1, all=None, auto="auto"), default="auto")
    flag(group, "--adapt", "NAME", "how precedents are adapted: additive, differences or none")


def model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that 'cbr fit' wrote")


def rows(parser: Parser, what: str) -> None:
    text = f"a file of {what}, - for standard input, or one as name=value ..."
    parser.add_argument("rows", metavar=what.upper(), nargs="+", help=text)


def scope(parser: Parser) -> None:
    text = (
        "only cases that pass: fuel=diesel, make=audi,vw, year=2010..2015, 'make!=vw' or tags~abs"
    )
    repeated(parser, "--where", "FILTER", text)
    repeated(parser, "--weight", "COL=W", "the weight of an attribute")


def output(parser: Parser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, help=f"default: {formats[0]}")
    flag(parser, "-o --output", "FILE", "write here, in the format that the extension names")


def saving(parser: Parser) -> None:
    flag(parser, "--overwrite", None, "replace a model even if what people entered there is lost")
    flag(parser, "--no-archive", None, "leave the cases that are not kept out of the model")
