"""The kind of a column, from its values."""

import datetime as dt
import enum
import re
import uuid
from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.cases.schema import Attribute, KindSpec
from cbr.cases.table import Column
from cbr.cases.words import word_count
from cbr.errors import InputError, shown

MOST_NUMERIC_CLASSES = 10
_MOST_LONE_CLASSES = 30
# Levels such as "very strongly agree" are shorter.
_SENTENCE_WORDS = 4
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")
_BY_TYPE: dict[type, str] = {bool: "boolean", dt.date: "date", dt.datetime: "date"}


def _present(column: Column) -> list[Any]:
    return [x for x in map(values.plain, column) if x is not None and not values.is_blank(x)]


def _is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "iuf"


def _is_integral(column: Column) -> bool:
    if isinstance(column, np.ndarray) and _is_numeric(column):
        return column.dtype.kind != "f"
    return len(column) > 0 and all(isinstance(value, int) for value in _present(column))


def _reads_as_number(value: Any) -> bool:
    try:
        values.to_number(value)
    except InputError:
        return False
    return True


def _reads_as_date(text: str) -> bool:
    """In ISO's spelling alone, as `pandas.read_csv` leaves a date. No code looks like that."""
    try:
        return bool(_ISO_DATE.fullmatch(text) and dt.datetime.fromisoformat(text))
    except ValueError:
        return False


def _is_sentence(text: str) -> bool:
    """Unlike a name such as "Bank of New York", most of its words start without a capital."""
    text = re.sub(r"\([^()]*\)", "", text)  # a gloss, as in "Gentoo penguin (Pygoscelis papua)"
    words = word_count(text)
    return words >= _SENTENCE_WORDS and 2 * sum(x[0].isupper() for x in text.split()) <= words


def label_kind(counts: Mapping[str, int]) -> str:
    """For texts and their counts: "text" is sentences, or many distinct ones of several words."""
    if 2 * sum(map(_is_sentence, counts)) > len(counts):
        return "text"
    many = len(counts) > max(5, sum(counts.values()) / 10)
    return "text" if many and sum(map(word_count, counts)) >= 3 * len(counts) else "category"


def are_mistakes(strays: int, total: int) -> bool:
    """Whether so few words among numbers are mistakes, rather than a sign of categories."""
    return strays <= max(1, total // 20)


def _check_stray_words(name: str, column: Column, present: list[Any]) -> None:
    """Refuse a column of numbers with a few words in it, which would else become categories."""
    counts = Counter(present)
    words = {value for value in counts if not _reads_as_number(value)}
    stray = sum(counts[word] for word in words)
    typed = sum(count for value, count in counts.items() if not isinstance(value, str))
    few = are_mistakes(stray, len(present)) and len(counts) - len(words) > 2
    if words and (few or typed >= stray):
        row, word = next((i, x) for i, x in enumerate(column) if isinstance(x, str) and x in words)
        problem = InputError(
            f"{shown(str(word))} is not a number, as the other values are. Correct it, or declare "
            f"the column with kinds={{{name!r}: 'category'}}"
        )
        raise values.located(problem, name, row)


def _kind(name: str, column: Column) -> str:
    if _is_numeric(column):
        return "number"
    types = set(map(type, column)) - {type(None)}
    if len(types) == 1 and types <= _BY_TYPE.keys():
        return _BY_TYPE[types.pop()]
    if any(issubclass(each, enum.Enum) and not issubclass(each, int | float) for each in types):
        return "category"
    present = _present(column)
    samples = list({type(value): value for value in present}.values())
    if not samples:
        return "category"
    if all(isinstance(value, bool) for value in samples):
        return "boolean"
    if all(map(values.is_number, samples)):
        return "number"
    if all(isinstance(value, dt.date) for value in samples):
        return "date"
    if all(isinstance(value, dt.timedelta) for value in samples):
        return "duration"
    if all(isinstance(value, dt.time) and not value.tzinfo for value in present):
        return "time"
    if all(isinstance(value, str) or values.is_number(value) for value in samples):
        _check_stray_words(name, column, present)
        if not all(isinstance(value, str) for value in samples):
            return "category"
        counts = Counter(present)
        return "date" if all(map(_reads_as_date, counts)) else label_kind(counts)
    return "category" if all(isinstance(value, uuid.UUID) for value in samples) else "object"


def infer_attribute(name: str, column: Column, spec: KindSpec | None) -> Attribute:
    attribute = Attribute.declared(name, _kind(name, column) if spec is None else spec)
    if attribute.kind == "number":
        return attrs.evolve(attribute, integral=_is_integral(column))
    if attribute.kind == "ordinal" and not attribute.levels:
        present = _present(column)
        if not present or not all(map(values.is_number, present)):
            raise InputError(
                f"Give the levels of the ordinal {name!r} in order, as in "
                f"kinds={{{name!r}: ['low', 'high']}}."
            )
        return attrs.evolve(attribute, levels=tuple(sorted(set(present))))
    return attribute


def infer_ignored(name: str, column: Column, spec: KindSpec | None) -> Attribute:
    """An ignored column is only stored, so it takes a kind that holds every value exactly."""
    if spec is not None:
        return infer_attribute(name, column, spec)
    try:
        attribute = infer_attribute(name, column, None)
    except InputError:
        return Attribute(name, "object")
    if attribute.kind == "number":
        exact = all(isinstance(x, int | float) and abs(x) < 2**53 for x in _present(column))
        return attribute if exact else Attribute(name, "object")
    if attribute.kind == "date" and isinstance(_present(column)[0], str):
        return Attribute(name, "category")
    return attribute


def infer_outcome(name: str, column: Column, spec: KindSpec | None, declared: bool) -> Attribute:
    """A number, a class or a solution. Numbers are classes if there are few and each recurs."""
    attribute = infer_attribute(name, column, spec)
    if attribute.kind == "number" and spec is None:
        numbers = column if _is_numeric(column) else np.array(_present(column), dtype=float)
        distinct, counts = np.unique(numbers, return_counts=True)
        few = 0 < len(counts) <= MOST_NUMERIC_CLASSES
        if few and counts.min() > 1 and not np.isinf(distinct).any():
            return Attribute(name, "category")
    if attribute.kind in ("duration", "time"):
        raise InputError(f"The outcome {name!r} must hold classes, numbers or solutions.")
    if attribute.kind == "date" or (
        attribute.kind == "text" and not (declared or _is_free(column))
    ):
        return Attribute(name, "category")
    return attribute


def _is_free(texts: Column) -> bool:
    """Whether most cases have a text of their own, as classes with long names do not."""
    counts = Counter(_present(texts))
    own = sum(count == 1 for count in counts.values())
    return len(counts) > limits.CLASSES or (own > _MOST_LONE_CLASSES and 2 * own > len(texts))
