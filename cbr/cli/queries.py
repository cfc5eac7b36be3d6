"""Queries, new cases, filters and weights, read with the kinds of a model."""

import math
import os
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs

from cbr.cases import Attribute, CaseBase, Schema
from cbr.cases.intake.frames import Frame, to_frame
from cbr.cases.query.filters import Between, Contains, Not
from cbr.cases.values import plain, to_float, to_number
from cbr.cli import inputs
from cbr.cli.flags import UsageError
from cbr.errors import InputError, shown, unknown, warn
from cbr.readers import iter_queries, parse_value
from cbr.readers.reading import find_name
from cbr.views.columns import columns_of

_SIGN = re.compile(r"\s*(>=|<=|!=|==|!~|[=<>~])\s*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def _column(cases: CaseBase, name: str) -> str:
    found = find_name(name, cases.schema.order)
    if found is None:
        raise unknown("column", name, cases.schema.order)
    return found


def _labels(cases: CaseBase, name: str) -> list[Any] | None:
    """The values that cases have in a column of categories."""
    column = columns_of(cases).get(name)
    return column.labels if column and column.attribute.kind == "category" else None


def _flag_novel(cases: CaseBase, name: str, value: Any) -> None:
    labels = _labels(cases, name)
    if labels and value is not None and value not in labels:
        warn(str(unknown(name, value, labels)))


def _wish(cases: CaseBase, name: str, text: str) -> tuple[str, Any] | None:
    """A range such as 60..80, or a list of categories that the cases have."""
    found = find_name(name, cases.schema.names)
    if found is None:
        return None
    column, labels = cases.schema.columns[found], set(map(str, _labels(cases, found) or ()))
    if ".." in text and not column.coded and text not in column.levels:
        return found, _range(cases, column, "=", text)
    if "," in text and text not in labels and labels.intersection(inputs.listed(text)):
        return found, _choices(cases, column, text)
    return None


def mapping(cases: CaseBase, words: list[str], *, novel: bool = False) -> dict[str, Any]:
    """From name=value words. A query may have wishes, and warns of a category that no case has. A
    `novel` case does neither.
    """
    row: dict[str, Any] = {}
    for word in words:
        if "=" not in word:
            raise UsageError(f"Expected name=value, not {shown(word)}.")
        splits = [(word[: at.start()], word[at.end() :]) for at in re.finditer("=", word)]
        known = (each for each in splits if find_name(each[0], cases.schema.known))
        name, text = next(known, splits[0])
        name, value = (None if novel else _wish(cases, name, text)) or parse_value(
            cases, name, text
        )
        if name in row:
            raise UsageError(f"{shown(name)} is given twice.")
        row[name] = value
        if not novel and not isinstance(value, list):
            _flag_novel(cases, name, value)
    return row


def _beside(column: Attribute, value: Any, toward: float) -> Any:
    """The next value, for a bound that does not count itself."""
    if column.kind != "number":
        raise UsageError(f"Filter {column.name!r} with >= or <=, since it is not a number.")
    return math.nextafter(value, toward)


def _range(cases: CaseBase, column: Attribute, sign: str, text: str) -> Between:
    ends = text.split("..", 1) if "=" in sign[0] else [text, ""] if ">" in sign else ["", text]
    low, high = (parse_value(cases, column.name, end)[1] if end.strip() else None for end in ends)
    if low is None and high is None:
        raise UsageError(f"The filter on {column.name!r} has no bound.")
    low = _beside(column, low, math.inf) if sign == ">" else low
    return Between(low, _beside(column, high, -math.inf) if sign == "<" else high)


def _choices(cases: CaseBase, column: Attribute, text: str) -> list[Any]:
    name = column.name
    if column.kind == "number" and _THOUSANDS.fullmatch(text):
        raise UsageError(
            f"Is {text} one number or several? Leave the commas out, or repeat --where for each."
        )
    whole = not text or column.kind in ("text", "object") or text in (_labels(cases, name) or ())
    found = [
        parse_value(cases, name, item)[1] for item in ([text] if whole else inputs.listed(text))
    ]
    for value in found:
        _flag_novel(cases, name, value)
    return found


def _both(column: Attribute, first: Any, second: Any) -> Any:
    """Values add up, and ranges narrow."""
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    if isinstance(first, list) or isinstance(second, list):
        raise UsageError(f"Filter {column.name!r} by values or by a range, not by both.")

    def tighter(pick: Any, *ends: Any) -> Any:
        given = [end for end in ends if end is not None]
        return pick(given, key=lambda end: to_float(column, end), default=None)

    return Between(tighter(max, first.low, second.low), tighter(min, first.high, second.high))


def _containing(column: Attribute, text: str) -> Any:
    """Any of the items. In a set, 2 may be the number or the text."""
    if not text:
        raise UsageError(f"Say what {column.name!r} must contain.")
    items: list[Any] = inputs.listed(text) if column.kind == "object" else [text]
    for item in items[:] if column.kind == "object" else ():
        with suppress(InputError):
            items.append(to_number(item))
    return list(map(Contains, items))


def _filter(cases: CaseBase, text: str) -> tuple[Attribute, str, Any]:
    """The column, the sign, and what passes but for a "!" in that."""
    signs = list(_SIGN.finditer(text, 1))
    if not signs:
        raise UsageError(
            f"Cannot read the filter {shown(text)}. Write it as fuel=diesel, make=audi,vw, "
            "year=2010..2015, tags~abs or, in quotes, 'year>=2010' and 'make!=vw'."
        )
    found = next((x for x in signs if find_name(text[: x.start()], cases.schema.order)), signs[0])
    column = cases.schema.columns[_column(cases, text[: found.start()])]
    sign, value = found[1].lstrip("!"), text[found.end() :]
    if sign == "~":
        return column, found[1], _containing(column, value)
    ranged = sign[0] != "=" or (".." in value and not column.coded)
    if ranged and column.coded:
        raise InputError(f"{column.name!r} is a {column.kind}, and has no order to filter by.")
    wanted = _range(cases, column, sign, value) if ranged else _choices(cases, column, value)
    return column, found[1], wanted


def filters(cases: CaseBase, texts: list[str]) -> dict[str, Any] | None:
    """`--where`, as the engine takes it.

    >>> cases = CaseBase.from_table({"year": [2001, 2020], "make": ["audi", "vw"]})
    >>> filters(cases, ["make=audi,vw", "year>=2010", "year=..2015"])
    {'make': ['audi', 'vw'], 'year': Between(low=2010, high=2015)}
    """
    where: dict[str, Any] = {}
    barred: dict[str, list[Any]] = {}
    for text in texts:
        column, sign, wanted = _filter(cases, text)
        name = column.name
        if sign in ("!=", "!~", "~"):
            failing = Not(wanted) if sign == "~" else wanted
            barred.setdefault(name, []).extend(failing if isinstance(failing, list) else [failing])
        else:
            where[name] = _both(column, where[name], wanted) if name in where else wanted
    for name, failing in barred.items():
        where[name] = Not([*failing, Not(where[name])] if name in where else failing)
    return where or None


def scope(args: Namespace, cases: CaseBase) -> dict[str, Any]:
    """`--where` and `--weight`, as keyword arguments."""
    return {"where": filters(cases, args.where), "weights": weights(cases, args.weight)}


def weights(cases: CaseBase, texts: list[str]) -> dict[str, float] | None:
    pairs = (inputs.numbered(text, "--weight COL=W") for text in texts)
    return {find_name(name, cases.schema.names) or name: weight for name, weight in pairs} or None


def file_of(args: Namespace) -> str | None:
    """The file that `args.rows` names, or None if they are name=value words."""
    first, *others = args.rows
    return first if not others and ("=" not in first or os.path.exists(first)) else None


def _check_kinds(args: Namespace, cases: CaseBase) -> None:
    for name, spec in inputs.kinds(args).items():
        column = cases.schema.columns[_column(cases, name)]
        given = Attribute.declared(column.name, spec)
        if given.kind != column.kind or given.levels not in ((), tuple(map(str, column.levels))):
            raise InputError(
                f"The model reads {column.name!r} as {shown(cases.kinds[column.name])}. To change "
                "that, fit it again with --kind."
            )


def frames(args: Namespace, cases: CaseBase, schema: Schema, **options: Any) -> Iterator[Frame]:
    """The rows of `args.rows`, a block at a time, read as if `cases` had that schema."""
    _check_kinds(args, cases)
    cases = CaseBase(schema, cases.id_list, cases.situations, cases.extras)
    path = file_of(args)
    if path is None:
        return iter([to_frame([mapping(cases, args.rows, novel=args.command == "retain")])])
    return iter_queries(path, cases, **options, **inputs.read_options(args))


def _keyed(schema: Schema, args: Namespace) -> tuple[Schema, str]:
    """The schema to read the queries with, and the column that names them, if they have it."""
    key = args.id or schema.id or "id"
    if found := find_name(key, schema.known):
        return schema, found
    # A file without a header is matched to the model by its width, which an id would upset.
    headerless = args.header is False or all(x[0] == "x" and x[1:].isdigit() for x in schema.known)
    return schema if headerless and not args.id else attrs.evolve(schema, id=key), key


def blocks(
    args: Namespace, cases: CaseBase, size: int
) -> Iterator[tuple[str, Sequence[Any], Frame]]:
    """For each block of queries: the name of the id, the ids, and the rest."""
    schema, key = _keyed(cases.schema, args)
    done, named = 0, None
    for frame in frames(args, cases, schema, rows=size):
        named = key in frame.columns if named is None else named
        if args.id and not named:
            raise InputError(f"The queries have no column {shown(args.id)}.")
        ids = range(done, done + frame.length)
        given = frame.columns.get(key, [None] * frame.length)
        rest = {name: x for name, x in frame.columns.items() if name in cases.schema.names}
        yield key if named else "id", list(given) if named else ids, frame._replace(columns=rest)
        done += frame.length


def strict(schema: Schema) -> Schema:
    """Every column as an attribute. In a query, a bad value in any other is taken for a gap."""
    return attrs.evolve(schema, attributes=tuple(schema.columns.values()), outcome=None, ignored=())


def rows_of(frame: Frame) -> Iterator[dict[str, Any]]:
    for row in zip(*frame.columns.values(), strict=True):
        yield dict(zip(frame.columns, map(plain, row), strict=True))
