"""The SNN's training for many classes: a distance first, which its twins then express.

Of many classes, random pairs are too easy to teach which of a query's neighbours are right. In a
batch, each case meets all the others, and the neighbourhood loss heeds the nearest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr.learning.losses import Loss, cross_entropy, neighbourhood
from cbr.learning.metric import metric_objective
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import Links, from_outcomes, train
from cbr.learning.state import single
from cbr.learning.training import MEMBERS, Parameters, descend, longer

MANY_CLASSES = 6
_MOST_GROWTH = 4
LOSS = Loss(neighbourhood, 192)
RATE, DECAY, ROUNDS = 0.01, 0.02, 14
# The squared distance at which a linked pair is as likely alike as not.
_RADIUS = 4.0
# For a small δ, tanh(b + δ) + tanh(b − δ) = 2 tanh b − bend × δ², and this b bends it most.
_BIAS = np.arctanh(3**-0.5)
_BEND = 4 / 3 * 3**-0.5
_SMALL = 0.1


def embedded(now: Parameters, rows: np.ndarray) -> tuple[np.ndarray, Callable[..., Parameters]]:
    """An `Embed` by one hidden layer."""
    hidden = np.tanh(rows @ now["first"] + now["first_bias"])

    def backward(slope: np.ndarray) -> Parameters:
        of_hidden = slope @ now["second"].mT * (1 - hidden * hidden)
        bias = of_hidden.sum(axis=1, keepdims=True)
        return {"first": rows.mT @ of_hidden, "first_bias": bias, "second": hidden.mT @ slope}

    return hidden @ now["second"], backward


def _first(rows: np.ndarray, hidden: int, twins: int, rng: np.random.Generator) -> Parameters:
    """Near to a rotation of the features, so that training starts from the Euclidean distance."""
    spread = np.sqrt(rows.var(axis=0).sum() or 1)
    first = rng.standard_normal((MEMBERS, rows.shape[1], hidden)) / spread
    turn = np.linalg.svd(rng.standard_normal((rows.shape[1], twins)), full_matrices=False)
    second = np.linalg.pinv(first, 0.1) @ turn.U @ turn.Vh * 3 / spread
    bias = rng.standard_normal((MEMBERS, 1, hidden)) / 2
    return {"first": single(first), "first_bias": single(bias), "second": single(second)}


def from_distance(
    rows: np.ndarray,
    outcomes: Outcomes,
    seen: np.ndarray,
    widths: tuple[int, int],
    links: Links | None,
    rng: np.random.Generator,
) -> Parameters:
    """An SNN as network.py reads it. The `widths`, hidden and twins, grow with the classes."""
    growth = min(_MOST_GROWTH, outcomes.count / 4)
    learnt = descend(
        _first(rows, round(widths[0] * growth), round(widths[1] * growth), rng),
        *metric_objective(embedded, rows, outcomes, seen, LOSS, links, _RADIUS, rng),
        rate=RATE,
        rounds=longer(ROUNDS, len(rows)),
        steps=25,
        decay=DECAY,
    )
    return _as_twins(learnt, rows, outcomes, seen, rng)


def _as_twins(
    learnt: Parameters, rows: np.ndarray, outcomes: Outcomes, seen: np.ndarray, rng: Any
) -> Parameters:
    """With the logit offset − gain × distance², fitted on pairs that each member never met."""
    points, members = embedded(learnt, rows[None])[0], np.arange(MEMBERS)[:, None]

    def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Any:
        apart = np.square(np.subtract(*np.split(points[members, pairs], 2, axis=1))).sum(axis=2)
        apart *= np.exp(now["gain"])
        value, slope = cross_entropy(now["offset"] - apart, alike)
        return value, lambda: {"offset": slope.sum()[None], "gain": -(slope * apart).sum()[None]}

    sampler = from_outcomes(outcomes, seen if seen.all() else ~seen, rng)
    start = {"offset": np.full(1, 2.0), "gain": np.full(1, -2.0)}
    head = train(start, objective, sampler._replace(held=None, rounds=3), rate=0.1)
    scale = _SMALL / (points.std(axis=1).max() or 1)
    u, twins = learnt["second"].mT * scale, points.shape[2]
    last = np.exp(head["gain"].item()) / (_BEND * scale**2)
    network = {
        "first": learnt["first"].mT,
        "first_bias": learnt["first_bias"].mT,
        "second": np.concatenate([u, -u], axis=1),
        "second_bias": np.full((MEMBERS, 2 * twins, 1), _BIAS / 2),
        "last": np.full((MEMBERS, 1, twins), last),
        "last_bias": np.full((MEMBERS, 1, 1), head["offset"] - 2 * twins * last * np.tanh(_BIAS)),
    }
    return {name: array[:, None] for name, array in network.items()}
