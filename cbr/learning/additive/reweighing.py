"""Further training of the weights in a rooted sum of squares, against kept cases and links."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cbr.cases import Table
from cbr.learning.losses import cross_entropy
from cbr.learning.pairs import Links
from cbr.learning.training import Parameters, descend
from cbr.similarity.terms import Terms

# Against the squared logarithm of each factor, as a share of the loss.
PRIOR = 0.002
_QUERIES, _CASES = 96, 256
_MOST_LINKS = 2000
_FIRST_BANDWIDTH = 0.12
_FLOOR = 0.005
# A linked pair is alike with the logit sharpness × (radius − distance). Random pairs lie at 1.4.
_SHARPNESS, _RADIUS = 4.0, 0.9


class Side(NamedTuple):
    """Points with their outcomes. No query meets a case of its own `unit`."""

    points: Table
    outcomes: np.ndarray
    units: np.ndarray

    def take(self, rows: np.ndarray) -> "Side":
        return Side(self.points.take(rows), self.outcomes[rows], self.units[rows])

    def some(self, most: int, rng: np.random.Generator) -> "Side":
        return self.take(rng.choice(len(self.units), min(most, len(self.units)), replace=False))


def kernel_loss(
    logits: np.ndarray, truth: np.ndarray, votes: np.ndarray, numeric: bool
) -> tuple[float, Callable[[], np.ndarray]]:
    """Under a softmax of logits (queries, cases): the absolute error of the weighted mean, or the
    log loss; and a function that gives its gradient.
    """
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    weights /= weights.sum(axis=1, keepdims=True)
    right = (votes[None] if numeric else truth[:, None] == votes).astype(weights.dtype)
    means = np.vecdot(weights, right)
    floored = _FLOOR + means * (1 - 2 * _FLOOR)
    losses = np.abs(means - truth) if numeric else -np.log(floored)

    def gradient() -> np.ndarray:
        slope = np.sign(means - truth) if numeric else (2 * _FLOOR - 1) / floored
        return weights * (right - means[:, None]) * slope[:, None] / len(truth)

    return float(losses.mean()), gradient


def factors(
    terms: Terms,
    groups: np.ndarray,
    free: np.ndarray,
    sides: tuple[Side, Side],
    numeric: bool,
    links: Links | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """By group of terms, what its squares should be multiplied by.

    `groups` gives each coordinate's group, and `free` the groups that may change. The mean squared
    distance stays as it is. `sides` are the queries and the cases, and the rows of `links` points.
    """
    member = np.arange(len(free))[:, None] == groups[terms.columns]

    def squares(queries: Table, cases: Table) -> np.ndarray:
        return np.tensordot(member, terms.locals(queries, cases), 1)

    usual = squares(*(side.some(_QUERIES, rng).points for side in sides)).mean(axis=(1, 2))
    if links is not None:
        picked = rng.permutation(len(links.alike))[:_MOST_LINKS]
        pairs = [(links.rows[a : a + 1], links.rows[b : b + 1]) for a, b in links.pairs.T[picked]]
        linked = np.hstack([squares(*pair)[:, 0] for pair in pairs])

    def scaled(logs: np.ndarray) -> np.ndarray:
        return np.exp(logs) * (usual.sum() + 1e-12) / (usual @ np.exp(logs) + 1e-12)

    def by_outcomes(found: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes of a batch's loss, by the factors and by the logarithm of the gain."""
        queries, cases = sides[0].some(_QUERIES, rng), sides[1].some(_CASES, rng)
        local = squares(queries.points, cases.points)
        distances = np.sqrt(np.tensordot(found, local, 1) + 1e-6)
        logits = np.where(queries.units[:, None] == cases.units, -1e9, -gain * distances)
        value, backward = kernel_loss(logits, queries.outcomes, cases.outcomes, numeric)
        of_distances = -gain * backward() / max(value, 0.05)
        slope = np.tensordot(local, of_distances / distances / 2, 2)
        return slope, (of_distances * distances).sum()[None]

    def gradient(now: Parameters, *, outcomes: bool = True) -> Parameters:
        found = scaled(now["logs"])
        slope, of_gain = np.zeros(len(found)), np.zeros(1)
        if outcomes:
            slope, of_gain = by_outcomes(found, np.exp(now["gain"]))
        if links is not None:
            apart = np.sqrt(found @ linked + 1e-6)
            of_logits = cross_entropy(_SHARPNESS * (_RADIUS - apart), links.alike[picked])[1]
            slope -= links.share * _SHARPNESS * linked @ (of_logits / apart / 2)
        of_logs = found * (slope - usual * (found @ slope) / (usual.sum() + 1e-12))
        return {"logs": free * (of_logs + 2 * PRIOR * now["logs"]), "gain": of_gain}

    descended = partial(descend, held_out_loss=None, rate=0.08, rounds=10, steps=10)
    start = {"logs": np.zeros(len(free)), "gain": -np.log([_FIRST_BANDWIDTH])}
    if links is not None:
        # Links may speak for an attribute that the outcomes left too light to feel any pull. So it
        # starts heavier, and the links go first, or the outcomes could press it down again.
        start["logs"] = free * np.log(np.clip(usual.mean() / 2 / (usual + 1e-12), 1, 1e3))
        start = descended(start, partial(gradient, outcomes=False))
    return scaled(descended(start, gradient)["logs"])
