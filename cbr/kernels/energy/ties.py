"""The masses of ranked cases, where some tie at the k-th place."""

import numpy as np

from cbr.kernels.jit import kernel
from cbr.kernels.rounding import FARTHEST


@kernel(twin="itself")
def share_places(
    keys: np.ndarray,
    positions: np.ndarray,
    size: int,
    similarities: np.ndarray,
    masses: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill masses (queries, width), and pad keys and positions with each row's best.

    Cases with nothing in common, and a tie at similarity 0 that runs past k, fill no place behind
    better ones. counts[q] gets the cases before the tie, those in it, and the places that they
    share. Returns the widest row. O(width) a query.
    """
    widest, width = size, keys.shape[1]
    for q in range(len(keys)):
        row, end = keys[q], size
        while end < width and row[end] == row[size - 1]:
            end += 1
        unlike = end > size and similarities[q, 0] > 0 and similarities[q, size - 1] == 0
        if unlike or row[size - 1] <= FARTHEST:
            floor = max(row[size - 1], FARTHEST)
            while row[end - 1] <= floor and row[end - 1] < row[0]:
                end -= 1
        better = 0
        while row[better] > row[end - 1]:
            better += 1
        places = min(size, end) - better
        counts[q, 0], counts[q, 1], counts[q, 2] = better, end - better, places
        for slot in range(width):
            masses[q, slot] = 1.0 if slot < better else places / (end - better) * (slot < end)
            if slot >= end:
                row[slot], positions[q, slot] = row[0], positions[q, 0]
        widest = max(widest, end)
    return widest
