"""Inversions when outcomes are alike by degrees: numbers, or a user's outcome similarity.

`alike` is the outcome similarity σR, and a key stands for σS.
"""

import numpy as np

from cbr.kernels.jit import U, kernel


@kernel
def local_energies(
    pairs: np.ndarray, alike: np.ndarray, masses: np.ndarray, out: np.ndarray
) -> None:
    """out (queries, m) += the energies over each query's own k cases. O(k² m) a query.

    pairs is (queries, > k, > k), with the query at index 0. alike is (queries, k + m, k + m), over
    the outcomes of the cases and then the candidates. An inversion counts by the product of its
    cases' masses, which are (queries, k).
    """
    (count, m), k = out.shape, masses.shape[1]
    one, first = U(1), U(k)
    towards = np.empty((k, m))
    itself, offers, sums = np.empty(m), np.empty(m), np.empty(m)
    for q in range(U(count)):
        for r in range(U(m)):
            itself[r], sums[r] = alike[q, first + r, first + r], 0.0
            for a in range(U(k)):
                towards[a, r] = alike[q, first + r, a]
        for a in range(U(k)):
            to_query, from_query = pairs[q, a + one, 0], pairs[q, 0, a + one]
            for r in range(U(m)):
                offers[r] = alike[q, a, first + r]
            for c in range(U(k)):
                mass = masses[q, a] * masses[q, c]
                if not mass:
                    continue
                key, like = pairs[q, a + one, c + one], alike[q, a, c]
                # A candidate is inverted at the anchor if it lies above or below these.
                above = like if key >= to_query else np.inf
                below = like if key <= to_query else -np.inf
                ahead = mass if from_query >= pairs[q, 0, c + one] else 0.0
                for r in range(U(m)):
                    at_anchor = mass if (above < offers[r]) | (offers[r] < below) else 0.0
                    sums[r] += at_anchor + (ahead if towards[a, r] < towards[c, r] else 0.0)
            for r in range(U(m)):
                inverted = (from_query >= pairs[q, 0, 0]) & (towards[a, r] < itself[r])
                inverted |= (pairs[q, 0, 0] >= from_query) & (itself[r] < towards[a, r])
                sums[r] += masses[q, a] * inverted
        for r in range(U(m)):
            out[q, r] += sums[r]


@kernel
def row_inversions(keys: np.ndarray, order: np.ndarray, ranks: np.ndarray, out: np.ndarray) -> None:
    """out[i] = the pairs (b, c) with keys[b] ≥ keys[c] and ranks[i, b] < ranks[i, c].

    One anchor: keys and its argsort `order` are (n,), and ranks (m, n) lie in range(n). A Fenwick
    tree counts the ranks met so far. O(m n log n).
    """
    n = len(keys)
    tree = np.empty(n + 1, np.int64)
    for i in range(len(ranks)):
        tree[:] = 0
        total = met = 0
        for b in order:
            while met < n and keys[order[met]] <= keys[b]:
                at = ranks[i, order[met]] + 1
                while at <= n:
                    tree[at] += 1
                    at += at & -at
                met += 1
            total += met
            at = ranks[i, b] + 1
            while at > 0:
                total -= tree[at]
                at -= at & -at
        out[i] = total


@kernel
def sweep(
    keys: np.ndarray,
    alike: np.ndarray,
    query_keys: np.ndarray,
    query_order: np.ndarray,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[q, r] += the cases c of each anchor with key ≤ the query's and alike > the candidate's.

    keys and alike are (anchors, n), both in rising order of key. query_keys and its argsort are
    (anchors, queries), and candidates is (anchors, m). With all four negated, it counts the other
    kind of inversion. One scan serves every query and candidate: O((n + queries) m) an anchor.
    """
    n, m = keys.shape[1], U(candidates.shape[1])
    counts = np.empty(m, np.int64)
    for a in range(U(len(keys))):
        counts[:] = 0
        met = 0
        for q in query_order[a]:
            while met < n and keys[a, met] <= query_keys[a, q]:
                like = alike[a, met]
                for r in range(m):
                    counts[r] += like > candidates[a, r]
                met += 1
            for r in range(m):
                out[U(q), r] += counts[r]
