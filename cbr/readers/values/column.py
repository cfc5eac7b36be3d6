"""One column of raw cells, and which decimal mark or order of dates its texts follow."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.cases.strict_json import as_text
from cbr.errors import InputError, LimitError, shown
from cbr.lazy import cached_property
from cbr.readers.options import option
from cbr.readers.source import LONG, MARKS, SPACES, TEXT, Block, Source, is_mark, spelt, unescaped
from cbr.readers.values.dates import ORDERS, read_date
from cbr.readers.values.numbers import plain_numbers, read_number

_SAMPLE = 2_000


class Column:
    """Every cell as tidy text, so that each distinct one is worked out once.

    `exact` has the value behind a text for which the file had a type. `marks` are the texts that
    mean a gap. In a `lenient` column, a value that cannot be read is a reported gap.
    """

    def __init__(self, block: Block, name: str, source: Source, *, lenient: bool = False) -> None:
        self.block, self.name, self.source, self.lenient = block, name, source, lenient
        self.array = block.columns[name]
        self._usual = "missing" not in source.options and not source.typed
        self.marks = MARKS if self._usual else frozenset(("", *source.options.get("missing", ())))
        self.exact: dict[str, Any] = {}
        self._readings: dict[str, dict[str, Mapping[str, Any]]] = {"decimal": {}, "dates": {}}

    @cached_property
    def raw(self) -> list[Any]:
        return self.array.tolist()

    @cached_property
    def types(self) -> set[type]:
        return {str} if self.array.dtype == TEXT else set(map(type, self.raw)) - {type(None)}

    def text_of(self, cell: Any) -> str | None:
        if isinstance(cell, str) and len(cell) > limits.CELL_CHARACTERS:
            said = f"a cell is past the limit of {limits.CELL_CHARACTERS:,} characters"
            line = self.block.lines[self.raw.index(cell)]
            raise self.source.error(said, line, self.name, LimitError)
        if type(cell := unescaped(cell) if self.source.separator else cell) is str:
            text = cell.strip(SPACES).replace("\r\n", "\n").replace("\r", "\n")
            return None if text in self.marks else text
        value = str(cell) if isinstance(cell, str) else values.plain(cell)
        # A mark such as -999 is a number in a format that has numbers.
        if value is None or ((text := spelt(value)) in self.marks and not isinstance(value, str)):
            return None
        self.exact.setdefault(text, value)
        return text

    @cached_property
    def cells(self) -> list[str | None]:
        if self.types != {str}:
            return list(map(self.text_of, self.raw))
        tidy = {cell: self.text_of(cell) for cell in dict.fromkeys(self.raw)}
        return list(map(tidy.__getitem__, self.raw))

    @cached_property
    def texts(self) -> Counter[str]:
        """Those that are no gaps, in order of appearance."""
        return Counter(filter(None, self.cells))

    @cached_property
    def soft(self) -> list[str]:
        """The texts that may mean a gap."""
        return [x for x in self.texts if self._usual and is_mark(x) and x not in self.exact]

    @cached_property
    def words(self) -> list[str]:
        """The texts that surely mean no gap."""
        return [text for text in self.texts if text not in self.soft]

    def mapped(self, meanings: Mapping[Any, Any]) -> list[Any]:
        return list(map(meanings.get, self.cells, self.cells))

    def refuse(self, text: str, said: str, kind: type[InputError] = InputError) -> None:
        if not self.lenient:
            raise self.source.error(said, self.block.lines[self.cells.index(text)], self.name, kind)
        self.note("unread", text, f"{said}. Such values are read as gaps")

    def note(self, topic: str, text: str, said: str) -> None:
        if (topic, self.name) not in self.source.noted:
            self.source.note(topic, said, self.block.lines[self.cells.index(text)], self.name)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The column as an array, if it holds nothing but plain numbers and gaps."""
        array = self.array
        if array.dtype == TEXT:
            numbers, mark = plain_numbers(self.raw, self.marks, self.way("decimal")) or (None, None)
            self.source.ways["decimal"] |= {self.name: mark} if mark else {}
            return numbers
        if array.dtype == object and self.types and self.types <= {int, float}:
            array = np.array([np.nan if cell is None else cell for cell in self.raw])
        plain = array.dtype.kind in "iuf" and not self.source.options.get("missing")
        return array if plain and not (np.abs(array.astype(float)) >= LONG).any() else None

    def way(self, choice: str) -> str | None:
        """What is settled for a `choice`, which is the option "decimal" or "dates"."""
        return self.source.options.get(choice) or self.source.ways[choice].get(self.name)

    def read(self, choice: str, text: str) -> Mapping[str, Any]:
        """The value of a text in each way that it is a number, or a date."""
        known, numeric = self._readings[choice], choice == "decimal"
        if text not in known:
            value = self.exact.get(text, text)
            if isinstance(value, str):
                known[text] = read_number(text) if numeric else read_date(text, self.way(choice))
            elif numeric:
                known[text] = dict.fromkeys(".," * is_number(value), value)
            else:
                known[text] = dict.fromkeys(ORDERS * isinstance(value, dt.date), value)
        return known[text]

    def _fitting(self, choice: str, texts: Iterable[str]) -> list[str]:
        """The ways in which most of the texts can be read."""
        support = Counter(way for text in texts for way in self.read(choice, text))
        return [way for way, count in support.items() if count == max(support.values())]

    def _shown_elsewhere(self, choice: str) -> set[str]:
        """The ways that the columns which leave no doubt show. They are looked for once."""
        source = self.source
        if choice not in source.shown:
            source.shown[choice] = set()
            for name, array in self.block.columns.items():
                other = Column(Block({name: array[:_SAMPLE]}, self.block.lines), name, source)
                fitting = other._fitting(choice, other.texts)
                unread = sum(not other.read(choice, text) for text in other.texts) - len(other.soft)
                if len(fitting) == 1 and unread <= len(other.texts) // 10:
                    source.shown[choice].update(fitting)
        return source.shown[choice].union(source.ways[choice].values())

    def _settled(self, choice: str, text: str, ways: Mapping[str, Any]) -> str | None:
        """For a text that reads in several `ways`, where no value of the column tells which."""
        elsewhere = self._shown_elsewhere(choice).intersection(ways)
        if len(elsewhere) == 1:
            way = elsewhere.pop()
            sure = choice == "dates" or way == "." or "," in text
        elif choice == "decimal" and "." in text and self.source.separator != ";":
            way, sure = ".", True
        elif choice == "dates" and "." in text[:3] and "dmy" in ways:
            way, sure = "dmy", False
        else:
            each = (f"{as_text(value)} with {option(choice, way)}" for way, value in ways.items())
            self.refuse(text, f"{shown(text)} is ambiguous. It is {' or '.join(each)}")
            return None
        if not sure:
            said = f"{shown(text)} is read as {as_text(ways[way])}. If that is wrong, give "
            self.note(choice, text, said + option(choice))
        return way

    def meanings(self, choice: str, texts: Iterable[str]) -> dict[str, Any]:
        """The value of each text that can be read in the column's way.

        The way comes from the option, else from the column's own values, else from the other
        columns, else from custom. Once it is settled, it holds for later blocks.
        """
        readings = {text: self.read(choice, text) for text in texts}
        fitting = [way] if (way := self.way(choice)) else self._fitting(choice, readings)
        for text, ways in readings.items() if len(fitting) > 1 else ():
            rivals = {way: ways[way] for way in fitting if way in ways}
            if len(set(rivals.values())) > 1:
                if settled := self._settled(choice, text, rivals):
                    fitting = [settled]
                    break
                readings[text] = {}
        if len(fitting) == 1:
            self.source.ways[choice][self.name] = fitting[0]
        way = fitting[0] if fitting else ""
        return {text: ways[way] for text, ways in readings.items() if way in ways}


def is_number(value: Any) -> bool:
    return values.is_number(value) and not isinstance(value, bool)
