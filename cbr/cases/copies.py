"""Telling rows apart by their values alone, and finding those that repeat."""

import functools
from weakref import WeakKeyDictionary

import numpy as np

from cbr import codec
from cbr.cases.shared import Vocabulary
from cbr.cases.table import Table
from cbr.resources import spans

# A situation that its columns' frequencies alone would give this many times recurs by chance.
_LIKELY = 5
_CELLS = 2**16

_DIGESTS: "WeakKeyDictionary[Vocabulary, np.ndarray]" = WeakKeyDictionary()


def scrambled(bits: np.ndarray, salt: int | np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: a one-to-one map of uint64 that leaves no trace of their order."""
    bits = bits + np.asarray(salt, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ bits >> np.uint64(31)


def _digests(vocabulary: Vocabulary) -> np.ndarray:
    """Of each value. A vocabulary only grows, so none is worked out twice."""
    known = _DIGESTS.get(vocabulary, np.zeros(0, np.uint64))
    if added := vocabulary.values[len(known) :]:
        digests = np.fromiter(map(codec.digest, added), np.uint64, len(added))
        known = _DIGESTS[vocabulary] = np.append(known, digests)
    return known


@functools.lru_cache(16)
def _salts(names: tuple[str, ...]) -> np.ndarray:
    return np.fromiter(map(codec.digest, names), np.uint64, len(names))[:, None]


def fingerprints(situations: Table, *, named: bool = True) -> np.ndarray:
    """A 64-bit hash of each row's values. The order of rows and of columns plays no part.

    Unless `named`, a column counts by the place of its name among the others, so that an array and
    a frame of the same values agree.
    """
    names = [attribute.name for attribute in situations.attributes]
    salts = _salts(tuple(names if named else map(str, np.argsort(np.argsort(names)))))
    prints = np.empty(len(situations), np.uint64)
    for rows in spans(len(situations), _CELLS // len(salts)):
        known = ~np.isnan(situations[rows].data)
        data = np.where(known, situations[rows].data + 0.0, 0.0)
        bits = data.view(np.uint64)
        for column, vocabulary in situations.vocabularies.items():
            digests = _digests(vocabulary)
            if column in situations.novel:
                digests = np.append(digests, _digests(situations.novel[column])[::-1])
            if len(digests):
                bits[column] = digests[data[column].astype(np.int64)]
        prints[rows] = (scrambled(bits, salts) * known).sum(axis=0)
    return prints


def copy_groups(situations: Table) -> np.ndarray:
    """For each case, the position of the first that it is a copy of, or else its own.

    In a table of a few categories, situations recur by chance, and a new query will have its like
    in the base too. Those are separate cases, and no copies.
    """
    prints = fingerprints(situations)
    _, first, inverse, counts = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(counts > 1)
    expected = np.full(len(repeated), float(len(prints)))
    for data in situations.data if len(repeated) else ():
        ordered, values = np.sort(data), data[first[repeated]]
        sharing = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
        expected *= sharing / len(data)
    copied = np.zeros(len(counts), bool)
    copied[repeated] = expected < np.maximum(_LIKELY, counts[repeated] / 4)
    return np.where(copied[inverse], first[inverse], np.arange(len(prints)))
