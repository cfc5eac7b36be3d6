"""Text that a spreadsheet would run as a formula, made safe and back."""

import re
from typing import Any

# Apostrophes may lead, so that text which looks escaped is escaped again and comes back whole.
_RISKY = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")


class Verbatim(str):
    """Text that its file marks as text: never a number, a date or a gap, and never trimmed."""

    __slots__ = ()


def is_risky(text: str) -> bool:
    return _RISKY.match(text) is not None


def shielded(cell: Any) -> Any:
    """For a format that needs no escape, since it has a type for text."""
    return Verbatim(cell) if type(cell) is str and is_risky(cell) else cell


def escaped(text: str) -> str:
    """
    >>> escaped("=1+1"), escaped("'=1+1"), escaped("'tis")
    ("'=1+1", "''=1+1", "'tis")
    """
    return "'" + text if is_risky(text) else text


def unescaped(text: str) -> str:
    """The inverse of `escaped`."""
    return Verbatim(text[1:]) if text[:1] == "'" and is_risky(text[1:]) else text
