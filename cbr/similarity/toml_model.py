"""A measure from the tables of a TOML model, and a model to start from.

docs/similarities.md describes the format.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cbr import limits, registry
from cbr.cases import CaseBase
from cbr.errors import InputError, LimitError, check_choice, check_number, shown, unknown
from cbr.readers.measures import read_model
from cbr.similarity.base import Similarity, checked_missing
from cbr.similarity.composite import AGGREGATES, Composite
from cbr.similarity.custom import as_similarity
from cbr.similarity.local import Taxonomy
from cbr.similarity.local.contents import suited_measure
from cbr.similarity.staged import Staged

Key = tuple[str, ...]


def _quoted(name: str) -> str:
    import tomli_w

    return tomli_w.dumps({name: 0}).rpartition(" = ")[0]


@contextlib.contextmanager
def _at(*key: str) -> Iterator[None]:
    """Name the key in an error. These are never nested, so that it is named once."""
    try:
        yield
    except InputError as error:
        where = f"at {'.'.join(map(_quoted, key))}" if key else "at the top level"
        raise type(error)(f"{where}: {error}") from error.__cause__


def _table(entry: Any, key: Key, named_by: str | None = None) -> dict[str, Any]:
    """A copy of a table. Where the table names something, the name alone may stand for it."""
    with _at(*key):
        if len(key) > 2 * limits.NESTING + 2:
            raise LimitError(f"Groups are nested more than {limits.NESTING} levels deep.")
        if named_by and isinstance(entry, str):
            return {named_by: entry}
        if not isinstance(entry, dict):
            raise InputError(
                f"Expected a table{' or a name' * bool(named_by)}, not {shown(entry)}."
            )
    return dict(entry)


def _only(table: dict[str, Any], key: Key, known: list[str]) -> None:
    for name in table:
        if name not in known:
            with _at(*key, name):
                raise unknown("key", name, known)


def _plugin(kind: str, table: dict[str, Any], key: Key, named_by: str, others: list[str]) -> Any:
    name = table.pop(named_by)
    with _at(*key, named_by):
        if not isinstance(name, str):
            raise InputError(f"Expected a name, not {shown(name)}.")
        known = registry.parameters(kind, name)
    # `args` is for an argument whose name this format has taken, such as `weight`.
    apart = _table(table.pop("args", {}), (*key, "args"))
    if known is not None:
        _only(table, key, known + others)
    with _at(*key):
        return registry.create(kind, name, **(table | apart))


def _local(table: dict[str, Any], key: Key, folder: Path) -> Any:
    if "measure" not in table:
        for name in table:
            with _at(*key, name):
                if "Did you mean" in str(error := unknown("key", name, ["measure", "attributes"])):
                    raise error
        with _at(*key):
            raise InputError('The key measure is missing, as in measure = "linear".')
    if table["measure"] == "taxonomy" and "tree" not in table:
        _only(table, key, ["measure", "file", "tree", "method", "weight"])
        with _at(*key, "method"):
            check_choice("method", table.get("method", "path"), ("wu-palmer", "path"))
        with _at(*key, "file"):
            if not isinstance(table.get("file"), str):
                raise InputError("A taxonomy needs the path of its file, or a tree.")
            return Taxonomy.read(folder / table["file"], method=table.get("method", "wu-palmer"))
    for side in ("left", "right") if table["measure"] == "sides" else ():
        if isinstance(table.get(side), dict | str):
            inner = (*key, side)
            table[side] = _local(_table(table[side], inner, "measure"), inner, folder)
    return _plugin("local", table, key, "measure", ["weight"] * (key[-2] == "attributes"))


def _composite(table: dict[str, Any], key: Key, folder: Path, others: list[str]) -> Composite:
    _only(table, key, ["attributes", "aggregate", "missing", "learn", *others])
    aggregate = table.get("aggregate", "mean")
    with _at(*key, "aggregate"):
        check_choice("aggregate", aggregate, AGGREGATES)
    with _at(*key, "missing"):
        missing = checked_missing(table.get("missing", "skip"))
    with _at(*key, "learn"):
        if not isinstance(learn := table.get("learn", False), bool):
            raise InputError(f"Expected true or false, not {shown(learn)}.")
    measures, weights = {}, {}
    for name, given in _table(table.get("attributes", {}), (*key, "attributes")).items():
        inner = (*key, "attributes", name)
        entry = _table(given, inner, "measure")
        if "weight" in entry:
            with _at(*inner, "weight"):
                weight = entry.pop("weight")
                if isinstance(weight, bool) or (isinstance(weight, int) and abs(weight) >= 2**63):
                    raise InputError(f"{shown(weight)} is not a number that TOML can hold.")
                weights[name] = check_number("A weight", weight, least=0, most=1e100)
        if "attributes" in entry and "measure" not in entry:
            measures[name] = _composite(entry, inner, folder, ["weight"])
        else:
            measures[name] = _local(entry, inner, folder)
    with _at(*key, "attributes"):
        if not measures:
            raise InputError("Name at least one attribute, or give a whole `similarity`.")
        return Composite(measures, weights, aggregate, missing=missing, learn=learn)


def _whole(table: dict[str, Any], key: Key, folder: Path, other: str) -> Similarity:
    if table.get("similarity", "composite") == "composite":
        return _composite(table, key, folder, ["similarity", other])
    plugin = _plugin("similarity", table, key, "similarity", [other])
    with _at(*key):
        return as_similarity(plugin)


def _model(table: dict[str, Any], folder: Path) -> Similarity:
    if "first" not in table:
        return _whole(table, (), folder, "first")
    first = _table(table.pop("first"), ("first",), "similarity")
    measure = _whole(table, (), folder, "first")
    options = {"size": first.pop("size")} if "size" in first else {}
    if first:
        options["first"] = _whole(first, ("first",), folder, "size")
    with _at("first", "size"):
        return Staged(measure, **options)


def read_toml(path: str | os.PathLike[str]) -> Similarity:
    """The similarity that a TOML file describes.

    Args:
        path: the file.

    Returns:
        A measure that is not yet fitted.

    Raises:
        InputError: naming the file and the key that is wrong.
    """
    table = read_model(Path(path))
    try:
        return _model(table, Path(path).parent)
    except InputError as error:
        raise type(error)(f"{path}, {error}") from error.__cause__


_HEADER = """\
# A similarity model. Edit it, then: cbr fit DATA --outcome COL --similarity THIS.toml -o MODEL
# An attribute that is not listed is not compared. `cbr plugins` lists the measures.

aggregate = "mean"  # or "euclidean", "geometric", "min", "max"
missing = "skip"  # or the score of a gap, from 0 to 1
learn = false  # true learns from the outcomes each weight that is not given
"""

_MEASURES = {
    "number": ("linear", 'or "polynomial", "exponential", "sigmoid", "step", "cyclic", "sides"'),
    "date": ("date", "or any measure of numbers, in days"),
    "duration": ("linear", "or any measure of numbers, in days"),
    "time": ("cyclic", "or any measure of numbers, in days"),
    "ordinal": ("ordinal", 'or "table"'),
    "boolean": ("equality", 'or "table"'),
    "category": ("equality", 'or "table", "taxonomy", "string", "ordinal"'),
    "text": ("text", 'or "bm25", "tfidf", "string", "equality"'),
    "object": ("equality", 'or "jaccard", "tversky", "cosine", "distance", or a plugin'),
}


def to_toml(cases: CaseBase) -> str:
    """A commented model with a measure for the kind of each attribute, to edit and read back.

    Args:
        cases: a case base, or any table.

    Returns:
        The text of the file.
    """
    if not isinstance(cases, CaseBase):
        cases = CaseBase.from_table(cases)
    lines, table = [_HEADER], cases.situations
    for column, attribute in enumerate(table.attributes):
        measure, others = _MEASURES[attribute.kind]
        if attribute.kind == "object":
            measure = (suited_measure(table, column) or measure).replace("distance", "cosine")
        lines += [f"[attributes.{_quoted(attribute.name)}]", f'measure = "{measure}"  # {others}']
        lines += ["period = 1"] * (attribute.kind == "time") + ["weight = 1"]
        if attribute.kind in ("number", "date"):
            known = table.data[column][~np.isnan(table.data[column])]
            option = "span" if attribute.kind == "number" else "days"
            span = np.ptp(known) if len(known) else 0
            if span:
                lines.append(f"# {option} = {span:.12g}  # where it reaches 0; now the range")
            lines.append('# prefer = "less"  # or "more": cases on that side of the query score 1')
        lines.append("")
    return "\n".join(lines)
