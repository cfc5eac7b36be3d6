"""Distances that are sums over attributes: Gower, k-Prototypes, Euclidean and their kin."""

import numpy as np

from cbr.kernels.jit import U, inline, kernel
from cbr.kernels.rounding import FARTHEST, round_key

# How a term compares two values. PRESENCE is a mismatch that is skipped when both are 0.
SQUARED, ABSOLUTE, MISMATCH, PRESENCE = range(4)
# Cases per pass: their columns and the running sums stay in the first-level cache.
TILE = 512


@inline
def _local(form: int, x: float, y: float) -> float:
    if form == SQUARED:
        return (x - y) * (x - y)
    if form == ABSOLUTE:
        return abs(x - y)
    return 1.0 if x != y else 0.0


@inline
def _add_four(
    form: int,
    x: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
    t: int,
    cases: np.ndarray,
    first: int,
    count: int,
    total: np.ndarray,
) -> None:
    """Terms t to t + 3 in one pass, which loads and stores the sums a quarter as often."""
    c0, c1, c2, c3 = U(columns[t]), U(columns[t + 1]), U(columns[t + 2]), U(columns[t + 3])
    x0, x1, x2, x3 = x[t], x[t + 1], x[t + 2], x[t + 3]
    s0, s1, s2, s3 = scales[t], scales[t + 1], scales[t + 2], scales[t + 3]
    for i in range(count):
        total[i] = (
            total[i]
            + s0 * _local(form, x0, cases[c0, first + i])
            + s1 * _local(form, x1, cases[c1, first + i])
            + s2 * _local(form, x2, cases[c2, first + i])
            + s3 * _local(form, x3, cases[c3, first + i])
        )


@kernel
def distance_keys(
    queries: np.ndarray,
    query_start: int,
    cases: np.ndarray,
    case_start: int,
    columns: np.ndarray,
    forms: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    whole: float,
    rooted: int,
    gap: float,
    uneven: bool,
    out: np.ndarray,
) -> None:
    """out[g, q, c] = minus the distance from query q to case c of group g, rounded.

    queries and cases are (columns, capacity); the groups lie one after another from each start.
    Term t adds scales[t] × a local distance on columns[t], and carries weights[t]. A gap adds
    weights[t] × gap, or is skipped if gap is NaN. The sum is scaled by whole ÷ the weight
    compared, and the share of the first `rooted` terms goes under a square root.

    `uneven` must be set if the weight compared can differ between cases. Both paths take their
    sums in the same order, so they agree to the bit. O(groups × queries × cases × terms).
    """
    groups, rows, width = out.shape
    terms = len(columns)
    x = np.empty(terms)
    scratch = np.empty((3, min(TILE, width)))
    total, weight, root = scratch[0], scratch[1], scratch[2]
    gap_counts = 0.0 if np.isnan(gap) else 1.0
    gap_distance = 0.0 if np.isnan(gap) else gap
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                for t in range(terms):
                    x[t] = queries[columns[t], query_start + g * rows + q]
                for i in range(count):
                    total[i] = 0.0
                if uneven:
                    for i in range(count):
                        weight[i] = 0.0
                compared = 0.0
                t = 0
                while t < terms:
                    form, column, scale, share = forms[t], U(columns[t]), scales[t], weights[t]
                    value = x[t]
                    if uneven:
                        for i in range(count):
                            other = cases[column, first + i]
                            known = not (np.isnan(value) | np.isnan(other))
                            counts = (form != PRESENCE) | (value + other != 0.0)
                            distance = scale * _local(form, value, other)
                            total[i] += distance if known else share * gap_distance
                            weight[i] += share * counts if known else share * gap_counts
                    elif np.isnan(value):
                        compared += share * gap_counts
                        for i in range(count):
                            total[i] += share * gap_distance
                    elif (
                        t + 3 < (rooted if t < rooted else terms)
                        and forms[t + 3] == form
                        and not np.isnan(x[t + 1] + x[t + 2] + x[t + 3])
                    ):
                        if form == SQUARED:
                            _add_four(SQUARED, x, columns, scales, t, cases, first, count, total)
                        elif form == ABSOLUTE:
                            _add_four(ABSOLUTE, x, columns, scales, t, cases, first, count, total)
                        else:
                            _add_four(MISMATCH, x, columns, scales, t, cases, first, count, total)
                        compared = compared + share + weights[t + 1] + weights[t + 2]
                        compared += weights[t + 3]
                        t += 3
                    else:
                        compared += share
                        for i in range(count):
                            total[i] += scale * _local(form, value, cases[column, first + i])
                    t += 1
                    if t == rooted:
                        for i in range(count):
                            root[i], total[i] = total[i], 0.0
                at, row, group = U(offset), U(q), U(g)
                if uneven or rooted or compared == 0.0:
                    for i in range(count):
                        up = whole / (weight[i] if uneven else compared)
                        distance = total[i] * up + (np.sqrt(root[i] * up) if rooted else 0.0)
                        key = round_key(-distance)
                        out[group, row, at + i] = key if key > FARTHEST else FARTHEST
                else:
                    up = whole / compared
                    for i in range(count):
                        key = round_key(-total[i] * up)
                        out[group, row, at + i] = key if key > FARTHEST else FARTHEST
