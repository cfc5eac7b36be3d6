"""Numbers and values as text for people. The workbench's words.js follows the same rules."""

import math
from collections.abc import Iterable
from typing import Any

from cbr.cases.strict_json import as_text
from cbr.cases.values import plain


class Figure(str):
    """A number that is already text. In a table it lines up on the right."""

    __slots__ = ()


def rounded(number: float, digits: int = 4, *, signed: bool = False) -> Figure:
    """A number that was worked out: that many digits, or all those before the point.

    >>> rounded(12345.678), rounded(0.123456), rounded(3.0), rounded(999.7, 3, signed=True)
    ('12346', '0.1235', '3', '+1000')
    """
    # From 1e15 on, the last digits before the point are the float's own noise.
    whole = 10**digits - 0.5 <= abs(number) < 1e15
    return Figure(format(number + 0.0, "+" * signed + (".0f" if whole else f".{digits}g")))


def percent(share: float, places: int = 1) -> Figure:
    """In whole percent, rounding never turns a doubt into a certainty.

    >>> percent(0.123), percent(0.999, 0), percent(0.001, 0), percent(1, 0)
    ('12.3%', '>99%', '<1%', '100%')
    """
    text = f"{share:.{places}%}"
    return Figure({"100%": ">99%", "0%": "<1%"}.get(text, text) if 0 < share < 1 else text)


def metric_text(value: float, *, share: bool) -> Figure:
    """A score or an error.

    >>> metric_text(43512.3, share=False), metric_text(math.inf, share=False)
    ('43,512', 'unbounded')
    """
    if not math.isfinite(value):
        return Figure("n/a" if math.isnan(value) else "unbounded")
    if share:
        return percent(value)
    return Figure(f"{value:,.0f}") if 1000 <= abs(value) < 1e15 else rounded(value, 3)


def similarity_text(similarity: float, places: int = 3) -> Figure:
    return Figure(f"{similarity:.{places}f}")


def duration(seconds: float) -> Figure:
    return Figure(f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def value_text(value: Any) -> str:
    """A value that a case holds. A gap is empty, and a number is a `Figure`."""
    if isinstance(value, Figure):
        return value
    value = plain(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Figure(f"{value:.10g}" if isinstance(value, float) else value)
    return "" if value is None else as_text(value)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def listed(items: Iterable[str], joint: str = " and ") -> str:
    """One item or more, as "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)}{joint}{last}" if first else last
