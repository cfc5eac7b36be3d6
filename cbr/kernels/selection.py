"""The loss of a set of cases with one case more or less, for every such case at once."""

import numpy as np

from cbr.kernels.jit import U, inline, kernel
from cbr.kernels.rounding import bits_of, float_of

HINGE, MCE, LOG = range(3)
# A lead of one margin counts as this many nats in the smooth losses.
SHARPNESS = 2.0


@inline
def _log(x: float) -> float:
    """Within 1e-5 for a normal x, in arithmetic that vectorises: 2 atanh((m − 1)/(m + 1))."""
    exponent = (bits_of(x) - 0x3FE6A09E667F3BCD) >> 52  # so that m is between √½ and √2
    m = float_of(bits_of(x) - (exponent << 52))
    z = (m - 1) / (m + 1)
    return np.int32(exponent) * 0.6931471805599453 + z * (2 + z * z * (2 / 3 + z * z * 0.4))


@inline
def _exp(x: float) -> float:
    """Within a relative 1e-5 for |x| < 700, in arithmetic that vectorises."""
    shifted = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - shifted * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r / 120))))
    return float_of(bits_of(series) + (np.int64(np.int32(shifted)) << 52))


@kernel(reorder=True)
def mass_losses(
    weights: np.ndarray,
    cases: np.ndarray,
    classes: np.ndarray,
    sign: float,
    mass: np.ndarray,
    rest: np.ndarray,
    own: np.ndarray,
    truth: np.ndarray,
    importance: np.ndarray,
    loss: int,
    margin: float,
    cap: float,
    out: np.ndarray,
) -> None:
    """out[i] = the loss under the kernel energy with cases[i] added (sign 1) or removed (−1).

    weights (pool, references) holds each case's kernel weight, and mass (classes, references) their
    sums. own is the mass of each reference's true class, and rest[r] that of its rivals but r: the
    greatest for the hinge, else the sum. O(references) a case.
    """
    for i in range(len(cases)):
        c, r, total = U(cases[i]), classes[cases[i]], 0.0
        for t in range(U(len(truth))):
            moved = max(mass[U(r), t] + sign * weights[c, t], 1e-40)
            right = truth[t] == r
            good, bad = (moved, 0.0) if right else (own[t], moved)
            if loss == MCE:
                bad += rest[U(r), t]
                total += importance[t] * bad / (good + bad)
            elif loss == LOG:
                total += importance[t] * min(_log(1 + (bad + rest[U(r), t]) / good), cap)
            else:
                gap = _log(max(bad, rest[U(r), t]) / good)
                total += importance[t] * min(max(margin + gap, 0.0), cap)
        out[i] = total


@kernel(reorder=True)
def mean_errors(
    weights: np.ndarray,
    cases: np.ndarray,
    outcomes: np.ndarray,
    sign: float,
    sums: np.ndarray,
    truth: np.ndarray,
    out: np.ndarray,
) -> None:
    """As `mass_losses`, for numbers: the absolute error of the kernel-weighted mean.

    sums (2, references) holds Σ weight and Σ weight × outcome.
    """
    for i in range(len(cases)):
        c, total = U(cases[i]), 0.0
        for t in range(U(len(truth))):
            weight = sign * weights[c, t]
            estimate = (sums[1, t] + weight * outcomes[c]) / max(sums[0, t] + weight, 1e-40)
            total += abs(estimate - truth[t])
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
    """As `mass_losses`, under CoAT. energies is (classes, references), up to a term for each.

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
                odds = _exp(min(max(slope * np.int32(good[t] - bad[t]), -40.0), 40.0))
                cost = odds / (1 + odds) if loss == MCE else min(_log(1 + odds), cap)
                total += importance[t] * cost
        out[i] = total
