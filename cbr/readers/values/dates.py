"""Dates as people write them. A library that guesses the order of day and month will not do."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache

ORDERS = ("dmy", "mdy", "ymd")

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {x: i for i, name in enumerate(_NAMES.split(), 1) for x in (name, name[:3])} | {"sept": 9}
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}([-/.]|[.,]? ){_PART}(\2|[.,]? ){_PART}"
    r"(?:(?:t|,? )([0-9]{1,2})((?::[0-9]{2}){1,2})((?<=:..:..)[.,][0-9]{1,9})?"
    r" ?([ap]m)? ?(?:z|utc|gmt|([+-][0-9]{2}(?::?[0-9]{2})?))?)?"
)
_YEAR, _MONTH = "(?P<year>(?:1[6-9]|2[01])[0-9]{2})", "(?P<month>[0-9]{1,2}|[a-z]{3,9}|q[1-4])"
# The last is how a spreadsheet saves a month: Mar-21.
_MONTH_PATTERNS = (
    re.compile(f"{_YEAR}(?:[-/ ]|(?=q)){_MONTH}"),
    re.compile(f"{_MONTH}(?:[-/]|[.,]? ){_YEAR}"),
    re.compile("(?P<month>[a-z]{3})-(?P<year>[0-9]{2})"),
)
_LONGEST = 60


def _moment(order: str, parts: tuple[str, ...], clock: tuple[str, ...]) -> dt.datetime:
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    hour, minutes, fraction, half, zone = clock
    if len(year) == 2:
        year = f"{19 if year >= '50' else 20}{year}"
    if half and int(hour) <= 12:
        hour, half = str(int(hour) % 12 + 12 * (half == "pm")), ""
    text = f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2} {hour:0>2}{minutes}{fraction}{half}"
    moment = dt.datetime.fromisoformat(text + zone)
    return moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta())


def read_month(text: str) -> dt.datetime | None:
    """The first day of a month or a quarter.

    >>> [str(read_month(x))[:10] for x in ("2021-03", "Mar 2021", "2021Q2", "2021-13")]
    ['2021-03-01', '2021-03-01', '2021-04-01', 'None']
    """
    for pattern in _MONTH_PATTERNS:
        if (found := pattern.fullmatch(text.lower())) and not text.replace(" ", "").isdecimal():
            month = found["month"]
            month = str(3 * int(month[1]) - 2) if re.fullmatch("q[1-4]", month) else month
            with suppress(ValueError):
                return _moment("dmy", ("1", month, found["year"]), ("",) * 5)
    return None


def is_season(text: str) -> bool:
    """Whether it is like 2010-11, which among its like is two years and no November."""
    found = re.fullmatch("([0-9]{4})[-/]([0-9]{2})", text)
    return bool(found and (int(found[1]) + 1) % 100 == int(found[2]))


@lru_cache(2**14)
def read_date(text: str, order: str | None = None) -> dict[str, dt.datetime]:
    """The moment, in UTC, under each order with which the text is a date.

    A year of two digits is from 1950 to 2049, as in spreadsheets. It comes first only between
    dashes, or if `order` says so.

    >>> {order: str(day.date()) for order, day in read_date("01/02/2024").items()}
    {'dmy': '2024-02-01', 'mdy': '2024-01-02'}
    """
    found = _DATE.fullmatch(" ".join(text.lower().split())) if len(text) <= _LONGEST else None
    if not found:
        return dict.fromkeys(ORDERS, month) if (month := read_month(text)) else {}
    parts, joint = (found[1], found[3], found[5]), found[2]
    named = not all(map(str.isdecimal, parts))
    # Three numbers between spaces, and versions such as 1.2.10, are no dates.
    version = joint[0] == "." and max(map(len, parts)) < 4 and min(map(len, parts)) < 2
    if not named and (joint != found[4] or joint[0] in " ," or (version and not order)):
        return {}
    readings = {}
    for each in ORDERS:
        if each != "ymd" or len(parts[0]) == 4 or order == "ymd" or (joint == "-" and not named):
            with suppress(ValueError, OverflowError):
                readings[each] = _moment(each, parts, found.groups("")[5:])
    if len(readings) == 1 and (named or len(parts[0]) == 4):
        return dict.fromkeys(ORDERS, *readings.values())
    return readings
