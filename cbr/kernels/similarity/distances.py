"""The weighted distance behind Gower, k-Prototypes, Euclidean and the learned measures."""

from typing import Any

import numpy as np

from cbr.kernels import NOISE
from cbr.kernels.jit import U, inline, kernel
from cbr.kernels.rounding import FARTHEST, round_key, round_keys

# How a term compares two values. PRESENCE is a mismatch that is skipped when both are 0, and NEARLY
# one that forgives rounding. AROUND is the way round a circle of length 1, as a share of the
# longest. GIVEN is 1 − a similarity that was worked out beforehand.
SQUARED, ABSOLUTE, MISMATCH, PRESENCE, NEARLY, AROUND, GIVEN = range(7)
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
def differs(x: float, y: float) -> float:
    return (
        1.0
        if abs(x - y) > (NOISE * abs(x) if (x != np.floor(x)) | (y != np.floor(y)) else 0.0)
        else 0.0
    )


@inline
def _around(x: float, y: float) -> float:
    return 1.0 - abs(1.0 - 2.0 * abs(x - y))


@inline
def _add(
    total: np.ndarray,
    weight: np.ndarray,
    i: int,
    both: float,
    amount: float,
    counts: float,
    share: float,
    gap: float,
) -> None:
    """One term for case i: its amount and the weight that counts, or a gap's if `both` is NaN."""
    known, skip = not np.isnan(both), np.isnan(gap)
    total[i] += amount if known else 0.0 if skip else share * gap
    weight[i] += counts if known else 0.0 if skip else share


@inline
def _add_four(
    form: int,
    at: int,
    live: np.ndarray,
    x: np.ndarray,
    scales: np.ndarray,
    columns: np.ndarray,
    cases: np.ndarray,
    first: int,
    count: int,
    total: np.ndarray,
) -> None:
    """Four terms in a pass load and store the sums a quarter as often."""
    t0, t1, t2, t3 = U(live[at]), U(live[at + U(1)]), U(live[at + U(2)]), U(live[at + U(3)])
    x0, x1, x2, x3 = x[at], x[at + U(1)], x[at + U(2)], x[at + U(3)]
    s0, s1, s2, s3 = scales[t0], scales[t1], scales[t2], scales[t3]
    c0, c1, c2, c3 = U(columns[t0]), U(columns[t1]), U(columns[t2]), U(columns[t3])
    for i in range(count):
        total[i] = (
            total[i]
            + s0 * _local(form, x0, cases[c0, first + i])
            + s1 * _local(form, x1, cases[c1, first + i])
            + s2 * _local(form, x2, cases[c2, first + i])
            + s3 * _local(form, x3, cases[c3, first + i])
        )


@inline
def _key(total: float, root: float, rooted: int, up: float) -> float:
    """NaN, from 0 ÷ 0, means that nothing was compared."""
    key = round_key(-(total * up + (np.sqrt(root * up) if rooted else 0.0)))
    return key if key > FARTHEST else FARTHEST


def _locals(form: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if form in (MISMATCH, PRESENCE):
        return x != y
    apart = x - y
    if form == SQUARED:
        return np.square(apart, out=apart)
    if form == NEARLY:
        return np.abs(apart) > NOISE * np.abs(x) * ((x != np.floor(x)) | (y != np.floor(y)))
    return np.abs(apart) if form == ABSOLUTE else _around(x, y)


def _term_by_term(*arguments: Any) -> None:
    """The twin of `distance_keys`."""
    queries, query_start, cases, case_start, *terms, whole, rooted, gap = arguments[:-4]
    uneven, given, out, parts = arguments[-4:]
    groups, rows, width = out.shape
    root, total, compared = np.zeros(out.shape), np.zeros(out.shape), 0.0
    for t, (column, form, scale, weight) in enumerate(zip(*terms, strict=True)):
        x = queries[column, query_start:][: groups * rows].reshape(groups, rows, 1)
        y = cases[column, case_start:][: groups * width].reshape(groups, 1, width)
        local = 1 - given[t - len(terms[0])] if form == GIVEN else _locals(form, x, y)
        amounts = local if scale == 1 else scale * local
        counts = weight * (x + y != 0) if form == PRESENCE else weight
        if np.isnan(x).any() or (uneven and np.isnan(y).any()):
            gaps, skip = np.isnan(x + y), np.isnan(gap)
            amounts = np.where(gaps, 0 if skip else weight * gap, amounts)
            counts = np.where(gaps, 0 if skip else weight, counts)
        if len(parts):
            parts[t] = (amounts / counts)[0]
            continue
        sums = root if t < rooted else total
        sums += amounts
        compared = compared + counts
    up = np.divide(whole, compared)
    out[:] = np.fmax(round_keys(-(total * up + np.sqrt(root * up))), FARTHEST)


@kernel(twin=_term_by_term)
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
    given: np.ndarray,
    out: np.ndarray,
    parts: np.ndarray,
) -> None:
    """out[g, q, c] = minus the distance from query q to case c of group g, rounded.

    queries and cases are (columns, capacity); the groups lie one after another from each start.
    Term t adds scales[t] × a local distance on columns[t], and carries weights[t]. The sum is
    scaled by whole ÷ the weight compared, and the share of the first `rooted` terms goes under a
    square root. A gap counts as the local distance `gap`, or is skipped if that is NaN. The GIVEN
    terms come last, and `given` has the similarities of each in the shape of `out`.

    Without `uneven`, every case must be compared on the same terms, each with a value on both
    sides; the keys are the same to the bit. With it, a `parts` (terms, q, c) that is not empty is
    filled instead: start it at NaN, and each term that is not skipped puts its local distance
    there, for the one group. O(terms) a pair.
    """
    groups, rows, width = out.shape
    terms = len(columns)
    # The terms that count for a query, in the first `used` places, and its values.
    live, x = columns.copy(), np.empty(terms)
    total, root, weight = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    detailed = len(parts) > 0
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                used, under, compared = 0, 0, 0.0
                for t in range(terms):
                    value = queries[U(columns[t]), U(query_start + g * rows + q)]
                    if not (np.isnan(value) and np.isnan(gap)):
                        live[U(used)], x[U(used)] = t, value
                        used, under, compared = (
                            used + 1,
                            under + (t < rooted),
                            compared + weights[t],
                        )
                for i in range(count):
                    total[i] = 0.0
                if uneven:
                    for i in range(count):
                        weight[i] = 0.0
                at = 0
                while at < used:
                    t0 = U(live[at])
                    form, x0, s0, c0 = forms[t0], x[at], scales[t0], U(columns[t0])
                    if form > PRESENCE:
                        share, which = weights[t0], U(max(0, live[at] + len(given) - terms))
                        for i in range(count):
                            y = cases[c0, first + i]
                            if form == GIVEN:
                                local = 1.0 - given[which, U(g), U(q), U(offset) + i]
                            else:
                                local = differs(x0, y) if form == NEARLY else _around(x0, y)
                            _add(total, weight, i, x0 + y, s0 * local, share, share, gap)
                    elif uneven:
                        share = weights[t0]
                        for i in range(count):
                            y = cases[c0, first + i]
                            counts = share if (form != PRESENCE) | (x0 + y != 0.0) else 0.0
                            _add(
                                total,
                                weight,
                                i,
                                x0 + y,
                                s0 * _local(form, x0, y),
                                counts,
                                share,
                                gap,
                            )
                    elif at + 3 < (under if at < under else used) and forms[live[at + 3]] == form:
                        four = (U(at), live, x, scales, columns, cases, first, count, total)
                        # By constants, so that each loop has the work of one form only.
                        if form == ABSOLUTE:
                            _add_four(ABSOLUTE, *four)
                        elif form == SQUARED:
                            _add_four(SQUARED, *four)
                        else:
                            _add_four(MISMATCH, *four)
                        at += 3
                    else:
                        for i in range(count):
                            total[i] += s0 * _local(form, x0, cases[c0, first + i])
                    if detailed:
                        for i in range(count):
                            parts[t0, U(q), U(offset) + i] = total[i] / weight[i]
                            total[i] = weight[i] = 0.0
                    at += 1
                    if at == under:
                        for i in range(count):
                            root[i], total[i] = total[i], 0.0
                if uneven:
                    for i in range(count):
                        key = _key(total[i], root[i], under, whole / weight[i])
                        out[U(g), U(q), U(offset) + i] = key
                else:
                    up = whole / compared
                    for i in range(count):
                        out[U(g), U(q), U(offset) + i] = _key(total[i], root[i], under, up)
