"""One column of raw cells, which knows where each came from."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.errors import InputError, LimitError
from cbr.lazy import cached_property
from cbr.readers import gaps
from cbr.readers.escapes import Verbatim, unescaped
from cbr.readers.source import SPACES, TEXT, Source


class Column:
    """`cells` has None for each gap, text without its stray spaces, and other values as they came.

    `marks` are the texts that mean a gap, and `soft_marks` those that may.
    """

    def __init__(self, name: str, array: np.ndarray, lines: np.ndarray, source: Source) -> None:
        self.name, self.array, self.lines, self.source = name, array, lines, source
        given = source.options.missing
        usual = given is None and not source.typed
        self.marks = gaps.MARKS if usual else frozenset(("", *(given or ())))
        self.soft_marks = gaps.SOFT_MARKS if usual else frozenset()

    @property
    def is_text(self) -> bool:
        return self.array.dtype == TEXT

    @cached_property
    def raw(self) -> list[Any]:
        return self.array.tolist()

    def _tidied(self, text: str) -> str | None:
        if len(text) > limits.CELL_CHARACTERS:
            reason = f"a cell is past the limit of {limits.CELL_CHARACTERS:,} characters"
            raise self.source.error(reason, self.lines[self.raw.index(text)], self.name, LimitError)
        if self.source.separator and type(bare := unescaped(text)) is Verbatim:
            return bare
        text = text.strip(SPACES)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return None if text in self.marks else text

    @cached_property
    def cells(self) -> list[Any]:
        tidy = {text: self._tidied(text) for text in self._texts_among(self.raw)}
        if self.is_text:
            return list(map(tidy.__getitem__, self.raw))
        cells = [tidy[cell] if type(cell) is str else values.plain(cell) for cell in self.raw]
        if self.source.options.missing:
            # A mark such as -999 is a number in a format that has numbers.
            return [None if _spelt(cell) in self.marks else cell for cell in cells]
        return cells

    def _texts_among(self, cells: list[Any]) -> dict[str, None]:
        return dict.fromkeys(cells if self.is_text else (x for x in cells if type(x) is str))

    @cached_property
    def texts(self) -> Counter[str]:
        """The cells that may stand for something else, in order of appearance."""
        return Counter(cell for cell in self.cells if type(cell) is str)

    @cached_property
    def others(self) -> list[Any]:
        """The cells that are neither gaps nor in `texts`."""
        return [cell for cell in self.cells if cell is not None and type(cell) is not str]

    @cached_property
    def soft(self) -> list[str]:
        return [text for text in self.texts if text.lower() in self.soft_marks]

    def mapped(self, meanings: Mapping[str, Any]) -> list[Any]:
        return [meanings.get(cell, cell) if type(cell) is str else cell for cell in self.cells]

    def line_of(self, cell: Any) -> int:
        same = (type(each) is type(cell) and each == cell for each in self.cells)
        return int(self.lines[next((i for i, found in enumerate(same) if found), 0)])

    def error(self, cell: Any, text: str, kind: type[InputError] = InputError) -> InputError:
        return self.source.error(text, self.line_of(cell), self.name, kind)

    def note(self, topic: str, cell: Any, text: str) -> None:
        if (topic, self.name) not in self.source.noted:
            self.source.note(topic, text, self.line_of(cell), self.name)


def _spelt(cell: Any) -> str | None:
    return str(cell).removesuffix(".0") if isinstance(cell, int | float) else None
