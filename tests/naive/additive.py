"""An additive model's terms and boosting steps, rule by rule."""

import numpy as np


def hats(place, size):
    """How much of each slot a place has."""
    if np.isnan(place):
        return np.zeros(size)
    return np.maximum(0, 1 - np.abs(np.arange(size) - (place if place < size else 1)))


def row_of(places, terms):
    return np.concatenate(
        [
            np.outer(hats(places[a], height), hats(places[b], width) if b >= 0 else 1).ravel()
            for a, b, height, width, _ in terms
        ]
    )


def regions(size, ordered):
    """The gap, and then each level, or the knots up to each."""
    slots = np.arange(size)
    return [(slots <= k) & (slots > 0) if ordered and k else slots == k for k in slots]


def direction(slope, mass, down, across, ridge):
    """For tables (height, width): the step, and the best gain. `across` is None for one axis."""
    rules = [each[:, None] for each in regions(len(slope), down)]
    if across is not None:
        others = regions(slope.shape[1], across)
        rules = [a & b for x in rules for y in others for a in (x, ~x) for b in (y, ~y)]
    step, gains = np.zeros(slope.shape), []
    for rule in rules:
        centred = rule - (rule * mass).sum() / mass.sum()
        length = (centred * slope).sum() / ((centred**2 * mass).sum() + ridge)
        gains.append(length * (centred * slope).sum())
        step += centred * length * gains[-1] ** 2
    curvature = (step**2 * mass).sum() + ridge * (step**2).max()
    return step * (step * slope).sum() / curvature, max(gains)


def evidence_of_label(values, residuals):
    """The products of residuals, pair by pair: at one value, less at two neighbouring ones."""
    centred = residuals - residuals.mean(axis=0)
    levels = sorted(set(values))
    counts = [list(values).count(level) for level in levels]
    excess = variance = 0.0
    for i, first in enumerate(map(levels.index, values)):
        for j, second in enumerate(map(levels.index, values)):
            weight = 0.0
            if first == second and i < j:
                weight = 2 / counts[first]
            elif second == first + 1:
                weight = -(((counts[first] - 1) * (counts[second] - 1)) ** 0.5)
                weight /= counts[first] * counts[second]
            products = weight * centred[i] * centred[j]
            excess += products.sum()
            variance += (products**2).sum()
    return excess / variance**0.5 if variance > 1e-20 else 0.0
