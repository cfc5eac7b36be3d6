"""Which format a file has, and its blocks."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cbr.errors import InputError, shown
from cbr.outputs import PathLike
from cbr.readers import streams
from cbr.readers.formats import arff, delimited, parquet, records, sheets
from cbr.readers.options import ReadOptions, checked
from cbr.readers.source import Block, Source, folded
from cbr.writing import EXTENSIONS

_SIGNATURES = {b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel", b"PAR1\x15": "parquet"}
_BINARY = {"excel": sheets.read_workbook, "parquet": parquet.read_parquet}
_TEXT = {"arff": arff.read_arff, "json": records.read_document, "jsonl": records.read_lines}
_REFUSED = {
    rb"SQLite format 3": "a model or another database",
    rb"%PDF-": "a PDF file",
    rb"(?i)(\xef\xbb\xbf)?\s*+<(\?xml|!doctype|html)": "a web page or XML",
}
_ARFF = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_JSON = re.compile(r"""\s*+(?:\{\s*+["}]|\[\s*+[\[{\]]|\["[^"]*+"\s*+[,\]])""")
# A first line that is closed, and is followed by more than the rest of a document.
_LINES = re.compile(r"\s*+[\[{][^\r\n]*[\]}][ \t]*+[\r\n]\s*+[^,\]}]")


def source_of(
    path: PathLike,
    options: ReadOptions,
    wanted: Iterable[str] = (),
    orders: Sequence[Sequence[str]] = (),
) -> Source:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{shown(path)} is no path. For a table, use CaseBase.from_table.")
    name = "Standard input" if os.fspath(path) == "-" else os.fspath(path)
    return Source(name, checked(options), frozenset(map(folded, wanted)), orders)


def _text_format(head: str, by_name: str | None) -> str | None:
    if _ARFF.match(head):
        return "arff"
    if _JSON.match(head) or by_name in ("json", "jsonl"):
        whole = by_name != "jsonl" or head.lstrip().startswith("[")
        return "json" if whole and not _LINES.match(head) else "jsonl"
    return by_name


def _format(path: PathLike, head: bytes, source: Source) -> str | None:
    """By the first bytes or the extension. Text may yet prove to be of another format."""
    if not head:
        raise source.error("it is empty")
    for start, what in _REFUSED.items():
        if re.match(start, head):
            raise source.error(f"this is {what}, not a table")
    suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
    by_name = "arff" if suffix == ".arff" else EXTENSIONS.get(suffix)
    return next((x for start, x in _SIGNATURES.items() if head.startswith(start)), by_name)


def blocks_of(path: PathLike, source: Source, *, streaming: bool = False) -> Iterator[Block]:
    """At least one block, in the file's order."""
    with streams.opened(path, source, 2**18 if streaming else 2**24) as stream:
        format = source.options.get("format") or _format(path, stream.peek(), source)
        if format in _BINARY:
            source.unit = "row"
            # These are not read from front to back.
            on_disk = isinstance(stream.raw, io.BufferedReader) and stream.seekable()
            whole: Any = stream.raw if on_disk else io.BytesIO(stream.read())
            whole.seek(0)
            yield from _BINARY[format](whole, source)
            return
        encoding = streams.encoding_of(stream.peek(), source)
        if not source.options.get("format"):
            head = stream.peek()[: 2**16].decode(encoding, "ignore").lstrip("\ufeff")
            format = _text_format(head, format)
        lines = streams.text_lines(stream, encoding, source, cut=format == "json")
        separated = partial(delimited.read_delimited, usual="\t" if format == "tsv" else ",")
        yield from _TEXT.get(format or "", separated)(lines, source)
