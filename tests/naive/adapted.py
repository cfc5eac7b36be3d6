"""The adapted energy and its loss table, one case at a time."""

import math


def weight(similarity, bandwidth):
    return (1 + (math.log(similarity) / bandwidth) ** 2) ** -3


def estimate(own, cases, prior, strength, noise):
    """`cases` has (weight, outcome, expectation) on the curves' scale, and `own` is the query's."""
    above = below = 0.0
    for w, outcome, expected in cases:
        residual = outcome - (strength * expected + (1 - strength) * own)
        w /= math.sqrt(1 + (residual / noise) ** 2)
        above += w * residual
        below += w
    return own + above / (prior + below)


def probabilities(own, cases, prior, strength):
    """`cases` has (weight, class, expectations by class)."""
    odds = []
    for c, chance in enumerate(own):
        observed = sum(w for w, outcome, _ in cases if outcome == c)
        expected = sum(w * (strength * x[c] + (1 - strength) * chance) for w, _, x in cases)
        a = prior * chance**0.75
        odds.append(chance * (a + observed) / (a + expected))
    return [each / sum(odds) for each in odds]


def table_loss(table, chosen, starts, importance, coverage, prior, farthest, numeric):
    total = 0.0
    for r, start in enumerate(starts):
        move = sum(table[c, 1, r] for c in chosen) / (prior + sum(table[c, 0, r] for c in chosen))
        if numeric:
            loss = math.hypot(1, start - move)
        else:
            loss = -math.log(min(max(start + move, start / 5), 1))
        nearest = min((table[c, 2, r] for c in chosen), default=farthest)
        total += importance[r] * loss + coverage[r] * nearest
    return total
