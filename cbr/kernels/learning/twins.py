"""Networks of twin units, tanh(u(x) + v(y)) + tanh(u(y) + v(x)), on many pairs.

With p = exp(2u(x)) exp(2v(y)) and q = exp(2u(y)) exp(2v(x)), a twin is
2(pq − 1) / ((1 + p)(1 + q)). So the exponentials are taken once for each case, a pair costs one
division for each twin, and swapping the pair changes no bit.
"""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.rounding import FARTHEST, round_key

TILE = 256
# The product of four exp(2 × this) is still a float.
_LARGEST = 80.0


@kernel
def twin_points(
    rows: np.ndarray,
    bounds: np.ndarray,
    first: np.ndarray,
    first_bias: np.ndarray,
    second: np.ndarray,
    second_bias: np.ndarray,
    out: np.ndarray,
) -> None:
    """out (networks × 2 twins, n) = exp(2u) and then exp(2v) of each network, for rows (n, d).

    Network g reads the features from bounds[g, 0] up to bounds[g, 1], through a tanh layer
    first[g] (inputs, hidden) and a linear one second[g] (hidden, 2 twins). O(n × weights).
    """
    networks, units, outputs = second.shape
    hidden = np.empty(units)
    for i in range(len(rows)):
        for g in range(networks):
            for h in range(U(units)):
                hidden[h] = first_bias[g, h]
            for j in range(bounds[g, 1] - bounds[g, 0]):
                value = rows[i, bounds[g, 0] + j]
                for h in range(U(units)):
                    hidden[h] += value * first[g, U(j), h]
            for h in range(U(units)):
                hidden[h] = 1.0 - 2.0 / (1.0 + np.exp(2.0 * hidden[h]))
            for k in range(U(outputs)):
                total = second_bias[g, k]
                for h in range(U(units)):
                    total += hidden[h] * second[g, h, k]
                out[U(g * outputs) + k, i] = np.exp(2.0 * max(-_LARGEST, min(_LARGEST, total)))


@kernel
def twin_keys(
    queries: np.ndarray,
    query_start: int,
    cases: np.ndarray,
    case_start: int,
    last: np.ndarray,
    last_bias: np.ndarray,
    shares: np.ndarray,
    squashed: bool,
    out: np.ndarray,
) -> None:
    """out[g, q, c] = the mean output of the networks, weighted by `shares`, rounded.

    queries and cases come from `twin_points`; the groups lie one after another from each start.
    A network's output z is its twins times last (networks, twins), plus its bias, and becomes
    z / (1 + |z|) if `squashed`. A network with NaN on either side is skipped.
    O(groups × queries × cases × networks × twins).
    """
    groups, rows, width = out.shape
    networks, twins = last.shape
    scratch = np.empty((3, min(TILE, width)))
    output, total, weight = scratch[0], scratch[1], scratch[2]
    for g in range(groups):
        for offset in range(0, width, TILE):
            count = U(min(TILE, width - offset))
            first = U(case_start + g * width + offset)
            for q in range(rows):
                at = query_start + g * rows + q
                for i in range(count):
                    total[i] = weight[i] = 0.0
                for n in range(networks):
                    if np.isnan(queries[2 * n * twins, at]):
                        continue
                    bias, share = last_bias[n], shares[n]
                    for i in range(count):
                        output[i] = bias
                    for t in range(twins):
                        u, v = U(2 * n * twins + t), U((2 * n + 1) * twins + t)
                        own_u, own_v, gain = queries[u, at], queries[v, at], 2.0 * last[n, t]
                        for i in range(count):
                            a, b = own_u * cases[v, first + i], own_v * cases[u, first + i]
                            output[i] += gain * ((a * b - 1.0) / ((1.0 + a) * (1.0 + b)))
                    for i in range(count):
                        z = output[i] / (1.0 + abs(output[i])) if squashed else output[i]
                        total[i] += 0.0 if np.isnan(z) else share * z
                        weight[i] += 0.0 if np.isnan(z) else share
                for i in range(count):
                    key = round_key(total[i] / weight[i])
                    out[U(g), U(q), U(offset) + i] = key if weight[i] > 0.0 else FARTHEST
