"""From the cases that count to an answer: see energy/kernel.py, adapted/ and cycle/answering/.

An answer is a list: the number, or else the likeliest class and the probabilities.
"""

from typing import Any

import numpy as np

from cbr.cases.copies import fingerprints
from cbr.cycle.answering.answers import NUDGE
from cbr.cycle.state.snapshot import State
from cbr.energy.adapted.energy import _OPENNESS, Adapted
from cbr.kernels.energy.adapted import LEAST_SHARE, MOST_PRIOR_OF_NEW
from cbr.kernels.energy.class_masses import LEAST_EXPONENT
from cbr.onnx.forecasts import Forecasts
from cbr.onnx.graph import Graph, Value
from cbr.onnx.measures import Measure
from cbr.onnx.ties import Counted

# In place of an infinite energy, which rounding would make NaN.
_ENDLESS = 1e300


class Energy:
    def __init__(
        self, g: Graph, state: State, measure: Measure, forecasts: Forecasts | None
    ) -> None:
        self._g = g
        self._measure = measure
        self._forecasts = forecasts
        self._index = index = state.index
        self._targets = index.targets()
        self._numeric = index.outcome_type.interpolates
        self._classes = np.arange(index.outcome_type.group_count)
        self._stakes = state.model.reuse.stakes(index)
        calibration = state.model.calibration()
        energy = state.model.reuse.energy.under(calibration.prior, calibration.strength)
        self._prior = float(energy.prior) if isinstance(energy, Adapted) else 0.0
        self._strength = float(calibration.strength)
        self._bandwidth = float(calibration.bandwidth)
        self._temperature = float(calibration.temperature)
        self._smoothing = float(calibration.smoothing)

    def without_evidence(self) -> list[Any]:
        """The median, or the class shares."""
        if self._numeric:
            return [self._index.outcome_type.baseline(self._targets)]
        shares = np.bincount(self._targets) / len(self._targets)
        if self._stakes is not None:
            shares = self._stakes.shares
        likeliest = shares.argmax()
        return [likeliest, shares + NUDGE * (self._classes == likeliest)]

    def answer(self, near: Counted, expected: Value | None) -> list[Any]:
        if self._numeric:
            return [self._mean(near) if expected is None else self._adapted_mean(near, expected)]
        if len(self._classes) == 1:
            return self.without_evidence()
        merits = self._votes(near) if expected is None else self._adapted_votes(near, expected)
        return self._decided(near, self._g.rounded(merits))

    def cheapest(self, likeliest: Value, probabilities: Value) -> Value:
        """The class of least expected cost. Of equal ones, the likelier."""
        if self._stakes is None or self._stakes.costs is None:
            return likeliest
        g = self._g
        costs = g.rounded((probabilities * self._stakes.costs.T).sum(1))
        return g.Where(costs <= costs.min(), probabilities, -1.0).argmax()

    # The kernel

    def _mean(self, near: Counted) -> Value:
        g = self._g
        exponents = (near.distances[0] - near.distances) / self._bandwidth
        weights = g.Exp(g.Max(exponents, LEAST_EXPONENT)) * near.masses
        return (weights * g.Gather(self._targets, near.positions)).sum() / weights.sum()

    def _votes(self, near: Counted) -> Value:
        """Minus the energy of each class."""
        g, bandwidth = self._g, self._bandwidth
        own = g.Equal(g.Gather(self._targets, near.positions), self._classes[:, None])
        distances = g.Where(own, near.distances, _ENDLESS)
        least = distances.min(1, keep=True)
        weights = g.Exp(g.Max((least - distances) / bandwidth, LEAST_EXPONENT))
        weights = g.Where(own, weights * near.masses, 0.0)
        # Equal weights are added as ones, so that a draw stays one in any order of summing.
        unit = weights.max(1, keep=True)
        merits = g.Log((weights / unit).sum(1, keep=True) * unit) - least / bandwidth
        return g.Where(least < _ENDLESS, merits, -_ENDLESS).reshape(-1)

    # The kernel over adapted outcomes

    def _weights(self, near: Counted) -> Value:
        away = self._measure.logarithms(near.distances) / self._bandwidth
        rising = away * away + 1.0
        return near.masses / (rising * rising * rising)

    def _adapted_mean(self, near: Counted, expected: Value) -> Value:
        g, forecasts, strength = self._g, self._forecasts, self._strength
        assert forecasts is not None and forecasts.link.scale is not None
        scale = forecasts.link.scale
        theirs = forecasts.of_cases(self._index.cases.situations)[:, 0]
        residuals = g.Gather(scale.of(self._targets) - strength * theirs, near.positions)
        if strength != 1:
            residuals = residuals - expected * (1 - strength)
        sizes = residuals / scale.noise
        weights = self._weights(near) / g.Sqrt(sizes * sizes + 1.0)
        shift = (weights * residuals).sum() / (weights.sum() + self._prior)
        return g.rounded(forecasts.outcomes(expected[0] + shift))

    def _adapted_votes(self, near: Counted, expected: Value) -> Value:
        g, forecasts, strength = self._g, self._forecasts, self._strength
        assert forecasts is not None
        observed = self._targets[:, None] == self._classes
        theirs = strength * forecasts.of_cases(self._index.cases.situations)
        weights = self._weights(near)
        sums = weights @ g.Gather(np.hstack([observed, theirs]), near.positions)
        above, below = g.Split(sums, outputs=2, num_outputs=2)
        if strength != 1:
            below = below + expected * (weights.sum() * (1 - strength))
        prior = expected**_OPENNESS * self._prior
        shares = expected * (prior + above) / (prior + below)
        if forecasts.met.all():
            left = 1 - LEAST_SHARE * len(self._classes)
            return g.Log(shares * (left / shares.sum()) + LEAST_SHARE)
        shares = g.Where(forecasts.met, shares, 0.0)
        votes = above / (above.sum() + min(self._prior, MOST_PRIOR_OF_NEW))
        new = g.Where(forecasts.met, 0.0, votes) + LEAST_SHARE
        left = g.Max(1.0 - new.sum(), LEAST_SHARE)
        return g.Log(shares * (left / (shares.sum() + 1e-300)) + new)

    # From energies to a class

    def _decided(self, near: Counted, merits: Value) -> list[Value]:
        g, smoothing = self._g, self._smoothing
        best, classes = g.TopK(merits, [2], outputs=2)
        first, second = g.Split(best, outputs=2, num_outputs=2)
        logits = merits
        if self._temperature != 1:
            logits = g.Max((merits - first) / self._temperature, LEAST_EXPONENT)
        probabilities = g.Softmax(logits) * (1 - smoothing) + smoothing / len(self._classes)

        def drawn() -> list[Value]:
            winner = self._nearest_class(near, merits >= first)
            return [winner, probabilities + g.Equal(winner, self._classes).double() * NUDGE]

        return g.branch(first > second, lambda: [classes[0], probabilities], drawn)

    def _nearest_class(self, near: Counted, tied: Value) -> Value:
        """Of those classes, that of the most similar case. Equal cases go by their values."""
        g = self._g
        order = np.lexsort((self._targets, fingerprints(self._index.cases.situations)))
        ranks = g.Gather(np.argsort(order).astype(np.float64), near.positions)
        targets = g.Gather(self._targets, near.positions)
        offering = tied[targets]
        distances = g.Where(offering, near.distances, np.inf)
        nearest = g.Where(distances <= distances.min(), -ranks, -np.inf).argmax()
        return g.Where(offering.any(), targets[nearest], tied.double().argmax())
