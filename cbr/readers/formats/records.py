"""JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from cbr import limits, resources
from cbr.errors import InputError, LimitError, shown
from cbr.readers.layout import laid_out
from cbr.readers.options import option
from cbr.readers.source import SPACES, Block, Source, block_rows, folded, objects, shielded
from cbr.readers.values.numbers import is_signed
from cbr.writing import RISKY

# Python's objects take about this many bytes for each character of JSON.
_GROWTH = 8
_SHAPES = "a list of objects, a list of lists, or an object of columns"
_TOO_DEEP = f"a value is nested past the limit of {limits.NESTING} levels"


def unique_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(found := dict(pairs)) < len(pairs):
        twice, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"an object has the key {shown(twice)} twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys, strict=False)


def _parsed(text: str, source: Source, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
        return value
    except json.JSONDecodeError as error:
        said = f"this is not JSON: {error.msg}, at character {error.colno}"
        raise source.error(said, line or error.lineno) from None
    except InputError as error:
        raise source.error(str(error), line) from None
    except RecursionError:
        raise source.error(_TOO_DEEP, line, kind=LimitError) from None
    except UnicodeError:
        raise source.error("a string holds half of a character", line) from None
    except ValueError:
        raise source.error("a number has too many digits", line, kind=LimitError) from None


def _column(cells: list[Any]) -> np.ndarray:
    """Signed text is text, unless all of it is "-1.5" or "-", as converters from CSV write them."""
    signed = {cell for cell in cells if type(cell) is str and RISKY.match(cell)}
    converted = all(is_signed(text) and "+" not in text[:2] for text in signed)
    return objects(cells if converted else list(map(shielded, cells)))


def _checked(
    records: Iterable[tuple[int, Any]], shape: type, source: Source
) -> Iterator[tuple[int, Any]]:
    for line, record in records:
        if not isinstance(record, shape):
            raise source.error(f"{shown(record)} is not a row. A table is {_SHAPES}", line)
        level: list[Any] = [record]
        for _ in range(limits.NESTING + 1):
            inner = (x for each in level for x in (each.values() if type(each) is dict else each))
            if not (level := [x for x in inner if type(x) in (list, dict)]):
                break
        else:
            raise source.error(_TOO_DEEP, line, kind=LimitError)
        yield line, record


def _keyed(records: Iterable[tuple[int, Any]], source: Source) -> Iterator[Block]:
    """The columns are the keys that the records so far have had, despite case and spaces."""
    names: dict[str, str] = {}
    by_fold: dict[str, str] = {}
    rows: dict[int, dict[str, Any]] = {}

    def block() -> Block:
        keys = list(dict.fromkeys(names.values()))
        columns = (_column([record.get(key) for record in rows.values()]) for key in keys)
        return Block(dict(zip(source.named(keys), columns, strict=True)), np.fromiter(rows, int))

    for line, record in records:
        for key in [key for key in record if key not in names]:
            name = by_fold.setdefault(folded(key), key)
            names[key] = key if name in record else name
            source.check_width(len(names), line)
            if names[key] != key:
                source.note("key", f"read the key {shown(key)} as this one", line, name)
        if not record:
            source.note("empty", "passed over this empty object and any later one", line)
            continue
        rows[line] = {names[key]: value for key, value in record.items()}
        if len(rows[line]) < len(record):
            raise source.error("two keys differ only in case or spaces", line)
        if len(rows) >= block_rows(len(names)):
            yield block()
            rows.clear()
    yield block()


def _blocks(records: Iterator[tuple[int, Any]], source: Source) -> Iterator[Block]:
    first = next(records, None)
    if first is None:
        raise source.error("it has no rows")
    shape = list if isinstance(first[1], list) else dict
    rows = _checked(chain([first], records), shape, source)
    return laid_out(rows, source, text=False) if shape is list else _keyed(rows, source)


def read_lines(lines: Iterable[str], source: Source) -> Iterator[Block]:
    numbered = ((n, line.strip(SPACES)) for n, line in enumerate(lines, 1))
    return _blocks(((n, _parsed(line, source, n)) for n, line in numbered if line), source)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _zipped(names: list[Any], rows: Iterable[Any], source: Source) -> Iterator[dict[str, Any]]:
    names = source.named([str(name) for name in names])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) or len(row) != len(names):
            raise source.error(f"{shown(row)} is not a row of {len(names)} values", number)
        yield dict(zip(names, row, strict=True))


def _records(table: Any, source: Source) -> Iterable[Any]:
    """The rows, from each shape in which programs write a table."""
    if isinstance(table, list):
        return table
    if not isinstance(table, dict):
        raise source.error(f"{shown(table)} is not a table, which is {_SHAPES}")
    parts = list(table.values())
    if isinstance(table.get("columns"), list) and isinstance(table.get("data"), list):
        return _zipped(table["columns"], table["data"], source)
    has_names = not source.wanted.isdisjoint(map(folded, table))
    wrapped = [key for key, part in table.items() if _is_rows(part)]
    if all(isinstance(part, list) for part in parts) and (has_names or not wrapped):
        if len(set(map(len, parts))) > 1:
            lengths = {name: len(part) for name, part in table.items()}
            raise source.error(f"the columns differ in length: {shown(lengths)}")
        return _zipped(list(table), zip(*parts, strict=True), source)
    if wrapped and not has_names:
        chosen = source.options.get("sheet") if len(wrapped) > 1 else wrapped[0]
        if chosen not in wrapped:
            raise source.error(f"it holds the tables {shown(wrapped)}. Pick one: {option('sheet')}")
        if len(table) > 1:
            source.note("wrapped", f"read the rows under {shown(chosen)}, and no other key")
        return table[chosen]
    if not all(isinstance(part, dict) for part in parts):
        return [table]
    inner = dict.fromkeys(key for part in parts for key in part)
    if has_names or all(map(str.isdecimal, inner)):
        source.check_width(len(table))
        return ({name: part.get(key) for name, part in table.items()} for key in inner)
    if len(parts) == 1 and any(isinstance(x, dict) or _is_rows(x) for x in parts[0].values()):
        return _records(parts[0], source)
    if "id" in source.wanted and "id" not in inner:
        return ({"id": key, **part} for key, part in table.items())
    source.note("keys", "passed over the keys of the rows. To keep them, give id='id' (--id id)")
    return parts


def read_document(lines: Iterable[str], source: Source) -> Iterator[Block]:
    pieces, size = [], 0
    for piece in lines:
        size += len(piece)
        if _GROWTH * size <= resources.memory():
            pieces.append(piece)
    resources.check_memory(_GROWTH * size, f"Reading {source.name}", "Write JSON Lines or CSV")
    table = _parsed("".join(pieces), source, 0)
    source.unit = "record"
    return _blocks(enumerate(_records(table, source), 1), source)
