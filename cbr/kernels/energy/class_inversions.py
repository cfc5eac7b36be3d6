"""Inversions when outcomes are classes, equal or not.

With t the query, the energy of class r is T[r] + Σ A[a] over a not of class r + Σ B[a] over a of
class r, where
    A[a] = the cases c of a's class, a too, with key(a, c) ≤ key(a, t);
    B[a] = the cases b of other classes with key(a, b) ≥ key(a, t);
    T[r] = the pairs (b not of class r, c of class r or c = t) with key(t, b) ≥ key(t, c).
"""

import numpy as np

from cbr.kernels.jit import U, kernel


@kernel
def local_energies(
    pairs: np.ndarray, classes: np.ndarray, masses: np.ndarray | None, out: np.ndarray
) -> None:
    """out (queries, classes) += the energies over each query's own k cases.

    classes and masses are (queries, k). pairs is (queries, > k, > k), with the query at index 0.
    An inversion counts by the product of its cases' masses. O(k²) a query.
    """
    count, k = classes.shape
    one = U(1)
    for q in range(U(count)):
        everywhere, width = 0.0, U(k)
        if masses is not None:
            while width and not masses[q, width - one]:
                width -= one
        for a in range(width):
            own, to_query, from_query = classes[q, a], pairs[q, a + one, 0], pairs[q, 0, a + one]
            low = high = 0
            for c in range(width):
                same, key = classes[q, c] == own, pairs[q, a + one, c + one]
                mass = 1 if masses is None else masses[q, c]
                low += mass * (same & (key <= to_query))
                high += mass * (
                    (not same) * ((key >= to_query) + (pairs[q, 0, c + one] >= from_query))
                )
            low += from_query >= pairs[q, 0, 0]
            mass = 1 if masses is None else masses[q, a]
            everywhere += mass * low
            out[q, own] += mass * (high - low)
        for r in range(out.shape[1]):
            out[q, r] += everywhere


@kernel
def leads_without_each(
    pairs: np.ndarray, classes: np.ndarray, truth: np.ndarray, out: np.ndarray
) -> None:
    """out[q, j] = the least energy of a wrong class less that of truth[q], without q's case j.

    The inputs are as for `local_energies`. A class with no case left has infinite energy. Up to a
    term that all classes share, each ordered pair of cases (a, c) adds to a's class alone, so what
    a case takes with it is the sum over its own pairs. O(k²) a query.
    """
    count, k = classes.shape
    one = U(1)
    # Classes go by their place in `found`.
    found, sizes, energies = np.empty(k, np.int64), np.empty(k, np.int64), np.empty(k, np.int64)
    shared = np.empty((k, k), np.int64)
    for q in range(U(count)):
        used = 0
        for a in range(U(k)):
            own, to_query, from_query = classes[q, a], pairs[q, a + one, 0], pairs[q, 0, a + one]
            r = 0
            while r < used and found[r] != own:
                r += 1
            if r == used:
                found[r], sizes[r], energies[r], used = own, 0, 0, used + 1
                shared[r] = 0
            itself, total = shared[r, a], -np.int64(from_query >= pairs[q, 0, 0])
            for c in range(U(k)):
                key, nearer = pairs[q, a + one, c + one], pairs[q, 0, c + one] >= from_query
                against = np.int64(key >= to_query) + np.int64(nearer)
                term = -np.int64(key <= to_query) if classes[q, c] == own else against
                shared[U(r), c] += term
                total += term
            shared[r, a] = itself + total
            sizes[r] += 1
            energies[r] += total
        for j in range(U(k)):
            right = wrong = np.inf
            for r in range(used):
                if sizes[r] > (found[r] == classes[q, j]):
                    energy = float(energies[r] - shared[r, j])
                    if found[r] == truth[q]:
                        right = energy
                    else:
                        wrong = min(wrong, energy)
            out[q, j] = wrong - right
