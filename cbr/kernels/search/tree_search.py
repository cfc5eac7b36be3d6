"""Shortlists from the tree of `tree_building`, by a lower bound on the distance."""

from typing import Any

import numpy as np

from cbr.kernels.jit import U, kernel, prefetch
from cbr.kernels.lanes import (
    F32,
    I64,
    LANES,
    absolute,
    below,
    borrowing,
    if_known,
    larger,
    load,
    lowest_bit,
    multiply_add,
    root,
    smaller,
    splat,
    store,
)
from cbr.kernels.search.best import is_left_out, passes
from cbr.kernels.search.tree_building import narrowed

# The columns of `terms`: those of `search.bounds.Rise`, then the tree's column or −1, and the run.
COLUMN, BELOW, ABOVE, DEAD, CAP, WEIGHT, GAP, SQUARE, ROOTED, GAUGE, PLACE, RUN = range(12)
# Terms come in runs that each have a loop: three under the root, and then three beside it.
SQUARES, LINES, OTHERS = range(3)
_GAPS = 7  # where `runs` counts the terms with gaps, after the bounds of the six
# The columns of one query's terms. Case values from LOW to HIGH are at no distance.
_VALUE, _LOW, _HIGH, _BELOW, _ABOVE, _CAP, _ZERO, _WEIGHT, _GAP_COST, _GAP_WEIGHT = range(10)
# In `SQUARES`, (d − e)² ≥ (1 − SHRINK) d² − e² / SHRINK allows for an error e in the difference d.
SHRINK = 2.0**-14
_STEEPEST, _GREATEST = 1e18, 2.0**100


@borrowing
def _prepare(
    query: np.ndarray,
    factors: np.ndarray,
    terms: np.ndarray,
    frame: np.ndarray,
    numbers: np.ndarray,
    forms: np.ndarray,
    runs: np.ndarray,
) -> tuple[float, ...]:
    """Write one query's terms: `numbers`, `forms` (place, square, gaps) and where each run starts.

    Gives the weight that is always compared, that which may be, what to add to a leaf's sums under
    the root and beside it, and how far narrowing may have lowered a bound.
    """
    used, certain, possible, under, beside, lost = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(runs)):
        runs[i] = 0
    for t in range(len(terms)):
        value, weight, gap = query[int(terms[t, COLUMN])], terms[t, WEIGHT], terms[t, GAP]
        j, run = int(terms[t, PLACE]), int(terms[t, RUN])
        gap_cost, gap_weight = (0.0, 0.0) if np.isnan(gap) else (weight * gap, weight)
        if np.isnan(value):
            beside, certain = beside + gap_cost, certain + gap_weight
            continue
        gaps = j >= 0 and frame[j, 2] > 0
        certain, possible = (certain, possible + weight) if gaps else (certain + weight, possible)
        if j < 0:
            continue
        unit = frame[j, 1]
        down, up = min(terms[t, BELOW] / unit, _STEEPEST), min(terms[t, ABOVE] / unit, _STEEPEST)
        # A difference is off by the rounding of its ends, but equal values stay equal.
        x, slack = narrowed(value, frame[j, 0], unit), 0.0
        if terms[t, DEAD] or min(terms[t, BELOW], terms[t, ABOVE]) < np.inf:
            slack = abs(x) * 2.0**-22
        error = slack * max(down, up) if max(down, up) < _STEEPEST or run % 3 != OTHERS else 0.0
        if run % 3 == SQUARES:
            down = up = up * (1 - SHRINK)
            error *= error / SHRINK
            under, beside = (under - error, beside) if run < 3 else (under, beside - error)
        elif run % 3 == LINES:
            beside -= error
        lost += np.sqrt(error) if run == SQUARES else error
        if terms[t, DEAD]:
            slack += (terms[t, DEAD] * (1 + 2.0**-20) + abs(value) * 2.0**-50) * unit
        cap = min(terms[t, CAP], _GREATEST)
        cap *= factors[int(terms[t, GAUGE])] if terms[t, GAUGE] >= 0 else 1.0
        row = (
            np.float64(x),
            x - slack,
            x + slack,
            down,
            up,
            cap,
            0.0,
            weight,
            gap_cost,
            gap_weight,
        )
        for i in range(len(row)):
            numbers[used, i] = row[i]
        forms[used, 0], forms[used, 1], forms[used, 2] = j, terms[t, SQUARE], gaps
        used += 1
        for later in range(run + 1, _GAPS):
            runs[later] = used
        runs[_GAPS] += gaps
    return certain, certain + possible, under, beside, lost


@borrowing
def _rises(
    total: Any, at: int, stride: int, upper: int, numbers: Any, forms: Any, start: int, stop: int
) -> Any:
    """Add terms of any form, for values that lie between those at `at` and `upper` bytes on."""
    for t in range(U(start), U(stop)):
        low, high = load(at + forms[t, 0] * stride), load(at + forms[t, 0] * stride + upper)
        down = (splat(numbers[t, _LOW]) - high) * splat(numbers[t, _BELOW])
        up = (low - splat(numbers[t, _HIGH])) * splat(numbers[t, _ABOVE])
        # With a constant zero, LLVM would take two instructions for this.
        apart = larger(larger(down, up), splat(numbers[t, _ZERO]))
        apart = apart * apart if forms[t, 1] else apart
        total = total + smaller(apart, splat(numbers[t, _CAP]))
    return total


@borrowing
def _sum(start: float, at: int, stride: int, numbers: Any, forms: Any, runs: Any, run: int) -> Any:
    """Three runs of terms, for the cases at `at`."""
    total = splat(F32(start))
    for t in range(U(runs[run + SQUARES]), U(runs[run + LINES])):
        apart = load(at + forms[t, 0] * stride) - splat(numbers[t, _VALUE])
        apart = apart * splat(numbers[t, _ABOVE])
        total = multiply_add(apart, apart, total)
    for t in range(U(runs[run + LINES]), U(runs[run + OTHERS])):
        apart = absolute(load(at + forms[t, 0] * stride) - splat(numbers[t, _VALUE]))
        total = multiply_add(apart, splat(numbers[t, _ABOVE]), total)
    return _rises(total, at, stride, 0, numbers, forms, runs[run + OTHERS], runs[run + 3])


@borrowing
def _distances(under: Any, beside: Any, inverse: Any, rooted: bool) -> Any:
    """NaN, where nothing was compared, becomes the greatest."""
    total = beside * inverse
    if rooted:
        total = total + root(smaller(larger(under, splat(F32(0))) * inverse, splat(F32(_GREATEST))))
    return smaller(total, splat(F32(_GREATEST)))


@borrowing
def _of_cases(at: int, stride: int, numbers: Any, forms: Any, runs: Any, totals: tuple) -> Any:
    certain, whole, under, beside, _ = totals
    plain, inverse = _sum(beside, at, stride, numbers, forms, runs, 3), splat(F32(1 / whole))
    if runs[_GAPS]:
        compared = splat(F32(certain))
        for t in range(U(runs[6])):
            if forms[t, 2]:
                values, skipped = load(at + forms[t, 0] * stride), splat(numbers[t, _GAP_WEIGHT])
                plain = plain + if_known(values, splat(F32(0)), splat(numbers[t, _GAP_COST]))
                compared = compared + if_known(values, splat(numbers[t, _WEIGHT]), skipped)
        inverse = splat(F32(1)) / compared
    if not runs[3]:
        return _distances(plain, plain, inverse, False)
    return _distances(_sum(under, at, stride, numbers, forms, runs, 0), plain, inverse, True)


@borrowing
def _of_boxes(at: int, numbers: Any, forms: Any, runs: Any, totals: tuple) -> Any:
    _, whole, _, beside, _ = totals
    under = _rises(splat(F32(0)), at, 8 * LANES, 4 * LANES, numbers, forms, 0, runs[3])
    plain = _rises(splat(F32(beside)), at, 8 * LANES, 4 * LANES, numbers, forms, runs[3], runs[6])
    return _distances(under, plain, splat(F32(1 / whole)), runs[3] > 0)


@borrowing
def _may_pass(ranges: np.ndarray, at: int, mask: int) -> int:
    """Clear the children whose box misses all of a column's ranges: (place, low, high, last)."""
    met = 0
    for r in range(len(ranges)):
        low = at + 8 * LANES * int(ranges[r, 0])
        under = below(load(low + 4 * LANES), splat(ranges[r, 1]))
        met |= ~(under | below(splat(ranges[r, 2]), load(low)))
        if ranges[r, 3]:
            mask, met = mask & met, 0
    return mask


@kernel
def shortlist(
    queries: np.ndarray,
    query_start: int,
    factors: np.ndarray,
    terms: np.ndarray,
    tree: tuple,
    tail: tuple[np.ndarray, np.ndarray],
    filter: tuple,
    ranges: np.ndarray,
    left_out: tuple[np.ndarray, ...],
    k: int,
    margins: tuple[float, float],
    patience: int,
    lists: np.ndarray,
    bars: np.ndarray,
) -> int:
    """Fill each row of `lists` with positions and then −1, such that any other case that the query
    may see has a bound of at least its entry of `bars`. Gives the number of cases bounded.

    A bar only falls. With k > 0, it falls to `margins` (a factor and a term) above the k-th bound,
    or to the last of a full list. With k = 0 it stays. It becomes −inf if that overflows the list,
    after `patience` cases that were near enough but not to be seen, or if 32 bits cannot serve.

    `factors` (queries, gauges) scale the caps of the terms that have a gauge.
    `tail` is the values and positions of further cases, in leaves of LANES. A case at position −1
    is gone. O(log n) a query on few attributes, and at worst O(n).
    """
    frame, values, order, children, boxes, depth = tree
    width, room, tail_order = len(frame), lists.shape[1], tail[1]
    numbers, forms = np.empty((len(terms), 10), F32), np.empty((len(terms), 3), np.int64)
    runs, bounds, listed = np.empty(8, np.int64), np.empty(LANES, F32), np.empty(room, F32)
    # The children yet to be visited, with the nearest of each node on top.
    stack, nearness = np.empty(depth * LANES, np.int64), np.empty(depth * LANES, F32)
    child = children.reshape(-1, 3)
    leaves, nodes = I64(values.ctypes.data), I64(boxes.ctypes.data)
    testing, visited = len(filter[2]) + len(left_out[1]) + len(left_out[3]) > 0, 0
    for q in range(len(lists)):
        totals = _prepare(
            queries[:, query_start + q], factors[q], terms, frame, numbers, forms, runs
        )
        margin = margins[1] + 8 * totals[-1]
        bar = F32(min(bars[q], 2 * _GREATEST) * (1 + 2.0**-22))
        bar = bar if min(totals[2], totals[3]) > -_GREATEST else F32(-np.inf)
        found = refused = top = node = first = count = tailed = 0
        while bar > -np.inf:
            if node >= 0:
                at, floor = nodes + 8 * LANES * width * node, top
                near = _of_boxes(at, numbers, forms, runs, totals)
                store(I64(bounds.ctypes.data), near)
                mask = _may_pass(ranges, at, below(near, splat(bar)))
                while mask and child[U(node * LANES + lowest_bit(mask)), 1]:
                    lane, mask, place = lowest_bit(mask), mask & (mask - 1), top
                    bound, top = bounds[U(lane)], top + 1
                    while place > floor and nearness[U(place - 1)] < bound:
                        stack[U(place)] = stack[U(place - 1)]
                        nearness[U(place)] = nearness[U(place - 1)]
                        place -= 1
                    stack[U(place)], nearness[U(place)] = node * LANES + lane, bound
            start = (I64(tail[0].ctypes.data) if tailed else leaves) + 4 * first * width
            for done in range(0, count if node < 0 else 0, LANES):
                near = _of_cases(start + 4 * done, 4 * count, numbers, forms, runs, totals)
                mask = below(near, splat(bar)) & ((1 << min(LANES, count - done)) - 1)
                store(I64(bounds.ctypes.data), near)
                while mask:
                    lane, mask = lowest_bit(mask), mask & (mask - 1)
                    bound, slot = bounds[U(lane)], U(first + done + lane)
                    if not bound < bar:
                        continue
                    position = tail_order[slot] if tailed else order[slot]
                    if position < 0:
                        continue
                    if testing and (
                        is_left_out(left_out, q, position) or not passes(filter, position)
                    ):
                        refused += 1
                        bar = bar if refused <= patience else F32(-np.inf)
                        continue
                    if found == room - 1 and not k:
                        bar = F32(-np.inf)
                        continue
                    place, found = min(found, room - 1), min(found + 1, room)
                    while k and place and listed[U(place - 1)] > bound:
                        listed[U(place)] = listed[U(place - 1)]
                        lists[q, U(place)] = lists[q, U(place - 1)]
                        place -= 1
                    listed[U(place)], lists[q, U(place)] = bound, position
                    if 0 < k <= found:
                        bar = min(bar, F32(abs(listed[k - 1]) * margins[0] + margin))
                        bar = min(bar, listed[room - 1]) if found == room else bar
            visited += count if node < 0 else 2 * LANES
            while top and not nearness[U(top - 1)] < bar:
                top -= 1
            if top:
                top -= 1
                first, count = I64(child[U(stack[top]), 0]), I64(child[U(stack[top]), 1])
                node, after = I64(child[U(stack[top]), 2]), U(stack[max(top - 2, 0)])
                if child[after, 2] < 0:
                    at, size = leaves + 4 * width * child[after, 0], 4 * width * child[after, 1]
                else:
                    at, size = nodes + 8 * LANES * width * child[after, 2], 8 * LANES * width
                for offset in range(0, min(size, 4096), 64):
                    prefetch(at + offset)
            elif tailed < len(tail_order):
                node, first, count, tailed = -1, tailed, LANES, tailed + LANES
            else:
                break
        while k and found > k and listed[found - 1] >= bar:
            found -= 1
        lists[q, found : room if k else found + 1] = -1
        bars[q] = np.inf if bar > _GREATEST else bar
    return visited
