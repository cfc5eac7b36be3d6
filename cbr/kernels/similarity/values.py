"""Scores between the distinct values of a column, which are numbered by slot. −1 is a gap."""

import numpy as np

from cbr.kernels.jit import U, inline, kernel

EMPTY = -1
# Fewer vectors than this are read faster than the index is searched.
_WORTH_INDEX = 200
_GOLDEN = U(0x9E3779B97F4A7C15)


@kernel
def codes_present(cases: np.ndarray, column: int, start: int, stop: int, out: np.ndarray) -> None:
    """out[code] = code, for each in cases[column, start:stop]. Start `out` at NaN. O(cases)."""
    for i in range(U(start), U(stop)):
        code = cases[column, i]
        if code >= 0:
            out[U(np.int64(code))] = code


@inline
def _place(pairs: np.ndarray, pair: int) -> int:
    """Where a pair is, or would go: Fibonacci hashing, then linear probing."""
    mask = U(len(pairs) - 1)
    mixed = U(pair) * _GOLDEN
    at = ((mixed ^ (mixed >> U(32))) * _GOLDEN >> U(32)) & mask
    while pairs[at] != pair and pairs[at] != EMPTY:
        at = (at + U(1)) & mask
    return at


@kernel
def remember(pairs: np.ndarray, scores: np.ndarray, new: np.ndarray, values: np.ndarray) -> None:
    """Put pairs (anchor << 32 | other) in a hash table whose size is a power of two, and which
    stays at most half full. O(1) a pair.
    """
    for i in range(len(new)):
        at = _place(pairs, new[i])
        scores[at], pairs[at] = values[i], new[i]


@kernel
def recall(
    pairs: np.ndarray, scores: np.ndarray, anchors: np.ndarray, others: np.ndarray, out: np.ndarray
) -> int:
    """out[g, i, j] = the score of anchors[g, i] and others[g, j]: 0 for a gap, and NaN if the
    table lacks it. Returns how many it lacks. O(1) a pair.
    """
    lacking = 0
    for g in range(len(out)):
        for i in range(anchors.shape[1]):
            for j in range(others.shape[1]):
                score = 0.0
                if anchors[g, i] >= 0 and others[g, j] >= 0:
                    at = _place(pairs, anchors[g, i] << 32 | others[g, j])
                    found = pairs[at] != EMPTY
                    score = scores[at] if found else np.nan
                    lacking += not found
                out[g, i, j] = score
    return lacking


@kernel
def inverted(
    bounds: np.ndarray, items: np.ndarray, weights: np.ndarray, vectors: int, distinct: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first sparse vectors by item: bounds, and the slots, rising, and weights. O(entries)."""
    starts = np.zeros(distinct + 2, np.int64)
    for at in range(bounds[vectors]):
        starts[items[at] + 2] += 1
    starts = np.cumsum(starts)
    slots, amounts = np.empty(bounds[vectors], np.int32), np.empty(bounds[vectors])
    for slot in range(vectors):
        for at in range(bounds[slot], bounds[slot + 1]):
            place = starts[items[at] + 1]
            slots[place], amounts[place], starts[items[at] + 1] = slot, weights[at], place + 1
    return starts[:-1].copy(), slots, amounts


@kernel
def sparse_dots(
    bounds: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    asked: np.ndarray,
    indexed: int,
    starts: np.ndarray,
    slots: np.ndarray,
    amounts: np.ndarray,
    spread: np.ndarray,
    anchors: np.ndarray,
    others: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[g, i, j] = the dot product of the sparse vectors anchors[g, i] and others[g, j].

    Vector v is items and weights [bounds[v]:bounds[v + 1]]; an anchor's weights are in `asked`.
    starts, slots and amounts are the first `indexed` vectors, `inverted`. `spread` is zeros, one
    for each item. Gaps are left as they are.

    Where the others are many of a run of indexed slots, a pair costs O(the items in common), and
    else O(the other's entries). Both ways add the same products in the same order.
    """
    for g in range(len(out)):
        low, high, count = indexed, 0, 0
        for other in others[g]:
            if 0 <= other < indexed:
                low, high, count = min(low, other), max(high, other + 1), count + 1
        if count < _WORTH_INDEX or high - low > 4 * count:
            low = high = 0
        sums = np.empty(high - low)
        for i in range(anchors.shape[1]):
            anchor = anchors[g, i]
            if anchor < 0:
                continue
            sums[:] = 0.0
            for at in range(bounds[anchor], bounds[anchor + 1]):
                item, weight = items[at], asked[at]
                spread[item] = weight
                if high and item + 1 < len(starts):
                    start, having = starts[item], slots[starts[item] : starts[item + 1]]
                    first, last = np.searchsorted(having, low), np.searchsorted(having, high)
                    for entry in range(U(start + first), U(start + last)):
                        sums[U(slots[entry] - low)] += weight * amounts[entry]
            for j in range(others.shape[1]):
                other = others[g, j]
                if low <= other < high:
                    out[g, i, j] = sums[other - low]
                elif other >= 0:
                    dot = 0.0
                    for entry in range(U(bounds[other]), U(bounds[other + 1])):
                        dot += spread[U(items[entry])] * weights[entry]
                    out[g, i, j] = dot
            for at in range(bounds[anchor], bounds[anchor + 1]):
                spread[items[at]] = 0.0


@kernel
def lengths(vectors: np.ndarray) -> np.ndarray:
    """The length of each row, also where its squares would overflow. O(entries)."""
    out = np.empty(len(vectors))
    for i in range(len(vectors)):
        total = 0.0
        for x in vectors[i]:
            total += np.float64(x) * x
        out[i] = np.sqrt(total)
        if not 1e-200 < total < 1e200:
            out[i] = 0.0
            for x in vectors[i]:
                out[i] = np.hypot(out[i], x)
    return out


@kernel(reorder=True)
def cosines(
    asked: np.ndarray,
    vectors: np.ndarray,
    start: int,
    sizes: np.ndarray,
    anchors: np.ndarray,
    others: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[g, i, j] = the cosine of asked[g, i], which is in the slot anchors[g, i], and the slot
    others[g, j], if that is among `vectors`, whose first is in the slot `start`. `sizes` has the
    length of each slot's vector. Two zero vectors score 1. O(entries) a pair.

    Only the sum within a pair is reordered, and in the same way for every pair. BLAS would make
    the last bits depend on the shape of the batch.
    """
    for g in range(len(out)):
        for j in range(others.shape[1]):
            if not start <= others[g, j] < start + len(vectors):
                continue
            other, size = U(others[g, j] - start), sizes[others[g, j]]
            for i in range(anchors.shape[1]):
                dot, own = 0.0, sizes[max(anchors[g, i], 0)]
                for d in range(U(vectors.shape[1])):
                    dot += asked[g, i, d] * vectors[other, d]
                out[g, i, j] = dot / (own * size) if own and size else own == size
