"""CoAT's energies with some of one case's mass taken away, for every case at once.

The energy is a quadratic form in the masses: E = Σ m[a] (L[a] + Σ m[c] Q[a, c]). So without δ of
case j it is E − δ (L[j] + Σ m[c] (Q[j, c] + Q[c, j])) + δ² Q[j, j], and one pass over the pairs
serves every j. The inputs are as for the two `local_energies`, and out is (queries, k, candidates).
"""

import numpy as np

from cbr.kernels.jit import U, kernel


@kernel(reorder=True)
def classes_without_each(
    pairs: np.ndarray, classes: np.ndarray, masses: np.ndarray, amounts: np.ndarray, out: np.ndarray
) -> None:
    """Up to a term that all classes share, Q[a, c] counts for a's class alone. O(k²) a query."""
    k, one = U(classes.shape[1]), U(1)
    whole, slopes = np.empty(out.shape[2]), np.empty((out.shape[2], classes.shape[1]))
    diagonal = np.empty(classes.shape[1])
    for q in range(U(len(out))):
        whole[:], slopes[:] = 0, 0
        for a in range(k):
            own, to_query, from_query = classes[q, a], pairs[q, a + one, 0], pairs[q, 0, a + one]
            mass, row = masses[q, a], -np.float64(from_query >= pairs[q, 0, 0])
            for c in range(k):
                key, nearer = pairs[q, a + one, c + one], pairs[q, 0, c + one] >= from_query
                against = np.float64(key >= to_query) + np.float64(nearer)
                term = -np.float64(key <= to_query) if classes[q, c] == own else against
                slopes[U(own), c] += mass * term
                row += masses[q, c] * term
            slopes[own, a] += row
            whole[own] += mass * row
            diagonal[a] = -np.float64(pairs[q, a + one, a + one] <= to_query)
        for j in range(k):
            for r in range(U(len(whole))):
                out[q, j, r] = whole[r] - amounts[q, j] * slopes[r, j]
            out[q, j, classes[q, j]] += amounts[q, j] ** 2 * diagonal[j]


@kernel
def graded_without_each(
    pairs: np.ndarray, alike: np.ndarray, masses: np.ndarray, amounts: np.ndarray, out: np.ndarray
) -> None:
    """For any outcome similarity. O(k² m) a query."""
    _, k, m = out.shape
    one, first = U(1), U(k)
    towards, slopes, diagonal = np.empty((k, m)), np.empty((k, m)), np.empty((k, m))
    whole, row, offers = np.empty(m), np.empty(m), np.empty(m)
    for q in range(U(len(out))):
        whole[:], slopes[:] = 0, 0
        for r in range(U(m)):
            for a in range(U(k)):
                towards[a, r] = alike[q, first + r, a]
        for a in range(U(k)):
            mass, to_query, from_query = masses[q, a], pairs[q, a + one, 0], pairs[q, 0, a + one]
            if not mass:
                continue
            for r in range(U(m)):
                itself, offers[r] = alike[q, first + r, first + r], alike[q, a, first + r]
                inverted = (from_query >= pairs[q, 0, 0]) & (towards[a, r] < itself)
                row[r] = inverted | ((pairs[q, 0, 0] >= from_query) & (itself < towards[a, r]))
            for c in range(U(k)):
                key, like, other = pairs[q, a + one, c + one], alike[q, a, c], masses[q, c]
                # A candidate above `low` or below `high` makes an inversion at the anchor a.
                low = like if key >= to_query else np.inf
                high = like if key <= to_query else -np.inf
                ahead = np.float64(from_query >= pairs[q, 0, c + one])
                for r in range(U(m)):
                    term = np.float64((low < offers[r]) | (offers[r] < high))
                    term += ahead if towards[a, r] < towards[c, r] else 0.0
                    row[r] += other * term
                    slopes[c, r] += mass * term
                if a == c:
                    for r in range(U(m)):
                        diagonal[a, r] = (low < offers[r]) | (offers[r] < high)
            for r in range(U(m)):
                slopes[a, r] += row[r]
                whole[r] += mass * row[r]
        for j in range(U(k)):
            amount = amounts[q, j]
            for r in range(U(m)):
                out[q, j, r] = whole[r] - amount * slopes[j, r]
                out[q, j, r] += amount**2 * diagonal[j, r] if amount else 0.0
