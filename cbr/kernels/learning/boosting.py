"""The direction in which boosting improves the terms of an additive model: see additive.py.

Every first fit waits for this to compile. So it has plain loops, and no slice or array function.
"""

import numpy as np

from cbr.kernels.jit import U, inline, kernel
from cbr.kernels.learning.additive import GAP


@inline
def _cumulate(
    work: np.ndarray, planes: int, height: int, width: int, down: bool, across: bool, sign: int
) -> None:
    """Running sums over the knots of the ordered axes, forwards (sign 1) or backwards (−1)."""
    rows, columns = np.int64(height), np.int64(width)
    for plane in range(U(planes)):
        for a in range(2, rows if down else 0):
            at = a if sign > 0 else rows - a
            for b in range(width + U(1)):
                work[plane, U(at), b] += work[plane, U(at - sign), b]
        for b in range(2, columns if across else 0):
            at = b if sign > 0 else columns - b
            for a in range(height + U(2)):
                work[plane, a, U(at)] += work[plane, a, U(at - sign)]


@inline
def _rule(slope: float, mass: float, whole: float, ridge: float) -> tuple[float, float]:
    """The Newton step of a region against the rest, and twice what it would gain."""
    step = slope / (max(mass * (whole - mass) / whole, 0.0) + ridge)
    return step, step * slope


@kernel
def directions(
    slopes: np.ndarray,
    masses: np.ndarray,
    terms: np.ndarray,
    ordered: np.ndarray,
    signs: np.ndarray,
    ridge: float,
    work: np.ndarray,
    out: np.ndarray,
    gains: np.ndarray,
) -> None:
    """For each column and term: a Newton step on its table, and the gain of its best rule.

    slopes, masses and out are (columns, slots): the residuals and curvatures summed in each slot,
    and the steps. A rule raises a region against the rest. On one axis a region is a level, or
    the knots up to one; on two it is where two such regions, or their complements, meet. The step
    blends all rules, each by its gain, so it is smooth unless one stands out. signs (columns,
    axes), where not 0, admits only rules that rise (1) or fall (−1) along the knots. O(slots).

    work is (2, most height + 2, most width + 1), for slopes and masses. A table's last column has
    the totals of its rows, and the row after it those of its columns.
    """
    for column in range(U(len(slopes))):
        for t in range(U(len(terms))):
            first, second = U(terms[t, 0]), terms[t, 1]
            height, width, start = U(terms[t, 2]), U(terms[t, 3]), U(terms[t, 4])
            down, across = ordered[first], second >= 0 and ordered[U(second)]
            whole, mean, best = 1e-12, 0.0, 0.0
            for at in range(start, start + height * width):
                whole += masses[column, at]
                mean += slopes[column, at]
            mean /= whole
            for b in range(width + U(1)):
                work[0, height, b] = work[1, height, b] = work[0, height + U(1), b] = 0.0
            for a in range(height):
                row_g, row_h = 0.0, 0.0
                for b in range(width):
                    h = masses[column, start + a * width + b]
                    g = slopes[column, start + a * width + b] - mean * h
                    work[0, a, b], work[1, a, b] = g, h
                    work[0, height, b] += g
                    work[1, height, b] += h
                    row_g, row_h = row_g + g, row_h + h
                work[0, a, width], work[1, a, width] = row_g, row_h
            _cumulate(work, 2, height, width, down, across, 1)
            for a in range(height):
                row_g, row_h, edge = work[0, a, width], work[1, a, width], 0.0
                if second < 0:
                    step, gain = _rule(row_g, row_h, whole, ridge)
                    gain *= (a == GAP) | (step * signs[column, first] <= 0)
                    work[0, a, 0], best = step * gain * gain, max(best, gain)
                for b in range(width if second >= 0 else U(0)):
                    g0, h0 = work[0, a, b], work[1, a, b]
                    g1, h1 = work[0, height, b], work[1, height, b]
                    s0, w0 = _rule(g0, h0, whole, ridge)
                    s1, w1 = _rule(row_g - g0, row_h - h0, whole, ridge)
                    s2, w2 = _rule(g1 - g0, h1 - h0, whole, ridge)
                    s3, w3 = _rule(g0 - row_g - g1, whole + h0 - row_h - h1, whole, ridge)
                    best = max(best, max(max(w0, w1), max(w2, w3)))
                    s0, s1, s2, s3 = s0 * w0 * w0, s1 * w1 * w1, s2 * w2 * w2, s3 * w3 * w3
                    work[0, a, b] = s0 - s1 - s2 + s3
                    work[0, height + U(1), b] += s2 - s3
                    edge += s1 - s3
                work[0, a, width] = edge
            _cumulate(work, 1, height, width, down, across, -1)
            centre, along, curvature, peak = 0.0, 0.0, 1e-300, 0.0
            for a in range(height):
                for b in range(width):
                    work[0, a, b] += work[0, a, width] + work[0, height + U(1), b]
                    centre += work[0, a, b] * masses[column, start + a * width + b]
            for a in range(height):
                for b in range(width):
                    step = work[0, a, b] = work[0, a, b] - centre / whole
                    along += step * slopes[column, start + a * width + b]
                    curvature += step * step * masses[column, start + a * width + b]
                    peak = max(peak, step * step)
            length = max(along, 0.0) / (curvature + ridge * peak)
            for a in range(height):
                for b in range(width):
                    out[column, start + a * width + b] = work[0, a, b] * length
            gains[column, t] = best
