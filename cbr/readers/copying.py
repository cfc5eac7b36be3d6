"""Some rows of a file, written again without tidying their values."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.readers.conventions import Conventions
from cbr.readers.escapes import unescaped
from cbr.readers.gaps import DASHES
from cbr.readers.numbers import read_number
from cbr.readers.outputs import PathLike, replacing
from cbr.readers.source import SPACES, TEXT, Block
from cbr.readers.writing import Numeral, output_format, write_rows, write_table


def _for_text(cell: str) -> str:
    """A signed number or a lone dash is no formula, and escaping it would make it a label."""
    bare = cell.strip(SPACES)
    return Numeral(cell) if bare in DASHES or read_number(bare) else cell


def copy_rows(
    block: Block, rows: np.ndarray, target: PathLike, cases: CaseBase, conventions: Conventions
) -> None:
    """Text goes to text cell for cell. A format that has types gets numbers, dates and gaps."""
    source, format = conventions.source, output_format(target)
    to_text = format in ("csv", "tsv")
    read = {} if to_text else cases.take(rows).columns()
    columns: dict[str, Any] = {}
    for name, array in block.columns.items():
        cells: Sequence[Any] = array[rows].tolist()
        if source.separator:
            cells = [unescaped(cell) for cell in cells]
        if to_text:
            cells = [_for_text(x) if type(x) is str else x for x in cells]
        elif array.dtype == TEXT and name in read:
            texts = (x if isinstance(y, str) else y for x, y in zip(cells, read[name], strict=True))
            cells = list(texts)
        elif array.dtype == TEXT:
            ids = cases.id_list.take(rows.tolist())
            cells = ids if all(isinstance(id, int) for id in ids) else cells
        columns[name] = cells
    if not to_text:
        write_table(target, columns)
        return
    separator = "\t" if format == "tsv" else ";" if source.separator == ";" else ","
    header = [] if source.headerless and not source.options.names else [list(columns)]
    with replacing(target) as temporary:
        write_rows(temporary, chain(header, zip(*columns.values(), strict=True)), separator)
