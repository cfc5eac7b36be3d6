"""A column as labels: gaps told from names, and spellings of one name brought together."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from cbr.cases.intake.inference import are_mistakes
from cbr.cases.spellings import Spellings, is_symbol, label_key
from cbr.errors import shown
from cbr.lazy import cached_property
from cbr.readers.options import kind_option, option
from cbr.readers.source import DASHES, LONG, SPACES, TEXT, is_mark, spelt
from cbr.readers.values.column import Column, is_number
from cbr.readers.values.numbers import CODE
from cbr.readers.values.scalars import TRUTH
from cbr.writing import RISKY

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_TRUTHS = TRUTH | dict.fromkeys(("yes", "y", "t", "1"), True)
_TRUTHS |= dict.fromkeys(("no", "n", "f", "0"), False)
_PLACE = re.compile("(?!NO|OK)[A-Z]{2}|AMER|ANZ|APAC|APJ|ASIA|EMEA|EUR|LATAM|MEA|MENA|ROW")
_AS_VALUE = f"If it is a value, list the marks of a gap with {option('missing')}"


def _gaps(column: Column, soft: list[str], labels: Collection[str]) -> dict[str, Any]:
    """Dashes, unless beside a label such as "+" or "A-", and what marks a gap among numbers."""
    signed = soft and any(RISKY.match(x) or x.endswith(("+", "-")) for x in labels)
    marks = column.source.gap_marks | (set() if signed else DASHES)
    if gaps := [text for text in soft if text in marks or text[0] == "#"]:
        column.note("marks", gaps[0], f"read {', '.join(map(shown, gaps))} as a gap. {_AS_VALUE}")
    return dict.fromkeys(gaps)


def _are_places(cells: Iterable[Any]) -> bool:
    """Whether most labels are codes of places, among which NA is North America or Namibia."""
    labels = [x for x in {str(cell).strip(SPACES) for cell in cells} if not is_mark(x)]
    return 2 * sum(bool(_PLACE.fullmatch(x)) for x in labels) > len(labels)


def _settle_na(column: Column) -> None:
    """NA among codes is a value, unless it also marks the gaps of other columns."""
    if "NA" not in column.marks or column.source.options.get("missing") or "NA" not in column.raw:
        return
    others = (x for x in column.block.columns.values() if x is not column.array)
    others = (x for x in others if x.dtype in (TEXT, object) and (x == "NA").any())
    shared = any(not _are_places(other.tolist()) for other in others)
    places = _are_places(column.raw)
    capitals = any(x.isupper() and x[1:] and x != "NA" for x in set(map(str, column.raw)))
    said = f"read 'NA' as a gap. {_AS_VALUE}"
    if places and not shared:
        column.marks -= {"NA"}
        said = f"read 'NA' as a code. If it is a gap, give {option('missing', 'NA')}"
    if places or (capitals and not shared):
        column.source.note("NA", said, column.block.lines[column.raw.index("NA")], column.name)


def to_texts(column: Column) -> dict[str, Any]:
    """Each text as itself, or None if it is a gap. The column's cells must not have been read."""
    _settle_na(column)
    return {text: text for text in column.texts} | _gaps(column, column.soft, column.words)


def _pairs(usual: dict[str, str], joint: str) -> str:
    pairs = ", ".join(f"{shown(x)} {joint} {shown(usual[x])}" for x in list(usual)[:5])
    return pairs + (f" and {len(usual) - 5:,} more" if len(usual) > 5 else "")


def merged(column: Column, labels: Iterable[str], *, keep: bool = False) -> dict[str, str]:
    """The commonest spelling of labels that differ only in case or spacing, unless `keep`."""
    groups, counts = defaultdict(list), column.texts
    for label in sorted(labels, key=counts.__getitem__, reverse=True):
        groups[label_key(label)].append(label)
    usual: dict[str, str] = {}
    apart: dict[str, str] = {}
    for key, (first, *others) in groups.items():
        for other in others:
            slip = counts[other] < counts[first] and are_mistakes(counts[other], counts[first])
            (apart if keep or (is_symbol(key) and not slip) else usual)[other] = first
    if apart:
        why = "as the kind is declared" if keep else "as their case may have a meaning"
        column.note("apart", next(iter(apart)), f"kept {_pairs(apart, 'apart from')}, {why}")
    if usual:
        hint = f". To keep them apart, give {kind_option(column.name, 'category')}"
        said = f"read {_pairs(usual, 'as')}{'' if column.source.orders else hint}"
        column.note("merged", next(iter(usual)), said)
    return usual


def to_ids(column: Column, *, whole: bool | None = None) -> list[Any]:
    """Ints if every id is plainly one, else text. `whole` decides that beforehand."""
    column.marks = frozenset({""})
    digits = {x: int(y[0]) for x in column.texts if (y := _WHOLE.fullmatch(x.removesuffix(".0")))}
    whole = len(digits) == len(column.texts) if whole is None else whole
    return column.mapped(digits if whole else {})


def nested(text: Any) -> Any:
    """The list or mapping that a text spells in JSON, Python or NumPy, or else the text."""
    if text and text[0] in "[{":
        with suppress(ValueError, RecursionError):
            return json.loads(text if '"' in text else text.replace("'", '"'))
        with suppress(ValueError):
            items = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text).replace(",", " ")
            return [float(x) for x in items[1:-1].split()] if items[-1] == "]" else text
    return text


def to_objects(column: Column) -> list[Any]:
    return [nested(column.text_of(x)) if isinstance(x, str) else x for x in column.raw]


def label_numbers(column: Column, texts: Iterable[str]) -> dict[str, Any]:
    """The numbers behind those labels that are plainly numbers."""
    found = column.meanings("decimal", (x for x in texts if not x.strip("0123456789.,-")))
    return {text: number for text, number in found.items() if abs(number) < LONG}


class Known:
    """The values that a column has in a case base, to be found again from a file's cells."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = [x for x in values if not isinstance(x, list | tuple | dict | set)]
        self._exact = {spelt(x): x for x in self._values}
        self._exact |= {x: x for x in self._values if isinstance(x, str) and x}
        self._untidy = {x for x in self._exact if x != x.strip(SPACES) or "\r" in x}
        self._numbers = {x: x for x in self._values if is_number(x)}
        self._has_truths = any(isinstance(x, bool) for x in self._values)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._exact)

    def _respelt(self, text: str) -> Any:
        """The value that the text is another spelling of, if any."""
        if (label := self._spellings.find(text)) is not None:
            return self._exact[label]
        return _TRUTHS.get(text.lower()) if self._has_truths else None

    def matched(self, column: Column) -> list[Any]:
        """Each cell as the base's value. One that the base lacks is left as it is."""
        if column.source.options.get("missing") is None:
            # What the base holds as a value, such as "NA", is no gap.
            column.marks = frozenset(x for x in column.marks if not x or x not in self._exact)
        if "NA" in column.marks and _are_places(self._exact):
            _settle_na(column)
        found = {text: self._exact[text] for text in column.texts if text in self._exact}
        texts = [text for text in column.texts if text not in found]
        # A base that starts empty takes numbers as read_cases would: if all are plainly so.
        numeric = self._numbers or (not self._values and all(map(_WHOLE.fullmatch, texts)))
        numbers = label_numbers(column, texts) if numeric else {}
        only_numbers = len(self._numbers) == len(self._values)
        for text in texts:
            if numbers.get(text) in self._numbers:
                found[text] = self._numbers[numbers[text]]
            elif (value := self._respelt(text)) is not None:
                found[text] = value
                if isinstance(value, str) and value.strip(SPACES) != text:
                    column.note("matched", text, f"read {shown(text)} as {shown(value)}")
            elif text in numbers and only_numbers and not CODE.match(text):
                found[text] = numbers[text]
        # A dash among numbers is a gap, even if some are negative.
        soft = [text for text in column.soft if text not in found]
        found |= _gaps(column, soft, () if only_numbers else self._exact)
        matched = column.mapped(found | merged(column, (x for x in texts if x not in found)))
        # The cell as it came goes first, for a base whose own values have stray spaces.
        for i, raw in enumerate(column.raw) if self._untidy else ():
            if type(raw) is str and raw in self._untidy:
                matched[i] = raw
        return matched


def to_levels(column: Column, levels: Sequence[Any]) -> list[Any]:
    found = Known(levels).matched(column)
    for text, value in zip(column.cells, found, strict=True) if not column.lenient else ():
        if text and value is not None and value not in levels:
            column.refuse(text, f"{shown(value)} is not among the levels {shown(list(levels))}")
    return found
