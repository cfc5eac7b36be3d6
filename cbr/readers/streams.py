"""A path or standard input as bytes, and bytes as lines of text."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from cbr import limits
from cbr.errors import LimitError
from cbr.outputs import PathLike
from cbr.readers.options import option
from cbr.readers.source import Source

# Fixed-width exports fill a cell up with zero bytes. Any other zero byte is damage.
_PADDING = re.compile(r'(?<=[^\0])\0{1,255}(?=[,;|"\t\r\n])')
_WAY_OUT = f"save it as UTF-8, or give a table {option('encoding')}"


@contextmanager
def opened(path: PathLike, source: Source, head: int = 2**24) -> Iterator[io.BufferedReader]:
    """The bytes, unpacked. Even on a pipe, `peek` gives the first `head` of them."""
    try:
        with ExitStack() as stack:
            if "\0" in str(path):
                raise OSError("a path holds no zero byte")
            if os.fspath(path) != "-":
                raw: Any = stack.enter_context(open(path, "rb"))
            elif sys.stdin is None:
                raise OSError("it is closed")
            else:
                raw = getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())
            stream = io.BufferedReader(raw, head)
            stack.callback(stream.detach)
            if stream.peek().startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), head)
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise source.error(f"cannot read it: {cause}") from error


def encoding_of(head: bytes, source: Source) -> str:
    if "encoding" in source.options:
        return source.options["encoding"]
    import chardet

    found = chardet.detect(
        head,
        max_bytes=len(head) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
        compat_names=False,
    )
    if not found["encoding"]:
        raise source.error(f"this is not text or a known format: {_WAY_OUT}")
    # ASCII is a part of UTF-8, and only the head has been seen.
    encoding = found["encoding"].replace("ascii", "utf-8")
    if not encoding.startswith("utf"):
        source.note("encoding", f"the text is read as {encoding}. If that is wrong, {_WAY_OUT}")
    return encoding


def text_lines(stream: Any, encoding: str, source: Source, *, cut: bool = False) -> Iterator[str]:
    """Each line with its end: LF, CRLF or CR. With `cut`, a line past the limit comes in pieces."""
    # Bad bytes become lone surrogates, so that the error can name their line.
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    most, number = limits.LINE_CHARACTERS, 0
    try:
        for number, line in enumerate(iter(partial(text.readline, most + 1), ""), 1):
            if len(line) > most and not cut:
                said = f"the line is past the limit of {most:,} characters"
                raise source.error(said, number, kind=LimitError)
            if not line.isascii():
                line.encode()
                line = line.removeprefix("\ufeff")
            if "\0" in line and "\0" in (line := _PADDING.sub("", line)):
                said = f"a zero byte: the file is damaged, or needs {option('encoding')}"
                raise source.error(said, number)
            yield line
    except UnicodeError as error:
        said = f"the text is not {encoding}: {_WAY_OUT}"
        raise source.error(said, number * isinstance(error, UnicodeEncodeError)) from None
    finally:
        with suppress(ValueError):
            text.detach()


def read_text(path: PathLike) -> str:
    """A whole file that is no table, such as a plan or a TOML model, with LF line ends."""
    source = Source(os.fspath(path))
    with opened(os.path.abspath(path), source) as stream:
        lines = text_lines(stream, encoding_of(stream.peek(), source), source, cut=True)
        return re.sub(r"\r\n?", "\n", "".join(lines))
