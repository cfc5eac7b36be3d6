"""Distances that are sums over attributes: Gower, k-Prototypes, Euclidean and their kin.

Both kernels set out[g, q, c] to minus the distance from query q to case c of group g, rounded.
queries and cases are (columns, capacity), and the groups lie one after another from each start.
Term t adds scales[t] × a local distance on columns[t], and carries weights[t]. The sum is scaled by
whole ÷ the weight compared, and the share of the first `rooted` terms goes under a square root.

They take their sums in the same order, so they agree to the bit. Each costs O(terms) a pair.
"""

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
def _key(distance: float) -> float:
    """NaN, from 0 ÷ 0, means that nothing was compared."""
    key = round_key(-distance)
    return key if key > FARTHEST else FARTHEST


@kernel
def even_keys(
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
    out: np.ndarray,
) -> None:
    """For cases without gaps, so that each is compared on the same terms. A query's are skipped."""
    groups, rows, width = out.shape
    terms = len(columns)
    # The terms that the query has, in the first `used` places.
    x, s, c, f = np.empty(terms), np.empty(terms), columns.copy(), columns.copy()
    total, root = np.empty(TILE), np.empty(TILE)
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                used, under, compared = 0, 0, 0.0
                for t in range(terms):
                    value = queries[U(columns[t]), U(query_start + g * rows + q)]
                    if not np.isnan(value):
                        at = U(used)
                        x[at], s[at], c[at], f[at] = value, scales[t], columns[t], forms[t]
                        used, under, compared = (
                            used + 1,
                            under + (t < rooted),
                            compared + weights[t],
                        )
                for i in range(count):
                    total[i] = 0.0
                t = 0
                while t < used:
                    form, x0, s0, c0 = f[t], x[t], s[t], U(c[t])
                    if t + 3 < (under if t < under else used) and f[t + 3] == form:
                        # Four terms in a pass load and store the sums a quarter as often.
                        x1, s1, c1 = x[t + 1], s[t + 1], U(c[t + 1])
                        x2, s2, c2 = x[t + 2], s[t + 2], U(c[t + 2])
                        x3, s3, c3 = x[t + 3], s[t + 3], U(c[t + 3])
                        for i in range(count):
                            total[i] = (
                                total[i]
                                + s0 * _local(form, x0, cases[c0, first + i])
                                + s1 * _local(form, x1, cases[c1, first + i])
                                + s2 * _local(form, x2, cases[c2, first + i])
                                + s3 * _local(form, x3, cases[c3, first + i])
                            )
                        t += 4
                    else:
                        for i in range(count):
                            total[i] += s0 * _local(form, x0, cases[c0, first + i])
                        t += 1
                    if t == under:
                        for i in range(count):
                            root[i], total[i] = total[i], 0.0
                up = whole / compared
                for i in range(count):
                    distance = total[i] * up + (np.sqrt(root[i] * up) if under else 0.0)
                    out[U(g), U(q), U(offset) + i] = _key(distance)


@kernel
def uneven_keys(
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
    out: np.ndarray,
) -> None:
    """For any rows. A gap counts as the local distance `gap`, or is skipped if that is NaN."""
    groups, rows, width = out.shape
    total, weight, root = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    gap_counts, gap_distance = (0.0, 0.0) if np.isnan(gap) else (1.0, gap)
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                for i in range(count):
                    total[i] = weight[i] = root[i] = 0.0
                for t in range(len(columns)):
                    form, column, scale, share = forms[t], U(columns[t]), scales[t], weights[t]
                    x = queries[column, U(query_start + g * rows + q)]
                    for i in range(count):
                        y = cases[column, first + i]
                        known = not np.isnan(x + y)
                        counts = share if (form != PRESENCE) | (x + y != 0.0) else 0.0
                        total[i] += scale * _local(form, x, y) if known else share * gap_distance
                        weight[i] += counts if known else share * gap_counts
                    if t + 1 == rooted:
                        for i in range(count):
                            root[i], total[i] = total[i], 0.0
                for i in range(count):
                    up = whole / weight[i]
                    out[U(g), U(q), U(offset) + i] = _key(total[i] * up + np.sqrt(root[i] * up))
