"""Linear models of sparse rows, for many targets at once.

Row i is features and amounts [bounds[i]:bounds[i + 1]].
"""

import numpy as np

from cbr.kernels.jit import U, kernel


@kernel
def add_scores(
    bounds: np.ndarray,
    features: np.ndarray,
    amounts: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the rows times weights (features, targets) to out (rows, targets), each sum in one order
    whatever the batch. O(entries × targets).
    """
    for i in range(U(len(out))):
        for at in range(U(bounds[i]), U(bounds[i + U(1)])):
            feature, amount = U(features[at]), amounts[at]
            for t in range(U(out.shape[1])):
                out[i, t] += amount * weights[feature, t]


@kernel
def descend_duals(
    bounds: np.ndarray,
    features: np.ndarray,
    amounts: np.ndarray,
    targets: np.ndarray,
    hinge: bool,
    ridge: float,
    order: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Dual coordinate descent (Hsieh et al., 2008) on the rows in `order`, in 32-bit floats.

    It lowers Σ error² + ridge × |weights|² for each column of targets (rows, targets). With
    `hinge` they are ±1, and a score beyond its target is no error: a support vector machine.
    `duals`, as `targets`, and weights (features, targets) start at 0. O(entries × targets).
    """
    width = U(targets.shape[1])
    steps = np.empty(width, np.float32)
    for i in order:
        entries, length = range(U(bounds[i]), U(bounds[i + 1])), 0.0
        steps[:] = 0.0
        for at in entries:
            feature, amount = U(features[at]), amounts[at]
            length += amount * amount
            for t in range(width):
                steps[t] += amount * weights[feature, t]
        for t in range(width):
            old, target = duals[i, t], targets[i, t]
            new = old + (target - steps[t] - ridge * old) / (length + ridge)
            duals[i, t] = 0.0 if hinge and new * target < 0 else new
            steps[t] = duals[i, t] - old
        for at in entries:
            feature, amount = U(features[at]), amounts[at]
            for t in range(width):
                weights[feature, t] += amount * steps[t]
