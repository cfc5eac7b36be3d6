"""Walking trees, and the mass of the smallest region that holds two points."""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.rounding import round_key


@kernel
def find_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    rights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[t, i] = the node at which row i of rows (n, features) leaves the tree at roots[t].

    A node whose feature is negative is a leaf. Any other sends a value up to its threshold to the
    next node, and the rest to rights[node], which lies further on. O(trees × n × depth).
    """
    for t in range(U(len(roots))):
        for i in range(U(len(rows))):
            node = U(roots[t])
            while features[node] >= 0:
                below = rows[i, U(features[node])] <= thresholds[node]
                node = node + U(1) if below else U(rights[node])
            out[t, i] = node


@kernel
def mass_keys(
    queries: np.ndarray,
    query_start: int,
    cases: np.ndarray,
    case_start: int,
    masses: np.ndarray,
    climbs: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[g, q, c] = minus the mean over trees of the mass of the lowest node over both, rounded.

    queries and cases are (trees, capacity), and hold leaves of full binary trees numbered as in a
    heap: the parent of node i is i // 2. masses is (trees, nodes). Two leaves meet climbs[a ^ b]
    levels up. The groups lie one after another from each start. O(groups × q × c × trees).
    """
    groups, rows, width = out.shape
    for g in range(groups):
        first = U(case_start + g * width)
        for q in range(rows):
            total = out[g, q]
            for c in range(U(width)):
                total[c] = 0.0
            for t in range(U(len(masses))):
                leaf = np.int64(queries[t, query_start + g * rows + q])
                for c in range(U(width)):
                    climb = climbs[U(leaf ^ np.int64(cases[t, first + c]))]
                    total[c] += masses[t, U(leaf >> climb)]
            for c in range(U(width)):
                total[c] = round_key(-total[c] / len(masses))
