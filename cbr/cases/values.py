"""One value to its float in a table, and back."""

import contextlib
import datetime as dt
import decimal
import enum
import math
import numbers
import re
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from cbr import codec, limits
from cbr.cases.schema import Attribute
from cbr.cases.spellings import Spellings
from cbr.errors import InputError, LimitError, shown
from cbr.kernels import NOISE

EPOCH = dt.datetime(1970, 1, 1)
DAY = dt.timedelta(days=1)
_TRUTH = dict.fromkeys(("true", "yes", "y", "t", "1"), 1.0)
_TRUTH |= dict.fromkeys(("false", "no", "n", "f", "0"), 0.0)
# pandas passes over what it does not expect: it takes "1-2 days" for -12 days, "P1M" for a minute
# and a bare number for nanoseconds. So it is given only these shapes.
_AMOUNT = r"[0-9]++(?:\.[0-9]++)? *+[a-zµ]++,? *+"
_CLOCK = r"[0-9]++:[0-5][0-9]:[0-5][0-9](?:\.[0-9]++)?"
_ISO = r"P(?=T?[0-9])(?:[0-9]++[WD])*+(?:T(?:[0-9]++[HM])*+(?:[0-9]++(?:\.[0-9]++)?S)?)?"
_DURATION = re.compile(rf"[-+]?(?:(?:{_AMOUNT})++(?:\+?{_CLOCK})?|{_CLOCK}|{_ISO})", re.IGNORECASE)
HALF_DAY = re.compile(r"(0?[1-9]|1[0-2])((?::[0-5][0-9]){0,2}) ?([ap])\.?m\.?", re.IGNORECASE)
# What people write, as pandas spells it.
_UNITS = {"d": "D", "w": "W", "week": "W", "weeks": "W", "hrs": "h", "mins": "min", "secs": "s"}


def plain(value: Any) -> Any:
    """A built-in Python value for a NumPy or pandas scalar or an enum, and None for a gap."""
    if type(value) is str or type(value) is int:
        return value
    if type(value) is float:
        return value if value == value else None
    if isinstance(value, enum.Enum):
        return plain(codec.member_value(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, decimal.Decimal):
        return None if value.is_nan() else value
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    return value.to_pydatetime(warn=False) if hasattr(value, "to_pydatetime") else value


def is_blank(value: Any) -> bool:
    """Text with nothing in it is a gap, in a table as in a file."""
    return type(value) is str and not value.strip()


def spelling(value: Any) -> str | None:
    """The text that a scalar shares with its like in other types: 2, 2.0 and "2". Else None."""
    if isinstance(value, str):
        return value.lower() if value in ("True", "False", "TRUE", "FALSE") else str(value)
    if isinstance(value, bool):
        return str(value).lower()
    if (
        isinstance(value, int | float | decimal.Decimal)
        and -limits.MAGNITUDE < value < limits.MAGNITUDE
    ):
        return str(int(value) if value == int(value) else float(value))
    if isinstance(value, dt.date | uuid.UUID):
        return str(value).removesuffix(" 00:00:00")
    return None


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | decimal.Decimal)


def to_number(value: Any) -> float:
    if type(value) in (float, int) and -limits.MAGNITUDE <= value <= limits.MAGNITUDE:
        return float(value)
    try:
        usable = is_number(value) or "_" not in value
        number = float(value) if usable else math.nan
    except OverflowError:
        number = math.inf
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{shown(value)} is not a number")
    if math.isinf(number):
        raise InputError(f"{shown(value)} is infinite")
    if abs(number) > limits.MAGNITUDE:
        raise LimitError(f"{shown(value)} is past the limit of {limits.MAGNITUDE:g}")
    return number


def to_days(value: Any) -> float:
    if isinstance(value, str):
        try:
            value = dt.datetime.fromisoformat(value.strip())
        except ValueError:
            raise InputError(f"{shown(value)} is not a date such as 2024-01-31") from None
    if not isinstance(value, dt.date):
        raise InputError(f"{shown(value)} is not a date")
    if not isinstance(value, dt.datetime):
        return float((value - EPOCH.date()).days)
    return (value.replace(tzinfo=None) - EPOCH - (value.utcoffset() or dt.timedelta())) / DAY


def from_days(days: float) -> dt.datetime:
    whole = math.floor(days)
    # Beyond about 180 years from 1970, a float of days no longer resolves a microsecond.
    micros = round((days - whole) * 86_400e6, 0 if abs(days) < 65_000 else -3)
    try:
        return EPOCH + dt.timedelta(days=whole, microseconds=micros)
    except OverflowError:
        return dt.datetime.max if days > 0 else dt.datetime.min


def duration_days(value: Any) -> float:
    if isinstance(value, str):
        text = re.sub(r"(?<=[0-9]),(?=[0-9]{1,2} ?[a-z])", ".", value.strip())
        if _DURATION.fullmatch(text):
            import pandas as pd

            text = re.sub("[A-Z]?[a-z]+", lambda unit: _UNITS.get(unit[0].lower(), unit[0]), text)
            with contextlib.suppress(ValueError, OverflowError):
                value = pd.Timedelta(text)
    if not isinstance(value, dt.timedelta):
        raise InputError(f"{shown(value)} is not a duration such as 1:30:00 or 90 min")
    return (value.days * 86_400_000_000 + value.seconds * 1_000_000 + value.microseconds) / 86_400e6


def share_of_day(value: Any) -> float:
    if isinstance(value, str) and (found := HALF_DAY.fullmatch(value.strip())):
        value = f"{int(found[1]) % 12 + 12 * (found[3] in 'pP')}{found[2] or ':00'}"
    if isinstance(value, str) and ":" in value:
        hour, _, rest = value.strip().partition(":")
        with contextlib.suppress(ValueError):
            value = dt.time.fromisoformat(f"{hour:0>2}:{rest}")
    if not isinstance(value, dt.time) or value.tzinfo:
        raise InputError(f"{shown(value)} is not a time of day such as 08:30, without a time zone")
    return to_days(dt.datetime.combine(EPOCH, value))


def rounding_noise(floats: np.ndarray) -> bool:
    """Whether a column without gaps is constant, but for the rounding of floats."""
    if not len(floats):
        return True
    low, high = float(floats.min()), float(floats.max())
    exact = low.is_integer() and high.is_integer()
    return high - low <= max(1e-140, 0 if exact else NOISE * max(-low, high))


def _to_truth(value: Any) -> float:
    if isinstance(value, str) and value.strip().lower() in _TRUTH:
        return _TRUTH[value.strip().lower()]
    if is_number(value) and value in (0, 1):
        return float(value)
    raise InputError(f"{shown(value)} is neither true nor false")


_TO_FLOAT: dict[str, Callable[[Any], float]] = {
    "number": to_number,
    "date": to_days,
    "duration": duration_days,
    "time": share_of_day,
    "boolean": _to_truth,
}


def to_float(attribute: Attribute, value: Any) -> float:
    """For a value that is no gap, in a column that is not coded."""
    if attribute.kind != "ordinal":
        return _TO_FLOAT[attribute.kind](value)
    try:
        return float(attribute.levels.index(value))
    except ValueError:
        if (text := spelling(value)) in (alike := list(map(spelling, attribute.levels))) and text:
            return float(alike.index(text))
        labels = Spellings(level for level in attribute.levels if isinstance(level, str))
        if isinstance(value, str) and (label := labels.find(value)) is not None:
            return float(attribute.levels.index(label))
        levels = shown(list(attribute.levels))
        raise InputError(f"{shown(value)} is not one of the levels {levels}") from None


def from_float(attribute: Attribute, number: float) -> Any:
    """The inverse of `to_float`."""
    if attribute.kind == "number":
        return int(number) if attribute.integral and number.is_integer() else number
    if attribute.kind == "ordinal":
        return attribute.levels[int(number)]
    if attribute.kind == "duration":
        return dt.timedelta(days=number)
    if attribute.kind == "time":
        return from_days(number).time()
    return from_days(number) if attribute.kind == "date" else bool(number)


def check_cell(value: Any) -> None:
    if isinstance(value, str) and len(value) > limits.CELL_CHARACTERS:
        raise LimitError(
            f"a text of {len(value):,} characters is past the limit of {limits.CELL_CHARACTERS:,}"
        )


def located(error: InputError, column: str, row: int | None) -> InputError:
    """The same error, saying where it is."""
    where = "" if row is None else f", row {row} (counted from 0)"
    return type(error)(f"Column {column!r}{where}: {str(error).rstrip('.')}.")
