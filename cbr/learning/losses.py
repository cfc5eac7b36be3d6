"""Losses on the distances (m, m) within a batch, given its classes (m,); and on logits.

Each returns its value and its gradient with respect to the distances. Rows are anchors.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Sloped = tuple[float, np.ndarray]

# Of the hinge on energies, as a share of the squared size of the batch.
ENERGY_MARGIN = 0.1
MARGIN = 1.0
_FAR = 1e30


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def cross_entropy(logits: np.ndarray, alike: np.ndarray) -> Sloped:
    """The mean over the last axis, summed over members, and its gradient."""
    losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - alike * logits
    return float(losses.sum()) / alike.shape[-1], (logistic(logits) - alike) / alike.shape[-1]


def _alike(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of two rows of one class, and those of different classes."""
    alike = classes[:, None] == classes
    unlike = ~alike
    np.fill_diagonal(alike, False)
    return alike, unlike


def neighbourhood(distances: np.ndarray, classes: np.ndarray) -> Sloped:
    """Minus the log of the chance that a neighbour, drawn ∝ exp(−distance), has the row's class."""
    alike, _ = _alike(classes)
    chances = -distances
    np.fill_diagonal(chances, -_FAR)
    chances -= chances.max(axis=1, keepdims=True)
    np.exp(np.maximum(chances, -60, out=chances), out=chances)
    chances /= chances.sum(axis=1, keepdims=True)
    right = (chances * alike).sum(axis=1, keepdims=True)
    # The floor bounds what a mislabelled row, or one alone in its class, can cost.
    floored = right + 0.02
    slope = chances * (alike - right) / (floored * len(classes))
    return float(-np.log(floored).mean()), slope


def contrastive(distances: np.ndarray, classes: np.ndarray) -> Sloped:
    """Pairs of one class are pulled within one margin, and the others pushed past two."""
    alike, unlike = _alike(classes)
    pulled = (alike & (distances > MARGIN)) / max(1, alike.sum())
    pushed = (unlike & (distances < 2 * MARGIN)) / max(1, unlike.sum())
    value = pulled * (distances - MARGIN) + pushed * (2 * MARGIN - distances)
    return float(value.sum()), pulled - pushed


def triplet(distances: np.ndarray, classes: np.ndarray, *, hard: bool) -> Sloped:
    """For each pair of one class, a row of another should lie a margin further from the anchor.

    The hard negative is the nearest. The semi-hard one is the nearest beyond the positive, or
    else the furthest.
    """
    alike, unlike = _alike(classes)
    size, counts = len(classes), unlike.sum(axis=1)
    anchors, positives = np.nonzero(alike & (counts > 0)[:, None])
    ranked = np.argsort(np.where(unlike, distances, np.inf), axis=1, kind="stable")
    if hard:
        negatives = ranked[anchors, 0]
    else:
        order = np.argsort(distances, axis=1, kind="stable")
        nearer = np.empty_like(order)
        np.put_along_axis(nearer, order, np.take_along_axis(unlike, order, 1).cumsum(axis=1), 1)
        negatives = ranked[anchors, np.minimum(nearer[anchors, positives], counts[anchors] - 1)]
    excess = MARGIN + distances[anchors, positives] - distances[anchors, negatives]
    active = (excess > 0) / max(1, len(excess))
    slope = np.bincount(anchors * size + positives, active, size * size)
    slope -= np.bincount(anchors * size + negatives, active, size * size)
    return float(excess @ active), slope.reshape(size, size)


def smooth_energies(
    distances: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """CoAT's energies (m, classes) of each row against the others, with each inversion counted by
    a smooth step; and the function from their gradient to that of the distances. O(m³).
    """
    member = (classes[:, None] == np.unique(classes)).astype(distances.dtype)
    own = np.eye(len(classes), dtype=distances.dtype)
    other, same = 1 - own, member @ member.T
    # steps[a, b, c] tends to 1 where b is nearer to a than c is.
    lead = distances[:, None, :] - distances[:, :, None]
    softness = 1 / (1 + np.abs(lead))
    steps = 0.5 + 0.5 * lead * softness
    # The query t is the b or the c of another anchor a, or else is the anchor.
    as_b = ((steps @ same[:, :, None])[..., 0] - 0.5 * same) * other
    as_c = (((1 - same)[:, None, :] @ steps)[:, 0] - 0.5 * (1 - same)) * other
    inside = np.maximum(member, own[:, :, None])
    energies = as_b.T @ (1 - member) + as_c.T @ member + ((1 - inside) * (steps @ inside)).sum(1)

    def backward(slope: np.ndarray) -> np.ndarray:
        of_b, of_c = (1 - member) @ slope.T * other, member @ slope.T * other
        left = np.dstack([(1 - inside) * slope[:, None, :], of_b, 1 - same])
        right = np.dstack([inside, same, of_c])
        of_lead = (left @ right.transpose(0, 2, 1)) * softness * softness
        return 0.5 * (of_lead.sum(axis=1) - of_lead.sum(axis=2))

    return energies, backward


def energy(distances: np.ndarray, classes: np.ndarray) -> Sloped:
    """The hinge on CoAT's energy: a row's class should be a margin below the best of the others."""
    energies, backward = smooth_energies(distances, classes)
    size, rows = len(classes), np.arange(len(classes))
    truth = np.unique(classes, return_inverse=True)[1]
    true = energies[rows, truth]
    energies[rows, truth] = np.inf
    rivals = energies.argmin(axis=1)
    excess = np.maximum(0, ENERGY_MARGIN + (true - energies[rows, rivals]) / size**2)
    slope = np.zeros_like(energies)
    slope[rows, truth] = (excess > 0) / size**3
    slope[rows, rivals] -= (excess > 0) / size**3
    return float(excess.mean()), backward(slope)


class Loss(NamedTuple):
    function: Callable[[np.ndarray, np.ndarray], Sloped]
    batch: int


def points_loss(points: np.ndarray, classes: np.ndarray, loss: Loss) -> Sloped:
    """The loss of the squared distances among points (m, dimensions), and its gradient by them."""
    lengths = np.square(points).sum(axis=1)
    value, slope = loss.function(lengths[:, None] + lengths - 2 * points @ points.T, classes)
    slope = slope + slope.T
    return value, 2 * (slope.sum(axis=1)[:, None] * points - slope @ points)


LOSSES = {
    "neighbourhood": Loss(neighbourhood, 64),
    "energy": Loss(energy, 32),
    "triplet": Loss(functools.partial(triplet, hard=False), 48),
    "hard-triplet": Loss(functools.partial(triplet, hard=True), 16),
    "contrastive": Loss(contrastive, 64),
}
