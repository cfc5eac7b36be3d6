"""Times of day and durations, which are written alike."""

import datetime as dt
import re
import statistics
from collections.abc import Collection

from cbr.cases.values import HALF_DAY, duration_days
from cbr.errors import InputError

_CLOCK = re.compile(r"(-?[0-9]{1,5}):([0-5][0-9])(:[0-5][0-9])?([.,][0-9]{1,9})?")
# Not 5m, 3D or 1990s, which may be metres, a picture or a decade.
_CLEAR_UNIT = re.compile(r"[0-9] ?(h|(?i:day|hour|hr|min|ms|sec|week))|[0-9] s|[dm] ?[0-9]|^-?P.*T")
_DURATION_NAME = re.compile(
    r"duration|dauer|elapsed|length|run.?time|(\b|_)(lap|pace|spent|took|wait)", re.IGNORECASE
)
_HOURS_NAME = re.compile(r"hour|hrs|hh?:mm|\bh\b", re.IGNORECASE)
# Little happens mostly before dawn, but a few values may well.
_DAWN, _FEW = 6, 5


def has_two_parts(text: str) -> bool:
    """Whether it is like 3:45, which may count hours or minutes."""
    return bool((found := _CLOCK.fullmatch(text)) and not found[3] and not found[4])


def read_duration(text: str, name: str = "") -> dt.timedelta | str:
    """The duration, or else the text. 3:45 counts minutes, unless the column's `name` says hours.

    >>> [str(x) for x in (read_duration("3:45"), read_duration("37:30", "Hours worked"))]
    ['0:03:45', '1 day, 13:30:00']
    """
    spelt = text
    if found := _CLOCK.fullmatch(text):
        first, second, third, fraction = found.groups("")
        fraction = fraction.replace(",", ".")
        if third or (_HOURS_NAME.search(name) and not fraction):
            spelt = f"{first}:{second}{third or ':00'}{fraction}"
        else:
            spelt = f"{first} min {second}{fraction} s"
    try:
        return dt.timedelta(days=duration_days(spelt))
    except InputError:
        return text


def is_clock(text: str) -> bool:
    """Whether it may be a time of day or a duration."""
    return bool(_CLOCK.fullmatch(text) or HALF_DAY.fullmatch(text)) or read_duration(text) != text


def is_clear(text: str) -> bool:
    """Whether it can be nothing but one of them."""
    return is_clock(text) and bool(
        ":" in text or HALF_DAY.fullmatch(text) or _CLEAR_UNIT.search(text)
    )


def clock_kind(texts: Collection[str], name: str) -> tuple[str, bool]:
    """For texts that are clocks: "time" or "duration", and whether that leaves no doubt."""
    if any(map(HALF_DAY.fullmatch, texts)):
        return "time", True
    clocks = [found for text in texts if (found := _CLOCK.fullmatch(text))]
    hours = [int(found[1]) for found in clocks]
    beyond = any(x[1][0] == "-" or int(x[1]) > 23 or (x[4] and not x[3]) for x in clocks)
    if len(clocks) < len(texts) or beyond or _DURATION_NAME.search(name):
        return "duration", True
    unpadded = any(len(found[1]) == 1 for found in clocks)
    if statistics.median(hours) < _DAWN and (unpadded or len(texts) > _FEW):
        return "duration", False
    return "time", True
