"""The kernel energy of each class."""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.rounding import round_key

# exp of this is still a normal float, so no case's weight is ever quite 0.
LEAST_EXPONENT = -600.0


@kernel
def kernel_energies(
    keys: np.ndarray, classes: np.ndarray, bandwidth: float, out: np.ndarray
) -> None:
    """out[q, r] = −log Σ exp(key ÷ bandwidth) over q's cases of class r, rounded; inf for none.

    keys and classes are (queries, k). Each sum is taken from its class's best key, so that a far
    class keeps a finite energy. A key of −inf is no case. O(k + classes) a query.
    """
    floor, reach = -1e300 * min(1.0, bandwidth), LEAST_EXPONENT * bandwidth
    best, sums = np.empty(out.shape[1]), np.empty(out.shape[1])
    for q in range(U(len(out))):
        for r in range(U(len(best))):
            best[r], sums[r] = -np.inf, 0.0
        for c in range(U(keys.shape[1])):
            r = U(classes[q, c])
            if keys[q, c] > -np.inf:
                best[r] = max(best[r], keys[q, c], floor)
        for c in range(U(keys.shape[1])):
            r = U(classes[q, c])
            if keys[q, c] > -np.inf:
                sums[r] += np.exp(max(max(keys[q, c], floor) - best[r], reach) / bandwidth)
        for r in range(U(len(best))):
            out[q, r] = round_key(-best[r] / bandwidth - np.log(max(sums[r], 1.0)))


def exponents(keys: np.ndarray, bandwidth: float) -> np.ndarray:
    """keys ÷ bandwidth for keys ≤ 0, kept finite."""
    return np.maximum(keys, LEAST_EXPONENT * bandwidth) / bandwidth


def kernel_weights(keys: np.ndarray, bandwidth: float) -> np.ndarray:
    """exp(key ÷ bandwidth), scaled so that the best of each row is 1."""
    return np.exp(exponents(keys - keys.max(axis=1, keepdims=True), bandwidth))
