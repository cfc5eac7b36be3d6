"""Text for people. Whatever came from a user is shown as it is, and never acts on the terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from cbr.cli.terminal import is_terminal, safe
from cbr.formatting import Figure, clipped, value_text

_WIDEST_CELL = 40
_GAP = "  "


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class Screen:
    """Lines and tables on a stream. Only a terminal gets bold type, and tables cut to fit."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self._terminal = is_terminal(self._stream)
        self._columns = shutil.get_terminal_size().columns if self._terminal else sys.maxsize

    def say(self, line: str = "", *, bold: bool = False) -> None:
        line = safe(line).rstrip()
        styled = bold and self._terminal and not os.environ.get("NO_COLOR")
        self._stream.write(f"\x1b[1m{line}\x1b[0m\n" if styled else f"{line}\n")

    def paragraph(self, text: str, indent: str = "") -> None:
        """On a terminal it is wrapped, with the later lines further in."""
        width = self._columns if self._columns == sys.maxsize else min(self._columns, 100)
        for line in textwrap.wrap(
            safe(text), width, initial_indent=indent, subsequent_indent=indent * 2
        ):
            self.say(line)

    def fields(self, fields: Mapping[str, str]) -> None:
        width = max(map(len, fields))
        for name, value in fields.items():
            self.say(f"{name:{width}}{_GAP}{value}")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[Any]], indent: str = "") -> None:
        """Columns that do not fit the terminal go on below, each time beside the first."""
        columns = [
            self._column(name, [row[j] for row in rows], last=j == len(header) - 1)
            for j, name in enumerate(header)
        ]
        panels, used = [columns[:1]], 0
        room = self._columns - len(indent) - _width(columns[0][0])
        for column in columns[1:]:
            width = len(_GAP) + _width(column[0])
            if used and used + width > room:
                panels.append(columns[:1])
                used = 0
            panels[-1].append(column)
            used += width
        for panel in panels:
            if panel is not panels[0]:
                self.say()
            for line, cells in enumerate(zip(*panel, strict=True)):
                self.say(indent + _GAP.join(cells), bold=not line)

    def _column(self, name: str, values: list[Any], *, last: bool) -> list[str]:
        """The header and the cells, padded to one width."""
        texts = list(map(value_text, values))
        right = any(texts) and all(isinstance(x, Figure) or not x for x in texts)
        cells = list(map(safe, [name, *texts]))
        if self._terminal and not last:
            cells = [clipped(x, _WIDEST_CELL) for x in cells]
        if last and not right:
            return cells
        widths = list(map(_width, cells))
        most = max(widths)
        pads = [" " * (most - width) for width in widths]
        return [pad + x if right else x + pad for x, pad in zip(cells, pads, strict=True)]
