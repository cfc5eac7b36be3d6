"""Attributes as the axes of an additive model: knots for numbers, and levels for categories."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cbr.cases import Attribute, Table
from cbr.kernels.learning.additive import MOST_PAIRED, RARE, corners, locate
from cbr.learning.encoding.features import amounts_of, columns_of, commonest, digest
from cbr.learning.state import check, stored
from cbr.learning.text.scores import TextScores, texts_of
from cbr.learning.training import MEMBERS

MOST_KNOTS = 32
MOST_LEVELS = 4096
_FEWEST_KNOTS = 8
_KNOTS_OF_TOKEN = 4
# A category with more values, such as a name, gains one with too many of the retained cases.
_MOST_LISTED = 256
# The shares of the cases below the two lowest knots, and above the two highest.
_TAILS = np.array([0.002, 0.015])


def knots_of(values: np.ndarray, most: int) -> np.ndarray:
    """At least one and at most `most` rising numbers, with about equal shares of values between.

    Each has just the digits that part it from its neighbours, so it reads well and tells of no
    one case.
    """
    values = values[~np.isnan(values)]
    found = np.unique(values)
    if len(found) > most:
        tails = _TAILS[: most // 4]
        shares = np.r_[tails, np.linspace(0, 1, most - 2 * len(tails) + 2)[1:-1], 1 - tails]
        found = np.unique(np.quantile(values, shares, method="nearest"))
        # A value that many cases share takes several quantiles. The others get those.
        spare = np.linspace(0, 1, most - len(found) + 2)[1:-1]
        rest = np.quantile(values[~np.isin(values, found)], spare, method="nearest")
        found = np.union1d(found, rest)
    found = np.unique([float(f"{knot:.13g}") for knot in found])
    if len(found) < 2:
        return found if len(found) else np.zeros(1)
    steps = np.diff(found)
    nearest = np.minimum(np.r_[steps, np.inf], np.r_[np.inf, steps])
    digits = -np.floor(np.log10(nearest) - 0.5).astype(int)
    return np.unique(list(map(round, found.tolist(), digits.tolist())))


class Source(NamedTuple):
    """One attribute, with the digests of its levels or tokens, or what was learnt of its text."""

    name: str
    kind: str
    tokens: np.ndarray
    text: TextScores | None = None

    @property
    def has_parts(self) -> bool:
        return self.kind != "category" and Attribute(self.name, self.kind).coded

    @property
    def is_label(self) -> bool:
        """Whether it is a number that has levels too, on an axis after that of its curve."""
        return self.kind == "number" and len(self.tokens) > 0

    @property
    def width(self) -> int:
        """How many axes it has."""
        if self.text:
            return self.text.width
        return len(self.tokens) if self.has_parts else 1 + self.is_label

    @classmethod
    def found_in(cls, table: Table, column: int, *, as_label: bool = False) -> "Source":
        attribute, found = table.attributes[column], []
        if attribute.kind == "category" or as_label:
            codes = table.data[column]
            counted = zip(*np.unique(codes[~np.isnan(codes)], return_counts=True), strict=True)
            ranked = sorted((-count, digest(table.value(column, x))) for x, count in counted)
            least = 1 if len(ranked) < MOST_PAIRED and not as_label else 2
            found = [level for count, level in ranked[:MOST_LEVELS] if -count >= least]
        elif attribute.coded and attribute.kind != "text":
            found = sorted(commonest(table, column)) or [0]
        return cls(attribute.name, attribute.kind, np.array(found, np.int64))


class Levels(NamedTuple):
    """The value of code c on axes[j] is slots[starts[j] + c], and that of a gap lies before those.

    `unlisted` has the other sources with levels. `incomplete` has the axes on which a known level
    may have no slot.
    """

    axes: np.ndarray
    starts: np.ndarray
    slots: np.ndarray
    unlisted: list[int]
    incomplete: np.ndarray


class Axes:
    """The axes of some attributes, in the order of their names.

    A number or a category is one axis, and a number that is a label too is two. A set or vector is
    one for each member or entry, and a text one for each of its learnt scores. `owners` gives each
    axis's attribute, and `sizes` its slots: see kernels/learning/additive.py.
    """

    def __init__(self, sources: list[Source]) -> None:
        self.sources, self.names = sources, [source.name for source in sources]
        self.owners = np.repeat(np.arange(len(sources)), [source.width for source in sources])
        self.ordered = np.array([source.kind != "category" for source in sources])[self.owners]
        self.firsts = np.searchsorted(self.owners, np.arange(len(sources)))
        self.labels = [j for j, source in enumerate(sources) if source.is_label]
        self.ordered[self.firsts[self.labels] + 1] = False
        self._slots = [{x: i for i, x in enumerate(each.tokens.tolist())} for each in sources]

    def fit_knots(self, values: np.ndarray) -> None:
        most = int(np.clip(np.sqrt(values.shape[1]), _FEWEST_KNOTS, MOST_KNOTS))
        of_tokens = [each.has_parts and len(each.tokens) > 1 for each in self.sources]
        found = [
            knots_of(row, _KNOTS_OF_TOKEN if of_tokens[owner] else most) if ordered else np.zeros(0)
            for row, owner, ordered in zip(values, self.owners, self.ordered, strict=True)
        ]
        self._set_knots(np.concatenate(found), np.array(list(map(len, found))))

    def _set_knots(self, knots: np.ndarray, counts: np.ndarray) -> None:
        self._knots, self._starts = knots, np.r_[0, np.cumsum(counts)]
        levels = np.array([len(source.tokens) for source in self.sources])[self.owners]
        self.sizes = np.where(self.ordered, counts + 1, levels + RARE + 1)

    def knots(self, axis: int) -> np.ndarray:
        return self._knots[self._starts[axis] : self._starts[axis + 1]]

    def bind(self, attributes: tuple[Attribute, ...]) -> None:
        """Find each attribute among the columns of a base, which may have others too."""
        self.columns = columns_of([source[:2] for source in self.sources], attributes)
        self.axis_columns = self.columns[self.owners]
        self.label_columns: list[int] = self.columns[self.labels].tolist()
        self.with_parts = [j for j, each in enumerate(self.sources) if each.has_parts]
        self._categories = [j for j, each in enumerate(self.sources) if each.kind == "category"]
        self._category_columns = self.columns[self._categories].tolist()
        self._levels: tuple[object, Levels | None] = None, None

    def levels(self, table: Table) -> Levels:
        """For the categories with few values. It is kept until one of them gains a value."""
        vocabularies = [table.vocabularies[column] for column in self._category_columns]
        versions = [each.version for each in vocabularies]
        known, levels = self._levels
        if levels is None or versions != known:
            sizes = dict(zip(self._categories, (len(x.values) for x in vocabularies), strict=True))
            listed = [j for j in self._categories if sizes[j] <= _MOST_LISTED]
            tables = [self._of_codes(j, table, [np.nan, *range(sizes[j])]) for j in listed]
            unlisted = [j for j in self._categories if j not in listed] + self.labels
            short = [j for j, slots in zip(listed, tables, strict=True) if (slots < 0).any()]
            levels = Levels(
                self.firsts[listed],
                np.cumsum([1, *map(len, tables)])[:-1],
                np.concatenate([[], *tables]),
                unlisted,
                np.flatnonzero(np.isin(self.owners, unlisted + short)),
            )
            self._levels = versions, levels
        return levels

    def _of_codes(self, source: int, table: Table, codes: list[float]) -> np.ndarray:
        """The slots of codes or numbers. A level without one has a negative number of its own."""
        column, own = int(self.columns[source]), np.array(codes)
        slots = np.array([self.slot(source, table.value(column, code)) for code in codes])
        size = len(self.sources[source].tokens) + RARE + 1
        return np.where(slots == RARE, -(size + 2 * np.abs(own) + (own < 0)), slots)

    def values(self, table: Table, seen: np.ndarray | None = None) -> np.ndarray:
        """(axes, rows): numbers, the amounts of tokens, and the slots of levels; NaN for a gap.

        With `seen` (members, rows), a text is scored by a member that never met it.
        """
        out = table.data[self.axis_columns]
        if not (self._categories or self.labels or self.with_parts):
            return out
        self._fill_slots(table, out)
        for j in self.with_parts:
            source, column, first = self.sources[j], int(self.columns[j]), self.firsts[j]
            if source.text:
                amounts = source.text([texts_of(table, column)], seen)
            else:
                amounts = amounts_of(table, column, self._slots[j])
            out[first : first + source.width] = np.where(np.isnan(out[first]), np.nan, amounts.T)
        return out

    def _fill_slots(self, table: Table, out: np.ndarray) -> None:
        """In place of the codes or numbers of the axes that have levels."""
        levels = self.levels(table)
        codes = np.fmax(out[levels.axes], -1).astype(np.int64)
        out[levels.axes] = levels.slots.take(codes + levels.starts[:, None])
        novel = (j for j in self._categories if self.columns[j] in table.novel)
        for j in {*levels.unlisted, *novel} if table.novel else levels.unlisted:
            codes, inverse = np.unique(table.data[self.columns[j]], return_inverse=True)
            axis = self.firsts[j] + self.sources[j].is_label
            out[axis] = self._of_codes(j, table, codes.tolist())[inverse]

    def may_lack_slots(self, table: Table, axes: np.ndarray) -> bool:
        """False if every level of the table on those axes, a mask, is sure to have a slot."""
        if not axes.any():
            return False
        levels = self.levels(table)
        novel = table.novel and not table.novel.keys().isdisjoint(self.axis_columns[axes].tolist())
        return bool(novel or axes[levels.incomplete].any())

    def without_slot(self, table: Table) -> np.ndarray:
        """(axes, rows): the levels that have no slot of their own."""
        out = table.data[self.axis_columns]
        self._fill_slots(table, out)
        return (out < 0) & ~self.ordered[:, None]

    def by_attribute(self, amounts: np.ndarray, axis: int = 0) -> np.ndarray:
        """Amounts by axis, summed over the axes of each attribute."""
        same = len(self.firsts) == len(self.owners)
        return amounts if same else np.add.reduceat(amounts, self.firsts, axis=axis)

    def slot(self, source: int, level: Any) -> float:
        return np.nan if level is None else self._slots[source].get(digest(level), -1) + RARE + 1

    @property
    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """The knots of all axes, and where each axis's start."""
        return self._knots, self._starts

    def places(self, values: np.ndarray) -> np.ndarray:
        """Where values (axes, rows) lie among the slots."""
        places = np.empty(values.shape)
        locate(np.ascontiguousarray(values), *self.grid, places)
        return places

    def get_state(self) -> dict[str, Any]:
        sources = [x._asdict() | {"text": x.text and x.text.get_state()} for x in self.sources]
        return {"sources": sources, "knots": self._knots, "counts": np.diff(self._starts)}

    @classmethod
    def from_state(cls, state: Any) -> "Axes":
        found = state.get("sources") if isinstance(state, Mapping) else None
        check(isinstance(found, list) and found, "sources")
        sources = []
        for each in found or ():
            tokens = stored(each, "tokens", np.int64, None)
            check(type(each.get("name")) is type(each.get("kind")) is str, "sources")
            text = TextScores(each.get("text")) if each["kind"] == "text" else None
            check(not text or (text.attributes, text.members) == (1, MEMBERS), "text")
            sources.append(Source(each["name"], each["kind"], tokens, text))
            check(sources[-1].width, "tokens")
        axes = cls(sources)
        counts = stored(state, "counts", np.int64, len(axes.owners))
        check(((counts > 0) == axes.ordered).all() and counts.min() >= 0, "counts")
        check(counts.max() <= MOST_KNOTS, "counts")
        axes._set_knots(stored(state, "knots", np.float64, counts.sum()), counts)
        check(all((np.diff(axes.knots(a)) > 0).all() for a in range(len(counts))), "knots")
        return axes


class Basis:
    """Terms, each a table over one axis or two, whose slots lie one after another.

    `terms` is as kernels/learning/additive.py reads it. A term's value is linear between its knots.
    """

    def __init__(self, sizes: np.ndarray, pairs: Any = (), *, singles: bool = True) -> None:
        self.pairs = np.array(pairs, np.int64).reshape(-1, 2)
        ones = np.ones(len(sizes) * singles, np.int64)
        alone = np.c_[np.arange(len(ones)), -ones, sizes[: len(ones)], ones]
        terms = np.r_[alone, np.c_[self.pairs, sizes.clip(max=MOST_PAIRED)[self.pairs]]]
        self.lengths = terms[:, 2] * terms[:, 3]
        self.starts, self.size = np.cumsum(self.lengths) - self.lengths, int(self.lengths.sum())
        self.terms = np.ascontiguousarray(np.c_[terms, self.starts])

    def matrix(self, places: np.ndarray) -> Any:
        """Sparse (rows, slots): how much each row has of each slot."""
        slots, amounts = (
            each.reshape(-1, places.shape[1]).T for each in corners(places, self.terms)
        )
        ends = np.arange(len(slots) + 1, dtype=np.int32) * slots.shape[1]
        matrix = sparse.csr_array((amounts.ravel(), slots.ravel(), ends), (len(slots), self.size))
        matrix.eliminate_zeros()
        return matrix

    def tables(self, flat: np.ndarray) -> list[np.ndarray]:
        """Views (..., height, width) of an array (..., slots), one for each term."""
        return [
            flat[..., start : start + height * width].reshape(*flat.shape[:-1], height, width)
            for *_, height, width, start in self.terms.tolist()
        ]
