"""The k greatest keys of each row, kept up as blocks of keys arrive."""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.lanes import borrowing

_RUN = 64


@borrowing
def is_left_out(left_out: tuple[np.ndarray, ...], row: int, position: int) -> bool:
    """See `search.LeftOut`."""
    groups, own, times, now = left_out
    if len(own) and own[row] == (groups[position] if len(groups) else position):
        return True
    return len(now) > 0 and not times[position] < now[row]


@kernel
def keep_best(
    keys: np.ndarray,
    offset: int,
    chosen: np.ndarray,
    left_out: tuple[np.ndarray, ...],
    best: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Merge keys (rows, m) into best and positions (rows, k). They are those of the cases at
    `chosen` or, if that is empty, of the cases from `offset` on.

    Each row of `best` stays in falling order, and of equal keys the earlier stays first. Start it
    at −inf. A run with nothing above the k-th key costs one vector pass, so this is O(m) a row,
    and O(k) more for each entry that gets in.
    """
    rows, width = keys.shape
    last = best.shape[1] - 1
    for row in range(U(rows)):
        bar = best[row, last]
        for start in range(0, width, _RUN):
            first, count = U(start), U(min(_RUN, width - start))
            above = 0
            for i in range(count):
                above += keys[row, first + i] > bar
            if not above:
                continue
            for i in range(count):
                key = keys[row, first + i]
                if key > bar:
                    column = start + np.int64(i)
                    position = chosen[column] if len(chosen) else offset + column
                    if is_left_out(left_out, row, position):
                        continue
                    at = last
                    while at > 0 and best[row, U(at - 1)] < key:
                        best[row, U(at)] = best[row, U(at - 1)]
                        positions[row, U(at)] = positions[row, U(at - 1)]
                        at -= 1
                    best[row, U(at)] = key
                    positions[row, U(at)] = position
                    bar = best[row, last]


@borrowing
def passes(filter: tuple, position: int) -> bool:
    """See `cases.filters.Filter.arrays`. O(log edges) for each condition."""
    situations, extras, conditions, edges = filter
    for c in range(len(conditions)):
        column, row = conditions[c, 1], conditions[c, 2] + position
        value = extras[column, row] if conditions[c, 0] else situations[column, row]
        low, high = conditions[c, 3], conditions[c, 4]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if edges[middle] <= value else (low, middle)
        if not (conditions[c, 5] if np.isnan(value) else low & 1):
            return False
    return True


@kernel
def keep_listed(
    keys: np.ndarray, lists: np.ndarray, best: np.ndarray, positions: np.ndarray
) -> None:
    """Fill best and positions (rows, k) from the keys of `lists` (rows, m), whose rows come in any
    order and end at the first −1. Of equal keys, the earlier case comes first. O(m k) a row.
    """
    last = best.shape[1] - 1
    for row in range(len(keys)):
        best[row], positions[row] = -np.inf, 0
        for i in range(lists.shape[1]):
            key, position, at = keys[row, i], lists[row, i], min(i, last + 1)
            if position < 0:
                break
            while at and (key, positions[row, at - 1]) > (best[row, at - 1], position):
                if at <= last:
                    best[row, at], positions[row, at] = best[row, at - 1], positions[row, at - 1]
                at -= 1
            if at <= last:
                best[row, at], positions[row, at] = key, position
