"""A, B and T of class_inversions.py over a whole base, for energy/sorted_rows.py.

Keys are compared as integers of the same order, whose spare bits carry a little more. A row's
range is cut into as many equal buckets as it has keys. So a bucket holds few, and one vector
comparison with a window of the row nearly always ends a search.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from cbr.kernels.jit import U, either, inline, kernel, prefetch
from cbr.kernels.rounding import SPARE, bits_of, float_of

WINDOW = 8
_SIGNED: Any = np.int64
# An entry of a sorted row is its key, less STRETCH if the case is of the anchor's class, plus the
# count of such cases before it in its stretch of the row. So "below the query's key" means ≤ for
# those and < for the rest, and the entry at which a search ends says how many of each it passed.
STRETCH = (SPARE + 1) // 2
_SIGN = -(2**63)
_BEYOND = np.iinfo(np.int64).max & ~SPARE
# The mean size of a key's bucket past which comparing within buckets is slower than sorting.
_CROWDED = 24


def _counter(comparison: str) -> Any:
    """`count(row, start, x)`: how many of row[start : start + WINDOW] compare so with x."""

    def typed(_context: Any, row: Any, _start: Any, _x: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            word, places = ir.IntType(64), ir.VectorType(ir.IntType(32), WINDOW)
            vector = ir.VectorType(word, WINDOW)
            data = context.make_array(row)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
            x = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
            x = builder.shuffle_vector(x, x, places(None))
            holds = builder.icmp_signed(comparison, builder.load(address, align=8), x)
            return builder.ctpop(builder.zext(builder.bitcast(holds, ir.IntType(WINDOW)), word))

        return numba.int64(row, numba.int64, numba.int64), generate

    return intrinsic(typed)


_below, _equal = _counter("<"), _counter("==")


@inline
def _ordered(bits: int) -> int:
    """Between the bits of a float and an integer of the same order: it is its own inverse."""
    return _SIGN - bits if bits < 0 else bits


@inline
def _key_of(entry: int) -> float:
    return float_of(_ordered((entry + STRETCH) & ~SPARE))


@inline
def _bucket(key: float, least: float, scale: float, last: int) -> np.int32:
    """Never falls as the key rises, which is all that exactness needs."""
    return np.int32(min(max((key - least) * scale, 0.0), float(last)))


@inline
def _scale(least: float, most: float, buckets: int) -> float:
    return buckets / max(most - least, 1e-290)


@kernel
def make_entries(keys: np.ndarray, start: int, stop: int, rows: np.ndarray) -> None:
    """rows (anchors, n + WINDOW), yet to be sorted, for anchors whose class is start:stop."""
    n = keys.shape[1]
    for a in range(U(len(keys))):
        for i in range(U(n)):
            rows[a, i] = _ordered(bits_of(keys[a, i]))
        for i in range(U(start), U(stop)):
            rows[a, i] -= STRETCH
        rows[a, n:] = _BEYOND


@kernel
def make_guides(
    rows: np.ndarray, ranges: np.ndarray, guides: np.ndarray, stretches: np.ndarray
) -> None:
    """Put the counts into sorted rows, and fill what a search of them needs. O(n) an anchor.

    ranges[a] is the least key and the scale of the buckets. guides[a, b] is where bucket b begins,
    and guides[a, n] the size of the fullest. stretches[a, s] counts the anchor's class before s.
    """
    n = rows.shape[1] - WINDOW
    buckets = np.empty(n, np.int32)
    for a in range(len(rows)):
        row, guide = rows[a], guides[a]
        # The farthest few share the first bucket, so that an outlier does not crowd all the rest.
        least = _key_of(row[n // 256])
        scale = _scale(least, _key_of(row[n - 1]), n)
        ranges[a, 0], ranges[a, 1] = least, scale
        for i in range(U(n)):
            buckets[i] = _bucket(_key_of(row[i]), least, scale, n - 1)
            guide[i] = n
        for i in range(n - 1, -1, -1):
            guide[U(buckets[U(i)])] = i
        end, fullest = n, 0
        for b in range(n - 1, -1, -1):
            begin = min(end, np.int64(guide[U(b)]))
            guide[U(b)], fullest, end = begin, max(fullest, end - begin), begin
        guide[n], before = fullest, 0
        for s in range(stretches.shape[1]):
            stretches[a, s], count = before, 0
            for i in range(U(s * STRETCH), U(min((s + 1) * STRETCH, n + 1))):
                row[i], count = row[i] + count, count + (row[i] & STRETCH != 0)
            before += count


@kernel
def count_below(
    rows: np.ndarray,
    ranges: np.ndarray,
    guides: np.ndarray,
    stretches: np.ndarray,
    keys: np.ndarray,
    out: np.ndarray,
) -> None:
    """Summed over the anchors a: out[0, q] += A[a], and out[1, q] += all entries below keys[a, q].

    O(1) for each anchor and query, and O(log n) in a crowded bucket. Meanwhile the next row is
    fetched in order, which is quicker than the searches' own misses.
    """
    n, count = rows.shape[1] - WINDOW, keys.shape[1]
    xs, at, unended = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, U)
    buckets, own, passed = np.empty(count, np.int32), out[0], out[1]
    repeats, latest = np.empty(count, U), np.zeros(n, U)
    pace = min(rows.strides[0] // (2 * count) + 1, 64)
    for a in range(len(rows)):
        row, guide, stretch = rows[a], guides[a], stretches[a]
        asked, least, scale = keys[a], ranges[a, 0], ranges[a, 1]
        for q in range(U(count)):
            xs[q] = _ordered(bits_of(asked[q]))
        for q in range(U(count)):
            buckets[q] = _bucket(asked[q], least, scale, n - 1)
        next_row = np.int64(row.ctypes.data) + rows.strides[0]
        next_guide = np.int64(guide.ctypes.data) + guides.strides[0]
        left = tied = 0
        for q in range(U(count)):
            prefetch(next_row)
            prefetch(next_row + pace)
            prefetch(next_guide)
            next_row, next_guide = next_row + 2 * pace, next_guide + pace // 2 + 1
            begin = np.int64(guide[U(buckets[q])])
            below = _below(row, begin, xs[q])
            at[q] = begin + below
            if below == WINDOW:
                # Ties crowd a bucket, and then the queries tie too: search once for them all.
                earlier = latest[U(buckets[q])]
                if earlier < q and xs[earlier] == xs[q]:
                    at[q], repeats[U(tied)], tied = earlier, q, tied + 1
                else:
                    latest[U(buckets[q])], unended[U(left)], left = q, q, left + 1
        # The rest are binary searches, all in step so that their loads overlap.
        step = 1
        while 2 * step + WINDOW <= guide[n]:
            step *= 2
        while step and left:
            for i in range(U(left)):
                q = unended[i]
                place = at[q]
                at[q] = either(row[U(min(place + step - 1, n))] < xs[q], place + step, place)
            step >>= 1
        for i in range(U(tied)):
            at[repeats[i]] = at[U(at[repeats[i]])]
        for q in range(U(count)):
            own[q] += stretch[U(at[q]) // U(STRETCH)] + (row[U(at[q])] & (STRETCH - 1))
        for q in range(U(count)):
            passed[q] += at[q]


@kernel
def row_inversions(rows: np.ndarray) -> int:
    """The inversions at anchors, from their sorted rows without counts. O(n) an anchor."""
    total = 0
    for row in rows:
        own = 0
        for entry in row[:-WINDOW]:
            is_own = entry & STRETCH != 0
            own, total = own + is_own, total + own * (not is_own)
    return total


@kernel
def count_in_buckets(keys: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> np.ndarray:
    """out (queries, classes) += the pairs (b not of class r, c of it) with key b ≥ key c.

    Class r is keys[q, bounds[r] : bounds[r + 1]]. The keys are dealt into buckets and compared
    only there, in O(n) a query. Returns which queries it left out, for their crowded buckets.
    """
    count, n = keys.shape
    # Of two classes it is enough to deal the first, and to look up the second.
    two = out.shape[1] == 2
    size = bounds[1] if two else n
    crowded, last = np.zeros(count, np.bool_), max(size, 1) - 1
    buckets, begins = np.empty(n, np.uint32), np.empty(last + 2, np.uint32)
    entries, dealt = np.empty(n, np.int64), np.full(size + WINDOW, _BEYOND)
    for q in range(count):
        row = keys[q]
        least = most = row[0]
        for i in range(U(0), U(size), U(8)):
            least, most = min(least, row[i]), max(most, row[i])
        scale = _scale(least, most, size)
        for i in range(U(n)):
            buckets[i] = _bucket(row[i], least, scale, last)
        for b in range(U(last + 2)):
            begins[b] = 0
        for i in range(U(size)):
            begins[buckets[i]] += 1
        squares = end = 0
        for b in range(U(last + 2)):
            squares += _SIGNED(begins[b]) ** 2
            end += _SIGNED(begins[b])
            begins[b] = end
        if squares > _CROWDED * size:
            crowded[q] = True
            if q == 2 and crowded[0] and crowded[1]:  # the rest would be so too
                crowded[q:] = True
                break
            continue
        for r in range(out.shape[1]):
            for i in range(U(bounds[r]), U(bounds[r + 1])):
                entries[i] = _ordered(bits_of(row[i])) + (0 if two else r)
        for i in range(U(size)):
            bucket = buckets[i]
            begins[bucket] -= 1
            dealt[begins[bucket]] = entries[i]
        for r in range(1 if two else 0, out.shape[1]):
            below = ties = 0
            for i in range(U(bounds[r]), U(bounds[r + 1])):
                entry, place = entries[i], _SIGNED(begins[buckets[i]])
                end, below = _SIGNED(begins[U(buckets[i]) + U(1)]), below + place
                while True:
                    below += _below(dealt, place, entry & ~SPARE)
                    ties += _equal(dealt, place, entry)
                    place += WINDOW
                    if place >= end:
                        break
            own = bounds[r + 1] - bounds[r]
            out[q, r] += own * size - below
            if two:
                out[q, 0] += below + ties
            else:  # less the pairs within the class: of each two one, or both if they tie
                out[q, r] -= (own * own + ties) // 2
    return crowded


@kernel
def count_in_sorted(packed: np.ndarray, out: np.ndarray) -> None:
    """As `count_in_buckets`, in O(n) a query whatever the keys.

    packed (queries, n) holds the bits of each query's keys, sorted as floats, with each case's
    class in the spare bits.
    """
    count, n = packed.shape
    seen = np.empty(out.shape[1], np.int64)
    for q in range(U(count)):
        seen[:] = 0
        top = n - 1
        while top >= 0:
            key = packed[q, U(top)] & ~SPARE
            end = top - 1
            seen[U(packed[q, U(top)] & SPARE)] += 1
            while end >= 0 and packed[q, U(end)] & ~SPARE == key:
                seen[U(packed[q, U(end)] & SPARE)] += 1
                end -= 1
            while top > end:
                r = U(packed[q, U(top)] & SPARE)
                out[q, r] += n - 1 - end - seen[r]
                top -= 1


@kernel
def count_at_query(
    keys: np.ndarray, own_keys: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    """out[q, r] += the cases not of class r whose key is at least the query's with itself."""
    for q in range(U(len(keys))):
        total, own = 0, own_keys[q]
        for r in range(out.shape[1]):
            count = 0
            for i in range(U(bounds[r]), U(bounds[r + 1])):
                count += keys[q, i] >= own
            out[q, r], total = out[q, r] - count, total + count
        for r in range(out.shape[1]):
            out[q, r] += total
