"""The network on pairs that the SNN and neural-local train, with its gradients.

One network maps a case x to h = tanh(W x + b), and h to u(x) and v(x) linearly. Its output for a
pair is a weighted sum of twins, tanh(u(x) + v(y)) + tanh(u(y) + v(x)). Arrays hold many networks:
the first axis is the member, and the second the block of features that a network reads.
"""

from collections.abc import Callable

import numpy as np

from cbr.learning.losses import cross_entropy
from cbr.learning.training import Evaluated, Parameters

Backward = Callable[[np.ndarray], tuple[Parameters, np.ndarray]]


def first_parameters(
    members: int, spreads: np.ndarray, shape: tuple[int, int, int], rng: np.random.Generator
) -> Parameters:
    """For blocks whose features have that total spread; `shape` is (inputs, hidden, twins).

    v starts as −u, so that each twin starts as a bump or a dip around x = y.
    """
    (inputs, hidden, twins), each = shape, (members, len(spreads))
    u = rng.standard_normal((*each, twins, hidden)) / np.sqrt(hidden)
    drawn = {
        "first": rng.standard_normal((*each, hidden, inputs)) / spreads[:, None, None],
        "first_bias": rng.standard_normal((*each, hidden, 1)) / 2,
        "second": np.concatenate([u, -u], axis=2),
        "second_bias": np.full((*each, 2 * twins, 1), 0.4),
        "last": np.full((*each, 1, twins), 2 / twins),
        "last_bias": np.full((*each, 1, 1), -2.0),
    }
    return {name: array.astype(np.float32) for name, array in drawn.items()}


def outputs(now: Parameters, pairs: np.ndarray) -> tuple[np.ndarray, Backward]:
    """For pairs (members, blocks, inputs, 2n), with the n first sides and then the n second: the
    outputs (members, blocks, n), and the function from their gradient to that of the parameters
    and that of W x + b.
    """
    n, twins = pairs.shape[-1] // 2, now["last"].shape[-1]
    hidden = np.tanh(now["first"] @ pairs + now["first_bias"])
    halves = now["second"] @ hidden + now["second_bias"]
    units = np.tanh(halves[..., :twins, :] + np.roll(halves[..., twins:, :], n, axis=-1))
    summed = units[..., :n] + units[..., n:]

    def backward(slope: np.ndarray) -> tuple[Parameters, np.ndarray]:
        slope = slope[..., None, :]
        of_units = (1 - units * units) * (now["last"].mT * np.concatenate([slope, slope], axis=-1))
        of_halves = np.concatenate([of_units, np.roll(of_units, n, axis=-1)], axis=-2)
        of_hidden = now["second"].mT @ of_halves
        of_hidden *= 1 - hidden * hidden
        ones = np.ones((2 * n, 1), pairs.dtype)
        slopes = {
            "first": of_hidden @ pairs.mT,
            "first_bias": of_hidden @ ones,
            "second": of_halves @ hidden.mT,
            "second_bias": of_halves @ ones,
            "last": slope @ summed.mT,
            "last_bias": slope @ ones[:n],
        }
        return slopes, of_hidden

    return (now["last"] @ summed + now["last_bias"])[..., 0, :], backward


def whole_loss(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Evaluated:
    """The SNN's loss: one block, whose output is the logit that a pair is alike."""
    logits, backward = outputs(now, pairs)
    value, slope = cross_entropy(logits, alike[:, None])
    return value, lambda: backward(slope)[0]


def local_loss(
    now: Parameters, pairs: np.ndarray, alike: np.ndarray, known: np.ndarray
) -> Evaluated:
    """neural-local's loss. The logit is a gain times the weighted mean of the squashed outputs of
    the blocks that are `known` (members, blocks, n), plus an offset.
    """
    raw, backward = outputs(now, pairs)
    softness = 1 / (1 + np.abs(raw))
    local, shares = raw * softness, np.exp(now["logs"]) * known
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
    mean, gain = (shares * local).sum(axis=1, keepdims=True), np.exp(now["gain"])
    value, slope = cross_entropy(gain * mean + now["offset"], alike[:, None])

    def gradient() -> Parameters:
        of_local = slope * gain * shares
        return backward(of_local * softness * softness)[0] | {
            "logs": (of_local * (local - mean)).sum(axis=-1, keepdims=True),
            "gain": (slope * gain * mean).sum(axis=-1, keepdims=True),
            "offset": slope.sum(axis=-1, keepdims=True),
        }

    return value, gradient
