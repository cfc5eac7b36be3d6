"""Files of queries, read with the kinds and the values of a case base."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from cbr.cases import CaseBase
from cbr.cases.frames import Frame
from cbr.cases.table import Column as Values
from cbr.cases.values import plain
from cbr.errors import check_count, shown, unknown
from cbr.readers import labels, scalars
from cbr.readers.column import Column
from cbr.readers.conventions import Conventions
from cbr.readers.formats import blocks_of, source_of
from cbr.readers.options import ReadOptions, option
from cbr.readers.outputs import PathLike
from cbr.readers.source import Block, Names, Source, joined, objects

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 10


def _all_names(cases: CaseBase) -> tuple[str, ...]:
    schema = cases.schema
    return schema.order if schema.id is None else (schema.id, *schema.order)


def _source(path: PathLike, cases: CaseBase, options: ReadOptions) -> Source:
    """Columns without a header are the attributes, or all the columns, in the base's order."""
    schema = cases.schema
    outcome = schema.outcome.name if schema.outcome else None
    orders = [schema.names, schema.order, [name for name in schema.order if name != outcome]]
    if schema.id is not None:
        # The base does not record where its id stood, so nothing as wide as that is guessed.
        orders = orders[:1]
    numbered = [f"x{j}" for j in range(len(schema.known))]
    if schema.known == set(numbered):
        orders.append(numbered)
    return source_of(path, options, schema.known, orders)


class _Reader:
    """Turns the blocks of one file into frames for one case base."""

    def __init__(self, cases: CaseBase, source: Source) -> None:
        self.cases, self.source = cases, source
        self.conventions = Conventions(source)
        self._extras = {each.name for each in cases.schema.extras}
        self._vocabularies = {
            table.attributes[j].name: vocabulary
            for table in (cases.situations, cases.extras)
            for j, vocabulary in table.vocabularies.items()
        }
        self._known: dict[str, labels.Known] = {}
        self.names = Names(_all_names(cases))

    def _known_values(self, name: str) -> labels.Known:
        if name not in self._known:
            self._known[name] = labels.Known(list(self._vocabularies[name].values))
        return self._known[name]

    def values(self, name: str, column: Column, *, strict: bool = False) -> Values:
        schema, conventions = self.cases.schema, self.conventions
        if name == schema.id:
            whole = not len(self.cases) or isinstance(next(iter(self.cases)), int)
            ids = labels.to_ids(column, whole=whole)
            return [self._known_id(id) for id in ids]
        attribute = schema.columns[name]
        # Only the attributes are compared, so nothing in another column may stop a prediction.
        lenient = not strict and name in self._extras
        if attribute.kind == "ordinal":
            return labels.to_levels(column, attribute.levels, conventions, lenient)
        if attribute.kind == "object":
            return labels.to_objects(column)
        if attribute.coded:
            return self._known_values(name).matched(column, conventions)
        return scalars.to_scalars(column, attribute.kind, conventions, lenient)

    def _known_id(self, id: Any) -> Any:
        """Text, unless the base has it as an int that is too long to be taken for one."""
        long = isinstance(id, str) and id.isdecimal() and 15 < len(id) < 40
        return int(id) if long and int(id) in self.cases else id

    def _matched(self, block: Block) -> dict[str, str]:
        """The file's name for each of the base's columns that it has."""
        matched: dict[str, str] = {}
        unused = []
        for found in block.columns:
            name = self.names.find(found)
            if name is None:
                unused.append(found)
            elif matched.setdefault(name, found) != found:
                both = f"{shown(matched[name])} and {shown(found)}"
                raise self.source.error(f"the columns {both} are both {shown(name)}")
        if matched.keys().isdisjoint(self.cases.schema.names):
            raise self.source.error(
                f"none of its columns {shown(list(block.columns))} is among the attributes "
                f"{shown(list(self.cases.schema.names))}. If it has no header, give "
                f"{option('header', False)}"
            )
        for found in unused[:_MOST_NAMED]:
            text = f"{unknown('column', found, _all_names(self.cases))} It is not used"
            self.source.note(f"unknown {found}", text)
        if unused[_MOST_NAMED:]:
            self.source.note("unknown", f"Nor are {len(unused) - _MOST_NAMED:,} more columns used")
        return matched

    def frame(self, block: Block) -> Frame:
        self.conventions.enter(block)
        matched, kinds = self._matched(block), self.cases.schema.columns
        columns: dict[str, Any] = dict.fromkeys(matched)
        # Labels come last, since the other columns show how the file marks a gap.
        for name in sorted(matched, key=lambda name: name in kinds and kinds[name].coded):
            found = matched[name]
            column = Column(found, block.columns[found], block.lines, self.source)
            columns[name] = self.values(name, column)
        blank = np.ones(len(block.lines), dtype=bool)
        for name in self.cases.schema.names:
            if name in columns and blank.any():
                each = columns[name]
                blank &= (
                    np.isnan(each) if isinstance(each, np.ndarray) else [x is None for x in each]
                )
        if blank.any():
            text = "the row has no known attribute, so there is nothing to compare"
            raise self.source.error(text, block.lines[blank.argmax()])
        return Frame(columns, len(block.lines), {})


def _chunks(frames: Iterable[Frame], rows: int) -> Iterator[Frame]:
    """Frames cut to at most `rows`."""
    for frame in frames:
        for start in range(0, frame.length, rows):
            columns = {name: each[start : start + rows] for name, each in frame.columns.items()}
            yield Frame(columns, min(rows, frame.length - start), {})


def iter_queries(
    path: PathLike, cases: CaseBase, *, rows: int = 10_000, **options: Unpack[ReadOptions]
) -> Iterator[Frame]:
    """The queries of `read_queries` in frames of at most `rows`, in bounded memory.

    A file with a header and no rows gives no frame. A JSON document is held whole.
    """
    rows = check_count("rows", rows)
    source = _source(path, cases, options)

    reader = _Reader(cases, source)
    return _chunks(map(reader.frame, blocks_of(path, source, streaming=True)), rows)


def read_queries(
    path: PathLike,
    cases: CaseBase,
    *,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    dates: str | None = None,
    sheet: str | int | None = None,
    missing: Sequence[str] | None = None,
) -> "pd.DataFrame":
    """A file's rows with the names, kinds and categories of `cases`, in any order of columns.

    The id, the outcome and the ignored columns come along if the file has them, and any other
    column is reported and left out. The options are those of `read_cases`.
    """
    import pandas as pd

    options = ReadOptions(
        format=format,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header=header,
        names=names,
        dates=dates,
        sheet=sheet,
        missing=missing,
    )
    source = _source(path, cases, options)
    block = joined(blocks_of(path, source))
    series = {}
    for name, column in _Reader(cases, source).frame(block).columns.items():
        # As objects, or pandas would turn whole numbers into floats to make room for the gaps.
        mixed = isinstance(column, list) and len(set(map(type, column))) > 1
        series[name] = pd.Series(column, dtype=object if mixed else None)
    return pd.DataFrame(series)


def parse_value(cases: CaseBase, name: str, text: str) -> tuple[str, Any]:
    """A `name=text` from a command line, as the base's column and a value of its kind.

    >>> cases = CaseBase.from_table({"Doors": [2, 4], "km": [1.5, 8]}, kinds={"Doors": "category"})
    >>> parse_value(cases, "doors", "4"), parse_value(cases, "km", "2,5")
    (('Doors', 4), ('km', 2.5))
    """
    source = Source("The query", orders=[cases.schema.names])
    reader = _Reader(cases, source)
    found = reader.names.find(name)
    if found is None:
        raise unknown("attribute", name, _all_names(cases))
    column = Column(found, objects([text]), np.zeros(1, dtype=int), source)
    values = reader.values(found, column, strict=True)
    return found, plain(values[0])
