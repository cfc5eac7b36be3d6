"""Inversions when outcomes are classes, equal or not.

With t the query, the energy of class r is T[r] + Σ A[a] over a not of class r + Σ B[a] over a of
class r, where
    A[a] = the cases c of a's class, a too, with key(a, c) ≤ key(a, t);
    B[a] = the cases b of other classes with key(a, b) ≥ key(a, t);
    T[r] = the pairs (b not of class r, c of class r or c = t) with key(t, b) ≥ key(t, c).
"""

import numpy as np

from cbr.kernels.jit import U, either, inline, kernel
from cbr.kernels.rounding import SPARE, bits_of, float_of


@kernel
def local_energies(pairs: np.ndarray, classes: np.ndarray, out: np.ndarray) -> None:
    """out (queries, classes) += the energies over each query's own k cases.

    classes is (queries, k). pairs is (queries, > k, > k), with the query at index 0. O(k²) a query.
    """
    count, k = classes.shape
    one = U(1)
    for q in range(U(count)):
        everywhere = 0
        for a in range(U(k)):
            own, to_query, from_query = classes[q, a], pairs[q, a + one, 0], pairs[q, 0, a + one]
            low = high = 0
            for c in range(U(k)):
                same, key = classes[q, c] == own, pairs[q, a + one, c + one]
                low += same & (key <= to_query)
                high += (not same) & (key >= to_query)
                high += (not same) & (pairs[q, 0, c + one] >= from_query)
            low += from_query >= pairs[q, 0, 0]
            everywhere += low
            out[q, own] += high - low
        for r in range(out.shape[1]):
            out[q, r] += everywhere


@inline
def _step(row: np.ndarray, at: int, half: int, key: float) -> int:
    return either(row[U(at + half)] < key, at + half, at)


@kernel
def _count_below(row: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    """out[i] += the entries of the sorted row that are below keys[i].

    Eight searches advance together, so that their loads overlap. len(keys) is a multiple of 8.
    """
    for i in range(U(0), U(len(keys)), U(8)):
        x0, x1, x2, x3 = keys[i], keys[i + U(1)], keys[i + U(2)], keys[i + U(3)]
        x4, x5, x6, x7 = keys[i + U(4)], keys[i + U(5)], keys[i + U(6)], keys[i + U(7)]
        p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = -1
        left = len(row) + 1
        while left > 1:
            half = left >> 1
            p0, p1 = _step(row, p0, half, x0), _step(row, p1, half, x1)
            p2, p3 = _step(row, p2, half, x2), _step(row, p3, half, x3)
            p4, p5 = _step(row, p4, half, x4), _step(row, p5, half, x5)
            p6, p7 = _step(row, p6, half, x6), _step(row, p7, half, x7)
            left -= half
        found = (p0, p1, p2, p3, p4, p5, p6, p7)
        for lane in range(U(8)):
            out[i + lane] += found[lane] + 1


@kernel
def anchor_counts(rows: np.ndarray, own: int, keys: np.ndarray, out: np.ndarray) -> None:
    """out[0] += Σ A[a] and out[1] += Σ B[a], over anchors of one class, for each query.

    rows (anchors, n) holds each anchor's keys: the `own` of its class sorted, then the rest sorted.
    keys is (anchors, queries). O(log n) for each anchor and query.
    """
    count = keys.shape[1]
    padded = (count + 7) // 8 * 8
    exact, above = np.zeros(padded), np.zeros(padded)
    low, below = np.zeros(padded, np.int64), np.zeros(padded, np.int64)
    for a in range(len(rows)):
        for q in range(U(count)):
            bits = bits_of(keys[a, q])
            # The next float up is below the next rounded key, which turns ≤ into <.
            exact[q], above[q] = keys[a, q], float_of(bits + 1 + 2 * (bits >> 63))
        _count_below(rows[a, :own], above, low)
        _count_below(rows[a, own:], exact, below)
    for q in range(count):
        out[0, q] += low[q]
        out[1, q] += len(rows) * (rows.shape[1] - own) - below[q]


@kernel
def query_counts(packed: np.ndarray, own_keys: np.ndarray, out: np.ndarray) -> None:
    """out (queries, classes) += T. O(n) a query.

    packed (queries, n) holds the bits of each query's keys, sorted as floats, with each case's
    class in the spare bits. So within a run of equal keys, each class lies together.
    """
    count, n = packed.shape
    seen = np.empty(out.shape[1], np.int64)
    for q in range(U(count)):
        seen[:] = 0
        top = n - 1
        while top >= 0:
            key = packed[q, U(top)] & ~SPARE
            end = top - 1
            seen[U(packed[q, U(top)] & SPARE)] += 1
            while end >= 0 and packed[q, U(end)] & ~SPARE == key:
                seen[U(packed[q, U(end)] & SPARE)] += 1
                end -= 1
            while top > end:
                r = U(packed[q, U(top)] & SPARE)
                out[q, r] += n - 1 - end - seen[r]
                top -= 1
        top = n - 1
        while top >= 0 and float_of(packed[q, top] & ~SPARE) >= own_keys[q]:
            out[q, packed[q, top] & SPARE] -= 1
            top -= 1
        for r in range(out.shape[1]):
            out[q, r] += n - 1 - top


@kernel
def row_inversions(rows: np.ndarray, own: int) -> int:
    """The inversions at anchors of one class, from `rows` as in `anchor_counts`. O(n) an anchor."""
    total = 0
    for row in rows:
        low = 0
        for b in range(own, len(row)):
            while low < own and row[low] <= row[b]:
                low += 1
            total += low
    return total
