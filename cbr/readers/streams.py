"""A path or standard input as bytes, and bytes as lines of text."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import IO, Any

from cbr import limits
from cbr.errors import LimitError
from cbr.readers.options import option
from cbr.readers.outputs import PathLike
from cbr.readers.source import Source

_HEAD = 2**16
# Fixed-width exports fill a cell up with zero bytes. Any other zero byte is damage.
_PADDING = re.compile(r'(?<=[^\0])\0{1,255}(?=[,;|"\t\r\n])')
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


class _Resumed(io.RawIOBase):
    """A pipe, with the bytes already taken from it put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Input:
    """Bytes, whose `head` can be looked at without using it up."""

    def __init__(self, stream: Any, *, seekable: bool) -> None:
        self.head: bytes = stream.read(_HEAD)
        self.seekable = seekable
        if seekable:
            stream.seek(0)
        self.stream = stream if seekable else io.BufferedReader(_Resumed(self.head, stream))

    def whole(self) -> IO[bytes]:
        """For a format that is not read from front to back."""
        return self.stream if self.seekable else io.BytesIO(self.stream.read())


@contextmanager
def opened(path: PathLike, source: Source, *, streaming: bool) -> Iterator[Input]:
    try:
        with ExitStack() as stack:
            if os.fspath(path) != "-":
                stream: Any = stack.enter_context(open(path, "rb"))
                seekable = stream.seekable()
            elif sys.stdin is None:
                raise source.error("it is closed")
            else:
                stream = getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())
                seekable = False
            if not (seekable or streaming):
                stream, seekable = io.BytesIO(stream.read()), True
            data = Input(stream, seekable=seekable)
            if data.head.startswith(b"\x1f\x8b"):
                data = Input(gzip.GzipFile(fileobj=data.stream), seekable=seekable)
            yield data
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise source.error(f"cannot read it: {cause}") from error


def _not_utf8(data: Input) -> bytes:
    """The lines with other than ASCII, from the first stretch that is not UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    chunks = iter(partial(data.stream.read, 2**20), b"") if data.seekable else [data.head]
    try:
        for chunk in chunks:
            decoder.decode(chunk)
    except UnicodeDecodeError:
        return b"\n".join(line for line in chunk.splitlines() if not line.isascii()) or chunk
    finally:
        if data.seekable:
            data.stream.seek(0)
    return b""


def _is_western(sample: bytes) -> bool:
    """Whether Windows-1252 gives mostly ASCII words. Detectors often miss it in a short file."""
    text = sample.decode("cp1252", "replace")
    letters = [letter for letter in text if letter.isalpha()]
    runs = sum(not (a.isascii() or b.isascii()) for a, b in pairwise(text))
    return "\ufffd" not in text and runs <= len(letters) / 25


def encoding_of(data: Input, source: Source) -> str:
    if source.options.encoding:
        return source.options.encoding
    for mark, encoding in _MARKS.items():
        if data.head.startswith(mark):
            return encoding
    even, odd = data.head[::2].count(0), data.head[1::2].count(0)
    if abs(even - odd) > len(data.head) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    sample = _not_utf8(data)[:_HEAD]
    if not sample:
        return "utf-8"
    if b"\0" in data.head:
        raise source.error(f"this is not a table in a known format. Try {option('format')}")
    encoding = "cp1252"
    if not _is_western(sample):
        import charset_normalizer

        best = charset_normalizer.from_bytes(sample).best()
        if best is None:
            raise source.error(f"the text is not UTF-8. Give {option('encoding')}")
        encoding = best.encoding
    text = f"the text is not UTF-8, and is read as {encoding}. If letters come out wrong, give "
    source.note("encoding", text + option("encoding"))
    return encoding


def text_lines(data: Input, encoding: str, source: Source, *, cut: bool = False) -> Iterator[str]:
    """Each line with its end: LF, CRLF or CR. With `cut`, a line past the limit comes in pieces."""
    # Bad bytes become lone surrogates, so that the error can name their line.
    stream = io.TextIOWrapper(data.stream, encoding, "surrogateescape", newline="")
    most, number = limits.LINE_CHARACTERS, 0
    try:
        for number, line in enumerate(iter(partial(stream.readline, most + 1), ""), 1):
            if len(line) > most and not cut:
                text = f"the line is past the limit of {most:,} characters"
                raise source.error(text, number, kind=LimitError)
            if not line.isascii():
                line.encode()
                line = line.removeprefix("\ufeff")
            if "\0" in line and "\0" in (line := _PADDING.sub("", line)):
                text = f"a zero byte: the file is damaged, or needs {option('encoding')}"
                raise source.error(text, number)
            yield line
    except UnicodeError as error:
        place = number if isinstance(error, UnicodeEncodeError) else None
        raise source.error(
            f"the text is not {encoding}. Give {option('encoding')}", place
        ) from None
    finally:
        if not stream.closed:
            stream.detach()
