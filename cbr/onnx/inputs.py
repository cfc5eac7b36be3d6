"""From the file's inputs to a column of doubles for each query, and the cases in that coding."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import ValueInfoProto

from cbr import codec, limits
from cbr.cases import Attribute, Table
from cbr.cases.values import spelling
from cbr.errors import InputError, shown
from cbr.kernels.learning.additive import GAP, RARE
from cbr.learning.additive.scores import Scores
from cbr.learning.encoding.axes import Axes
from cbr.onnx.graph import DOUBLE, STRING, Graph, Value, typed
from cbr.onnx.refusals import refusal

# The code of a string that the file does not know. As an ordinal's position, it is out of range.
UNSEEN = -1.0
_WANTED = {
    "boolean": "0, 1 or NaN",
    "ordinal": 'one of its levels, or ""',
    "time": "a share of the day, or NaN",
}


def text_of(value: Any) -> str:
    """A level, a class or an id as a string."""
    return value if isinstance(value, str) else spelling(value) or str(value)


class Query(NamedTuple):
    """`values` is (attributes, 1): the `numbers`, and then the `codes` of the categories.

    An `ordinary` query has no number beyond the knots, no level without a slot, and no gap but in
    a category whose gaps the curves have learnt. Most are so, and their graph is much the smaller.
    """

    values: Value
    numbers: Value
    codes: Value
    ordinary: bool


class Coding:
    """`columns` gives the column of each row of a query: doubles, ordinals and then categories.

    A number that is a label too has a second row among the last, which the graph works out.
    `rows` has the first row of each column, and `axis_rows` the row of each axis of the curves.

    A gap is NaN among the numbers, and `GAP` among the codes. A level's code is its slot in the
    curves, or else lies past the slots. Only the levels that the curves have or that `needed` holds
    get one, so that the file tells of no other case.
    """

    def __init__(
        self, g: Graph, table: Table, scores: Scores | None, needed: Mapping[int, np.ndarray]
    ) -> None:
        """`table` has every case that the model holds."""
        self._g = g
        self._table = table
        axes = None if scores is None else scores.axes
        last = {"ordinal": 1, "category": 2}
        groups = [last.get(each.kind, 0) for each in table.attributes]
        self.columns = np.argsort(groups, kind="stable")
        self.rows = np.argsort(self.columns)
        self._labels: list[int] = []
        if axes is not None:
            self._labels = axes.label_columns
            self.axis_rows = self.rows[axes.axis_columns]
            self.axis_rows[axes.firsts[axes.labels] + 1] = len(groups) + np.arange(len(axes.labels))
        self.columns = np.r_[self.columns, self._labels].astype(np.int64)
        self._numbers = {
            j: np.unique(table.data[j][~np.isnan(table.data[j])]) for j in self._labels
        }
        self.attributes = [table.attributes[column] for column in self.columns]
        self._doubles = groups.count(0)
        self.ordered = len(groups) - groups.count(2)
        self._codes = {
            column: self._level_codes(column, axes, needed.get(column, np.zeros(0)))
            for column in self.columns[self.ordered :].tolist()
        }
        self._booleans = np.array([[each.kind == "boolean"] for each in self.attributes])
        self._valid = np.array(list(map(_valid_range, self.attributes)), np.float64)
        self._categories = np.arange(len(self.columns))[:, None] >= self.ordered
        self._usual = self._usual_ranges(scores)
        self.has_ordinary_gaps = GAP in self._usual[self.ordered :, 0]

    def _usual_ranges(self, scores: Scores | None) -> np.ndarray:
        """(attributes, 2): the least and the greatest value of an ordinary query."""
        ranges = self._valid.copy()
        ranges[self.ordered :, 0] = RARE + 1
        if scores is not None:
            for axis, row in enumerate(self.axis_rows):
                if scores.axes.ordered[axis]:
                    ranges[row] = scores.axes.knots(axis)[[0, -1]].clip(*ranges[row])
                else:
                    # One attribute at least must be known.
                    learnt = row > 0 and not scores.unlearnt_gaps[axis]
                    ranges[row] = GAP if learnt else RARE + 1, scores.axes.sizes[axis] - 1
        return ranges

    def _level_codes(self, column: int, axes: Axes | None, needed: np.ndarray) -> np.ndarray:
        """By the engine's code, or for a label by its place among the numbers."""
        if column in self._labels:
            levels = [self._table.value(column, x) for x in self._numbers[column].tolist()]
        else:
            levels = list(self._table.vocabularies[column].values)
        tokens: list[int] = []
        if axes is not None and column in axes.columns:
            tokens = axes.sources[axes.columns.tolist().index(column)].tokens.tolist()
        slots = {token: slot for slot, token in enumerate(tokens, RARE + 1)}
        codes = np.array([slots.pop(codec.digest(x), UNSEEN) for x in levels], np.float64)
        if slots:
            raise refusal(
                f"the levels of {self._table.attributes[column].name!r} that the curves know by a "
                "digest alone, because the model has no case left with them",
                "Export a copy that has its archive. The ONNX file leaves the archive out.",
            )
        held = np.unique(self._places(column, needed[~np.isnan(needed)]))
        rare = held[codes[held] == UNSEEN]
        codes[rare] = RARE + 1 + len(tokens) + np.arange(len(rare))
        return codes

    def _places(self, column: int, values: np.ndarray) -> np.ndarray:
        """Of some cases' values, among the codes of that column."""
        if column in self._labels:
            return self._numbers[column].searchsorted(values)
        return values.astype(np.int64)

    def coded(self, table: Table) -> np.ndarray:
        """(rows, cases), with NaN for every gap."""
        data = table.data[self.columns]
        for row, (column, codes) in enumerate(self._codes.items(), self.ordered):
            known = ~np.isnan(data[row])
            data[row, known] = codes[self._places(column, data[row, known])]
        return data

    def levels(self, column: int) -> list[tuple[Any, float]]:
        """Those that the file knows of an ordinal or a category, each with its code."""
        if column not in self._codes:
            return [(x, at) for at, x in enumerate(self._table.attributes[column].levels)]
        pairs = zip(self._table.vocabularies[column].values, self._codes[column], strict=True)
        return [(level, code) for level, code in pairs if code != UNSEEN]

    def _strings(self, column: int) -> dict[str, float]:
        """The code of each level, also in the usual letter cases where the engine takes those."""
        levels = self.levels(column)
        found = {text_of(level): code for level, code in levels}
        if len(found) < len(levels):
            texts = [text_of(level) for level, _ in levels]
            twice = next(text for text in texts if texts.count(text) > 1)
            raise refusal(
                f"two levels of {self._table.attributes[column].name!r} that read {shown(twice)}",
                "Fit on a table that has one type of value in that column.",
            )
        for level, code in levels:
            found.setdefault(str(level), code)
            for text in _letter_cases(text_of(level)):
                if text not in found and self._engine_code(column, text) == code:
                    found[text] = code
        return {"": GAP if column in self._codes else np.nan} | found

    def _engine_code(self, column: int, text: str) -> float:
        """What the engine takes a string for, in the file's coding."""
        row = {self._table.attributes[column].name: text}
        try:
            code = self._table.coded_row(row).data[column, 0]
        except InputError:
            return UNSEEN
        if column not in self._codes:
            return code
        return self._codes[column][int(code)] if code >= 0 else UNSEEN

    # The graph

    def inputs(self) -> list[ValueInfoProto]:
        return [
            typed(each.name, DOUBLE if row < self._doubles else STRING, ["rows"])
            for each, row in zip(self._table.attributes, self.rows, strict=True)
        ]

    def batch(self) -> tuple[Value, Value]:
        """The number of queries, and their values (attributes, queries, 1)."""
        g = self._g
        given = [Value(g, each.name) for each in self.attributes[: len(self.rows)]]
        count = g.Shape(given[0])

        def stacked(vectors: list[Value]) -> Value:
            shape = g.Concat([len(vectors)], count, [1], axis=0)
            name = f"The inputs from {vectors[0].name!r} on must have as many rows as the first."
            return g.Reshape(g.Concat(*vectors, axis=0), shape, allowzero=1, name=name)

        parts = [stacked(given[: self._doubles])] if self._doubles else []
        if self._doubles < len(given):
            parts.append(self._looked_up(stacked(given[self._doubles :])))
        return count, g.Concat(*parts, axis=0) if len(parts) > 1 else parts[0]

    def _looked_up(self, strings: Value) -> Value:
        """Two look-ups serve all columns: a number for the string, and a code for that there."""
        g = self._g
        by_column = list(map(self._strings, self.columns[self._doubles : len(self.rows)].tolist()))
        texts = sorted(set().union(*by_column))
        numbers = {text: number for number, text in enumerate(texts)}
        offsets = np.arange(len(by_column)) * (len(texts) + 1)
        codes = {
            offset + numbers[text]: float(code)
            for offset, own in zip(offsets.tolist(), by_column, strict=True)
            for text, code in own.items()
        }
        numbered = g.LabelEncoder(
            strings,
            domain="ai.onnx.ml",
            keys_strings=texts,
            values_int64s=list(numbers.values()),
            default_int64=len(texts),
        )
        # A float holds a code exactly up to 2²⁴, and so many levels would not fit in the file.
        return g.LabelEncoder(
            numbered + offsets[:, None, None],
            domain="ai.onnx.ml",
            keys_int64s=list(codes),
            values_floats=list(codes.values()),
            default_float=UNSEEN,
        ).double()

    def with_labels(self, values: Value) -> Value:
        """One query's inputs (attributes, 1), and after them the code of each label."""
        g, parts = self._g, [values]
        for column in self._labels:
            number = values[self.rows[column : column + 1]]
            coded = self._codes[column] != UNSEEN
            found = g.Equal(number, self._numbers[column][coded]).double()
            code = found @ (self._codes[column][coded, None] - UNSEEN) + UNSEEN
            parts.append(g.Where(g.IsNaN(number), float(GAP), code))
        return g.Concat(*parts, axis=0) if self._labels else values

    def _nearest_within(self, values: Value, ranges: np.ndarray) -> Value:
        g = self._g
        nearest = g.Min(g.Max(values, ranges[:, :1]), ranges[:, 1:])
        if self._booleans.any():
            return g.Where(self._booleans, g.Floor(nearest), nearest)
        return nearest

    def is_ordinary(self, values: Value) -> Value:
        excess = values - self._nearest_within(values, self._usual)
        return self._g.Abs(excess).sum() <= 0.0  # which NaN is not

    def with_nans(self, values: Value) -> Value:
        """With NaN for every gap."""
        g = self._g
        return g.Where(g.Equal(values, float(GAP)) & self._categories, np.nan, values)

    def query(self, values: Value, *, ordinary: bool) -> Query:
        if not ordinary:
            values = values + self._checked(self.with_nans(values))
        count = len(self.columns)
        if not 0 < self.ordered < count:
            return Query(values, values, values, ordinary)
        rows = np.arange(count)
        return Query(values, values[rows[: self.ordered]], values[rows[self.ordered :]], ordinary)

    def _checked(self, values: Value) -> Value:
        """0. The run stops at a row that the engine refuses."""
        g = self._g
        gaps = g.IsNaN(values)
        invalid = ~(g.Equal(values, self._nearest_within(values, self._valid)) | gaps)
        faults = g.Concat(invalid[: self.ordered], gaps.all().reshape(1, 1), axis=0)
        most = f"a number up to {limits.MAGNITUDE:g} in size, or NaN"
        messages = [
            f"The input {each.name!r} must be {_WANTED.get(each.kind, most)}."
            for each in self.attributes[: self.ordered]
        ]
        messages.append("A row has no known attribute, so there is nothing to compare.")
        return g.branch(faults.any(), lambda: [g.failing(faults, messages)], lambda: [0.0])[0]

    def is_strange(self, query: Query) -> Value:
        """Whether it gives nothing but levels that the file does not know."""
        gaps = self._g.IsNaN(query.values)
        return (gaps | ((query.values <= float(GAP)) & self._categories)).all()


def _letter_cases(text: str) -> Iterable[str]:
    return text.lower(), text.upper(), text.capitalize(), text.title()


def _valid_range(attribute: Attribute) -> tuple[float, float]:
    if attribute.kind == "ordinal":
        return 0, len(attribute.levels) - 1
    if attribute.kind in ("boolean", "time"):
        return 0, 1
    return -limits.MAGNITUDE, limits.MAGNITUDE
