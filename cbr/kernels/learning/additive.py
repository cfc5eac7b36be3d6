"""The basis of an additive model: where rows lie on its axes, and what its tables give them.

An axis has slots: the first for a gap, and then knots or levels. A row's place on an axis is a
slot, or lies between two knots. A term is a table over one axis or two, stored flat. A row of
`terms` is: first axis, second axis or −1, their sizes, and where its table starts.
"""

import math

import numpy as np

from cbr.kernels.jit import U, either, inline, kernel

# A pair of axes has at most this many slots on each. Rarer levels share the slot RARE.
MOST_PAIRED = 34
GAP, RARE = 0, 1
# The logarithmic steps past the knots end here, so that their squares stay finite.
MOST_STEPS = 1e3


def _locate(values: np.ndarray, knots: np.ndarray, starts: np.ndarray, places: np.ndarray) -> None:
    for axis, own in enumerate(np.split(knots, starts[1:-1])):
        row = values[axis]
        if len(own):
            above = own.searchsorted(row, "right")
            low, high = own.take(above - 1, mode="clip"), own.take(above, mode="clip")
            found = np.maximum(above, 1) + np.where(low < high, (row - low) / (high - low), 0)
        else:
            found = np.where(row < 0, RARE, row)
        places[axis] = np.where(np.isnan(row), GAP, found)


@kernel(twin=_locate)
def locate(values: np.ndarray, knots: np.ndarray, starts: np.ndarray, places: np.ndarray) -> None:
    """Fill places from values, both (axes, rows): 2.25 is a quarter of the way from slot 2 to 3.

    Axis a has the rising knots[starts[a]:starts[a + 1]]. A value beyond them is at the nearest, so
    no outlier rules. Without knots a value is a slot already, or is negative for a level that has
    none. O(log knots) a value.
    """
    for a in range(U(len(values))):
        first, count = starts[a], starts[a + U(1)] - starts[a]
        for i in range(U(values.shape[1])):
            value = values[a, i]
            place = RARE if value < 0 else value
            if count:
                at, left = first, count
                while left > 1:
                    half = left >> 1
                    at = either(knots[U(at + half)] <= value, at + half, at)
                    left -= half
                low, high = knots[U(at)], knots[U(min(at + 1, first + count - 1))]
                share = (value - low) / (high - low)
                place = at - first + 1 + (share if (low <= value) & (low < high) else 0.0)
            places[a, i] = place if value == value else GAP


def corners(places: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(terms, 4, rows) twice: the slots around each row, and how much it has of each.

    A term's amounts sum to 1, or are all 0 where a place is NaN.
    """
    slots = np.zeros((len(terms), 4, places.shape[1]), np.int32)
    amounts = np.zeros(slots.shape, np.float32)
    # The last axis, −1, is that of the terms that have no second.
    places = np.vstack([places, np.zeros(places.shape[1])])
    known = ~np.isnan(places)
    shares, lows = np.modf(np.where(known, places, 0))
    lows = lows.astype(np.int32)
    parts = np.stack([(1 - shares) * known, shares], axis=1)

    def around(axis: int, size: int) -> np.ndarray:
        low = np.where(lows[axis] < size, lows[axis], RARE)
        return np.array([low, np.minimum(low + 1, size - 1)])

    for t, (first, second, height, width, start) in enumerate(terms.tolist()):
        both = start + around(first, height) * width + around(second, width)[:, None]
        slots[t] = both.reshape(4, -1)
        amounts[t] = (parts[first] * parts[second][:, None]).reshape(4, -1)
    return slots, amounts


def _look_up(
    places: np.ndarray, terms: np.ndarray, table: np.ndarray, into: np.ndarray, out: np.ndarray
) -> None:
    for term, slots, amounts, sum_ in zip(terms, *corners(places, terms), into, strict=True):
        for corner in range(2 if term[1] < 0 else 4):
            out[sum_] += amounts[corner] * table[slots[corner]].T


@inline
def _between(place: float, size: int) -> tuple[int, int, float, float]:
    """The slots on either side of a place, and the amount of each: none if the place is NaN."""
    known = place == place
    slot = int(place if known else 0.0)
    low, share = slot if slot < size else RARE, place - slot if known else 0.0
    return low, min(low + 1, size - 1), (1 - share) * known, share


@kernel(twin=_look_up)
def look_up(
    places: np.ndarray, terms: np.ndarray, table: np.ndarray, into: np.ndarray, out: np.ndarray
) -> None:
    """Add each row's value of term t, from table (slots, scores), to out[into[t], :, row].

    Each sum is taken in one order, whatever the number of rows. O(rows × terms × scores).
    """
    for t in range(U(len(terms))):
        first, second, height, width = U(terms[t, 0]), terms[t, 1], terms[t, 2], terms[t, 3]
        start, to = terms[t, 4], U(into[t])
        for s in range(U(table.shape[1])):
            if second < 0:
                for i in range(U(places.shape[1])):
                    a, b, of_a, of_b = _between(places[first, i], height)
                    out[to, s, i] = (
                        out[to, s, i]
                        + np.float32(of_a) * table[U(start + a), s]
                        + np.float32(of_b) * table[U(start + b), s]
                    )
                continue
            for i in range(U(places.shape[1])):
                a, b, of_a, of_b = _between(places[first, i], height)
                c, d, of_c, of_d = _between(places[U(second), i], width)
                out[to, s, i] = (
                    out[to, s, i]
                    + np.float32(of_a * of_c) * table[U(start + a * width + c), s]
                    + np.float32(of_b * of_c) * table[U(start + b * width + c), s]
                    + np.float32(of_a * of_d) * table[U(start + a * width + d), s]
                    + np.float32(of_b * of_d) * table[U(start + b * width + d), s]
                )


def _interpolate(
    values: np.ndarray,
    places: np.ndarray,
    axes: np.ndarray,
    starts: np.ndarray,
    curves: np.ndarray,
    ends: np.ndarray,
    out: np.ndarray,
) -> None:
    values, known = values[axes], ~np.isnan(places[axes])
    shares, lows = np.modf(np.where(known, places[axes], 0))
    slots = starts[axes, None] + lows.astype(np.int64)
    found = curves[slots] + shares * (curves.take(slots + 1, mode="clip") - curves[slots])
    low, high, unit, root = ends.T[:, :, None]
    past = (values < low) | (values > high)
    excess = np.where(past, (values - values.clip(low, high)) / unit, 0)
    excess[past] = list(map(math.asinh, excess[past].tolist()))
    found += excess.clip(-MOST_STEPS, MOST_STEPS) * root
    out[:] = np.where(known, np.where(past & (root == 0), -values, found), 0)


@kernel(twin=_interpolate)
def interpolate(
    values: np.ndarray,
    places: np.ndarray,
    axes: np.ndarray,
    starts: np.ndarray,
    curves: np.ndarray,
    ends: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[j, i] = the curve of axes[j], which begins at its start, at row i's place; 0 for NaN.

    ends[j] is a low and a high value, a unit and a factor. Past those values the curve goes on by
    factor × asinh(excess ÷ unit). With a factor of 0 the axis has levels, and such a value is
    negated.
    """
    for j in range(U(len(axes))):
        axis, start = U(axes[j]), starts[U(axes[j])]
        low, high, unit, root = ends[j, 0], ends[j, 1], ends[j, 2], ends[j, 3]
        for i in range(U(places.shape[1])):
            place, value, found = places[axis, i], values[axis, i], 0.0
            if place == place:
                slot, share = start + int(place), place - int(place)
                found = curves[U(slot)]
                found += share * (curves[U(min(slot + 1, len(curves) - 1))] - found)
                if (value < low) | (value > high):
                    steps = math.asinh((value - (low if value < low else high)) / unit)
                    steps = min(max(steps, -MOST_STEPS), MOST_STEPS)
                    found = found + steps * root if root else -value
            out[j, i] = found
