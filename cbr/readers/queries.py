"""Files of queries, read with the kinds and the values of a case base."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cbr.cases import CaseBase
from cbr.cases.intake.frames import Frame
from cbr.cases.table import Column as Values
from cbr.cases.values import plain
from cbr.errors import InputError, check_count, shown, unknown
from cbr.outputs import PathLike
from cbr.readers.formats.detection import blocks_of, source_of
from cbr.readers.options import ReadOptions, option
from cbr.readers.source import Block, Names, gaps_in, joined, objects
from cbr.readers.values import labels, scalars
from cbr.readers.values.column import Column

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 10


class _Reader:
    """Turns the blocks of one file into frames for one case base."""

    def __init__(self, path: PathLike, cases: CaseBase, options: ReadOptions) -> None:
        self.cases = cases = getattr(cases, "cases", cases)
        if not isinstance(cases, CaseBase):
            raise InputError(f"Queries are read for cases or an engine, not for {shown(cases)}.")
        schema = cases.schema
        self.kinds = schema.columns | {part.name: part for part in schema.parts}
        self.columns = [*self.kinds] if schema.id is None else [schema.id, *self.kinds]
        self.names = Names(self.columns)
        # Columns without a header are the attributes, or all the columns, in the base's order.
        # The base does not record where its id stood, so nothing as wide as that is guessed.
        asked = [x for x in schema.order if not schema.outcome or x != schema.outcome.name]
        orders: list[Sequence[str]] = (
            [schema.names] if schema.id else [schema.names, schema.order, asked]
        )
        if schema.known == set(numbered := [f"x{j}" for j in range(len(schema.known))]):
            orders.append(numbered)
        self.source = source_of(path, options, schema.known, orders)
        self._known: dict[str, labels.Known] = {}

    def values(self, name: str, column: Column) -> Values:
        cases = self.cases
        if name == cases.schema.id:
            whole = not len(cases) or isinstance(next(iter(cases)), int)
            return [self._known_id(id) for id in labels.to_ids(column, whole=whole)]
        attribute = self.kinds[name]
        if attribute.kind == "ordinal":
            return labels.to_levels(column, attribute.levels)
        if attribute.kind == "object":
            return labels.to_objects(column)
        if not attribute.coded:
            return scalars.to_scalars(column, attribute.kind)
        if attribute in cases.schema.parts:
            return column.mapped(labels.to_texts(column))
        if name not in self._known:
            table = cases.extras if attribute in cases.extras.attributes else cases.situations
            vocabulary = table.vocabularies[table.attributes.index(attribute)]
            self._known[name] = labels.Known(list(vocabulary.values))
        return self._known[name].matched(column)

    def _known_id(self, id: Any) -> Any:
        """Text, unless the base has it as an int that is too long to be taken for one."""
        long = isinstance(id, str) and id.isdecimal() and 15 < len(id) < 40
        return int(id) if long and int(id) in self.cases else id

    def _matched(self, block: Block) -> dict[str, str]:
        """The file's name for each of the base's columns that it has."""
        matched: dict[str, str] = {}
        unused = [found for found in block.columns if self.names.find(found) is None]
        for found in block.columns:
            if (name := self.names.find(found)) and matched.setdefault(name, found) != found:
                both = f"{shown(matched[name])} and {shown(found)}"
                raise self.source.error(f"the columns {both} are both {shown(name)}")
        if matched.keys().isdisjoint(self.cases.schema.names):
            text = f"none of its columns is among the attributes {shown(self.cases.schema.names)}"
            raise self.source.error(f"{text}. If it has no header, give {option('header', False)}")
        for found in unused[:_MOST_NAMED]:
            text = f"{unknown('column', found, self.columns)} It is not used"
            self.source.note(f"unknown {found}", text)
        if unused[_MOST_NAMED:]:
            self.source.note("unknown", f"Nor are {len(unused) - _MOST_NAMED:,} more columns used")
        return matched

    def frame(self, block: Block) -> Frame:
        matched, kinds = self._matched(block), self.kinds
        compared = matched.keys() & self.cases.schema.names
        columns: dict[str, Any] = dict.fromkeys(matched)
        # Labels come last, since the other columns show how the file marks a gap.
        for name in sorted(matched, key=lambda name: name in kinds and kinds[name].coded):
            # Nothing in a column that is not compared may stop a prediction.
            column = Column(block, matched[name], self.source, lenient=name not in compared)
            columns[name] = self.values(name, column)
        blank = np.ones(len(block.lines), dtype=bool)
        for name in compared:
            blank = blank & gaps_in(columns[name]) if blank.any() else blank
        if blank.any():
            text = "the row has no known attribute, so there is nothing to compare"
            raise self.source.error(text, block.lines[blank.argmax()])
        return Frame(columns, len(block.lines), {})


def iter_queries(
    path: PathLike, cases: CaseBase, *, rows: int = 10_000, **options: Unpack[ReadOptions]
) -> Iterator[Frame]:
    """Stream the queries of `read_queries`. Only a JSON document or a sheet is held whole.

    Args:
        path: The file, or "-" for standard input.
        cases: The cases that will be asked, or their engine.
        rows: The most rows in a frame. No value depends on it.
        **options: The `ReadOptions`.

    Returns:
        Frames, which an engine takes as tables. A file with only a header gives none.
    """
    rows, reader = check_count("rows", rows), _Reader(path, cases, options)
    return (
        Frame({name: x[i : i + rows] for name, x in columns.items()}, min(rows, length - i), {})
        for columns, length, _ in map(reader.frame, blocks_of(path, reader.source, streaming=True))
        for i in range(0, length, rows)
    )


def read_queries(path: PathLike, cases: CaseBase, **options: Unpack[ReadOptions]) -> "pd.DataFrame":
    """Read a file's rows with the names, kinds and categories of a case base.

    Args:
        path: The file, or "-" for standard input. Its columns may be in any order.
        cases: The cases that will be asked, or their engine.
        **options: The `cbr.readers.ReadOptions`, such as `separator`, `decimal` or `sheet`.

    Returns:
        The queries, with any id, outcome and ignored columns. Others are reported and left out.

    Raises:
        InputError: The file is damaged or ambiguous, or a value does not fit its attribute.
    """
    import pandas as pd

    reader, series = _Reader(path, cases, options), {}
    for name, column in reader.frame(joined(blocks_of(path, reader.source))).columns.items():
        # As objects, or pandas would turn whole numbers into floats to make room for the gaps.
        mixed = isinstance(column, list) and len(set(map(type, column))) > 1
        series[name] = pd.Series(column, dtype=object if mixed else None)
    return pd.DataFrame(series)


def parse_value(cases: CaseBase, name: str, text: str) -> tuple[str, Any]:
    """Read a `name=text` from a command line, as a cell of a file would be read.

    Args:
        cases: The cases that will be asked.
        name: A column, despite case and spaces.
        text: Its value.

    Returns:
        The column's own name, and a value of its kind.

    >>> cases = CaseBase.from_table({"Doors": [2, 4], "km": [1.5, 8]}, kinds={"Doors": "category"})
    >>> parse_value(cases, "doors", "4"), parse_value(cases, "km", "2,5")
    (('Doors', 4), ('km', 2.5))
    """
    reader = _Reader("The query", cases, {})
    if (found := reader.names.find(name)) is None:
        raise unknown("attribute", name, reader.columns)
    column = Column(Block({found: objects([text])}, np.zeros(1, dtype=int)), found, reader.source)
    return found, plain(reader.values(found, column)[0])
