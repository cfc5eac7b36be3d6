"""The loss of a set of cases with one case more or less, for every such case at once."""

import numpy as np

from cbr.kernels.jit import U, inline, kernel

HINGE, MCE, LOG = range(3)
# A lead of one margin counts as this many nats in the smooth losses.
SHARPNESS = 2.0


_F = np.float32
_TINY = _F(1e-37)


@inline
def fast_log(x: float) -> np.float32:
    """Within 1e-5 for a normal 32-bit x, in arithmetic that vectorises: 2 atanh((m−1)/(m+1))."""
    bits = _F(x).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # so that √½ ≤ m < √2
    m = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    z = (m - _F(1)) / (m + _F(1))
    series = _F(2) + z * z * (_F(2 / 3) + z * z * _F(0.4))
    return _F(np.int32(exponent)) * _F(0.6931471805599453) + z * series


@inline
def fast_exp(x: float) -> np.float32:
    """Within a relative 1e-5 for |x| < 60, and level beyond, in arithmetic that vectorises."""
    bounded = min(max(_F(x), _F(-60)), _F(60))
    shifted = np.floor(bounded * _F(1.4426950408889634) + _F(0.5))
    r = bounded - shifted * _F(0.6931471805599453)
    series = _F(1) + r * (
        _F(1) + r * (_F(0.5) + r * (_F(1 / 6) + r * (_F(1 / 24) + r * _F(1 / 120))))
    )
    power = np.int32(np.int32(shifted) << np.int32(23))
    return np.int32(_F(series).view(np.int32) + power).view(np.float32)


@kernel(reorder=True)
def share_losses(
    weights: np.ndarray,
    cases: np.ndarray,
    classes: np.ndarray,
    sign: int,
    mass: np.ndarray,
    truth: np.ndarray,
    importance: np.ndarray,
    loss: int,
    smoothing: float,
    out: np.ndarray,
) -> None:
    """out[i] = the log loss or the MCE with cases[i] added (sign 1) or removed (−1).

    weights (pool, references) holds each case's kernel weight, and mass (classes, references) their
    sums. The log loss spreads `smoothing` evenly over the classes. O(references) a case.
    """
    count, step = U(len(truth)), _F(sign)
    work = np.zeros((3, len(truth)), np.float32)
    own, rest, shares = work[0], work[1], work[2]
    for t in range(count):
        own[t], shares[t] = mass[U(truth[t]), t], importance[t]
    for r in range(len(mass)):
        for t in range(count):
            rest[t] += _F(mass[U(r), t]) if truth[t] != r else _F(0)
    kept, floor = _F(1 - smoothing), _F(smoothing / len(mass)) + _TINY
    for i in range(len(cases)):
        row, kind, total = weights[cases[i]], np.int32(classes[cases[i]]), _F(0)
        for t in range(count):
            moved, right = step * row[t], truth[t] == kind
            good = max(own[t] + (moved if right else _F(0)), _TINY)
            bad = max(rest[t] + (_F(0) if right else moved), _TINY)
            share = good / (good + bad)
            total += shares[t] * (-fast_log(kept * share + floor) if loss == LOG else _F(1) - share)
        out[i] = total


@kernel(reorder=True)
def hinge_losses(
    weights: np.ndarray,
    cases: np.ndarray,
    classes: np.ndarray,
    sign: int,
    mass: np.ndarray,
    rival: np.ndarray,
    truth: np.ndarray,
    importance: np.ndarray,
    margin: float,
    cap: float,
    out: np.ndarray,
) -> None:
    """As `share_losses`, for the hinge. rival[r] is the greatest mass of a wrong class but r."""
    own = np.array([mass[truth[t], t] for t in range(len(truth))])
    for i in range(len(cases)):
        c, r, total = U(cases[i]), classes[cases[i]], 0.0
        for t in range(U(len(truth))):
            moved = max(mass[U(r), t] + sign * weights[c, t], _TINY)
            good, bad = (moved, 0.0) if truth[t] == r else (own[t], moved)
            gap = fast_log(min(max(max(bad, rival[U(r), t]) / good, _TINY), 1 / _TINY))
            total += importance[t] * min(max(margin + gap, 0.0), cap)
        out[i] = total


@kernel(reorder=True)
def mean_errors(
    weights: np.ndarray,
    cases: np.ndarray,
    outcomes: np.ndarray,
    sign: int,
    sums: np.ndarray,
    truth: np.ndarray,
    out: np.ndarray,
) -> None:
    """As `share_losses`, for numbers: the absolute error of the kernel-weighted mean.

    sums (2, references) holds Σ weight and Σ weight × outcome.
    """
    mass, step = sums[0].astype(np.float32), _F(sign)
    errors, wanted = (sums[1] - sums[0] * truth).astype(np.float32), truth.astype(np.float32)
    for i in range(len(cases)):
        row, outcome, total = weights[cases[i]], _F(outcomes[cases[i]]), _F(0)
        for t in range(U(len(truth))):
            weight = step * row[t]
            total += abs(errors[t] + weight * (outcome - wanted[t])) / max(mass[t] + weight, _TINY)
        out[i] = total / len(truth)


@kernel
def to_ranks(keys: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """Each row of keys as dense ranks, given its argsort. Small integers compare 16 at a time."""
    for row in range(len(keys)):
        rank, last = 0, keys[row, order[row, 0]]
        for at in order[row]:
            rank += keys[row, at] > last
            out[row, at], last = rank, keys[row, at]


@kernel
def share(
    shared: np.ndarray,
    x: int,
    sign: int,
    classes: np.ndarray,
    among: np.ndarray,
    toward: np.ndarray,
    seen: np.ndarray,
    twin: np.ndarray,
) -> None:
    """Update the table for case x joining (sign 1) or leaving (−1) the base.

    shared[c, r, t] holds, up to a term that is the same for all r, the inversions that case c has
    in common with reference t under outcome r. x changes it by the triple {c, t, x} alone. The
    ranks are among[c, x] and toward[c, t] from anchor c, and seen[c, t] from anchor t. twin[c] is
    the reference that is case c itself, or −1; it never counts c. O(pool × references).
    """
    count, step = U(shared.shape[2]), np.int16(sign)
    x_toward, x_seen = toward[x], seen[x]
    for c in range(len(shared)):
        if c == x:
            continue
        first, second = shared[c, classes[c]], shared[c, classes[x]]
        c_toward, c_seen, c_to_x, x_to_c = toward[c], seen[c], among[c, x], among[x, c]
        saved = first[twin[x]], second[twin[x]]
        if classes[c] == classes[x]:
            for t in range(count):
                found = np.int16(c_toward[t] >= c_to_x) + np.int16(x_toward[t] >= x_to_c)
                first[t] -= step * found
        else:
            for t in range(count):
                first[t] += step * (
                    np.int16(c_to_x >= c_toward[t]) + np.int16(x_seen[t] >= c_seen[t])
                )
            for t in range(count):
                second[t] += step * (
                    np.int16(x_to_c >= x_toward[t]) + np.int16(c_seen[t] >= x_seen[t])
                )
        if twin[x] >= 0:
            first[twin[x]], second[twin[x]] = saved
        if twin[c] >= 0:
            first[twin[c]] = second[twin[c]] = 0


@kernel(reorder=True)
def inversion_losses(
    shared: np.ndarray,
    cases: np.ndarray,
    sign: int,
    energies: np.ndarray,
    truth: np.ndarray,
    importance: np.ndarray,
    loss: int,
    margin: float,
    cap: float,
    out: np.ndarray,
) -> None:
    """As `share_losses`, under CoAT. energies is (classes, references), up to a term for each.

    O(classes × references) a case.
    """
    count, far = U(len(truth)), np.int32(2**30)
    work = np.empty((2, len(truth)), np.int32)
    good, bad = work[0], work[1]
    slope = SHARPNESS / max(margin, 1e-9)
    for i in range(len(cases)):
        c, total = U(cases[i]), 0.0
        for t in range(count):
            bad[t] = far
        for r in range(len(energies)):
            for t in range(count):
                energy = np.int32(energies[U(r), t] + np.int32(sign) * shared[c, U(r), t])
                right = truth[t] == np.int32(r)
                good[t] = energy if right else good[t]
                bad[t] = min(bad[t], far if right else energy)
        if loss == HINGE:
            for t in range(count):
                total += importance[t] * min(max(margin + np.int32(good[t] - bad[t]), 0.0), cap)
        else:
            for t in range(count):
                odds = fast_exp(slope * np.int32(good[t] - bad[t]))
                cost = odds / (1 + odds) if loss == MCE else fast_log(1 + odds)
                total += importance[t] * cost
        out[i] = total


@kernel(reorder=True)
def residual_losses(
    table: np.ndarray,
    cases: np.ndarray,
    sign: int,
    nearest: np.ndarray,
    sums: np.ndarray,
    start: np.ndarray,
    importance: np.ndarray,
    coverage: np.ndarray,
    numeric: bool,
    out: np.ndarray,
) -> None:
    """The loss and the lack of coverage, after each of the cases has joined or left.

    table is (pool, 3, references): weights, weighted residuals and distances. sums has the first
    two over the chosen cases, and nearest the least distance among those that stay. start is each
    reference's residual if `numeric`, and else the probability of its class. O(cases × references).
    """
    one, step = np.float32(1), np.float32(sign)
    far = np.float32(0 if sign > 0 else 1e30)
    for at, case in enumerate(cases):
        weights, residuals, away = table[case, 0], table[case, 1], table[case, 2]
        total = np.float32(0)
        for r in range(len(start)):
            move = (sums[1, r] + step * residuals[r]) / (sums[0, r] + step * weights[r])
            if numeric:
                loss = np.sqrt(one + (start[r] - move) * (start[r] - move))
            else:
                loss = -fast_log(min(max(start[r] + move, np.float32(0.2) * start[r]), one))
            total += importance[r] * loss + coverage[r] * min(nearest[r], away[r] + far)
        out[at] = total
