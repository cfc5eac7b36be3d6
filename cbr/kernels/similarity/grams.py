"""The words and character n-grams of texts, as 64-bit hashes. Model files hold these hashes."""

import numpy as np

from cbr.kernels.jit import U, inline, kernel

# What a hash stands for, in its last two bits.
WORD, PAIR, PIECE = range(3)
SHORTEST, LONGEST = 3, 5
_SPACE = 32
_BASIS, _PRIME, _GOLDEN = U(0xCBF29CE484222325), U(0x100000001B3), U(0x9E3779B97F4A7C15)


@inline
def _hash(letters: np.ndarray, start: int, stop: int, kind: int) -> np.int64:
    """FNV-1a over code points, each step stirred, since a code point is wider than a byte."""
    state = _BASIS
    for at in range(start, stop):
        state = (state ^ U(letters[at])) * _PRIME
        state ^= state >> U(29)
    return np.int64((state * _GOLDEN) >> U(3) << U(2)) | kind


@kernel
def count_grams(
    letters: np.ndarray, sizes: np.ndarray, pairs: bool, pieces: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each text how many distinct grams it has; their hashes, rising within it; their counts.

    `letters` has the texts' code points in a row, and `sizes` their lengths. A text is its words,
    with one space before, between and after them. Its grams are the words and, if asked for, the
    pairs of words in a row, and the pieces of each word with its two spaces. O(n log n) a text.
    """
    room = len(letters) * (1 + (LONGEST - SHORTEST + 1) * pieces)
    hashes, counts = np.empty(room, np.int64), np.empty(room, np.int32)
    distinct, kept, first = np.zeros(len(sizes), np.int64), 0, 0
    for text in range(len(sizes)):
        made, earlier, before = kept, -1, first
        for after in range(first + 1, first + sizes[text]):
            if letters[after] != _SPACE:
                continue
            hashes[made] = _hash(letters, before + 1, after, WORD)
            made += 1
            if pairs and earlier >= 0:
                hashes[made] = _hash(letters, earlier + 1, after, PAIR)
                made += 1
            for size in range(SHORTEST, LONGEST + 1 if pieces else 0):
                for start in range(before, after + 2 - size):
                    hashes[made] = _hash(letters, start, start + size, PIECE)
                    made += 1
            earlier, before = before, after
        own = kept
        for each in np.sort(hashes[own:made]):
            if kept == own or hashes[kept - 1] != each:
                hashes[kept], counts[kept] = each, 0
                kept += 1
            counts[kept - 1] += 1
        distinct[text], first = kept - own, first + sizes[text]
    return distinct, hashes[:kept].copy(), counts[:kept].copy()
