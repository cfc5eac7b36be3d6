"""A fitted additive model: each row's scores, and what each attribute adds to them."""

from collections.abc import Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.kernels.learning.additive import GAP, RARE, look_up
from cbr.lazy import cached_property
from cbr.learning.encoding.axes import Axes, Basis
from cbr.learning.encoding.features import digest
from cbr.learning.state import check, parameters, stored

if TYPE_CHECKING:
    import pandas as pd

# Fewer gaps than this tell less than the precedents do of what a gap hides.
FEWEST_GAPS = 5
# Where this share of the cases has a level too rare for a slot, a new level is just one more.
_MANY_RARE = 0.5
# A label's curve is taken for chance if its levels have so many times its variance.
_MERE_LABEL = 4.0
# Levels with less than this share of the curves' variance are not worth the time of allowing for.
_SLIGHT = 0.005


class Scores:
    """From a saved state, which it checks. `table` (slots, scores) is the mean of the members'."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.axes = axes = Axes.from_state(state.get("axes"))
        pairs = stored(state, "pairs", np.int64, None, 2)
        check(((pairs >= 0) & (pairs < len(axes.sizes))).all(), "pairs")
        self.basis = basis = Basis(axes.sizes, pairs)
        self._bytes = stored(state, "tables", np.int8, None, None, basis.size)
        check(self._bytes.size, "tables")
        self.members, self.count = self._bytes.shape[:2]
        self._steps = np.repeat(parameters(state, "steps", len(basis.terms)), basis.lengths)
        self._offsets = parameters(state, "offsets", self.members, self.count)
        masses = parameters(state, "masses", axes.sizes.sum())
        self.masses = np.split(masses, np.cumsum(axes.sizes)[:-1])
        check(masses.min() >= 0 and all(each.any() for each in self.masses), "masses")
        self.unlearnt_gaps = np.array([each[GAP] < FEWEST_GAPS for each in self.masses])
        self.unit = stored(state, "unit", np.float64, 1).item()
        self.logarithmic = state.get("logarithmic")
        check(type(self.logarithmic) is bool, "logarithmic")
        self.classes = stored(state, "classes", np.int64, self.count).tolist()
        self.table = self._table(self._bytes.mean(axis=0))
        self._together = np.zeros(len(basis.terms), np.int64)
        self._judge_levels()

    def _judge_levels(self) -> None:
        """`unlearnt_levels` has the axes on which a level without a slot counts as a gap. For each
        axis, `known_by` has the one on which such a level makes it unknown: mostly itself.
        """
        axes = self.axes
        squares = np.square(self.table[: axes.sizes.sum()]).sum(axis=1)
        starts = self.basis.starts[: len(axes.sizes)]
        variances = np.add.reduceat(squares * np.concatenate(self.masses), starts)
        rare = np.array([each[RARE] / each.sum() for each in self.masses])
        telling = variances > _SLIGHT * variances.sum()
        self.unlearnt_levels = ~axes.ordered & (rare < _MANY_RARE) & telling
        self.known_by = np.arange(len(axes.sizes))
        curves = axes.firsts[axes.labels]
        self.known_by[curves] += variances[curves + 1] > _MERE_LABEL * variances[curves]

    def may_meet_unlearnt(self, table: Table) -> bool:
        """False if `unlearnt` is sure to find nothing there. It reads no row."""
        return self.axes.may_lack_slots(table, self.unlearnt_levels)

    def new_levels(self, table: Table) -> np.ndarray:
        """(axes, rows): the levels that `unlearnt` starts from. It scores no text."""
        return self.axes.without_slot(table) & self.unlearnt_levels[:, None]

    def unlearnt(self, places: np.ndarray) -> np.ndarray:
        """A mask of the places (axes, rows) of which a new level tells no more than a gap does.

        Taken for an average level, a new shop would be answered as surely as a known one.
        """
        return ((places == RARE) & self.unlearnt_levels[:, None])[self.known_by]

    def _table(self, steps: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((steps * self._steps).T)

    def _summed(self, places: np.ndarray, table: np.ndarray, into: np.ndarray) -> np.ndarray:
        """(rows, sums, scores)."""
        out = np.zeros((into[-1] + 1, self.count, places.shape[1]))
        look_up(np.ascontiguousarray(places), self.basis.terms, table, into, out)
        return out.transpose(2, 0, 1)

    def at(self, places: np.ndarray, member: int = -1) -> np.ndarray:
        """(rows, scores), by one member or, for −1, by them all."""
        if member < 0:
            return self._summed(places, self.table, self._together)[:, 0]
        table = self._table(self._bytes[member])
        return self._summed(places, table, self._together)[:, 0] + self._offsets[member]

    def by_term(self, places: np.ndarray) -> np.ndarray:
        """(rows, terms, scores)."""
        return self._summed(places, self.table, np.arange(len(self.basis.terms)))

    def by_axis(self, places: np.ndarray) -> np.ndarray:
        """(rows, axes, scores). Each axis of a pair gets half of its effect."""
        out = np.zeros((len(places), self.count, places.shape[1]))
        look_up(np.ascontiguousarray(places), *self._halves, out)
        return out.transpose(2, 0, 1)

    @cached_property
    def _halves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `look_up`: each pair twice, at half its value, and once toward each of its axes."""
        terms, axes = self.basis.terms, len(self.axes.sizes)
        shares = np.repeat(np.where(terms[:, 1] < 0, 1, 0.5), self.basis.lengths)
        toward = np.r_[terms[:, 0], terms[axes:, 1]]
        return np.vstack([terms, terms[axes:]]), self.table * shares[:, None], toward

    def _names(self, cases: CaseBase) -> list[Any]:
        """Of the scores: the class that each raises, or else the outcome."""
        name = cases.outcome_column.name
        if not any(self.classes):
            return [name] if self.count == 1 else [f"{name} {s + 1}" for s in range(self.count)]
        labels = {digest(label): label for label in map(cases.label, np.unique(cases.outcomes))}
        return [labels.get(each) for each in self.classes]

    def _points(self, table: Table, source: int) -> list[tuple[Any, np.ndarray]]:
        """Of one attribute's curve: each value, with what it adds to the scores."""
        axes, column = self.axes, int(self.axes.columns[source])
        axis = axes.firsts[source]
        if axes.sources[source].has_parts:
            return []
        if axes.sources[source].is_label:
            return self._points_of_label(table, source)
        if axes.ordered[axis]:
            knots, levels = axes.knots(axis), table.attributes[column].levels
            knots = knots.clip(0, len(levels) - 1) if levels else knots  # they are rounded
            found = [(table.value(column, knot), i + 1) for i, knot in enumerate(knots)]
        else:
            slots = [(x, axes.slot(source, x)) for x in table.vocabularies[column].values]
            found = sorted(((x, int(slot)) for x, slot in slots if slot > RARE), key=itemgetter(1))
        found += [(None, GAP)] * bool(self.masses[axis][GAP])
        return [(value, self.table[self.basis.starts[axis] + slot]) for value, slot in found]

    def _points_of_label(self, table: Table, source: int) -> list[tuple[Any, np.ndarray]]:
        """Each number that the cases have, with its curve's effect and its level's together."""
        axes, column = self.axes, int(self.axes.columns[source])
        numbers, rows = np.unique(table.data[column], return_index=True)
        places = axes.places(axes.values(table.take(rows)))
        effects = self.by_term(places)[:, axes.firsts[source] + np.arange(2)].sum(axis=1)
        return [(table.value(column, x), own) for x, own in zip(numbers, effects, strict=True)]

    def curves(self, cases: CaseBase) -> "pd.DataFrame":
        """See `Additive.curves`. The axes must be bound to the cases."""
        import pandas as pd

        names = self._names(cases)
        rows = [
            (attribute, value, name, self.unit * effects[score])
            for source, attribute in enumerate(self.axes.names)
            for points in [self._points(cases.situations, source)]
            for score, name in enumerate(names)
            for value, effects in points
        ]
        table = pd.DataFrame(rows, columns=["attribute", "value", "score", "effect"], dtype=object)
        return table.astype({"effect": float})
