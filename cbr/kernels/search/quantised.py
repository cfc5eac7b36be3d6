"""Rows of 32-bit floats at a byte for each number, and their products with one row."""

import numpy as np

from cbr.kernels.jit import U, kernel


@kernel(reorder=True)
def quantise(rows: np.ndarray, codes: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
    """rows[i] ≈ codes[i] × steps[i]. Their 32-bit products with a row of length 1 differ by no more
    than errors[i], in whatever order they are summed. O(rows × width).
    """
    width = U(rows.shape[1])
    for i in range(U(len(rows))):
        most = np.float32(1e-20)
        for j in range(width):
            most = max(most, abs(rows[i, j]))
        steps[i] = most / 127
        step, lost, whole = np.float64(steps[i]), 0.0, 0.0
        for j in range(width):
            value = np.float64(rows[i, j])
            code = np.rint(value / step)
            codes[i, j] = np.int32(code)
            lost, whole = lost + (value - code * step) ** 2, whole + value * value
        errors[i] = np.sqrt(lost) + (np.sqrt(lost) + np.sqrt(whole)) * (width + 8) * 2.0**-22


@kernel(reorder=True)
def byte_products(codes: np.ndarray, steps: np.ndarray, row: np.ndarray, out: np.ndarray) -> None:
    """out[i] = (codes[i] · row) × steps[i]. O(rows × width)."""
    for i in range(U(len(codes))):
        total = np.float32(0)
        for j in range(U(codes.shape[1])):
            total += np.float32(codes[i, j]) * row[j]
        out[i] = total * steps[i]
