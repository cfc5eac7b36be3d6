"""How likely each outcome is to be wrong, judged by the other cases; and exact repeats."""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import attrs
import numpy as np

from cbr import resources
from cbr.cases import CaseBase
from cbr.cycle.model import Model
from cbr.maintenance.auditing.witnesses import Neighbours, additive
from cbr.outcomes import Classes, Numbers, OutcomeType, Solutions
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import sample_cases

# The few settings of an audit are fitted on this many cases.
_MOST_FITTED = 4000
_SMOOTHING = 0.03
_FLIP_RATES = (0.003, 0.3)
# In nats, for each unit of the rate of flips. A rare class looks just like flips of a common one,
# so where the cases cannot tell the two apart, they are taken to be right.
_DOUBT_OF_FLIPS = 16.0
# In nats, for each squared unit by which a witness's weight strays from an equal say.
_EQUAL_SAY = 10.0
# A number is suspect past this many usual errors: for normal noise, 3.8 standard deviations.
_FAR, _USUAL = 3.0, 0.8
_FEWEST_ALIKE = 60

Verdict = tuple[np.ndarray, np.ndarray, np.ndarray]  # scores, likelier targets, and who is suspect


class Suspicion(NamedTuple):
    """By position: a score in [0, 1], the target that the others point to, and the neighbours.

    `suspects` holds the positions whose outcome the others contradict, the worst first. A
    neighbour of −1 is none.
    """

    scores: np.ndarray
    likelier: np.ndarray
    neighbours: np.ndarray
    suspects: np.ndarray

    def clearing(self, positions: np.ndarray) -> "Suspicion":
        """With those cases known to be right."""
        scores = self.scores.copy()
        scores[positions] = 0
        return self._replace(
            scores=scores, suspects=self.suspects[~np.isin(self.suspects, positions)]
        )


@attrs.frozen
class _Evidence:
    """`sample` holds the positions that settings are fitted on."""

    index: CaseIndex
    model: Model
    near: Neighbours
    sample: np.ndarray


def _flips(odds: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights of the witnesses, the offsets of the classes, and the rate of flips under which
    the recorded classes are likeliest. `odds` is (witnesses, cases, classes), as logarithms.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    (count, _, classes), rows = odds.shape, np.arange(len(own))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        strays, offsets, rate = x[:count] - x[:count].mean(), x[count:-1], x[-1]
        chances = softmax(np.tensordot(x[:count], odds, 1) + offsets, axis=1)
        right = chances[rows, own]
        kept, rise = 1 - rate * classes / (classes - 1), (1 - classes * right) / (classes - 1)
        recorded = right + rate * rise
        chances[rows, own] -= 1
        slopes = chances * (kept * right / recorded)[:, None]
        priors = _EQUAL_SAY * strays @ strays + offsets @ offsets / 2 + _DOUBT_OF_FLIPS * rate
        return priors - np.log(recorded).sum(), np.r_[
            np.tensordot(odds, slopes, 2) + 2 * _EQUAL_SAY * strays,
            slopes.sum(axis=0) + offsets,
            _DOUBT_OF_FLIPS - (rise / recorded).sum(),
        ]

    start = np.r_[np.full(count, 1.5 / count), np.zeros(classes), 0.03]
    bounds = [(0, 4)] * count + [(None, None)] * classes + [_FLIP_RATES]
    x = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return x[:count], x[count:-1], x[-1]


_Witness = Callable[[np.ndarray | slice], np.ndarray]  # the log odds of each class, for some cases


def _vote(evidence: _Evidence, near: Neighbours, priors: np.ndarray) -> _Witness:
    own, sample = evidence.index.targets(), evidence.sample

    def odds(rows: np.ndarray | slice, bandwidth: float) -> np.ndarray:
        some = near.take(rows)
        shares, _ = evidence.index.outcome_type.tally(some.weights(bandwidth), own[some.positions])
        return np.log(shares * (1 - _SMOOTHING) + _SMOOTHING * priors)

    def fit(bandwidth: float) -> float:
        return odds(sample, bandwidth)[np.arange(len(sample)), own[sample]].sum().round(6)

    best = max(near.take(sample).bandwidths(), key=fit)
    return lambda rows: odds(rows, best)


def _smooth(evidence: _Evidence, classes: Classes, priors: np.ndarray) -> list[_Witness]:
    from scipy.special import log_softmax

    index, grouping = evidence.index, evidence.model.reuse.grouping
    if (learnt := additive(index, grouping, evidence.model.seed)) is None:
        return []
    measure, scores = learnt
    labels = measure.scores._names(index.cases)
    if not set(labels) <= set(classes.labels):
        # With many classes, a score is no class's own, so the cases that score alike vote.
        return [_vote(evidence, Neighbours.of(CaseIndex(index.cases, measure), grouping), priors)]
    columns = list(map(classes.labels.index, labels))

    def odds(rows: np.ndarray | slice) -> np.ndarray:
        out = np.tile(np.log(priors), (len(scores[rows]), 1))
        out[:, columns] += scores[rows]
        return log_softmax(out, axis=1)

    return [odds]


@singledispatch
def _verdict(outcomes: OutcomeType, evidence: _Evidence) -> Verdict:
    raise NotImplementedError


@_verdict.register
def _of_classes(classes: Classes, evidence: _Evidence) -> Verdict:
    """P(flipped | recorded class), where the true class follows the witnesses' pooled log odds."""
    from scipy.special import softmax

    own, count, sample = evidence.index.targets(), classes.group_count, evidence.sample
    if count < 2:
        return np.zeros(len(own)), own, np.zeros(len(own), bool)
    priors = (np.bincount(own, minlength=count) + 0.5) / (len(own) + count / 2)
    witnesses = [_vote(evidence, evidence.near, priors), *_smooth(evidence, classes, priors)]
    weights, offsets, rate = _flips(np.array([each(sample) for each in witnesses]), own[sample])
    right, likelier, likeliest = np.empty(len(own)), own.copy(), np.empty(len(own))
    for rows in resources.spans(len(own), 2**20 // count):
        odds = np.tensordot(weights, [each(rows) for each in witnesses], 1)
        chances = softmax(odds + offsets, axis=1)
        right[rows] = np.take_along_axis(chances, own[rows, None], 1)[:, 0]
        likelier[rows], likeliest[rows] = chances.argmax(axis=1), chances.max(axis=1)
    flipped = (1 - right) * rate / (count - 1)
    scores = flipped / (flipped + right * (1 - rate))
    # A rare class is outvoted everywhere. It is contradicted only where it is far rarer than usual.
    outvoted = (likeliest > right) & ((right < priors[own] / 2) | (scores > 0.5))
    return scores, np.where(outvoted, likelier, own), outvoted


def _among_alike(keys: np.ndarray, values: np.ndarray, quantile: float) -> np.ndarray:
    """For each case, a quantile of the values of those that have about its key."""
    count = int(np.clip(len(keys) // _FEWEST_ALIKE, 1, 40))
    edges = np.unique(np.quantile(keys, np.linspace(0, 1, count + 1)[1:-1]))
    bins = edges.searchsorted(keys)
    members = [bins == each for each in np.unique(bins)]
    knots = [np.median(keys[each]) for each in members]
    return np.interp(keys, knots, [np.quantile(values[each], quantile) for each in members])


@_verdict.register
def _of_numbers(_: Numbers, evidence: _Evidence) -> Verdict:
    """By the distance from an estimate that a wrong outcome cannot drag, in usual errors."""
    index, own, sample = evidence.index, evidence.index.targets(), evidence.sample

    def medians(near: Neighbours, bandwidth: float) -> np.ndarray:
        order = np.argsort(own[near.positions], axis=1)
        below = (
            np.take_along_axis(near.weights(bandwidth), order, axis=1).cumsum(axis=1) < 0.5 - 1e-9
        )
        middle = np.take_along_axis(order, below.sum(axis=1, keepdims=True), axis=1)
        return own[np.take_along_axis(near.positions, middle, axis=1)[:, 0]]

    def misfit(estimates: np.ndarray) -> float:
        return abs(estimates - own[sample]).mean()

    some = evidence.near.take(sample)
    bandwidth = min(some.bandwidths(), key=lambda each: misfit(medians(some, each)))
    likelier = medians(evidence.near, bandwidth)
    inexact = likelier != own
    if (learnt := additive(index, evidence.model.reuse.grouping, evidence.model.seed)) is not None:
        measure, scores = learnt
        smooth = scores[:, 0] * measure.scores.unit
        if measure.logarithmic and own.min() > 0:
            smooth = np.exp(smooth + np.median(np.log(own) - smooth))
        smooth += np.median(own - smooth)
        blends = (share * smooth + (1 - share) * likelier for share in np.linspace(0, 1, 5))
        likelier = min(blends, key=lambda blend: misfit(blend[sample]))
    errors = abs(likelier - own)
    errors[errors <= 1e-9 * abs(own)] = 0
    # Where most outcomes are met exactly, as among many zeros, the others set the yardstick.
    missed = errors[inexact]
    least = np.median(missed) if len(missed) >= 10 else errors.mean()
    usual = np.maximum(_among_alike(likelier, errors, _USUAL), least)
    scores = errors / np.maximum(errors + _FAR * usual, 1e-300)
    return scores, likelier, scores > 0.5


@_verdict.register
def _of_solutions(kind: Solutions, evidence: _Evidence) -> Verdict:
    """By how much less a solution is like its neighbours' than the most typical of those is."""
    index, positions, own = evidence.index, evidence.near.positions, evidence.index.targets()
    others, excess, likelier = own[positions[:, :10]], np.empty(len(own)), np.empty(len(own))
    for rows in resources.spans(len(own), 1000):
        errors = kind.between(np.c_[own[rows], others[rows]], others[rows]).sum(axis=2)
        # A neighbour makes no error on itself, so its mean is over one fewer.
        theirs = errors[:, 1:] / max(1, others.shape[1] - 1)
        excess[rows] = errors[:, 0] / others.shape[1] - theirs.min(axis=1)
        likelier[rows] = np.take_along_axis(others[rows], theirs.argmin(axis=1)[:, None], 1)[:, 0]
    scores = excess.clip(0) / (excess.clip(0) + max(1e-9, kind.spread(index.cases) / 2))
    return scores, likelier, (scores > 0.5) & (others.shape[1] > 1)


def suspicion(index: CaseIndex, model: Model) -> Suspicion:
    """For a base of two cases or more. The index keeps the latest."""
    asked = model.reuse.grouping.group, model.seed
    if index.cache.get("suspicion", (None,))[0] != asked:
        near = Neighbours.of(index, model.reuse.grouping)
        sample = sample_cases(index.cases, _MOST_FITTED, model.seed)
        scores, likelier, suspect = _verdict(
            index.outcome_type, _Evidence(index, model, near, sample)
        )
        ranked = np.argsort(-scores, kind="stable")
        shown = np.where(near.masses > 0, near.positions, -1)[:, :5].copy()
        index.cache["suspicion"] = (
            asked,
            Suspicion(scores, likelier, shown, ranked[suspect[ranked]]),
        )
    return index.cache["suspicion"][1]


def _first_equal(columns: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(np.where(np.isnan(columns), np.inf, columns + 0.0).T)
    packed = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(packed, return_index=True, return_inverse=True)
    return first[inverse]


def repeats(cases: CaseBase) -> tuple[np.ndarray, np.ndarray]:
    """For each case, the position of the first with its situation, and with its outcome too."""
    situations = _first_equal(cases.situations.data)
    return situations, _first_equal(np.array([situations, cases.outcomes]))
