"""The kind and the values of each column of a file of cases."""

import datetime as dt
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.cases.inference import is_prose
from cbr.cases.schema import Attribute, KindSpec
from cbr.cases.table import Column as Values
from cbr.errors import shown
from cbr.readers import labels, scalars
from cbr.readers.column import Column
from cbr.readers.conventions import Convention, Conventions
from cbr.readers.numbers import LONG, is_padded
from cbr.readers.options import kind_option

_ADDRESS = re.compile(r"(?:[12]?[0-9]{1,2}\.){3}(?:0|[1-9][0-9]?|[12][0-9]{2})")
_DATE_NAME = re.compile(r"date|datum|fecha|day\b|when|born|created|_(at|on)$", re.IGNORECASE)


class Typed(NamedTuple):
    """Values, with their kind where the values alone would not show it."""

    values: Values
    kind: KindSpec | None = None


class _Survey(NamedTuple):
    readings: dict[str, Mapping[str, Any]]
    fitting: int
    strays: list[Any]
    stray_count: int


def _survey(column: Column, convention: Convention, fits: Callable[[Any], bool]) -> _Survey | None:
    """Which cells are numbers, or dates. None unless most are."""
    soft = set(column.soft)
    total = column.texts.total() + len(column.others) - sum(column.texts[text] for text in soft)
    strays = [cell for cell in column.others if not fits(cell)]
    count, readings = len(strays), {}
    for text, times in column.texts.items():
        if 2 * count >= total:
            break
        readings[text] = convention.read(text)
        if not readings[text] and text not in soft:
            strays.append(text)
            count += times
    return _Survey(readings, total - count, strays, count) if 2 * count < total else None


def _is_pure(column: Column, survey: _Survey, kind: str) -> bool:
    """Whether no cell is stray. A few strays are mistakes, and many make a column of labels."""
    if not survey.strays:
        return True
    stray = survey.strays[0]
    if survey.stray_count <= max(1, (survey.fitting + survey.stray_count) // 20):
        raise column.error(
            stray,
            f"{shown(stray)} is not a {kind}, as the other values are. Correct it, or list it as a "
            f"gap with missing= (--missing), or give {kind_option(column.name, 'category')}",
        )
    if len(survey.readings) + len(column.others) - len(survey.strays) > 5 or survey.fitting < 20:
        said = f"most values are {kind}s, but {survey.stray_count:,} such as {shown(stray)} are not"
        column.note("mixed", stray, f"{said}, so the column is read as categories")
    return False


def _are_codes(column: Column, survey: _Survey) -> bool:
    """Whether the digits are names, such as 007 or a card's number, which numbers would spoil."""
    numbers = [next(iter(ways.values())) for ways in survey.readings.values() if ways]
    numbers += filter(scalars.is_number, column.others)
    addresses = all(_ADDRESS.fullmatch(text) for text in column.texts) and not column.others
    # "Inf" alone among words is a word.
    if addresses or (survey.strays and all(abs(x) == math.inf for x in numbers)):
        return True
    padded = next(filter(is_padded, column.texts), None)
    if padded is None:
        return all(type(x) is int for x in numbers) and any(abs(x) >= LONG for x in numbers)
    if column.others or len({len(text) for text in column.texts if text not in column.soft}) > 1:
        said = f"{shown(padded)} looks like a code, so the column is read as categories. If it "
        column.note(
            "codes", padded, f"{said}holds numbers, give {kind_option(column.name, 'number')}"
        )
    return True


def as_scalars(column: Column, conventions: Conventions) -> Typed | None:
    """Numbers, dates or truth values, if that is what the column holds."""
    typed = _scalars(column, conventions)
    if typed and isinstance(typed.values, np.ndarray) and _DATE_NAME.search(column.name):
        numbers = typed.values[~np.isnan(typed.values)]
        # The days from 1954 to 2064, as a spreadsheet counts them.
        if len(numbers) and 20_000 < numbers.min() <= numbers.max() < 60_000:
            said = "read as numbers. If they are a spreadsheet's dates, give "
            column.source.note("serial", said + kind_option(column.name, "date"), None, column.name)
    return typed


def _scalars(column: Column, conventions: Conventions) -> Typed | None:
    array = column.array
    if array.dtype.kind == "f" or (
        array.dtype.kind in "iu" and not (np.abs(array.astype(float)) >= LONG).any()
    ):
        return Typed(scalars.to_numbers(column, conventions))
    if (plain := conventions.plain_numbers(column)) is not None:
        return Typed(plain)
    if any(isinstance(cell, list | dict) for cell in column.others):
        return Typed(column.cells, "object")
    words = column.texts.keys() - column.soft
    if (
        (words or column.others)
        and all(text.lower() in scalars.TRUTH for text in words)
        and all(isinstance(cell, bool) for cell in column.others)
    ):
        return Typed(scalars.to_truths(column, conventions), "boolean")
    if not (column.source.typed and column.texts):
        survey = _survey(column, conventions.decimal, scalars.is_number)
        if survey and not _are_codes(column, survey) and _is_pure(column, survey, "number"):
            return Typed(scalars.to_numbers(column, conventions, survey.readings))
    survey = _survey(column, conventions.dates, lambda cell: isinstance(cell, dt.date))
    if survey and _is_pure(column, survey, "date"):
        return Typed(scalars.to_dates(column, conventions, survey.readings), "date")
    return None


def as_labels(column: Column, conventions: Conventions) -> Typed:
    texts = labels.to_texts(column, conventions)
    if is_prose([text for text in texts if text is not None]):
        return Typed(texts, "text")
    return Typed(labels.merged(column, texts), "category")


def _as_categories(column: Column, conventions: Conventions) -> list[Any]:
    """Numbers stay numbers where nothing is lost by it, so that a query's 3 matches a file's 3."""
    texts = labels.to_texts(column, conventions)
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    if all(text.lower() in scalars.TRUTH for text in distinct):
        return [text and scalars.TRUTH[text.lower()] for text in texts]
    quoted = column.source.typed and not column.is_text and column.texts
    if not quoted and all(conventions.decimal.read(x) and not is_padded(x) for x in distinct):
        numbers = labels.label_numbers(column, conventions, distinct)
        fractions = [number for number in numbers.values() if number % 1]
        # 1.1 and 1.10 are two versions.
        if len(numbers) == len(distinct) and len(set(fractions)) == len(fractions):
            return [numbers.get(text) for text in texts]
    return labels.merged(column, texts, keep=True)


def as_declared(column: Column, spec: KindSpec, conventions: Conventions) -> Typed:
    attribute = Attribute.declared(column.name, spec)
    kind = attribute.kind
    if attribute.levels:
        return Typed(labels.to_levels(column, attribute.levels, conventions), spec)
    if kind == "category":
        return Typed(_as_categories(column, conventions), spec)
    if kind == "text":
        return Typed(labels.to_texts(column, conventions), spec)
    if kind == "object":
        return Typed(labels.to_objects(column), spec)
    if kind == "ordinal":
        return Typed((as_scalars(column, conventions) or Typed(column.cells)).values, spec)
    return Typed(scalars.to_scalars(column, kind, conventions), spec)
