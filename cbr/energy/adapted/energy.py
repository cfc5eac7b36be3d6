"""The kernel energy over outcomes that additive curves have adapted to the query.

The curves expect f(query) of the query and f(i) of case i. A case that turned out otherwise than
expected says that the query will too, and the curves count as one more precedent, of weight
`prior`:

    number   f(query) + Σ wᵢ hᵢ (yᵢ − f(i)) ÷ (prior + Σ wᵢ hᵢ)
    class c  ∝ f(query) × (a + Σ wᵢ [yᵢ = c]) ÷ (a + Σ wᵢ f(i)),  where a = prior × f(query) ** 0.75

The second is the ratio of the observed cases of a class to the expected, so it stays positive.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from cbr import registry
from cbr.energy.adapted import recency as by_age
from cbr.energy.adapted.expected import NO_SCALE, Expected, closeness
from cbr.energy.adapted.table import ResidualTable
from cbr.energy.base import Energy
from cbr.energy.kernel import Kernel
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.removal import sums_without_each
from cbr.energy.strategy import Ks, RankVote, Stage, Strategy
from cbr.kernels.energy.adapted import LEAST_SHARE, MOST_PRIOR_OF_NEW, adapted_answers
from cbr.kernels.rounding import round_keys, row_sums
from cbr.outcomes import OutcomeType

# Further cases have next to no weight, so no k need be chosen.
K = 32
# At 1 a class that the curves rule out is as easily won as any, and at 0 hardly ever.
# The kernel takes this power as two square roots.
_OPENNESS = 0.75
# In units of the usual distance to the eighth nearest case.
_BANDWIDTHS = (0.25, 0.4, 0.6, 1.0, 1.6, 3.0)
# Under the first, the cases outvote even the greatest odds that the curves can give.
_PRIORS = (1e-7, 0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
# Curves fit their own cases better than others, so part of an adaptation may say more than all.
_STRENGTHS = (1.0, 0.85, 0.3, 0.0)
# Cases that were selected on the references suit those too well, by about this many
# nats for each case where the cases have all the say.
_FLATTERY = 0.8
# The weight of the curves where the cases may not move an answer.
SILENT = 1e12
# The shares of the kernels of age take a step for so many retained cases.
_CASES_A_STEP = 16
# A first fit takes about this many steps, over its references again and again.
_FIRST_STEPS = 40
# A slope is measured over this rise in a share.
_NUDGE = 0.05
# From here the strength can recover within a few hundred cases.
_LEAST_STRENGTH = 1e-3
_NO_MASSES = np.empty((0, 0))


class AdaptedStrategy(Strategy):
    """Its table scores the energy itself, so one search is enough."""

    def swaps(self, size: int, ks: Ks, loss: str | None) -> list[Stage]:
        return [Stage(ResidualTable, ks, gain=None)]

    def elimination(self, k: int | None) -> Stage:
        return Stage(ResidualTable, [k])


@attrs.frozen(kw_only=True)
class Adapted(Energy, registry.Wrapping):
    """What `Kernel` becomes under `adapt="additive"`.

    `strength` is the share of the difference in expectation by which an outcome is adapted. Unless
    `free`, the cases leave the curves' answer as it is, which keeps a monotone one monotone.
    Under a time, `recency` has the shares by which cases are weighed: see recency.py.
    """

    uses_bandwidth = True
    ks = (K,)
    bandwidth: float | None = None
    temperature: float | None = None
    free: bool = True
    prior: float = 1.0
    strength: float = 1.0
    recency: tuple[float, ...] = ()

    @property
    def wrapped(self) -> Kernel:
        """The energy that was asked for, whose name this one goes by."""
        return Kernel(bandwidth=self.bandwidth, temperature=self.temperature)

    def under(self, prior: float, strength: float, recency: tuple[float, ...] = ()) -> "Adapted":
        return _under(self, prior if self.free else SILENT, strength, recency)

    def strategy(self, outcomes: OutcomeType) -> Strategy:
        return AdaptedStrategy(Kernel(), ResidualTable)

    def rank_vote(self) -> RankVote | None:
        return Kernel().rank_vote()

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        away = near.index.measure.distance_of(near.keys)
        if self.recency and (ages := near.expected.ages) is not None:
            return near.weighted(by_age.weights(away, ages, bandwidth, self.recency))
        return near.weighted(closeness(away, bandwidth))

    def _terms(self, expected: Expected, weights: np.ndarray) -> np.ndarray:
        """(queries, cases, 2 × width): each case's part of the numerator and the denominator."""
        theirs = self.strength * expected.cases + (1 - self.strength) * expected.query[:, None]
        if expected.scale is None:
            return weights[:, :, None] * np.concatenate([expected.observed, theirs], axis=2)
        residuals = expected.observed - theirs
        weights = weights[:, :, None] * expected.scale.trust(residuals)
        return np.concatenate([weights * residuals, weights], axis=2)

    def _answers(self, expected: Expected, sums: np.ndarray) -> np.ndarray:
        """From sums of terms (queries, turns, 2 × width): probabilities, or a number."""
        own = expected.query[:, None]
        above, below = sums[..., : own.shape[2]], sums[..., own.shape[2] :]
        if expected.scale is not None:
            return expected.scale.outcomes(own + above / (self.prior + below))
        prior = self.prior * own**_OPENNESS
        # A class that the curves never met has only its votes, whatever the curves are worth.
        votes = above / (min(self.prior, MOST_PRIOR_OF_NEW) + above.sum(axis=2, keepdims=True))
        with np.errstate(invalid="ignore"):
            shares = np.where(own > 0, own * (prior + above) / (prior + below), 0)
        new = np.where(own > 0, 0, votes) + LEAST_SHARE
        left = (1 - new.sum(axis=2, keepdims=True)).clip(LEAST_SHARE)
        return shares * left / (row_sums(shares) + 1e-300)[..., None] + new

    def _summed(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        return self._terms(near.expected, self.weights(near, bandwidth)).sum(axis=1, keepdims=True)

    def calibration(self, bandwidth: float) -> tuple[float, float, float]:
        """As `adapted_answers` takes it."""
        return float(bandwidth), float(self.prior), float(self.strength)

    def _final(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        """`_answers` of `_summed`, compiled: the energies of the classes, or the number."""
        query, cases, observed, scale, ages = near.expected
        away, masses = near.index.measure.distance_of(near.keys), near.masses
        if self.recency and ages is not None:
            away, masses = np.zeros(away.shape), self.weights(near, bandwidth)
        out, width = np.empty(query.shape), query.shape[1]
        arrays = (away, _NO_MASSES if masses is None else masses, query, cases, observed)
        away, masses, query, cases, observed = map(np.ascontiguousarray, arrays)
        slots = np.arange(away.size).reshape(away.shape)
        expected = (query, cases.reshape(-1, width), observed.reshape(-1, width))
        settings = (self.calibration(bandwidth), tuple(scale or NO_SCALE))
        adapted_answers(away, masses, slots, *expected, *settings, out)
        return out

    def estimates(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        return self._final(near, bandwidth)[:, 0]

    def share_of_cases(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        """For each query, from 0 to 1: how much the cases count beside the curves."""
        total = row_sums(self.weights(near, bandwidth))
        return total / (self.prior + total)

    def _energies(self, near: Neighbourhoods, sums: np.ndarray) -> np.ndarray:
        answers = self._answers(near.expected, sums)
        if near.expected.scale is None:
            return round_keys(-np.log(answers))
        return round_keys((near.candidates[:, None] - answers) ** 2)

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        final = self._final(near, bandwidth)
        return final if near.expected.scale is None else round_keys((near.candidates - final) ** 2)

    def _without_each(self, near: Neighbourhoods, amounts: np.ndarray, width: float) -> np.ndarray:
        return sums_without_each(
            near, self._terms(near.expected, self.weights(near, width)), amounts
        )

    def without_each(
        self, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        return self._energies(near, self._without_each(near, amounts, bandwidth))

    def estimates_without_each(
        self, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        return self._answers(near.expected, self._without_each(near, amounts, bandwidth))[:, :, 0]

    def tuned(
        self, blocks: Sequence[Neighbourhoods], truths: Sequence[np.ndarray], *, selected: bool
    ) -> dict[str, Any]:
        eighth = np.concatenate([x.index.measure.distance_of(x.keys[:, :8]).max(1) for x in blocks])
        usable = eighth[(eighth > 0) & (eighth < np.inf)]
        unit = float(np.median(usable)) if len(usable) else 1.0
        if self.free and self.bandwidth is None and blocks[0].expected.ages is not None:
            return {"bandwidth": unit, "recency": self._first_shares(blocks, truths, unit)}
        bandwidths = [self.bandwidth] if self.bandwidth else [unit * x for x in _BANDWIDTHS]
        count, numeric = sum(map(len, truths)), blocks[0].outcome_type.interpolates
        losses = {}
        for bandwidth, strength in itertools.product(
            bandwidths, _STRENGTHS[:1] if selected else _STRENGTHS
        ):
            sums = [self.under(1, strength)._summed(near, bandwidth) for near in blocks]
            if selected:
                totals = np.concatenate([self.weights(x, bandwidth).sum(axis=1) for x in blocks])
            for prior in _PRIORS if self.free else _PRIORS[-1:]:
                energy = self.under(prior, strength)
                loss = sum(map(energy._loss, blocks, sums, truths))
                nats = count * np.log(loss + 1e-300) if numeric else loss
                if selected:
                    say = np.mean(totals / (prior + totals))
                    nats += _FLATTERY * len(blocks[0].index) * say
                losses[bandwidth, prior, strength] = round_keys([nats]).item()
        bandwidth, prior, strength = min(losses, key=losses.__getitem__)
        return {"bandwidth": bandwidth, "prior": prior, "strength": strength}

    def _first_shares(
        self, blocks: Sequence[Neighbourhoods], truths: Sequence[np.ndarray], bandwidth: float
    ) -> tuple[float, ...]:
        """Each step sees every reference, so that their order plays no part."""
        sums = [_kernels(x, bandwidth) @ self._terms(x.expected, x.weighted()) for x in blocks]
        shares = np.array(by_age.USUAL_SHARES)
        for _ in range(min(_FIRST_STEPS, sum(map(len, truths)) // 4)):
            slopes = [
                self._slopes(near.expected, _nudged(shares) @ own, truth)
                for near, own, truth in zip(blocks, sums, truths, strict=True)
            ]
            factors = np.where(by_age.LASTING, by_age.steps(np.vstack(slopes), 1.0), 1)
            shares = np.array(by_age.bounded(shares * factors))
        return by_age.bounded(shares)

    def followed(self, near: Neighbourhoods, truth: np.ndarray, bandwidth: float) -> "Adapted":
        """With `recency` and `strength` moved toward what would have answered those better."""
        energy, kernels = self, _kernels(near, bandwidth)
        for rows in np.array_split(np.arange(len(truth)), -(-len(truth) // _CASES_A_STEP)):
            expected, masses = near.expected.take(rows), near.weighted()[rows]
            shares = np.array(energy.recency)
            weaker = attrs.evolve(energy, strength=energy.strength * (1 - _NUDGE))
            sums = _nudged(shares) @ kernels[rows] @ energy._terms(expected, masses)
            weakened = shares[None] @ kernels[rows] @ weaker._terms(expected, masses)
            slopes = self._slopes(expected, np.hstack([sums, weakened]), truth[rows])
            *factors, weakening = by_age.steps(slopes, len(rows) / _CASES_A_STEP)
            strength = min(max(energy.strength / weakening, _LEAST_STRENGTH), 1.0)
            recency = by_age.bounded(shares * factors)
            energy = attrs.evolve(energy, recency=recency, strength=round_keys([strength]).item())
        return energy

    def _slopes(self, expected: Expected, sums: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(queries, turns): the Brier score or the absolute error under the first turn's sums, and
        then its slope toward each of the others, which are nudged.
        """
        answers = self._answers(expected, sums)
        if expected.scale is None:
            own = answers[np.arange(len(truth)), :, truth]
            losses = (answers * answers).sum(axis=2) - 2 * own + 1
        else:
            losses = np.abs(answers[:, :, 0] - truth[:, None])
        losses[:, 1:] = (losses[:, 1:] - losses[:, :1]) / _NUDGE
        return losses

    def _loss(self, near: Neighbourhoods, sums: np.ndarray, truth: np.ndarray) -> float:
        """The sum of the log losses, or of the absolute errors."""
        answers = self._answers(near.expected, sums)[:, 0]
        if near.expected.scale is not None:
            return float(np.abs(answers[:, 0] - truth).sum())
        # The constant bounds what a wrong outcome among the references can cost.
        return float(-np.log(answers[np.arange(len(truth)), truth] + 1e-3).sum())


@functools.lru_cache(64)
def _under(energy: Adapted, prior: float, strength: float, recency: tuple[float, ...]) -> Adapted:
    """Every answer asks for this."""
    return attrs.evolve(energy, prior=prior, strength=strength, recency=recency)


def _kernels(near: Neighbourhoods, bandwidth: float) -> np.ndarray:
    """(queries, kernels of age, cases)"""
    assert near.expected.ages is not None
    away = near.index.measure.distance_of(near.keys)
    return by_age.kernels(away, near.expected.ages, bandwidth).transpose(0, 2, 1)


def _nudged(shares: np.ndarray) -> np.ndarray:
    """(1 + kernels, kernels): the shares, and then with each raised in turn."""
    return shares * (1 + _NUDGE * np.eye(len(shares) + 1, len(shares), -1))
