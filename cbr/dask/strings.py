"""The values that Dask turned into text.

Under `dataframe.convert-string`, its default, Dask calls `str` on every value in a column of
objects and keeps no record of that. So a column is known by its spelling.
"""

import ast
import datetime as dt
import enum
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from cbr.cases.intake.frames import Frame, to_frame
from cbr.errors import InputError, shown

UNCONVERTED = "make the frame under dask.config.set({'dataframe.convert-string': False})"

_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d\S*)?")
_OTHER_VALUE = re.compile(
    r"""
    -?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+|E[-+]\d+)?    # a number, which may as well be a code
    | (-?\d+\ days?,?\ \+?)?\d+:\d\d:\d\d\S*      # a time or a duration
    | [\[({<].*[\])}>]                            # an array, which str rounds, or an object
    | \w+\((\w+=|[\[{]).*\)                       # a dataclass, or a container such as a frozenset
    """,
    re.VERBOSE | re.DOTALL,
)


class Spelling(enum.IntEnum):
    """What a text could have been. A column has the greatest among its texts."""

    EXACT = 0  # a date, a boolean or a literal, which can be turned back
    DOUBTFUL = 1  # a value that cannot be turned back, or else text
    TEXT = 2


def suspects(frame: Any) -> list[str]:
    """The columns that have the dtype to which Dask converts."""
    converted = pd.StringDtype("pyarrow")
    return [str(name) for name, dtype in frame.dtypes.items() if converted == dtype]


def original(text: Any) -> Any:
    """The date, boolean, list, tuple, set or dict that `str` writes so, and else the text."""
    if not isinstance(text, str):
        return text
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        if date := _DATE.fullmatch(text):
            return (dt.datetime if date[1] else dt.date).fromisoformat(text)
        if text in ("True", "False", "set()") or text.startswith(("[", "(", "{")):
            value = ast.literal_eval(text)
            # The array "[1 -2]" parses too, as [-1]. A set may be written in another order.
            if sorted(str(value)) == sorted(text):
                return value
    return text


def spelling(text: str) -> Spelling:
    if not isinstance(original(text), str):
        return Spelling.EXACT
    return Spelling.DOUBTFUL if _OTHER_VALUE.fullmatch(text) else Spelling.TEXT


def spellings(partition: Any, names: Iterable[str]) -> dict[str, tuple[Spelling, str]]:
    """For each of those columns that has a value: its spelling, and a text that shows it."""
    found: dict[str, tuple[Spelling, str]] = {}
    table = partition.rename(columns=str)
    for name in names:
        for text in table[name].dropna().unique():
            if isinstance(text, str) and text.strip():
                own = (spelling(text), text)
                found[name] = max(own, found.get(name, own))
                if own[0] is Spelling.TEXT:
                    break
    return found


def converted_columns(
    parts: Iterable[Mapping[str, tuple[Spelling, str]]], ignored: Iterable[str]
) -> list[str]:
    """The columns to turn back, from the `spellings` of all partitions."""
    whole: dict[str, tuple[Spelling, str]] = {}
    for part in parts:
        whole |= {name: max(own, whole.get(name, own)) for name, own in part.items()}
    for name, (spelt, text) in whole.items():
        if spelt is Spelling.DOUBTFUL and name not in ignored:
            raise InputError(
                f"Column {name!r} holds text such as {shown(text)}, and Dask may have made that "
                f"from other values. Declare its kind, as in kinds={{{name!r}: 'category'}}, or "
                f"{UNCONVERTED}."
            )
    return [name for name, (spelt, _) in whole.items() if spelt is Spelling.EXACT]


def restored(table: Any, names: Iterable[str]) -> Frame:
    """A table with the `original` values in those columns."""
    frame = to_frame(table)
    columns = {name: [original(text) for text in frame.columns[name]] for name in names}
    return frame._replace(columns=frame.columns | columns)
