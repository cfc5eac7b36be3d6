"""Refusing a file of cases that the machine cannot hold, before it runs out of memory."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from cbr import resources
from cbr.errors import LimitError
from cbr.readers.outputs import PathLike
from cbr.readers.source import TEXT, Block, Source, block_rows

# At the peak of a read: a raw cell in its block and in the whole column, and then as a value.
_BYTES_PER_CELL = 40


def _expected_cells(path: PathLike, first: Block) -> float:
    """From the size of a text file and the length of its first cells; 0 if that cannot tell."""
    columns = list(first.columns.values())
    if any(each.dtype != TEXT for each in columns):
        return 0
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    return size / (1 + np.mean([np.strings.str_len(each).mean() for each in columns]))


def within_memory(path: PathLike, blocks: Iterable[Block], source: Source) -> Iterator[Block]:
    """The blocks. Cases do not count against the working memory, so the machine's is the bound."""
    room, cells, expected = max(resources.machine_memory(), resources.memory()), 0, 0.0
    for block in blocks:
        if not cells and len(block.lines) >= block_rows(len(block.columns)):
            expected = _expected_cells(path, block)
        cells += len(block.lines) * len(block.columns)
        if (needed := _BYTES_PER_CELL * max(cells, expected)) > room:
            raise source.error(
                f"reading it needs {needed / 2**20:,.0f} MB or more, and this machine has "
                f"{room / 2**20:,.0f} MB. Read a sample, or shrink the cases with cbr.dask",
                kind=LimitError,
            )
        yield block
