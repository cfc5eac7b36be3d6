"""A k-d tree over 32-bit copies of some columns, with up to LANES children to a node.

A child is a run of slots, and `order` says which case is in each slot. `children[node, lane]` is
(first slot, count, node), where a node of −1 marks a leaf. `boxes[node, column]` holds each child's
least and then its greatest value; both are NaN if it has a gap there. A leaf's values lie together,
column after column, from `first slot × columns` on.
"""

import numpy as np

from cbr.kernels.jit import U, kernel
from cbr.kernels.lanes import F32, I64, LANES, borrowing

LEAF = 64
FARTHEST_VALUE = 1e15
_SAMPLE = 24
_FANOUT = 20  # the usual number of children, since splits are uneven


@borrowing
def narrowed(value: float, centre: float, unit: float) -> float:
    """It never reverses two values, and never widens a distance but by rounding. NaN stays."""
    scaled = (value - centre) * unit
    if scaled > FARTHEST_VALUE:
        return F32(FARTHEST_VALUE)
    return F32(-FARTHEST_VALUE if scaled < -FARTHEST_VALUE else scaled)


@kernel
def narrow_rows(
    points: np.ndarray,
    first: int,
    columns: np.ndarray,
    frame: np.ndarray,
    rows: np.ndarray,
) -> None:
    """rows[i, j] = points[columns[j], first + i], narrowed by frame[j] = (centre, unit)."""
    for start in range(0, len(rows), 256):
        for j in range(U(len(columns))):
            column, centre, unit = U(columns[j]), frame[j, 0], frame[j, 1]
            for i in range(U(start), U(min(start + 256, len(rows)))):
                rows[i, j] = narrowed(points[column, U(first) + i], centre, unit)


@kernel
def tail_of(
    points: np.ndarray, start: int, lacking: np.ndarray, columns: np.ndarray, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some cases as leaves of LANES: their values, their positions padded with −1, and whether each
    column has a gap that frame[j, 2] does not tell of. O(cases × columns).
    """
    leaves = -(-len(lacking) // LANES)
    values, order = (
        np.zeros((leaves, len(columns), LANES), F32),
        np.full(leaves * LANES, -1, np.int32),
    )
    gaps = np.zeros(len(columns), np.bool_)
    for i in range(len(lacking)):
        order[i] = lacking[i]
        for j in range(len(columns)):
            value = points[columns[j], start + lacking[i]]
            values[i // LANES, j, i % LANES] = narrowed(value, frame[j, 0], frame[j, 1])
            gaps[j] |= np.isnan(value) and not frame[j, 2]
    return values.ravel(), order, gaps


@borrowing
def _choose(rows: np.ndarray, slots: np.ndarray, worth: np.ndarray, sums: np.ndarray) -> tuple:
    """The column in which a sample is most spread out, and its mean there; −1 if there is none."""
    count, width = len(slots), U(rows.shape[1])
    sums[:] = 0.0
    step = count / _SAMPLE
    before = U(slots[count - 1])
    for s in range(_SAMPLE):
        # Irregular steps, so that a period in the order of the cases cannot hide a column.
        case = U(slots[U((s * 7 % _SAMPLE + s * 0.618 % 1.0) * step)])
        for j in range(width):
            value, apart = rows[case, j], abs(rows[case, j] - rows[before, j])
            sums[0, j] += apart if apart == apart else F32(0.0)
            sums[1, j] += F32(apart > 0)
            sums[2, j] += value if value == value else F32(0.0)
            sums[3, j] += F32(value == value)
        before = case
    best, most = -1, 0.0
    for j in range(width):
        gain = sums[0, j] * worth[j, 0]
        if worth[j, 2]:
            gain = np.sqrt(gain * sums[1, j] * worth[j, 1])
        gain = min(gain, sums[1, j] * worth[j, 1])
        if gain > most:
            best, most = I64(j), gain
    return best, sums[2, best] / sums[3, best]


@borrowing
def _partition(
    rows: np.ndarray, slots: np.ndarray, spare: np.ndarray, column: int, pivot: float
) -> tuple[int, int]:
    """Move those up to the pivot to the front, in order. Gives their number and that of gaps."""
    left = right = gaps = U(0)
    for i in range(U(len(slots))):
        case = slots[i]
        value = rows[U(case), U(column)]
        slots[left] = spare[right] = case
        left += U(value <= pivot)
        right += U(not value <= pivot)
        gaps += U(value != value)
    for i in range(right):
        slots[left + i] = spare[i]
    return I64(left), I64(gaps)


@kernel
def split_node(
    rows: np.ndarray, order: np.ndarray, first: int, count: int, worth: np.ndarray, out: np.ndarray
) -> int:
    """Split a run of slots into children, the largest first, and give their number.

    out (LANES, ≥ 2) gets their first slots and counts. worth[j] is (slope, cap, whether a
    category): see `search.bounds`. O(count × log LANES).
    """
    spare, sums = np.empty(count + 1, np.int32), np.empty((4, rows.shape[1]), np.float32)
    most = LEAF
    while most * _FANOUT < count:
        most *= _FANOUT
    out[0, 0], out[0, 1], used = first, count, 1
    while used < LANES:
        lane = 0
        for other in range(used):
            lane = other if out[other, 1] > out[lane, 1] else lane
        start, size = out[lane, 0], out[lane, 1]
        if size <= most:
            break
        slots, left = order[start : start + size], 0
        column, pivot = _choose(rows, slots, worth, sums)
        for _ in range(2 if column >= 0 else 0):
            left, gaps = _partition(rows, slots, spare, column, pivot)
            if not gaps:
                break
            # One gap would void the box, so gaps go apart first.
            pivot = F32(np.inf)
        left = left if 0 < left < size else size // 2
        out[lane, 1], out[used, 0], out[used, 1] = left, start + left, size - left
        used += 1
    return used


@kernel
def grow(rows: np.ndarray, order: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, int]:
    """Reorder the slots, and give `children` and the depth. Parents come before their children."""
    children, nodes = np.zeros((2 * LANES + len(order) // 256, LANES, 3), np.int32), 1
    pending, deepest = [(0, 0, len(order), 1)], 1
    while pending:
        node, start, size, depth = pending.pop()
        deepest = max(deepest, depth)
        if nodes + LANES > len(children):
            children = np.concatenate((children, np.zeros_like(children)))
        for lane in range(split_node(rows, order, start, size, worth, children[node])):
            start, size = I64(children[node, lane, 0]), I64(children[node, lane, 1])
            children[node, lane, 2] = nodes if size > LEAF else -1
            if size > LEAF:
                pending.append((nodes, start, size, depth + 1))
                nodes += 1
    return children[:nodes], deepest


@kernel
def fill(
    rows: np.ndarray, order: np.ndarray, children: np.ndarray, values: np.ndarray, boxes: np.ndarray
) -> None:
    """Write the leaves' values and all the boxes, from the last node to the first. O(rows)."""
    width = U(rows.shape[1])
    low, high = np.empty(width, np.float32), np.empty(width, np.float32)
    gaps = np.empty(width, np.float32)
    for node in range(len(children) - 1, -1, -1):
        for lane in range(LANES):
            first, count = U(children[node, lane, 0]), U(children[node, lane, 1])
            inner = children[node, lane, 2]
            for j in range(width):
                low[j], high[j], gaps[j] = np.inf, -np.inf, 0.0
            for i in range(count if inner < 0 else U(0)):
                case = U(order[first + i])
                for j in range(width):
                    value = values[first * width + j * count + i] = rows[case, j]
                    low[j] = value if value < low[j] else low[j]
                    high[j] = value if value > high[j] else high[j]
                    gaps[j] += value - value
            for other in range(LANES if inner > 0 else 0):
                for j in range(width if children[inner, other, 1] else U(0)):
                    least, greatest = boxes[inner, j, other], boxes[inner, j, LANES + other]
                    low[j], high[j] = min(low[j], least), max(high[j], greatest)
                    gaps[j] += least - least
            for j in range(width):
                boxes[node, j, lane] = low[j] + gaps[j]
                boxes[node, j, LANES + lane] = high[j] + gaps[j]
