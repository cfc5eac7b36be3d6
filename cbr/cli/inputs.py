"""From the words of a command line to cases, plugins and options."""

import csv
import json
import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from cbr import registry
from cbr.cases import CaseBase, Id
from cbr.cases.schema import KindSpec
from cbr.cli.flags import UsageError
from cbr.errors import shown, warn
from cbr.readers import CaseFile, ReadOptions, cautions, parse_value
from cbr.readers.reading import find_name


def listed(text: str) -> list[str]:
    """Items between commas. One that holds a comma is quoted, as in CSV."""
    try:
        return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]
    except csv.Error:
        raise UsageError(f"Cannot read {shown(text)} as a list with commas.") from None


def pair(text: str, wanted: str) -> tuple[str, str]:
    """Split at the last "=", since the name may be a column's."""
    name, sign, value = text.rpartition("=")
    if not sign or not name:
        raise UsageError(f"Expected {wanted}, not {shown(text)}.")
    return name, value


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(
        format=args.format_in,
        separator=args.separator,
        decimal=args.decimal,
        encoding=args.encoding,
        header=args.header,
        names=None if args.names is None else listed(args.names),
        dates=args.dates,
        sheet=args.sheet,
        missing=args.missing or None,
    )


def kind(text: str) -> KindSpec:
    return listed(text) if "," in text else text.strip().lower()


def kinds(args: Namespace) -> dict[str, KindSpec]:
    pairs = (pair(text, "--kind COL=KIND") for text in args.kind)
    return {name: kind(text) for name, text in pairs}


def case_file(args: Namespace) -> CaseFile:
    """The file of cases, with a warning for each column that would mislead."""
    options = read_options(args)
    file = CaseFile(
        args.data, args.outcome, id=args.id, kinds=kinds(args), ignore=args.ignore, **options
    )
    for caution in cautions(file.cases):
        warn(caution)
    return file


def names_model(args: Namespace, *flags: str) -> bool:
    """Whether DATA|MODEL is a model, which takes none of those flags, or else cases to read."""
    model = False
    if os.path.isfile(args.data):
        with open(args.data, "rb") as file:
            model = file.read(15) == b"SQLite format 3"
    if not model and args.outcome is None and not args.data.lower().endswith(".cbr"):
        raise UsageError("A file of cases needs --outcome COL.")
    model = model or args.outcome is None
    for flag in ("outcome", "id", "ignore", "kind", *flags) if model else ():
        if getattr(args, flag):
            name = {"costs": "cost", "class_weights": "class-weight"}.get(flag, flag)
            raise UsageError(
                f"A model has its own settings, so --{name} is only for a file of cases."
            )
    return model


def id_of(text: str, cases: CaseBase) -> Id:
    """A number, unless the base has it as text."""
    return int(text) if text not in cases and text.removeprefix("-").isdecimal() else text


def ids(texts: list[str], cases: CaseBase) -> list[Id]:
    """Ids between commas. A whole text that is an id is not split."""
    items = [item for text in texts for item in ([text] if text in cases else listed(text))]
    return [id_of(item, cases) for item in items]


def _argument(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def plugin(kind: str, text: str | None) -> Any:
    """A name stays a name, once it is known to exist. "name:a=1,b=2" is built with arguments."""
    if text is None or (text == "auto" and kind in ("similarity", "energy")):
        return text
    if text in registry.names(kind) or (text, kind) == ("none", "adapt"):
        return text
    name, _, rest = text.partition(":")
    pairs = (pair(item, f"{name}:argument=value") for item in listed(rest))
    return registry.create(kind, name, **{key: _argument(value) for key, value in pairs})


def is_toml(text: str | None) -> bool:
    return text is not None and text.lower().endswith(".toml")


def similarity(text: str | None) -> Any:
    if text is None or not is_toml(text):
        return plugin("similarity", text)
    from cbr.similarity import read_toml

    return read_toml(text)


def similarity_name(args: Namespace) -> str | None:
    return args.similarity or ("auto" if args.auto else None)


def fit_options(args: Namespace) -> dict[str, Any]:
    """What `fit`, `curate` and `evaluate` all pass to `cbr.fit`."""
    return {
        "reuse": plugin("energy", args.reuse or ("auto" if args.auto else None)),
        "max_cases": args.max_cases,
        "method": plugin("selection", args.method),
        "opaque": args.opaque,
        "random_state": args.seed,
    }


def _class(cases: CaseBase, text: str) -> Any:
    return parse_value(cases, cases.outcome_column.name, text)[1]


def numbered(text: str, wanted: str) -> tuple[str, float]:
    name, number = pair(text, wanted)
    try:
        return name, float(number)
    except ValueError:
        raise UsageError(f"Expected {wanted}, and {shown(number)} is no number.") from None


def _costs(cases: CaseBase, texts: list[str]) -> dict[tuple[Any, Any], float] | None:
    found, wanted = {}, "--cost TRUE,ANSWERED=COST"
    for text in () if texts == ["none"] else texts:
        names, cost = numbered(text, wanted)
        if len(classes := listed(names)) != 2:
            raise UsageError(f"Expected {wanted}, not {shown(text)}.")
        found[_class(cases, classes[0]), _class(cases, classes[1])] = cost
    return found or None


def _class_weights(cases: CaseBase, texts: list[str]) -> dict[Any, float] | str | None:
    if texts in (["balanced"], ["none"]):
        return "balanced" if texts == ["balanced"] else None
    pairs = (numbered(text, "--class-weight CLASS=W, or balanced") for text in texts)
    return {_class(cases, name): weight for name, weight in pairs}


def _column(cases: CaseBase, text: str) -> str | None:
    return find_name(text, cases.schema.known) or (None if text == "none" else text)


_READERS: dict[str, Callable[[CaseBase, Any], Any]] = {
    "costs": _costs,
    "class_weights": _class_weights,
    "group": _column,
    "time": _column,
}


def case_options(args: Namespace, cases: CaseBase) -> dict[str, Any]:
    """The given flags that name classes or columns, as `cbr.fit` and `configure` take them."""
    given = {name: x for name in (*_READERS, "floor") if (x := getattr(args, name, None))}
    return {name: _READERS[name](cases, x) if name in _READERS else x for name, x in given.items()}


def files_among(*texts: str | None) -> list[str]:
    """Those that name a file which the command reads, or standard input."""
    return [text for text in texts if text and (text == "-" or os.path.exists(text))]
