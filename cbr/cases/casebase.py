"""An immutable, columnar set of cases with stable ids."""

import decimal
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr import limits
from cbr.cases import values
from cbr.cases.aliases import TableLike
from cbr.cases.intake import inference
from cbr.cases.intake.frames import Frame, to_frame
from cbr.cases.intake.gathering import gathered
from cbr.cases.schema import Attribute, Id, KindSpec, Schema
from cbr.cases.shared import SharedList
from cbr.cases.table import Column, Table, as_rows
from cbr.errors import DuplicateId, InputError, LimitError, UnknownId, shown, unknown
from cbr.lazy import cached_property

if TYPE_CHECKING:
    import pandas as pd


def to_id(value: Any) -> Id:
    value = values.plain(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, decimal.Decimal) and abs(value) < 10**40 and value == int(value):
        return int(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise InputError(f"An id must be a whole number, a string or a UUID, not {shown(value)}.")
    return value


def twin_id(id: Id) -> Id | None:
    """The id of the other type that is written the same: "7" for 7, and 7 for "7"."""
    if not isinstance(id, str):
        return str(id) if abs(id) < 10**100 else None
    return int(id) if re.fullmatch("0|-?[1-9][0-9]{0,99}", id) else None


def to_ids(ids: Any) -> list[Id]:
    """One id or many, as a list without repeats."""
    many = isinstance(ids, Iterable) and not isinstance(ids, str)
    return list(dict.fromkeys(map(to_id, ids if many else [ids])))


def _id_column(name: str, column: Column) -> list[Id]:
    ids = []
    for row, value in enumerate(column):
        try:
            ids.append(to_id(value))
        except InputError as error:
            raise values.located(error, name, row) from None
    # A path or a file cannot tell 7 from "7".
    keys = list(map(str, ids)) if len(set(map(type, ids))) > 1 else ids
    if len(set(keys)) < len(ids):
        repeated, count = Counter(keys).most_common(1)[0]
        raise DuplicateId(f"Column {name!r}: the id {shown(repeated)} is in {count} rows.")
    return ids


def outcome_names(outcome: Any) -> list[str]:
    """The columns that `outcome=` names: none, one, or a list of them."""
    if isinstance(outcome, list):  # a tuple is one name of a pandas MultiIndex
        return list(dict.fromkeys(map(str, outcome)))
    return [] if outcome is None else [str(outcome)]


def _infer_schema(
    frame: Frame,
    outcomes: list[str],
    id: str | None,
    kinds: Mapping[str, KindSpec],
    ignore: Sequence[str],
) -> Schema:
    columns, specs = frame.columns, {**frame.kinds, **kinds}
    outcome = outcomes[0] if len(outcomes) == 1 else None
    for name in (*outcomes, id, *ignore, *kinds):
        if name is not None and name not in columns:
            raise unknown("column", name, columns)
        if name in outcomes and name in (id, *ignore):
            raise InputError(f"The outcome {name!r} cannot also be the id or be ignored.")
    attributes, ignored, parts, target = [], [], [], None
    for name in columns:
        column = (name, columns[name], specs.get(name))
        if name == outcome:
            target = inference.infer_outcome(*column, name in kinds)
        elif name in outcomes:
            parts.append(inference.infer_attribute(*column))
        elif name in ignore:
            ignored.append(inference.infer_ignored(*column))
        elif name != id:
            attributes.append(inference.infer_attribute(*column))
    if not attributes:
        raise InputError("The table has no attribute to compare cases by.")
    order = [name for name in columns if name != id and (name == outcome or name not in outcomes)]
    if parts:
        name = "outcome"
        while name in columns:
            name += "_"
        target = Attribute(name, "object")
        order.append(name)
    return Schema(tuple(attributes), target, tuple(ignored), id, tuple(order), tuple(parts))


class CaseBase:
    """Cases in the order they came. Build one with `from_table` or `cbr.read_cases`.

    >>> cases = CaseBase.from_table([{"x": 1, "y": "a"}, {"x": None, "y": "b"}], outcome="y")
    >>> cases.ids, cases.kinds, cases[1]
    ([0, 1], {'x': 'number', 'y': 'category'}, {'x': None, 'y': 'b'})
    """

    def __init__(
        self, schema: Schema, id_list: SharedList[Id], situations: Table, extras: Table
    ) -> None:
        self.schema = schema
        self.id_list = id_list
        self.situations = situations
        self.extras = extras

    @classmethod
    def from_table(
        cls,
        table: TableLike,
        outcome: str | Sequence[str] | None = None,
        *,
        id: str | None = None,
        kinds: Mapping[str, KindSpec] | None = None,
        ignore: Iterable[str] | None = (),
    ) -> "CaseBase":
        """Make cases from a table in memory.

        Args:
            table: pandas, polars, Arrow, NumPy (whose columns are x0, x1 ...), a mapping of
                columns, a database's cursor, or rows: dicts, or dataclass, attrs or pydantic
                objects.
            outcome: the column to predict, or a list of columns that make one record. Without
                it, the cases serve retrieval only.
            id: the column of ids. Without it, they are the positions of the rows.
            kinds: by column, a kind or the levels of an ordinal, in place of what is inferred.
                With it, the table may be empty.
            ignore: columns that are stored and returned, but never compared.

        Returns:
            The cases, which are a copy.

        Raises:
            InputError: a column is unknown, a value does not suit its column, or an outcome is
                missing.
            DuplicateId: two rows have one id.
        """
        if id is not None and id in getattr(getattr(table, "index", None), "names", ()):
            indexed: Any = table
            table = indexed.reset_index(id, drop=id in indexed.columns)
        outcomes = outcome_names(outcome)
        id = None if id is None else str(id)
        if isinstance(ignore, str) or not isinstance(ignore, Iterable):
            ignore = [] if ignore is None else [ignore]
        ignored = [str(name) for name in ignore]
        if not isinstance(kinds, Mapping | None):
            raise InputError(f"kinds must be a mapping by column, not {shown(kinds)}.")
        declared = {str(name): spec for name, spec in (kinds or {}).items()}
        frame = to_frame(table, wanted=[*outcomes, *filter(None, [id]), *ignored, *declared])
        if not frame.length:
            if not declared:
                raise InputError("The table has no rows. To start without cases, give `kinds`.")
            names = (*frame.columns, *declared, *ignored, *outcomes, id)
            frame = frame._replace(columns={name: [] for name in names if name is not None})
        schema = _infer_schema(frame, outcomes, id, declared, ignored)
        ids = range(frame.length) if id is None else _id_column(id, frame.columns[id])
        return cls.empty(schema).coded(frame.columns, ids)

    @classmethod
    def empty(cls, schema: Schema) -> "CaseBase":
        """A base without cases."""
        return cls(schema, SharedList(), Table.empty(schema.attributes), Table.empty(schema.extras))

    def coded(self, columns: Mapping[str, Column], ids: Sequence[Id]) -> "CaseBase":
        """Other cases, in this base's schema and coding."""
        situations = self.situations.coded(columns, len(ids), grow=True)
        columns = gathered(self.schema, columns, len(ids))
        extras = self.extras.coded(columns, len(ids), grow=True, verbatim=self.schema.ignored)
        return CaseBase(self.schema, SharedList(ids), situations, extras)._checked()

    def coded_case(self, case: Mapping[str, Any], id: Id, *, verbatim: bool = False) -> "CaseBase":
        """One other case, in this base's coding. With `verbatim`, its outcome is not respelt."""
        situations = self.situations.coded_row(case, grow=True)
        if self.schema.parts:
            columns = gathered(self.schema, {name: [value] for name, value in case.items()}, 1)
            case = {name: column[0] for name, column in columns.items()}
        kept = self.schema.extras if verbatim else self.schema.ignored
        extras = self.extras.coded_row(case, grow=True, verbatim=kept)
        return CaseBase(self.schema, SharedList([id]), situations, extras)._checked()

    def _checked(self) -> "CaseBase":
        outcome = self.schema.outcome
        if outcome is None:
            return self
        if self.extras.gaps and (gaps := np.isnan(self.outcomes)).any():
            row = int(gaps.argmax()) if len(self) > 1 else None
            raise values.located(InputError("the outcome is missing"), outcome.name, row)
        known = self.extras.vocabularies[0].values if outcome.coded else outcome.levels
        many = len(known) > limits.CLASSES and self.schema.has_classes
        if many and self.outcomes.max(initial=0) >= limits.CLASSES:
            raise LimitError(
                f"The outcome {outcome.name!r} has {len(known):,} classes, past the limit of "
                f"{limits.CLASSES:,}. If it is a number or free text, declare its kind."
            )
        return self

    def __len__(self) -> int:
        return len(self.id_list)

    def __repr__(self) -> str:
        outcome = self.schema.outcome.name if self.schema.outcome else None
        return f"<CaseBase: {len(self)} cases, {len(self.schema.names)} attributes, {outcome=}>"

    def __contains__(self, id: Id) -> bool:
        return self._position(id) is not None

    def _position(self, id: Any) -> int | None:
        return self.id_list.find(str(id) if type(id) is uuid.UUID else id)

    def __iter__(self) -> Iterator[Id]:
        return iter(self.id_list)

    def __getitem__(self, id: Id) -> dict[str, Any]:
        """The case of that id, as a mapping."""
        return self.take(self.positions([id])).rows()[0]

    @property
    def ids(self) -> list[Id]:
        """The id of each case, in order."""
        return list(self.id_list)

    @property
    def kinds(self) -> dict[str, KindSpec]:
        """The kind of each column, in the form that `kinds=` takes."""
        schema = self.schema
        columns = [x for x in schema.columns.values() if not (schema.parts and x == schema.outcome)]
        return {each.name: list(each.levels) or each.kind for each in (*columns, *schema.parts)}

    @property
    def outcome_column(self) -> Attribute:
        """The outcome's column. Cases that have none raise an `InputError`."""
        if self.schema.outcome is None:
            raise InputError("These cases have no outcome, so they serve retrieval only.")
        return self.schema.outcome

    @property
    def outcomes(self) -> np.ndarray:
        """The outcome of each case as a float: the number, or the code of the class."""
        _ = self.outcome_column
        return self.extras.data[0]

    def label(self, outcome: float) -> Any:
        """The Python value behind an entry of `outcomes`."""
        return self.extras.value(0, outcome)

    @cached_property
    def class_numbers(self) -> np.ndarray:
        """Each case's class as 0, 1 ... by first appearance, so that names play no part."""
        _, first, inverse = np.unique(self.outcomes, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[inverse]

    def positions(self, ids: Iterable[Id]) -> np.ndarray:
        """Where the cases of those ids are, from 0. One that is not here raises `UnknownId`."""
        found = []
        for id in ids:
            position = self._position(id)
            if position is None:
                raise UnknownId(f"No case here has the id {shown(id)}.")
            found.append(position)
        return np.array(found, dtype=np.int64)

    def take(self, positions: np.ndarray) -> "CaseBase":
        """Some of the cases.

        Args:
            positions: row numbers from 0, as `positions` gives them for ids.

        Returns:
            Those cases, in that order, with their ids.
        """
        ids = SharedList(self.id_list.take(positions.tolist()))
        situations, extras = self.situations.take(positions), self.extras.take(positions)
        return CaseBase(self.schema, ids, situations, extras)

    def compacted(self) -> "CaseBase":
        """A copy that shares nothing with the cases that it was taken from."""
        tables = self.situations.compacted(), self.extras.compacted()
        return CaseBase(self.schema, SharedList(self.id_list), *tables)

    def extended(self, other: "CaseBase") -> "CaseBase":
        """These cases and then `other`, which has the same coding. The base is not copied."""
        situations = self.situations.extended(other.situations)
        extras = self.extras.extended(other.extras)
        return CaseBase(self.schema, self.id_list.extended(other.ids), situations, extras)

    def known_outcome(self, outcome: Any) -> Any:
        """A class in the spelling that the cases have for it. Any other outcome as it is."""
        if type(outcome) is not str or self.outcome_column.kind != "category":
            return outcome
        code = self.extras.vocabularies[0].find_alike(outcome, label=True)
        return outcome if code is None else self.label(code)

    def with_outcome(self, id: Id, outcome: Any) -> "CaseBase":
        """A copy in which one case has another outcome, spelt as it is given."""
        positions = self.positions([id])
        revised = self.coded_case({self.outcome_column.name: outcome}, id, verbatim=True)
        array = self.extras.data.copy()
        array[0, positions] = revised.outcomes
        return CaseBase(self.schema, self.id_list, self.situations, self.extras.like(array))

    def differences(self, other: "CaseBase") -> list[list[str]]:
        """For each case, the columns in which it differs from its counterpart.

        Args:
            other: as many cases, in the same coding.

        Returns:
            A list of names for each case.
        """
        ours, theirs = (np.vstack([x.situations.data, x.extras.data]) for x in (self, other))
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        names = [each.name for each in self.schema.attributes + self.schema.extras]
        return [list(compress(names, row)) for row in differs.T.tolist()]

    def replaced(self, other: "CaseBase") -> "CaseBase":
        """With other cases, in the same coding, in place of those of their ids."""
        positions = self.positions(other.ids)
        situations = self.situations.replaced(positions, other.situations)
        extras = self.extras.replaced(positions, other.extras)
        return CaseBase(self.schema, self.id_list, situations, extras)

    def rows(self) -> list[dict[str, Any]]:
        """Each case as a mapping, without its id."""
        columns = self.situations.lists() | self.extras.lists()
        return as_rows({name: columns[name] for name in self.schema.order})

    def columns(self) -> dict[str, Column]:
        """Each column but the id: an array for numbers, else a list with None for gaps."""
        found: dict[str, Column] = {}
        for table in (self.situations, self.extras):
            for j, each in enumerate(table.attributes):
                numbers = table.data[j]
                if each.kind != "number":
                    found[each.name] = table.values(j)
                elif each.integral and ((numbers % 1 == 0) & (np.abs(numbers) < 2**63)).all():
                    found[each.name] = numbers.astype(np.int64)
                else:
                    found[each.name] = numbers.copy()
        return {name: found[name] for name in self.schema.order}

    def id_index(self) -> "pd.Index":
        """The ids, as the index of a DataFrame."""
        import pandas as pd

        return pd.Index(self.ids, name=self.schema.id or "id")

    def to_pandas(self) -> "pd.DataFrame":
        """Every column, indexed by id."""
        import pandas as pd

        index = self.id_index()
        series = {}
        for name, column in self.columns().items():
            attribute = self.schema.columns[name]
            dtype: Any = None
            if attribute.kind == "ordinal":
                dtype = pd.CategoricalDtype(attribute.levels, ordered=True)
            elif attribute.coded and any(value is None for value in column):
                # Else pandas would round whole numbers to floats, to make room for the gaps.
                dtype = object if any(isinstance(value, int) for value in column) else None
            series[name] = pd.Series(column, index=index, dtype=dtype)
        return pd.DataFrame(series, index=index)
