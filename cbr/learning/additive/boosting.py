"""Fitting an additive model by boosting: a curve for each axis, and then tables for a few pairs.

Several members are fitted side by side, each without its own share of the cases. Arrays of scores
are (cases, members, scores), and tables are (members, scores, slots).
"""

import abc
import itertools
from typing import Any, NamedTuple

import numpy as np

from cbr.kernels.learning.additive import GAP, RARE
from cbr.kernels.learning.boosting import directions
from cbr.learning.encoding.axes import Axes, Basis
from cbr.progress import track

RATE = 0.2
MOMENTUM = 0.7
RIDGE = 1.0
PATIENCE = 10
# The rounds before any pair is tried, and the most after each batch of pairs.
FIRST_ROUNDS = 30
ROUNDS = 120
PAIRS_AT_ONCE = 8
# A batch of pairs stays if each gains this many nats over all held-out cases. All the cases had a
# say in picking the pairs, so even one without an effect seems to gain a little.
PRICE = 1.5
# A batch takes no pair whose gain is below this share of its best one's.
LEAST_SHARE = 0.3
_PROGRESS = 2e-4
_PAIRED_AXES = 20
_SCREENED_ROWS = 5000
_LEAST_GAIN = 2.0
_MOST_PAIRED_CELLS = 2**17
_ROUNDS_PER_CURVATURE = 4
# With this many cases, the effect of a gap is trusted by half.
_FEW_GAPS = 3
_LEAST_PROBABILITY = _LEAST_ERROR = 1e-4


class Goal(abc.ABC):
    """What the scores should predict: `targets` (cases, scores), from the constant `start`."""

    start: np.ndarray

    def __init__(self, targets: np.ndarray) -> None:
        self.targets = targets.astype(np.float32)

    @abc.abstractmethod
    def loss(self, scores: np.ndarray) -> float:
        """The mean loss of scores (cases, scores)."""

    @abc.abstractmethod
    def slopes(self, scores: np.ndarray, loss: float) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and the curvatures, at that held-out loss."""

    def nats(self, loss: float) -> float:
        """A loss as minus a log likelihood, up to a constant."""
        return loss


class LogOdds(Goal):
    """The log loss of classes 0, 1 ... Two classes have one score: the log odds of the second."""

    def __init__(self, classes: np.ndarray) -> None:
        members = classes[:, None] == np.arange(classes.max() + 1)
        self._two = members.shape[1] == 2
        super().__init__(members[:, self._two :])
        logs = np.log(members.mean(axis=0))
        self.start = np.diff(logs) if self._two else logs

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self._two:
            return 0.5 + 0.5 * np.tanh(scores / 2)
        odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -30))
        return odds / odds.sum(axis=-1, keepdims=True)

    def loss(self, scores: np.ndarray) -> float:
        chances = self._probabilities(scores)
        right = 1 - np.abs(chances - self.targets) if self._two else chances[self.targets > 0]
        return float(-np.log(right + _LEAST_PROBABILITY).mean() + _LEAST_PROBABILITY)

    def slopes(self, scores: np.ndarray, loss: float) -> tuple[np.ndarray, np.ndarray]:
        chances = self._probabilities(scores)
        return self.targets[:, None] - chances, chances * (1 - chances)


class Nearness(Goal):
    """Absolute error, learnt by a pseudo-Huber loss, on which an outlier has a bounded pull."""

    def __init__(self, targets: np.ndarray) -> None:
        super().__init__(targets)
        self.start = np.median(targets, axis=0)

    def loss(self, scores: np.ndarray) -> float:
        return float(np.abs(scores - self.targets).mean())

    def nats(self, loss: float) -> float:
        return float(np.log(loss + _LEAST_ERROR))

    def slopes(self, scores: np.ndarray, loss: float) -> tuple[np.ndarray, np.ndarray]:
        unit, errors = max(loss, _LEAST_ERROR), self.targets[:, None] - scores
        weights = 1 / (4 * unit * np.sqrt(unit**2 + np.square(errors).mean(axis=2, keepdims=True)))
        return errors * weights, np.broadcast_to(weights, errors.shape)


class Fit(NamedTuple):
    """`loss` is that of the `held` scores (cases, scores), each by a member that never met it."""

    basis: Basis
    tables: np.ndarray
    scores: np.ndarray
    held: np.ndarray
    loss: float


class Booster:
    """For places (axes, cases). `seen` (members, cases) says who learns from which case, and
    `signs` (scores, axes) which curves may only rise (1) or fall (−1).
    """

    def __init__(
        self, axes: Axes, places: np.ndarray, goal: Goal, seen: np.ndarray, signs: np.ndarray
    ) -> None:
        self.axes, self.places, self.goal, self.signs = axes, places, goal, signs
        self._seen = seen.T[:, :, None].astype(np.float32)
        self._held_out = np.arange(seen.shape[1]), seen.argmin(axis=0)
        self._validated = not seen.all()

    def curves(self) -> Fit:
        """A first fit, without pairs."""
        basis, start = Basis(self.axes.sizes), self.goal.start.astype(np.float32)
        scores = np.zeros_like(self._seen) + start
        tables = np.zeros((*scores.shape[1:], basis.size), np.float32)
        first = Fit(basis, tables, scores, scores[:, 0], np.inf)
        return self._improved(first, basis, FIRST_ROUNDS)

    def finished(self, fit: Fit, most_pairs: int) -> Fit:
        """With batches of the pairs that best explain the residuals, while they validate."""
        if not self._validated:
            return fit
        candidates = self._candidates(fit) if most_pairs else None
        alone = None
        for _ in track(range(-(-most_pairs // PAIRS_AT_ONCE)), "Learning the similarity"):
            count = min(PAIRS_AT_ONCE, most_pairs - len(fit.basis.pairs))
            basis = self._widened(fit, candidates, count) if candidates else fit.basis
            if basis.size == fit.basis.size:
                break
            wider = self._improved(fit, basis, ROUNDS)
            # The first pairs must beat curves that have had as many rounds.
            fit = alone = fit if alone else self._improved(fit, fit.basis, ROUNDS)
            price = PRICE * (len(basis.pairs) - len(fit.basis.pairs)) / len(fit.held)
            if self.goal.nats(fit.loss) - self.goal.nats(wider.loss) < price:
                break
            fit = wider
        return fit if alone else self._improved(fit, fit.basis, ROUNDS)

    def _candidates(self, fit: Fit) -> tuple[Basis, np.ndarray, Any] | None:
        """The pairs of the strongest axes, with some rows and their matrix."""
        masses = fit.basis.matrix(self.places).sum(axis=0)
        squares = np.square(fit.tables.mean(axis=0)).sum(axis=0) * masses
        ranked = np.argsort(-np.add.reduceat(squares, fit.basis.starts), kind="stable")
        free = ranked[~self.signs[:, ranked].any(axis=0)][:_PAIRED_AXES]
        # A number's curve and its levels say nothing together that the levels cannot.
        own = {(first, first + 1) for first in self.axes.firsts[self.axes.labels].tolist()}
        pairs = [pair for pair in itertools.combinations(sorted(free), 2) if pair not in own]
        if not pairs:
            return None
        basis = Basis(self.axes.sizes, pairs, singles=False)
        count = self.places.shape[1]
        rows = np.linspace(0, count - 1, min(count, _SCREENED_ROWS)).astype(np.int64)
        return basis, rows, basis.matrix(self.places.take(rows, 1))

    def _widened(self, fit: Fit, candidates: tuple[Basis, np.ndarray, Any], count: int) -> Basis:
        basis, rows, matrix = candidates
        scores = fit.scores.mean(axis=1, keepdims=True)
        residuals, curvatures = (each[rows] for each in self.goal.slopes(scores, fit.loss))
        masses = _summed(matrix, curvatures)
        gains = self._directions(basis, _summed(matrix, residuals), masses)[1].sum(axis=0)
        # Without any effect, a rule's gain would be about this.
        noise = np.square(residuals).sum() / (curvatures.sum() + 1e-30)
        taken = fit.basis.pairs.tolist()
        room = _MOST_PAIRED_CELLS // scores.shape[2] - fit.basis.lengths[len(self.places) :].sum()
        ranked = np.argsort(-gains, kind="stable")
        new = [t for t in ranked if basis.pairs[t].tolist() not in taken][:count]
        least = max(_LEAST_GAIN * noise, LEAST_SHARE * gains[new].max(initial=0))
        good = (gains[new] > least) & (np.cumsum(basis.lengths[new]) <= room)
        return Basis(self.axes.sizes, taken + basis.pairs[new][good].tolist())

    def _directions(
        self, basis: Basis, slopes: np.ndarray, masses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        steps, gains = np.empty_like(slopes), np.empty((len(slopes), len(basis.terms)), np.float32)
        signs = np.tile(self.signs, (len(slopes) // len(self.signs), 1))
        work = np.zeros((2, *basis.terms[:, 2:4].max(axis=0) + 2))
        directions(slopes, masses, basis.terms, self.axes.ordered, signs, RIDGE, work, steps, gains)
        return steps, gains

    def _improved(self, fit: Fit, basis: Basis, rounds: int) -> Fit:
        """The fit of least held-out loss on the way from `fit`, whose terms `basis` begins with.

        In a round every term takes its step, each by its share of the best term's gain, so a weak
        attribute moves little. One Newton step along their sum allows for attributes that agree.
        """
        matrix, scores = basis.matrix(self.places), fit.scores
        tables = np.pad(fit.tables, ((0, 0), (0, 0), (0, basis.size - fit.basis.size)))
        best = fit._replace(basis=basis, tables=tables)
        pace, moved, waited = np.zeros_like(tables), np.zeros_like(scores), 0
        for turn in range(rounds):
            held = scores[self._held_out]
            loss = self.goal.loss(held)
            if loss < best.loss * (1 - _PROGRESS):
                best, waited = Fit(basis, tables, scores, held, loss), 0
            elif (waited := waited + 1) > PATIENCE:
                break
            residuals, curvatures = (each * self._seen for each in self.goal.slopes(scores, loss))
            if turn % _ROUNDS_PER_CURVATURE == 0:
                masses = _summed(matrix, curvatures)
            steps, gains = self._directions(basis, _summed(matrix, residuals), masses)
            gains = gains.reshape(*tables.shape[:2], -1)
            gains /= gains.max(axis=(1, 2), keepdims=True) + 1e-30
            steps = steps.reshape(tables.shape) * np.repeat(gains, basis.lengths, axis=2)
            change = (matrix @ steps.reshape(-1, basis.size).T).reshape(scores.shape)
            along = np.einsum("ims,ims->m", residuals, change)
            bend = np.einsum("ims,ims,ims->m", curvatures, change, change) + 1e-20
            length = RATE * (along / bend).clip(0, 1)[:, None]
            shift = RATE * residuals.sum(axis=0) / (curvatures.sum(axis=0) + RIDGE)
            pace = MOMENTUM * pace + steps * length[:, :, None]
            pace[:, :, : basis.lengths[0]] += shift[:, :, None]
            moved = MOMENTUM * moved + change * length + shift
            tables, scores = tables + pace, scores + moved
        return best


def _summed(matrix: Any, values: np.ndarray) -> np.ndarray:
    """(members × scores, slots): the sum of the values of the cases in each slot."""
    return np.ascontiguousarray((matrix.T @ values.reshape(len(values), -1)).T)


def purified(fit: Fit, masses: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The tables, and what each member adds to them beyond the mean member, (members, scores).

    `masses` counts the cases in each slot of each axis. Every table then averages 0 along each of
    its axes: a pair holds only what its two curves cannot, and 0 is right for what is unknown.
    """
    flat = fit.tables.astype(np.float64)
    tables, constant = fit.basis.tables(flat), np.zeros(flat.shape[:2])
    for table, term in reversed(list(zip(tables, fit.basis.terms.tolist(), strict=True))):
        for axis, view in zip(term[: 1 + (term[1] >= 0)], (table, table.mT), strict=False):
            slots = np.arange(len(masses[axis]))
            shares = np.bincount(np.where(slots < view.shape[2], slots, RARE), masses[axis])
            mean = shares / shares.sum() @ view
            view -= mean[:, :, None]
            view[:, :, GAP] *= shares[GAP] / (shares[GAP] + _FEW_GAPS)
            if term[1] < 0:
                constant += mean[..., 0]
                continue
            curve = tables[term[0] + term[1] - axis][..., 0]
            slots = np.arange(curve.shape[2])
            curve += mean[:, :, np.where(slots < mean.shape[2], slots, RARE)]
    return flat, constant - constant.mean(axis=0)
