"""The distance from a query to each case, which is minus the engine's key."""

import abc
import math

import numpy as np

from cbr.kernels import NOISE
from cbr.kernels.learning.additive import MOST_STEPS, RARE
from cbr.kernels.rounding import FARTHEST
from cbr.kernels.similarity.distances import ABSOLUTE, AROUND, MISMATCH, NEARLY, PRESENCE
from cbr.learning.additive.measure import Additive
from cbr.onnx.curves import Curves, Placed
from cbr.onnx.graph import Graph, Value
from cbr.onnx.inputs import Coding, Query
from cbr.similarity.gower import Gower
from cbr.similarity.index import CaseIndex

# The distance to a case with which there is nothing to compare.
FAR = -FARTHEST
# Below this, the series of asinh keeps more digits than its logarithm does: 13 or more.
_SMALL = 1e-3


class Measure(abc.ABC):
    # Whether an ordinary query may have a similarity of 0 to a case.
    vanishes: bool

    @abc.abstractmethod
    def point(self, query: Query, placed: Placed | None) -> list[Value]:
        """What `distances` reads of a query."""

    @abc.abstractmethod
    def distances(self, point: list[Value], index: CaseIndex, ordinary: bool) -> Value:
        """(cases,), rounded."""

    @abc.abstractmethod
    def own_distance(self, point: list[Value]) -> Value | float:
        """From a query to itself."""

    @abc.abstractmethod
    def similarities(self, distances: Value) -> Value: ...

    @abc.abstractmethod
    def logarithms(self, distances: Value) -> Value:
        """−log of the similarities."""


class AdditiveMeasure(Measure):
    """The engine's own is in learning/additive/measure.py and resemblance.py."""

    vanishes = False

    def __init__(self, g: Graph, coding: Coding, curves: Curves, measure: Additive) -> None:
        self._g = g
        self._coding = coding
        self._curves = curves
        self._measure = measure
        axes = measure.scores.axes
        mismatches = np.zeros(len(axes.sizes))
        for axis, term in zip(measure._shown, measure._listed[measure.scores.count :], strict=True):
            mismatches[axis] = term.scale
        self._mismatches = curves.by_row(mismatches)[coding.ordered :, 0]

    def point(self, query: Query, placed: Placed | None) -> list[Value]:
        g, measure = self._g, self._measure
        assert placed is not None
        coordinates = placed.scores * measure.gain
        if self._coding.ordered:
            ranks = self._curves.along(measure._coordinates, placed)
            if measure._open and not query.ordinary:
                ranks = ranks + self._beyond(query.numbers)
            coordinates = g.Concat(coordinates, ranks, axis=0)
        if not self._mismatches.any():
            return [coordinates]
        return [coordinates, query.codes if measure._open else self._curves.slots(query)]

    def _beyond(self, numbers: Value) -> Value:
        g = self._g
        axes, *_, ends = self._measure.ranks
        ordered = self._measure.scores.axes.ordered[axes]
        rows = self._curves.rows[axes[ordered]]
        low, high, units, roots = np.ones((4, self._coding.ordered, 1))
        roots[:] = 0
        low[rows], high[rows], units[rows], roots[rows] = ends[ordered].T[:, :, None]
        numbers = g.Where(g.IsNaN(numbers), low, numbers)
        excess = (numbers - g.Min(g.Max(numbers, low), high)) / units
        # Runtimes lack Asinh for doubles. This form of it does not overflow.
        size = g.Abs(excess)
        scale = g.Max(size, 1.0)
        part = g.Min(size, 1.0)
        steps = g.Log(scale) + g.Log(part + g.Sqrt(part * part + scale**-2.0))
        steps = g.Where(size < _SMALL, size * (1.0 - size * size / 6.0), steps)
        return g.Sign(excess) * g.Min(steps, MOST_STEPS) * roots

    def distances(self, point: list[Value], index: CaseIndex, ordinary: bool) -> Value:
        g, measure, coding = self._g, self._measure, self._coding
        count = measure.scores.count
        # An attribute without weight stays 0, so that the file does not have its values.
        points = np.zeros((count + len(coding.columns), len(index)))
        rows = np.r_[:count, count + self._curves.rows[measure._shown]]
        points[rows] = index.points.data
        coordinates, slots = np.split(points, [count + coding.ordered])
        squares = (point[0] - coordinates).sum_of_squares(0)
        if len(point) > 1:
            if measure._open:
                codes = coding.coded(index.cases.situations)[coding.ordered :]
                slots = np.where(slots > RARE, codes, slots)
            squares = squares + self._mismatches @ (~g.Equal(point[1], slots)).double()
        return g.rounded(g.Sqrt(squares), halves_up=True)

    def own_distance(self, point: list[Value]) -> float:
        return 0.0

    def similarities(self, distances: Value) -> Value:
        # Some runtimes hold exp(−x) above 0, where NumPy's underflows.
        least = -math.log(math.ulp(0.0)) + math.log(2)
        return self._g.Where(distances < least, self._g.Exp(-distances), 0.0)

    def logarithms(self, distances: Value) -> Value:
        return distances


class GowerMeasure(Measure):
    """The sums are taken in the order of kernels/similarity/distances.py, so ties are the same."""

    vanishes = True

    def __init__(self, g: Graph, coding: Coding, measure: Gower) -> None:
        self._g = g
        self._coding = coding
        self._terms = terms = measure._terms
        self._forms = np.unique(terms.forms).tolist()
        self._rows = [coding.rows[terms.columns[terms.forms == form]] for form in self._forms]

    def point(self, query: Query, placed: Placed | None) -> list[Value]:
        values = self._coding.with_nans(query.values)
        return [values[rows] for rows in self._rows]

    def distances(self, point: list[Value], index: CaseIndex, ordinary: bool) -> Value:
        coded = self._coding.coded(index.cases.situations)
        cases = [coded[rows] for rows in self._rows]
        gaps = not ordinary or self._coding.has_ordinary_gaps or np.isnan(np.vstack(cases)).any()
        even = not gaps and PRESENCE not in self._forms
        return self._between(point, list(map(self._g.value, cases)), even)

    def own_distance(self, point: list[Value]) -> Value:
        return self._between(point, point, even=False)

    def _between(self, point: list[Value], cases: list[Value], even: bool) -> Value:
        g, terms = self._g, self._terms
        amounts, weights = [], []
        for form, x, y in zip(self._forms, point, cases, strict=True):
            own = terms.forms == form
            amount = self._local(form, x, y) * terms.scales[own, None]
            if not even:
                weight = terms.weights[own, None]
                both = x + y
                counts = g.Where(g.Equal(both, 0.0), 0.0, weight) if form == PRESENCE else weight
                gaps = g.IsNaN(both)
                amount = g.Where(gaps, weight * np.nan_to_num(terms.gap), amount)
                weights.append(g.Where(gaps, weight * (not math.isnan(terms.gap)), counts))
            amounts.append(amount)
        total = g.Concat(*amounts, axis=0).sum(0)
        if even:
            return g.rounded(total * (1 / terms.weights.cumsum()[-1]), halves_up=True)
        compared = g.Concat(*weights, axis=0).sum(0)
        distances = g.rounded(total * g.Reciprocal(compared), halves_up=True)
        return g.Where(compared > 0.0, distances, FAR)

    def _local(self, form: int, x: Value, y: Value) -> Value:
        g = self._g
        if form in (MISMATCH, PRESENCE):
            return (~g.Equal(x, y)).double()
        apart = g.Abs(x - y)
        if form == NEARLY:
            whole = g.Equal(x, g.Floor(x)) & g.Equal(y, g.Floor(y))
            return (apart > g.Where(whole, 0.0, g.Abs(x) * NOISE)).double()
        if form == AROUND:
            return 1.0 - g.Abs(1.0 - apart * 2.0)
        assert form == ABSOLUTE
        return apart

    def similarities(self, distances: Value) -> Value:
        return self._g.Max(1.0 - distances, 0.0)

    def logarithms(self, distances: Value) -> Value:
        return -self._g.Log(self.similarities(distances))
