"""Which decimal mark, and which order of day and month, a file uses."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr.errors import shown
from cbr.readers.column import Column
from cbr.readers.dates import read_date
from cbr.readers.numbers import plain_numbers, read_number
from cbr.readers.options import option
from cbr.readers.source import Block, Source
from cbr.readers.writing import as_text

Readings = Mapping[str, Mapping[str, Any]]

_SAMPLE = 2_000


def _fitting(readings: Readings) -> list[str]:
    """The conventions under which most of the texts can be read."""
    support = Counter(way for ways in readings.values() for way in ways)
    return [way for way, count in support.items() if count == max(support.values())]


class Convention:
    """One choice, such as the decimal mark, made for each column of a file.

    It is made by the option, else by the column's own values, else by those of the other columns,
    else by custom; and failing all these it is refused. Once made, it holds for later blocks.
    """

    def __init__(self, name: str, read: Callable[[str], Mapping[str, Any]], source: Source) -> None:
        self.name, self.read, self.source = name, read, source
        self.chosen: dict[str, str] = {}
        self.enter(Block({}, np.empty(0)))

    @property
    def given(self) -> str | None:
        return getattr(self.source.options, self.name)

    def enter(self, block: Block) -> None:
        self._block = block
        self._shown: set[str] | None = None

    def of(self, column: Column) -> str | None:
        return self.given or self.chosen.get(column.name)

    def _elsewhere(self) -> set[str]:
        """What the columns that leave no doubt show."""
        if self._shown is None:
            self._shown = set()
            for name, array in self._block.columns.items():
                column = Column(name, array[:_SAMPLE], self._block.lines, self.source)
                readings = {text: self.read(text) for text in column.texts}
                fitting = _fitting(readings)
                unread = sum(not ways for ways in readings.values()) - len(column.soft)
                if len(fitting) == 1 and unread <= len(readings) // 10:
                    self._shown.update(fitting)
        return self._shown.union(self.chosen.values())

    def _settled(self, column: Column, text: str, ways: Mapping[str, Any]) -> str:
        """For a column in which `text` reads in several `ways`, and no value tells which."""
        shown_by_others = self._elsewhere().intersection(ways)
        if len(shown_by_others) == 1:
            way = shown_by_others.pop()
            sure = self.name == "dates" or way == "." or "," in text
        elif self.name == "decimal" and "." in text and self.source.separator != ";":
            way, sure = ".", True
        elif self.name == "dates" and "." in text[:3] and "dmy" in ways:
            way, sure = "dmy", False
        else:
            choices = " or ".join(
                f"{as_text(value)} with {option(self.name, way)}" for way, value in ways.items()
            )
            raise column.error(text, f"{shown(text)} is ambiguous. It is {choices}")
        if not sure:
            said = f"{shown(text)} is read as {as_text(ways[way])}. If that is wrong, give "
            column.note(self.name, text, said + option(self.name))
        return way

    def meanings(self, column: Column, readings: Readings) -> dict[str, Any]:
        """The value of each text that can be read in the column's convention."""
        way = self.of(column)
        if way is None:
            fitting = _fitting(readings)
            if not fitting:
                return {}
            way = fitting[0]
            if len(fitting) == 1:
                self.chosen[column.name] = way
            for text, ways in readings.items() if len(fitting) > 1 else ():
                rivals = {each: ways[each] for each in fitting if each in ways}
                if len(set(rivals.values())) > 1:
                    way = self.chosen[column.name] = self._settled(column, text, rivals)
                    break
        return {text: ways[way] for text, ways in readings.items() if way in ways}


class Conventions:
    """All that is settled about a file's values, as its blocks go by."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.decimal = Convention("decimal", read_number, source)
        self.dates = Convention("dates", lambda text: read_date(text, source.options.dates), source)
        self.gap_marks: set[str] = set()

    def enter(self, block: Block) -> None:
        self.decimal.enter(block)
        self.dates.enter(block)

    def plain_numbers(self, column: Column) -> np.ndarray | None:
        """The column as an array, if it holds nothing but plainly written numbers and gaps."""
        if not column.is_text or not len(column.array):
            return None
        found = plain_numbers(column.raw, column.marks, self.decimal.of(column))
        if found and found.mark:
            self.decimal.chosen[column.name] = found.mark
        return found.numbers if found else None
