"""What the curves expect of a query, also of one with gaps or levels that they did not learn.

The engine's own are in cycle/adaptation/curves.py and learning/additive/absence.py.
"""

import numpy as np

from cbr.cases import Table
from cbr.cycle.adaptation.curves import Curves as Adaptation
from cbr.kernels.energy.adapted import LEAST_LOG_ODDS
from cbr.kernels.learning.additive import GAP, RARE
from cbr.learning.additive.absence import _RIDGE
from cbr.learning.additive.forecasts import _draws
from cbr.learning.encoding.axes import Basis
from cbr.onnx.curves import Curves, Placed, Tables
from cbr.onnx.graph import Graph, Value
from cbr.onnx.inputs import Coding, Query
from cbr.similarity.index import CaseIndex


class Forecasts:
    """An expectation is a vector: the probability of each class, or one number on its scale."""

    def __init__(
        self, g: Graph, coding: Coding, curves: Curves, adaptation: Adaptation, index: CaseIndex
    ) -> None:
        self._g = g
        self.curves = curves
        self._adaptation = adaptation
        self.link = adaptation.link
        self._unlearnt = curves.by_row(curves.scores.unlearnt_gaps) > 0
        self._levels = curves.by_row(curves.scores.unlearnt_levels) > 0
        self._known_by = np.arange(len(coding.columns))
        self._known_by[curves.rows] = curves.rows[curves.scores.known_by]
        self._moments = moments = adaptation._moments
        alone = Basis(curves.scores.axes.sizes)
        self._marginals = Tables(g, coding, curves.rows, alone, moments._curves)
        # For each class of the engine, its place in the link; −1 if the curves never met it.
        columns = adaptation.link_columns(index)
        self._classes = columns if len(columns) else np.arange(1)
        self.met = self._classes >= 0

    def places_of(self, cases: Table) -> np.ndarray:
        """(axes, cases)."""
        return self._adaptation.measure.places(cases)

    def of_cases(self, cases: Table) -> np.ndarray:
        """(cases, width)."""
        return self._adaptation.of_situations(cases)[:, self._classes] * self.met

    def unknown(self, placed: Placed) -> Value:
        """(attributes, 1): the gaps that the curves can make nothing of."""
        return self._g.Equal(placed.places, float(GAP)) & self._unlearnt

    def of_query(self, query: Query, placed: Placed) -> Value:
        g = self._g
        if query.ordinary:
            expected = self.linked(placed.scores)
        else:
            new = g.Equal(placed.places, float(RARE)) & self._levels
            unknown = self.unknown(placed) | new[self._known_by]
            (expected,) = g.branch(
                unknown.any(),
                lambda: [self._implied(placed.places, unknown.double().reshape(-1))],
                lambda: [self.linked(placed.scores)],
            )
        if np.array_equal(self._classes, np.arange(len(self.link.offsets))):
            return expected
        expected = expected[self._classes]
        return expected if self.met.all() else expected * (1.0 * self.met)

    def linked(self, scores: Value) -> Value:
        """From scores (scores, 1)."""
        values = (scores * self.link.directions).sum(0) + self.link.offsets
        return self._softmax(values) if self.link.scale is None else values

    def _softmax(self, logits: Value) -> Value:
        g = self._g
        return g.Softmax(g.Max(logits - logits.max(-1, keep=True), LEAST_LOG_ODDS))

    def _implied(self, places: Value, unknown: Value) -> Value:
        g, link = self._g, self.link
        scores, leftover = self._regressed(places, unknown)
        odds = self.linked(scores)
        if link.scale is not None:
            return odds
        factors = self._softmax((_draws(len(link.directions)) * g.Sqrt(leftover)) @ link.directions)
        shares = odds * (g.Reciprocal(factors @ odds) @ factors)
        share = g.Min(leftover.sum() / float(self._moments.variances.sum() or 1), 1.0)
        shares = shares * g.Pow(self._adaptation._tilt, share)
        return shares / shares.sum()

    def _regressed(self, places: Value, unknown: Value) -> tuple[Value, Value]:
        """The mean scores (scores, 1), and the variance that is left of each (scores,)."""
        g, moments, curves = self._g, self._moments, self.curves

        def lacking(axes: np.ndarray) -> Value:
            """For pairs of axes, 1 if either is unknown."""
            return unknown[curves.rows[axes]].max(1)

        terms = curves.scores.basis.terms[:, :2]
        effects = curves.tables.by_term(places)
        known = (effects * (1.0 - lacking(np.where(terms < 0, terms[:, :1], terms)))).sum(1)
        variables = g.Concat(effects, self._marginals.by_term(places), axis=1)
        variables = g.Gather(variables, moments._kept, axis=1)

        # These are (variables,) or (scores, variables).
        lost = lacking(moments._axes)
        eligible = ~moments._steady[moments._axes].any(axis=1)
        absent = lost * (1.0 * moments._is_term)
        given = (1.0 - lost) * (1.0 * eligible)
        spreads = absent * moments._spreads.T
        covariances = self._times(spreads, moments._correlations)
        solved = self._solved(covariances * given, eligible, (lost > 0.0) & eligible) * given

        total = g.Max((covariances * spreads).sum(1), 0.0)
        explained = g.Min(g.Max((covariances * solved).sum(1), 0.0), total)
        freedom = (given * (1.0 * moments._freedom)).sum()
        chance = (total - explained) * freedom / g.Max(float(moments._count) - freedom, 1.0)
        kept = g.Where(explained > chance, 1.0 - chance / explained, 0.0)
        deviations = np.where(moments._spreads, moments._spreads, np.inf).T
        units = (variables - moments._means.T) / deviations
        implied = kept * (solved * units).sum(1) + (absent * moments._means.T).sum(1)
        return (known + implied).reshape(-1, 1), total - kept * explained

    def _times(self, vectors: Value, matrices: np.ndarray) -> Value:
        """Each score's vector times its own matrix."""
        return self._g.Squeeze(self._g.Unsqueeze(vectors, [1]) @ matrices, [1])

    def _solved(self, right: Value, eligible: np.ndarray, removed: Value) -> Value:
        """The linear system among the eligible variables, less those removed.

        ONNX has no solver. The file holds the inverse P of the whole system, and to remove variable
        j is to take P[:, j] P[j] ÷ P[j, j] from it. Only the removed rows and the solution need
        that, so it costs O(removed² × variables).
        """
        g, correlations = self._g, self._moments._correlations
        rows, columns = np.ix_(eligible, eligible)
        system = correlations[:, rows, columns] + _RIDGE * np.eye(eligible.sum())
        inverse = np.zeros_like(correlations)
        inverse[:, rows, columns] = np.linalg.inv(system)
        which = g.Compress(np.arange(len(eligible)), removed)

        def remove(i: Value, rows: Value) -> Value:
            i = i.reshape(1)
            row = g.Gather(rows, i, axis=1)
            j = which[i]
            return rows - g.Gather(rows, j, axis=2) * (row / g.Gather(row, j, axis=2))

        whole = g.Unsqueeze(right, [1]) @ inverse
        start = g.Concat(g.Gather(inverse, which, axis=1), whole, axis=1)
        return g.Gather(g.repeat(g.Size(which), remove, start, rank=3), -1, axis=1)

    def outcomes(self, values: Value) -> Value:
        """Numbers on the scale, as outcomes."""
        scale = self.link.scale
        assert scale is not None
        values = self._g.Exp(values) if scale.logarithmic else values
        return self._g.Max(values, scale.least) if scale.least > -np.inf else values
