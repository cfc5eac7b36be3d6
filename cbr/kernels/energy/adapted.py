"""The answers of the adapted energy. energy/adapted/energy.py has the formulas."""

import math

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.rounding import round_key

# No class is less likely than exp of this beside the likeliest: 0 is kept for an unknown class.
LEAST_LOG_ODDS = -30.0
# In bandwidths. A case so far has no weight to speak of, and its powers stay finite.
FARTHEST_WEIGHED = 1e6
# What every class has beside its share, so that its energy is finite.
LEAST_SHARE = 1e-12
# The most that the curves count against the votes for a class that they never met.
MOST_PRIOR_OF_NEW = 0.1
_GREATEST_EXPONENT = 709.0


@kernel(twin="itself")
def forecast(
    points: np.ndarray,
    rows: np.ndarray,
    gain: float,
    directions: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] = what the curves expect of points[:, rows[i]], which begin with gain × the scores.

    Column c has the probability of the link's class classes[c], or 0 for −1. Without `classes`, it
    has a number on its scale. O(scores × classes) a row.
    """
    values = np.empty(len(offsets))
    for i in range(U(len(rows))):
        top, total = -np.inf, 0.0
        for c in range(U(len(offsets))):
            value = 0.0
            for s in range(U(len(directions))):
                value += points[s, U(rows[i])] / gain * directions[s, c]
            values[c] = value + offsets[c]
            top = max(top, values[c])
        if not len(classes):
            out[i, 0] = top
            continue
        for c in range(U(len(offsets))):
            values[c] = math.exp(max(values[c] - top, LEAST_LOG_ODDS))
            total += values[c]
        for c in range(U(len(classes))):
            out[i, c] = values[U(classes[c])] / total if classes[c] >= 0 else 0.0


@kernel(twin="itself")
def adapted_answers(
    away: np.ndarray,
    masses: np.ndarray,
    slots: np.ndarray,
    query: np.ndarray,
    cases: np.ndarray,
    observed: np.ndarray,
    calibration: tuple[float, float, float],
    scale: tuple[bool, float, float],
    out: np.ndarray,
) -> None:
    """Fill out (queries, width) with the energy of each class, or with the number, rounded.

    away, masses and slots are (queries, k): the distances of a query's cases, their masses unless
    that is empty, and their rows in `cases` and `observed`. Those and `query` are as in `Expected`.
    calibration is the bandwidth, the prior and the strength. scale is a `Scale`, with a noise of 0
    for classes. Each sum is taken best case first. O(k × width) a query.
    """
    bandwidth, prior, strength = calibration
    logarithmic, noise, least = scale
    count, width = U(away.shape[1]), U(out.shape[1])
    weights, votes = np.empty(away.shape[1]), np.empty(out.shape[1])
    for q in range(U(len(out))):
        for j in range(count):
            ratio = min(away[q, j], FARTHEST_WEIGHED * bandwidth) / bandwidth
            rising = 1 + ratio * ratio
            weights[j] = (masses[q, j] if len(masses) else 1.0) / (rising * rising * rising)
        all_votes, all_shares = 0.0, 1e-300
        for c in range(width):
            own, above, below = query[q, c], 0.0, 0.0
            for j in range(count):
                weight, seen = weights[j], observed[U(slots[q, j]), c]
                theirs = strength * cases[U(slots[q, j]), c] + (1 - strength) * own
                if noise:
                    seen -= theirs
                    weight /= math.sqrt(1 + (seen / noise) * (seen / noise))
                above += weight * seen
                below += weight if noise else weight * theirs
            if noise:
                value = own + above / (prior + below)
                value = math.exp(min(value, _GREATEST_EXPONENT)) if logarithmic else value
                out[q, 0] = round_key(max(value, least))
                continue
            firmness = prior * (math.sqrt(own) * math.sqrt(math.sqrt(own)))
            out[q, c] = own * (firmness + above) / (firmness + below) if own > 0 else 0.0
            votes[c] = 0.0 if own > 0 else above
            all_votes, all_shares = all_votes + above, all_shares + out[q, c]
        if noise:
            continue
        left = 1.0
        for c in range(width):
            votes[c] = votes[c] / (min(prior, MOST_PRIOR_OF_NEW) + all_votes) + LEAST_SHARE
            left -= votes[c]
        for c in range(width):
            share = out[q, c] * (max(left, LEAST_SHARE) / all_shares) + votes[c]
            out[q, c] = round_key(-math.log(share))
