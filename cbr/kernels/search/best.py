"""The k greatest keys of each row, kept up as blocks of keys arrive."""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.lanes import I64, LANES, below, bit_count, borrowing, load, splat

_RUN = 2 * LANES
# For a k from here to nearly a run, counting ranks is quicker than insertion, whose branches fail.
_FEWEST_RANKED, _MOST_RANKED = 12, 48


@borrowing
def is_left_out(left_out: tuple[np.ndarray, ...], row: int, position: int) -> bool:
    """See `search.LeftOut`."""
    groups, own, times, now = left_out
    if len(own) and own[row] == (groups[position] if len(groups) else position):
        return True
    return len(now) > 0 and not times[position] < now[row]


@borrowing
def _bar(keys: np.ndarray, row: int, k: int) -> float:
    """A key that k to `_RUN` keys of the row reach, or inf if ties forbid that.

    It is found as by quickselect, but keys are only counted, which vectorises.
    """
    width, low, high = U(keys.shape[1]), -np.inf, np.inf
    for at in range(width):
        bar = keys[row, at]
        if (low < bar) & (bar < high):
            count = 0
            for i in range(width):
                count += keys[row, i] >= bar
            if k <= count <= _RUN:
                return bar
            low, high = (low, bar) if count < k else (bar, high)
    return np.inf


@borrowing
def _rank(keys: np.ndarray, row: int, bar: float, rough: np.ndarray, work: np.ndarray) -> None:
    """Put the columns whose keys reach the bar into work[0], best first and else in their order.

    A column's place is the number of greater keys, counted in 32 bits. One pass then mends that.
    """
    count, address = 0, I64(rough.ctypes.data)
    for i in range(U(_RUN)):
        rough[i], work[2, i] = -np.inf, 0
    for i in range(U(keys.shape[1])):
        work[1, U(count)] = i
        count += keys[row, i] >= bar
    for i in range(U(count)):
        rough[i] = keys[row, U(work[1, i])]
    first, second = load(address), load(address + 4 * LANES)
    for i in range(U(count)):
        key = splat(rough[i])
        greater = U(bit_count(below(key, first)) + bit_count(below(key, second)))
        work[0, greater + U(work[2, greater])] = work[1, i]
        work[2, greater] += 1
    for i in range(1, count):
        at, column = i, work[0, U(i)]
        while at and keys[row, U(work[0, U(at - 1)])] < keys[row, U(column)]:
            work[0, U(at)], work[0, U(at - 1)] = work[0, U(at - 1)], column
            at -= 1


def _sorted_best(
    keys: np.ndarray,
    offset: int,
    chosen: np.ndarray,
    left_out: tuple[np.ndarray, ...],
    best: np.ndarray,
    positions: np.ndarray,
) -> None:
    """The twin of `keep_best`."""
    (groups, own, times, now), k = left_out, best.shape[1]
    new = chosen[: keys.shape[1]] if len(chosen) else offset + np.arange(keys.shape[1])
    entering = keys > best[:, -1:]
    if len(own):
        entering &= (groups[new] if len(groups) else new) != own[: len(keys), None]
    if len(now):
        entering &= times[new] < now[: len(keys), None]
    joined = np.hstack([best, np.where(entering, keys, -np.inf)])
    bars = np.partition(joined, -k, axis=1)[:, -k, None]
    rows, columns = np.nonzero(joined >= bars)
    columns = columns[np.lexsort((-joined[rows, columns], rows))]
    columns = columns[rows.searchsorted(np.arange(len(keys)))[:, None] + np.arange(k)]
    best[:] = np.take_along_axis(joined, columns, axis=1)
    kept = np.take_along_axis(positions, columns.clip(max=k - 1), axis=1)
    positions[:] = np.where(columns < k, kept, np.r_[np.zeros(k, np.int64), new][columns])


@kernel(twin=_sorted_best)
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
    hides = len(left_out[1]) + len(left_out[3]) > 0
    ranks = _FEWEST_RANKED <= last + 1 <= _MOST_RANKED and not hides
    rough, work = np.empty(_RUN, np.float32), np.empty((3, _RUN + 1), np.int64)
    for row in range(U(rows)):
        least = _bar(keys, row, last + 1) if ranks and best[row, 0] == -np.inf else np.inf
        if least < np.inf:
            _rank(keys, row, least, rough, work)
            for i in range(U(last + 1)):
                column = work[0, i]
                best[row, i] = keys[row, U(column)]
                positions[row, i] = chosen[U(column)] if len(chosen) else offset + column
            continue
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
