"""The SNN's training for many classes: a distance first, which its twins then express.

Of many classes, random pairs are too easy to teach which of a query's neighbours are right. In a
batch, each case meets all the others, and the neighbourhood loss heeds the nearest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr.learning.losses import Loss, neighbourhood, points_loss
from cbr.learning.neural.network import cross_entropy
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import BATCH, Links, from_outcomes, train
from cbr.learning.state import single
from cbr.learning.training import MEMBERS, Parameters, descend, longer

MANY_CLASSES = 6
_MOST_GROWTH = 4
LOSS = Loss(neighbourhood, 192)
RATE, DECAY, ROUNDS = 0.01, 0.02, 14
_HELD_BATCHES = 4
# The squared distance at which a linked pair is as likely alike as not.
_RADIUS = 4.0
# For a small δ, tanh(b + δ) + tanh(b − δ) = 2 tanh b − bend × δ², and this b bends it most.
_BIAS = np.arctanh(3**-0.5)
_BEND = 4 / 3 * 3**-0.5
_SMALL = 0.1


def embedded(now: Parameters, rows: np.ndarray) -> tuple[np.ndarray, Callable[..., Parameters]]:
    """Points (members, n, twins) from rows (members, n, features), and the function from their
    gradient to that of the parameters.
    """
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


def _link_slopes(now: Parameters, links: Links, rng: np.random.Generator) -> Parameters:
    picked = rng.integers(len(links.alike), size=BATCH)
    points, backward = embedded(now, single(links.rows[links.pairs[:, picked].ravel()])[None])
    apart = np.subtract(*np.split(points, 2, axis=1))
    slope = cross_entropy(_RADIUS - np.square(apart).sum(axis=2), links.alike[picked])[1]
    return backward(2 * links.share * np.tile(slope, 2)[..., None] * np.hstack([-apart, apart]))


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

    def batch_loss(among: np.ndarray) -> Callable[[Parameters], tuple[float, Any]]:
        size = min(LOSS.batch, among.sum(axis=1).min())
        drawn = [outcomes.batch(np.flatnonzero(own), size, rng) for own in among]

        def loss(now: Parameters) -> tuple[float, Callable[[], Parameters]]:
            points, backward = embedded(now, np.stack([rows[at] for at, _ in drawn]))
            each = [points_loss(x, own, LOSS) for x, (_, own) in zip(points, drawn, strict=True)]
            return sum(x for x, _ in each), lambda: backward(np.stack([x for _, x in each]))

        return loss

    def gradient(now: Parameters) -> Parameters:
        slopes = batch_loss(seen)(now)[1]()
        linked = _link_slopes(now, links, rng) if links else dict.fromkeys(slopes, 0)
        return {name: slope + linked[name] for name, slope in slopes.items()}

    held = [] if seen.all() else [batch_loss(~seen) for _ in range(_HELD_BATCHES)]
    learnt = descend(
        _first(rows, round(widths[0] * growth), round(widths[1] * growth), rng),
        gradient,
        (lambda now: sum(loss(now)[0] for loss in held)) if held else None,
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

    lessons = from_outcomes(outcomes, seen if seen.all() else ~seen, rng)
    start = {"offset": np.full(1, 2.0), "gain": np.full(1, -2.0)}
    head = train(start, objective, lessons._replace(held=None, rounds=3), rate=0.1)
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
