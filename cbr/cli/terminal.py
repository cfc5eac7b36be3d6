"""Lines that are safe on a terminal. It loads no numerical library."""

import os
import sys
from contextlib import suppress
from typing import TextIO


def safe(text: str) -> str:
    r"""On one line, with every control character spelt out.

    >>> print(safe("\x1b[31mred\n[b]é"))
    \x1b[31mred\n[b]é
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def note(line: str) -> None:
    """A line on standard error."""
    with suppress(OSError):
        if sys.stderr is not None:
            print(safe(line), file=sys.stderr, flush=True)
