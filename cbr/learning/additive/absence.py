"""What the absent attributes of a query would add to its scores, going by the given ones.

Each term of the model is a variable, and so is each axis's marginal curve: the mean score of the
cases that have a value. The sum of the absent terms is regressed on the given variables. That takes
only their means and covariances, so it needs no case, and any choice of attributes costs one small
linear system for each score.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.kernels.learning.additive import look_up
from cbr.learning.additive.scores import Scores
from cbr.learning.encoding.axes import Basis
from cbr.learning.state import State, check, parameters, single, stored

# The most correlations that are kept, of the strongest variables: 128 kB in a file.
_MOST_CORRELATIONS = 2**16
# A correlation is stored in two bytes.
_STEPS = 2**15 - 1
# Added to each variance, as a share of it. An attribute's two curves may be all but the same.
_RIDGE = 3e-3
# A level's mean is drawn towards that of all cases as if by so many more cases.
_SHRINKAGE = 5.0
# The same for the bend at each knot of a curve.
_STIFFNESS = 100.0
# About the degrees of freedom that this leaves a curve.
_FREEDOM = 10
# The mean of fewer cases would tell of each of them.
_FEWEST_CASES = 3
_MOST_PATTERNS = 256


class Regression(NamedTuple):
    """The absent terms add up to `offsets` + Σ `slopes` × the variables `given`.

    `leftover` is the variance of that sum about this, for each score, and `share` is its part of
    the variance of the scores.
    """

    given: np.ndarray
    slopes: np.ndarray
    offsets: np.ndarray
    leftover: np.ndarray
    share: float


def _marginal_curves(scores: Scores, places: np.ndarray) -> np.ndarray:
    """(slots of the axes, scores)."""
    totals = scores.at(places)
    totals -= totals.mean(axis=0)
    found = []
    for axis, size in enumerate(scores.axes.sizes.tolist()):
        amounts = Basis(np.array([size])).matrix(places[axis : axis + 1]).astype(np.float64)
        sums, counts = amounts.T @ totals, amounts.sum(axis=0)[:, None]
        if scores.axes.ordered[axis]:
            bends = np.diff(np.eye(size)[1:], 2, axis=0)
            system = (amounts.T @ amounts).toarray() + np.eye(size) + _STIFFNESS * bends.T @ bends
            sums[0] *= counts[0] >= _FEWEST_CASES  # the gap, which has no neighbours
            found.append(np.linalg.solve(system, sums))
        else:
            found.append(sums * (counts >= _FEWEST_CASES) / (counts + _SHRINKAGE))
    return np.vstack(found)


def _variables(scores: Scores, curves: np.ndarray, alone: Basis, places: np.ndarray) -> np.ndarray:
    """(rows, terms + axes, scores): the effects, and then the marginal curves."""
    marginal = np.zeros((len(places), scores.count, places.shape[1]))
    look_up(np.ascontiguousarray(places), alone.terms, curves, np.arange(len(places)), marginal)
    return np.hstack([scores.by_term(places), marginal.transpose(2, 0, 1)])


class Moments:
    """Of the variables over the cases that were learnt from. From a saved state, which it checks.

    `steady` has the axes that must move a score by their own curves alone, such as monotone ones.
    """

    def __init__(self, scores: Scores, state: Mapping[str, Any], steady: np.ndarray) -> None:
        self._scores = scores
        self._steady = steady
        self._alone = Basis(scores.axes.sizes)
        self._curves = parameters(state, "curves", self._alone.size, scores.count)
        self._kept = stored(state, "kept", np.int64, None)
        count = len(self._kept)
        axes = np.vstack([scores.basis.terms, self._alone.terms])[:, :2]
        check(count and self._kept.min() >= 0 and self._kept.max() < len(axes), "kept")
        # The two axes of each variable, or its one axis twice.
        self._axes = np.where(axes < 0, axes[:, :1], axes)[self._kept]
        self._is_term = self._kept < len(scores.basis.terms)
        free = (scores.axes.sizes - 2).clip(min=1)
        free = np.where(scores.axes.ordered, free.clip(max=_FREEDOM), free)
        self._freedom = np.where(self._is_term, 1, free[self._axes[:, 0]])
        self._count = stored(state, "cases", np.int64, 1).item()
        self._means = parameters(state, "means", count, scores.count)
        self._spreads = parameters(state, "spreads", count, scores.count)
        below = stored(state, "correlations", np.int16, scores.count, count * (count - 1) // 2)
        matrices = np.zeros((scores.count, count, count))
        matrices[:, *np.tril_indices(count, -1)] = below / _STEPS
        self._correlations = matrices + matrices.swapaxes(1, 2) + np.eye(count)
        terms = self._spreads.T * self._is_term
        self.variances = np.einsum("sa,sab,sb->s", terms, self._correlations, terms).clip(min=0)
        self._regressions: dict[bytes, Regression] = {}

    @staticmethod
    def learnt(scores: Scores, places: np.ndarray) -> State:
        """The saved state, from the places (axes, cases)."""
        curves = single(_marginal_curves(scores, places))
        values = _variables(scores, curves.astype(np.float64), Basis(scores.axes.sizes), places)
        most = int(np.sqrt(2 * _MOST_CORRELATIONS / scores.count))
        kept = np.sort(np.argsort(-values.var(axis=0).sum(axis=1), kind="stable")[:most])
        values = values[:, kept]
        means = values.mean(axis=0)
        spreads = values.std(axis=0)
        spreads[spreads < 1e-9] = 0
        units = ((values - means) / np.where(spreads, spreads, np.inf)).T.copy()
        below = (units @ units.swapaxes(1, 2))[:, *np.tril_indices(len(kept), -1)] / len(values)
        return {
            "curves": curves,
            "cases": np.array([len(values)]),
            "kept": kept,
            "means": single(means),
            "spreads": single(spreads),
            "correlations": (below * _STEPS).round().astype(np.int16),
        }

    def regression(self, unknown: np.ndarray) -> Regression:
        """For the queries that lack those axes."""
        found = self._regressions.get(unknown.tobytes())
        if found is None:
            if len(self._regressions) >= _MOST_PATTERNS:
                self._regressions.clear()
            found = self._regressions[unknown.tobytes()] = self._regressed(unknown)
        return found

    def _regressed(self, unknown: np.ndarray) -> Regression:
        absent = unknown[self._axes].any(axis=1) & self._is_term
        given = np.flatnonzero(~(unknown | self._steady)[self._axes].any(axis=1))
        terms = self._spreads.T * absent
        covariances = np.vecdot(self._correlations, terms[:, None])
        system = self._correlations[:, given[:, None], given] + _RIDGE * np.eye(len(given))
        solved = np.linalg.solve(system, covariances[:, given, None])[:, :, 0]
        total = np.vecdot(covariances, terms).clip(min=0)
        explained = np.vecdot(covariances[:, given], solved).clip(0, total)
        # So much would seem explained by chance alone. The slopes shrink by it, as James–Stein's.
        freedom = self._freedom[given].sum()
        chance = (total - explained) * freedom / max(1, self._count - freedom)
        kept = 1 - np.divide(chance, explained, out=np.ones(len(total)), where=explained > chance)
        solved *= kept[:, None]
        leftover = total - kept * explained
        spreads = self._spreads[given]
        slopes = solved.T / np.where(spreads, spreads, np.inf)
        offsets = self._means[absent].sum(axis=0) - (slopes * self._means[given]).sum(axis=0)
        share = min(1.0, float(leftover.sum() / (self.variances.sum() or 1)))
        return Regression(given, slopes, offsets, leftover, share)

    def _parts(self, places: np.ndarray, regression: Regression) -> np.ndarray:
        """(rows, given variables, scores)."""
        values = _variables(self._scores, self._curves, self._alone, places)
        return values[:, self._kept[regression.given]] * regression.slopes

    def scores(self, places: np.ndarray, unknown: np.ndarray, member: int) -> np.ndarray:
        """(rows, scores): the mean scores of rows that are known on the other axes alone."""
        regression = self.regression(unknown)
        places = np.where(unknown[:, None], np.nan, places)
        implied = self._parts(places, regression).sum(axis=1) + regression.offsets
        return self._scores.at(places, member) + implied

    def implied(self, places: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """(rows, axes, scores): what each given axis says of the unknown ones."""
        regression = self.regression(unknown)
        parts = self._parts(places, regression) - self._means[regression.given] * regression.slopes
        found = np.zeros((len(unknown), places.shape[1], self._scores.count))
        for axes in self._axes[regression.given].T:
            np.add.at(found, axes, parts.swapaxes(0, 1) / 2)
        return found.swapaxes(0, 1)
