"""The basis of an additive model, and the direction in which boosting improves its terms.

An axis has slots: the first for a gap, and then knots or levels. A row's place on an axis is a
slot, or lies between two knots. A term is a table over one axis or two, stored flat.
"""

import numpy as np

from cbr.kernels.jit import inline, kernel

# A pair of axes has at most this many slots on each. Rarer levels share the slot RARE.
MOST_PAIRED = 34
GAP, RARE = 0, 1


@kernel
def locate(values: np.ndarray, knots: np.ndarray, starts: np.ndarray) -> None:
    """Replace values (axes, rows) by places: 2.25 is a quarter of the way from slot 2 to slot 3.

    Axis a has the rising knots[starts[a]:starts[a + 1]]; without any, its values are slots
    already. A value beyond the knots is at the nearest, so no outlier rules.
    """
    for a in range(len(values)):
        own = knots[starts[a] : starts[a + 1]]
        for i in range(values.shape[1]):
            value = values[a, i]
            if np.isnan(value):
                values[a, i] = GAP
            elif len(own):
                above = np.searchsorted(own, value, side="right")
                values[a, i] = max(above, 1)
                if 0 < above < len(own):
                    values[a, i] += (value - own[above - 1]) / (own[above] - own[above - 1])


@inline
def _between(place: float, size: int) -> tuple[int, int, float, float]:
    """The slots on either side of a place, and the amount of each: none if the place is NaN."""
    if np.isnan(place):
        return 0, 0, 0.0, 0.0
    low = int(place) if place < size else RARE
    share = place - int(place)
    return low, min(low + 1, size - 1), 1 - share, share


@kernel
def spread(places: np.ndarray, terms: np.ndarray, slots: np.ndarray, amounts: np.ndarray) -> None:
    """Fill slots and amounts (rows, terms, 4) from places (axes, rows). A term's amounts sum to 1.

    A row of `terms` is: first axis, second axis or −1, their sizes, and where its table starts.
    """
    for i in range(places.shape[1]):
        for t in range(len(terms)):
            first, second, height, width, start = terms[t]
            a, b, of_a, of_b = _between(places[first, i], height)
            c, d, of_c, of_d = _between(places[second, i] if second >= 0 else 0.0, width)
            slots[i, t, 0], amounts[i, t, 0] = start + a * width + c, of_a * of_c
            slots[i, t, 1], amounts[i, t, 1] = start + b * width + c, of_b * of_c
            slots[i, t, 2], amounts[i, t, 2] = start + a * width + d, of_a * of_d
            slots[i, t, 3], amounts[i, t, 3] = start + b * width + d, of_b * of_d


@kernel
def look_up(
    slots: np.ndarray, amounts: np.ndarray, table: np.ndarray, into: np.ndarray, out: np.ndarray
) -> None:
    """Add each row's value of term t, from table (slots, scores), to out[row, into[t]].

    Each sum is taken in one order, whatever the number of rows. O(rows × terms × scores).
    """
    for i in range(len(slots)):
        for t in range(slots.shape[1]):
            for corner in range(4):
                if amounts[i, t, corner]:
                    for s in range(table.shape[1]):
                        out[i, into[t], s] += amounts[i, t, corner] * table[slots[i, t, corner], s]


@kernel
def interpolate(
    places: np.ndarray, axes: np.ndarray, starts: np.ndarray, curves: np.ndarray, out: np.ndarray
) -> None:
    """out[j, i] = the curve of axes[j], which begins at its start, at row i's place; 0 for NaN."""
    for j, axis in enumerate(axes):
        for i in range(places.shape[1]):
            place = places[axis, i]
            if np.isnan(place):
                out[j, i] = 0.0
                continue
            slot, share = starts[axis] + int(place), place - int(place)
            out[j, i] = curves[slot] + (share * (curves[slot + 1] - curves[slot]) if share else 0.0)


@inline
def _cumulate(table: np.ndarray, down: bool, across: bool, sign: int) -> None:
    """Running sums over the knots of the ordered axes, forwards (sign 1) or backwards (−1)."""
    height, width = table.shape
    for a in range(2, height if down else 0):
        at = a if sign > 0 else height - a
        for b in range(width):
            table[at, b] += table[at - sign, b]
    for a in range(height if across else 0):
        for b in range(2, width):
            at = b if sign > 0 else width - b
            table[a, at] += table[a, at - sign]


@inline
def _rule(slope: float, mass: float, whole: float, ridge: float) -> tuple[float, float]:
    """The Newton step of a region against the rest, and twice what it would gain."""
    step = slope / (max(mass * (whole - mass) / whole, 0.0) + ridge)
    return step, step * slope


@kernel(reorder=True)
def directions(
    slopes: np.ndarray,
    masses: np.ndarray,
    terms: np.ndarray,
    ordered: np.ndarray,
    signs: np.ndarray,
    ridge: float,
    out: np.ndarray,
    gains: np.ndarray,
) -> None:
    """For each column and term: a Newton step on its table, and the gain of its best rule.

    slopes, masses and out are (columns, slots): the residuals and curvatures summed in each slot,
    and the steps. A rule raises a region against the rest. On one axis a region is a level, or
    the knots up to one; on two it is where two such regions, or their complements, meet. The step
    blends all rules, each by its gain, so it is smooth unless one stands out. signs (columns,
    axes), where not 0, admits only rules that rise (1) or fall (−1) along the knots. O(slots).
    """
    most = (terms[:, 2] * terms[:, 3]).max()
    work, edges = np.empty((2, most)), np.empty((3, 2, terms[:, 2:4].max()))
    for column in range(len(slopes)):
        for t in range(len(terms)):
            first, second, height, width, start = terms[t]
            size, down, across = height * width, ordered[first], second >= 0 and ordered[second]
            slope, mass = slopes[column, start : start + size], masses[column, start : start + size]
            whole = mass.sum() + 1e-12
            mean = slope.sum() / whole
            for at in range(size):
                work[0, at], work[1, at] = slope[at] - mean * mass[at], mass[at]
            g, h = work[0, :size].reshape(height, width), work[1, :size].reshape(height, width)
            edges[:, :, : max(height, width)] = 0
            for a in range(height):
                for b in range(width):
                    edges[0, 0, a] += g[a, b]
                    edges[1, 0, a] += h[a, b]
                    edges[0, 1, b] += g[a, b]
                    edges[1, 1, b] += h[a, b]
            for k in range(2):
                _cumulate(work[k, :size].reshape(height, width), down, across, 1)
                _cumulate(edges[k, 0, :height].reshape(height, 1), down, False, 1)
                _cumulate(edges[k, 1, :width].reshape(width, 1), across, False, 1)
            best = 0.0
            for a in range(height):
                row_g, row_h = edges[0, 0, a], edges[1, 0, a]
                if second < 0:
                    step, gain = _rule(row_g, row_h, whole, ridge)
                    gain *= a == GAP or step * signs[column, first] <= 0
                    g[a, 0], best = step * gain * gain, max(best, gain)
                    continue
                for b in range(width):
                    g0, h0, g1, h1 = g[a, b], h[a, b], edges[0, 1, b], edges[1, 1, b]
                    s0, w0 = _rule(g0, h0, whole, ridge)
                    s1, w1 = _rule(row_g - g0, row_h - h0, whole, ridge)
                    s2, w2 = _rule(g1 - g0, h1 - h0, whole, ridge)
                    s3, w3 = _rule(g0 - row_g - g1, whole + h0 - row_h - h1, whole, ridge)
                    best = max(best, max(max(w0, w1), max(w2, w3)))
                    s0, s1, s2, s3 = s0 * w0 * w0, s1 * w1 * w1, s2 * w2 * w2, s3 * w3 * w3
                    g[a, b] = s0 - s1 - s2 + s3
                    edges[2, 0, a] += s1 - s3
                    edges[2, 1, b] += s2 - s3
            _cumulate(g, down, across, -1)
            _cumulate(edges[2, 0, :height].reshape(height, 1), down, False, -1)
            _cumulate(edges[2, 1, :width].reshape(width, 1), across, False, -1)
            centre = 0.0
            for a in range(height):
                for b in range(width):
                    g[a, b] += edges[2, 0, a] + edges[2, 1, b]
                    centre += g[a, b] * mass[a * width + b] / whole
            along, curvature, peak = 0.0, 1e-300, 0.0
            for at in range(size):
                work[0, at] -= centre
                along += work[0, at] * slope[at]
                curvature += work[0, at] ** 2 * mass[at]
                peak = max(peak, work[0, at] ** 2)
            length = max(along, 0.0) / (curvature + ridge * peak)
            for at in range(size):
                out[column, start + at] = work[0, at] * length
            gains[column, t] = best
