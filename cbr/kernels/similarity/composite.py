"""Local similarities, and a tree of weighted aggregates over them, in one pass over the cases."""

import math

import numpy as np

from cbr.kernels.jit import U, inline, kernel
from cbr.kernels.rounding import FARTHEST, float_of, round_key
from cbr.kernels.similarity.distances import TILE, differs

# The form of a step. A curve is a function of the distance d, with two parameters a and b.
EQUAL, LINEAR, POWER, EXPONENTIAL, SIGMOID, STEP, CYCLIC, NEARLY, CONSTANT = range(9)
TABLE, OPEN, CLOSE = range(9, 12)
ONE_SIDED = -1
MEAN, EUCLIDEAN, GEOMETRIC, MIN, MAX = range(5)
# The columns of `steps`.
FORM, RIGHT, COLUMN, LEVEL, INTO, OWN = range(6)

_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_LN2 = math.log(2)
_HALF_ULP = 2.0**-53


@inline
def _halved(times: float) -> float:
    """2^−times, within a few ulps. The C library's would stop a loop vectorising."""
    bounded = min(max(times, -1000.0), 1000.0)
    whole = np.floor(bounded + 0.5)
    rest = (whole - bounded) * _LN2
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = float_of((1023 - np.int64(np.int32(whole))) << 52)
    return series * power if times < 1000.0 else 0.0


@inline
def _linear(distance: float, span: float, inverse: float) -> float:
    return 1.0 - distance * inverse if distance < span else 0.0


@inline
def _curve(
    form: int,
    a: float,
    b: float,
    x: float,
    cases: np.ndarray,
    column: int,
    first: int,
    count: int,
    out: np.ndarray,
    row: int,
) -> None:
    inverse = 1.0 / a
    if form == EQUAL:
        for i in range(count):
            out[row, i] = 1.0 if x == cases[column, first + i] else 0.0
    elif form in (LINEAR, POWER):
        for i in range(count):
            out[row, i] = _linear(abs(x - cases[column, first + i]), a, inverse)
        if form == POWER and b == 2.0:
            for i in range(count):
                out[row, i] *= out[row, i]
        elif form == POWER:
            for i in range(count):
                out[row, i] **= b
    elif form in (EXPONENTIAL, SIGMOID):
        # The sigmoid is (1 + e^−b) / (1 + e^(b (d/a − 1))).
        slope, shift = (inverse, 0.0) if form == EXPONENTIAL else (-b / _LN2 * inverse, b / _LN2)
        for i in range(count):
            out[row, i] = _halved(abs(x - cases[column, first + i]) * slope + shift)
        if form == SIGMOID:
            top = 1.0 + _halved(shift)
            for i in range(count):
                out[row, i] = top / (1.0 + out[row, i])
    elif form == STEP:
        for i in range(count):
            y = cases[column, first + i]
            # 0.4 − 0.3 is above 0.1 in floats, so allow for the rounding of all three.
            slack = _HALF_ULP * (abs(x) + abs(y) + 2.0 * a)
            out[row, i] = 1.0 if abs(x - y) - a <= slack else 0.0
    elif form == CYCLIC:
        for i in range(count):
            turns = abs(x - cases[column, first + i]) / a
            out[row, i] = abs(1.0 - 2.0 * (turns - np.floor(turns)))
    elif form == NEARLY:
        for i in range(count):
            out[row, i] = 1.0 - differs(x, cases[column, first + i])
    else:
        for i in range(count):
            out[row, i] = a


@kernel
def composite_keys(
    queries: np.ndarray,
    query_start: int,
    cases: np.ndarray,
    case_start: int,
    steps: np.ndarray,
    parameters: np.ndarray,
    weights: np.ndarray,
    gaps: np.ndarray,
    tables: np.ndarray,
    places: np.ndarray,
    uneven: bool,
    out: np.ndarray,
    parts: np.ndarray,
) -> None:
    """out[g, q, c] = the similarity of query q to case c of group g, rounded; FARTHEST if nothing
    was compared.

    queries and cases are (columns, capacity); the groups lie one after another from each start.
    `steps` is the tree in document order: a group is OPEN, its members, CLOSE. Step t folds its
    score into the sums of its LEVEL by the aggregate INTO, with weights[t]; a group's OWN
    aggregate works one level down. A curve has parameters[t] = (a, b) for FORM and, if the case's
    value is above the query's and there is a RIGHT form, a second (a, b). A TABLE reads
    tables[offset + query × stride + j], where places[t] = (offset, stride, by_code), and j is the
    case's code or else its position in its group. A gap on either side scores gaps[t], or is
    skipped if that is NaN.

    `uneven` must be set if the cases have gaps, or the queries have some that are scored. Both
    paths take their sums in the same order, so they agree to the bit. If parts (cases, steps) is
    not empty, it gets the score of each step that was not skipped.
    O(groups × queries × cases × steps).
    """
    groups, rows, width = out.shape
    levels = 2
    for t in range(len(steps)):
        levels = max(levels, steps[t, LEVEL] + 1)
    score = np.empty((2, min(TILE, width)))
    total = np.empty((levels, min(TILE, width)))
    weight = np.empty((levels, min(TILE, width)))
    compared = np.empty(levels)
    detailed = len(parts) > 0
    plain_mean = steps[0, OWN] == MEAN and not uneven
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                for t in range(len(steps)):
                    form, share, into = steps[t, FORM], weights[t], steps[t, INTO]
                    level, inner, own = U(steps[t, LEVEL]), U(steps[t, LEVEL] + 1), steps[t, OWN]
                    column = U(steps[t, COLUMN])
                    x = queries[column, query_start + g * rows + q]
                    if form == OPEN:
                        compared[inner] = 0.0
                        for i in range(count):
                            total[inner, i] = 1.0 if own == MIN else 0.0
                        if uneven:
                            for i in range(count):
                                weight[inner, i] = 0.0
                        continue
                    gap = gaps[t]
                    skipped = (
                        compared[inner] == 0.0 if form == CLOSE else np.isnan(x) & np.isnan(gap)
                    )
                    if share == 0.0 or skipped:
                        continue
                    compared[level] += share
                    simple = into == MEAN and steps[t, RIGHT] == ONE_SIDED
                    by_place = form == TABLE and not places[t, 2]
                    if simple and (form <= LINEAR or by_place) and not (uneven or detailed):
                        # The commonest steps, without the round trip through `score`.
                        if by_place:
                            start = U(places[t, 0] + (g * rows + q) * places[t, 1] + offset)
                            for i in range(count):
                                total[level, i] += share * tables[start + i]
                        elif form == EQUAL:
                            for i in range(count):
                                total[level, i] += share if x == cases[column, first + i] else 0.0
                        else:
                            span, inverse = parameters[t, 0], 1.0 / parameters[t, 0]
                            for i in range(count):
                                distance = abs(x - cases[column, first + i])
                                total[level, i] += share * _linear(distance, span, inverse)
                        continue

                    if form == CLOSE:
                        whole = compared[inner]
                        if level == 0 and plain_mean:
                            break
                        for i in range(count):
                            # 0 / 0 marks a case with nothing to compare.
                            divisor = weight[inner, i] if uneven else whole
                            mean = total[inner, i] * (1.0 / divisor)
                            score[0, i] = mean if own < MIN else divisor / divisor
                        if own == EUCLIDEAN:
                            for i in range(count):
                                score[0, i] = np.sqrt(score[0, i])
                        elif own == GEOMETRIC:
                            for i in range(count):
                                score[0, i] = np.exp2(score[0, i])
                        elif own >= MIN:
                            for i in range(count):
                                score[0, i] *= total[inner, i]
                        if level == 0:
                            break
                    elif form == TABLE:
                        start = U(places[t, 0] + (g * rows + q) * places[t, 1])
                        if places[t, 2]:
                            for i in range(count):
                                code = cases[column, first + i]
                                score[0, i] = tables[start + U(np.int64(code if code > 0 else 0))]
                        else:
                            for i in range(count):
                                score[0, i] = tables[start + U(offset) + i]
                    else:
                        sides = 1 if steps[t, RIGHT] == ONE_SIDED else 2
                        for side in range(sides):
                            a, b = parameters[t, 2 * side], parameters[t, 2 * side + 1]
                            shape = steps[t, FORM + side]
                            _curve(shape, a, b, x, cases, column, first, count, score, U(side))
                        if sides == 2:
                            for i in range(count):
                                y, left, right = cases[column, first + i], score[0, i], score[1, i]
                                score[0, i] = left if y < x else right if y > x else 1.0
                    if uneven and form != CLOSE:
                        for i in range(count):
                            known = not np.isnan(x + cases[column, first + i])
                            score[0, i] = score[0, i] if known else gap
                    if detailed:
                        for i in range(count):
                            parts[U(offset) + i, t] = score[0, i]

                    if into == EUCLIDEAN:
                        for i in range(count):
                            score[0, i] *= score[0, i]
                    elif into == GEOMETRIC:
                        for i in range(count):
                            score[0, i] = np.log2(score[0, i])
                    if into < MIN:
                        for i in range(count):
                            total[level, i] += 0.0 if np.isnan(score[0, i]) else share * score[0, i]
                    else:
                        for i in range(count):
                            new, old = score[0, i], total[level, i]
                            wins = new < old if into == MIN else new > old
                            total[level, i] = new if wins else old
                    if uneven:
                        for i in range(count):
                            weight[level, i] += 0.0 if np.isnan(score[0, i]) else share
                at, row, group, scored = U(offset), U(q), U(g), compared[1] > 0.0
                if plain_mean and scored:
                    inverse = 1.0 / compared[1]
                    for i in range(count):
                        out[group, row, at + i] = round_key(total[1, i] * inverse)
                    continue
                for i in range(count):
                    key = score[0, i]
                    out[group, row, at + i] = round_key(key) if scored & (key >= 0.0) else FARTHEST
