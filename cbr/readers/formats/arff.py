"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cbr.errors import shown
from cbr.readers.source import TEXT, Block, Source, block_rows, folded, objects

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL = re.compile(rf"""[ \t]*+({_QUOTED}|(?!['"])[^,\t%]*+) *+(,|\t[ \t]*+,?|%.*|$)""")
_SPARSE = re.compile(
    rf"""\s*+([0-9]{{1,9}})\s++({_QUOTED}|[^,'"}}][^,}}]*+)\s*+(?:,|(\}})\s*+(?:%.*)?$)"""
)
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.*)", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_GAPS = ("?", "<null>")
# The letters of Java's date formats, each with that of strptime.
_LETTERS = "yY Mm dd HH hI mM sS Sf ap Ea Zz Xz"
_JAVA = {"yy": "%y", "MMM": "%b", "MMMM": "%B"} | {x[0]: f"%{x[1]}" for x in _LETTERS.split()}


class _Declared(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    format: str = ""


def _bare(token: str) -> str:
    token = token.strip()
    if token[:1] not in ("'", '"'):
        return "" if token in _GAPS else token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _cells(text: str, source: Source, line: int) -> list[str]:
    cells, position = [], 0
    while found := _CELL.match(text, position):
        cells.append(_bare(found[1]))
        if found[2][:1] in ("", "%"):
            return cells
        position = found.end()
    raise source.error(f"a quote is not closed, or is misplaced, in {shown(text[position:])}", line)


def _sparse_cells(text: str, declared: list[_Declared], source: Source, line: int) -> list[str]:
    # What a sparse row leaves out is zero, which for a nominal attribute is its first level.
    cells = [each.levels[0] if each.levels else "0" * (each.kind == "number") for each in declared]
    position = 1
    if text[1:].strip() == "}":
        return cells
    while (found := _SPARSE.match(text, position)) and int(found[1]) < len(cells):
        cells[int(found[1])] = _bare(found[2])
        if found[3]:
            return cells
        position = found.end()
    raise source.error(f"{shown(text[position:])} is not an attribute's index and a value", line)


def _attribute(text: str, source: Source, line: int) -> _Declared:
    found = _ATTRIBUTE.fullmatch(text)
    if not found:
        raise source.error("an attribute needs a name and a type", line)
    name, type = _bare(found[1]) or found[1], found[2]
    if type.startswith("{") and "}" in type:
        return _Declared(name, "category", tuple(_cells(type[1 : type.rindex("}")], source, line)))
    if type.lower().startswith(("numeric", "real", "integer", "string")):
        return _Declared(name, "string" if type[0] in "sS" else "number")
    if not type.lower().startswith("date"):
        raise source.error(f"cannot read attributes of the type {shown(type)}", line, name)
    parts = re.findall(r"'([^']*)'|((.)\3*)", _bare(type[4:]))
    format = "".join(text or _JAVA.get(run) or _JAVA.get(x, run) for text, run, x in parts)
    return _Declared(name, "date", format=format)


def _moment(cell: str, format: str) -> Any:
    """A cell that does not follow its format is read as any other date."""
    with suppress(ValueError, re.error):
        return dt.datetime.strptime(cell, format)
    return cell


def _header(lines: Iterator[tuple[int, str]], source: Source) -> list[_Declared]:
    declared = []
    for line, text in lines:
        keyword = text.split()[0].lower()
        if keyword == "@attribute":
            declared.append(_attribute(text, source, line))
            source.check_width(len(declared), line)
        elif keyword == "@data" and declared:
            return declared
        elif keyword not in ("@relation", "@inputs", "@input", "@outputs", "@output"):
            raise source.error(f"expected an @attribute, and found {shown(text)}", line)
    raise source.error("it has no @data line")


def _row(text: str, declared: list[_Declared], source: Source, line: int) -> list[str]:
    if text[0] == "{":
        return _sparse_cells(text, declared, source, line)
    cells = _cells(text, source, line)
    if len(cells) == 1 < len(declared) and not set(text) & {"'", '"'}:
        cells = [_bare(token) for token in cells[0].split()]
    if len(cells) < len(declared) or cells[len(declared) :] not in ([], [""]):
        raise source.error(f"{len(cells)} values, for {len(declared)} attributes", line)
    return cells


def read_arff(lines: Iterable[str], source: Source) -> Iterator[Block]:
    stripped = enumerate(map(str.strip, lines), 1)
    numbered = ((line, text) for line, text in stripped if text and text[0] != "%")
    declared = _header(numbered, source)
    names = dict(zip(source.named([each.name for each in declared]), declared, strict=True))
    source.typed = True
    source.kinds = {name: each.kind for name, each in names.items() if each.kind != "string"}
    size = full = block_rows(len(names))
    while size == full:
        rows = {line: _row(text, declared, source, line) for line, text in islice(numbered, full)}
        columns, places, size = {}, np.fromiter(rows, int), len(rows)
        for j, (name, each) in enumerate(names.items()):
            cells, levels = [row[j] for row in rows.values()], set(map(folded, each.levels))
            for cell in dict.fromkeys(cells) if levels else ():
                if cell and folded(cell) not in levels:
                    said = f"{shown(cell)} is not among the declared values, and is kept"
                    source.note("undeclared", said, places[cells.index(cell)], name)
                    break
            columns[name] = np.array(cells, dtype=TEXT)
            if each.format and not source.options.get("dates"):
                columns[name] = objects([_moment(cell, each.format) for cell in cells])
        yield Block(columns, places)
