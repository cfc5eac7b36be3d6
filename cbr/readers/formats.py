"""Which format a file has, and its blocks."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cbr.errors import InputError, shown
from cbr.readers import arff, delimited, excel, old_excel, parquet, records, streams
from cbr.readers.options import ReadOptions, checked
from cbr.readers.outputs import PathLike
from cbr.readers.source import Block, Source, folded
from cbr.readers.writing import EXTENSIONS

_BINARY = {b"PK\x03\x04": "excel", old_excel.SIGNATURE: "excel", b"PAR1\x15": "parquet"}
_REFUSED = {
    b"SQLite format 3": "a model or another database, not a table",
    b"%PDF-": "a PDF file, not a table",
}
_ARFF = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_JSON = re.compile(r"""\s*+(?:\{\s*+["}]|\[\s*+[\[{\]]|\["[^"]*+"\s*+[,\]])""")
_MARKUP = re.compile(r"\s*+<(?:\?xml|!doctype|html)", re.IGNORECASE)


def source_of(
    path: PathLike,
    options: ReadOptions,
    wanted: Iterable[str] = (),
    orders: Sequence[Sequence[str]] = (),
) -> Source:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(
            f"Expected the path of a file, not {shown(path)}. For a table in memory, "
            "use cbr.CaseBase.from_table."
        )
    name = "Standard input" if os.fspath(path) == "-" else os.fspath(path)
    return Source(name, checked(options), frozenset(map(folded, wanted)), orders)


def _is_json_lines(head: str) -> bool:
    first, *rest = re.split(r"[\r\n]", head.strip(), maxsplit=1)
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return bool(rest)


def _text_format(head: str, by_name: str | None, source: Source) -> str:
    if _ARFF.match(head) or by_name == "arff":
        return "arff"
    if _JSON.match(head) or by_name in ("json", "jsonl"):
        whole = by_name != "jsonl" or head.lstrip().startswith("[")
        return "json" if whole and not _is_json_lines(head) else "jsonl"
    if _MARKUP.match(head):
        raise source.error("this is a web page or XML, not a table")
    return by_name or "csv"


def _format(path: PathLike, data: streams.Input, source: Source) -> str | None:
    """By the option, the first bytes or the extension. Text may yet prove to be another kind."""
    if source.options.format:
        return source.options.format
    if not data.head:
        raise source.error("it is empty")
    for start, what in _REFUSED.items():
        if data.head.startswith(start):
            raise source.error(f"this is {what}")
    for start, format in _BINARY.items():
        if data.head.startswith(start):
            return format
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    return "arff" if suffix == ".arff" else EXTENSIONS.get(suffix)


def blocks_of(path: PathLike, source: Source, *, streaming: bool = False) -> Iterator[Block]:
    """At least one block, in the file's order."""
    with streams.opened(path, source, streaming=streaming) as data:
        format = _format(path, data, source)
        if format == "parquet":
            yield from parquet.read_parquet(data.whole(), source)
            return
        if format == "excel":
            is_old = data.head.startswith(old_excel.SIGNATURE)
            read = old_excel.read_old_excel if is_old else excel.read_excel
            yield from read(data.whole(), source)
            return
        encoding = streams.encoding_of(data, source)
        if not source.options.format:
            head = data.head.decode(encoding, "ignore").lstrip("\ufeff")
            format = _text_format(head, format, source)
        lines = streams.text_lines(data, encoding, source, cut=format == "json")
        if format == "arff":
            yield from arff.read_arff(lines, source)
        elif format == "json":
            yield from records.read_document(lines, source)
        elif format == "jsonl":
            yield from records.read_lines(lines, source)
        else:
            yield from delimited.read_delimited(lines, source, "\t" if format == "tsv" else ",")
