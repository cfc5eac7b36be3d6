"""Rows as standardised features, and linear maps of them that do not depend on the batch."""

import numpy as np

from cbr.kernels.jit import U, kernel

# What a feature holds: its column's value, whether that is a gap, or what the caller put there.
VALUE, GAP, GIVEN = range(3)
# Past this many standard deviations a feature grows as a logarithm, so that no outlier rules.
LINEAR_UP_TO = 3.0


@kernel
def standardise(
    table: np.ndarray,
    start: int,
    columns: np.ndarray,
    roles: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i, f] = (feature f of row start + i − its centre) × its scale; 0 for a gap.

    table is (columns, capacity) and out (rows, features). Every result is finite, and below 700
    in size. O(rows × features).
    """
    for i in range(out.shape[0]):
        for f in range(out.shape[1]):
            value = table[columns[f], start + i]
            if roles[f] == GAP:
                value = 1.0 if np.isnan(value) else 0.0
            elif roles[f] == GIVEN and not np.isnan(value):
                value = out[i, f]
            z = 0.0 if np.isnan(value) else (value - centres[f]) * scales[f]
            if abs(z) > LINEAR_UP_TO:
                z = np.sign(z) * (LINEAR_UP_TO + np.log1p(min(abs(z), 1e300) - LINEAR_UP_TO))
            out[i, f] = z


@kernel
def multiply(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Add rows (n, d) times matrix (d, k) to out (n, k). O(n d k).

    Unlike BLAS, it sums each entry in one order, whatever the number of rows.
    """
    for i in range(U(rows.shape[0])):
        for j in range(U(rows.shape[1])):
            value = rows[i, j]
            for k in range(U(matrix.shape[1])):
                out[i, k] += value * matrix[j, k]
