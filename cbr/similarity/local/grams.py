"""Texts as sparse vectors of words and character n-grams, weighted by their rarity."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple, Self

import numpy as np

from cbr.cases.words import words
from cbr.errors import InputError, check_count
from cbr.kernels.similarity.grams import PIECE, count_grams
from cbr.lazy import cached_property

_CHARACTERS_AT_ONCE = 2**18
# A word is found in a text that has all its grams, or this share of them and at least this many.
_RECOGNISED, _FEWEST_RECOGNISED = 0.3, 6
# For fewer hashes than this, bisection is quicker than the steps of a table.
_FEWEST_BUCKETED = 2**13


def batches(values: Sequence[Any]) -> list[slice]:
    """Runs of texts or sets, each short enough that its temporary arrays stay small."""
    sizes = np.cumsum([8 + len(each) if isinstance(each, Sized) else 8 for each in values])
    starts = np.flatnonzero(np.diff(sizes // _CHARACTERS_AT_ONCE, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(values)]))


def words_of(text: str) -> list[str]:
    """Without a word, the whole text stands as one, so that it still equals itself."""
    return words(text) or ["".join(text.split()) or "\0"]


class Grams(NamedTuple):
    """Of some texts: how many distinct grams each has, and all their hashes and counts in a row."""

    sizes: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str], *, pairs: bool = False, pieces: bool = True) -> Self:
        spaced = [f" {' '.join(words_of(text))} " for text in texts]
        letters = np.frombuffer("".join(spaced).encode("utf-32-le", "surrogatepass"), "<u4")
        sizes = np.fromiter(map(len, spaced), np.int64, len(spaced))
        return cls(*count_grams(letters, sizes, pairs, pieces))

    @property
    def owners(self) -> np.ndarray:
        """The text of each gram."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def units(self, rarities: np.ndarray) -> np.ndarray:
        """Weights that give each text the length 1, in equal shares to its words and its pieces.

        A shared gram counts by its rarity once, as in BM25. By its square, as in plain TF-IDF, one
        odd word would outweigh all the rest of a short text.
        """
        weights = (1 + np.log(self.counts)) * np.sqrt(rarities)
        halves = 2 * self.owners + (self.hashes & 3 == PIECE)
        return weights / np.sqrt(2 * np.bincount(halves, weights * weights)).take(halves)


class Frequencies:
    """In how many texts each gram is.

    A gram of one text alone is not kept: it counts as any unseen gram does. So nothing that only
    one case says is in a model file's fitted state.
    """

    def __init__(self, texts: int, hashes: np.ndarray, counts: np.ndarray) -> None:
        self.texts, self.hashes, self.counts = texts, hashes, counts

    @classmethod
    def of(cls, texts: Sequence[str], least: int = 2, **kinds: bool) -> Self:
        parts = []
        for some in batches(texts):
            found = np.unique(Grams.of(texts[some], **kinds).hashes, return_counts=True)
            parts.append(cls(len(texts[some]), *found))
        return cls.summed(parts, least)

    @classmethod
    def summed(cls, parts: Sequence["Frequencies"], least: int = 2) -> Self:
        """Of all the texts of some parts that kept every gram. It keeps those of `least` texts."""
        none = np.zeros(0, np.int64)
        hashes, at = np.unique(np.hstack([none, *(x.hashes for x in parts)]), return_inverse=True)
        counts = np.bincount(at, np.hstack([none, *(x.counts for x in parts)])).astype(np.int32)
        return cls(sum(x.texts for x in parts), hashes[counts >= least], counts[counts >= least])

    def commonest(self, most: int) -> "Frequencies":
        kept = np.sort(np.argsort(-self.counts, kind="stable")[:most])
        return Frequencies(self.texts, self.hashes[kept], self.counts[kept])

    @cached_property
    def _buckets(self) -> tuple[int, np.ndarray]:
        """A shift, and for each value of the bits that it leaves, the first place that has them.

        Hashes have 63 bits and are evenly spread. With 4 buckets or more for each, most are alone.
        """
        bits = len(self.hashes).bit_length() + 2
        starts = np.arange(2**bits, dtype=np.int64) << 63 - bits
        return 63 - bits, self.hashes.searchsorted(starts).astype(np.int32)

    def places(self, hashes: np.ndarray) -> np.ndarray:
        """Of each among those kept, or −1."""
        if not len(self.hashes):
            return np.full(len(hashes), -1)
        if len(hashes) < _FEWEST_BUCKETED:
            at = self.hashes.searchsorted(hashes)
        else:
            shift, firsts = self._buckets
            at = firsts.take(hashes >> shift)
            later = np.flatnonzero(self.hashes.take(at, mode="clip") < hashes)
            at[later] = self.hashes.searchsorted(hashes[later])
        at = np.minimum(at, len(self.hashes) - 1)
        return np.where(self.hashes.take(at) == hashes, at, -1)

    def found(self, places: np.ndarray) -> np.ndarray:
        """The number of texts, at least 1."""
        return np.where(places < 0, 1, self.counts[places] if len(self.counts) else 1)

    @cached_property
    def _rarities(self) -> np.ndarray:
        """Of each gram that is kept, and last of any other."""
        return 1 + np.log((1 + max(1, self.texts)) / (1 + np.append(self.counts, 1)))

    def rarities(self, places: np.ndarray) -> np.ndarray:
        """The smoothed inverse document frequency, which is at least 1."""
        return self._rarities.take(places)

    def get_state(self) -> dict[str, Any]:
        return {"texts": self.texts, "hashes": self.hashes, "counts": self.counts}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        texts = check_count("The number of texts", state["texts"], least=0)
        hashes, counts = (
            np.asarray(state["hashes"], np.int64),
            np.asarray(state["counts"], np.int32),
        )
        fits = hashes.shape == counts.shape == (hashes.size,) and (hashes[1:] > hashes[:-1]).all()
        if not (fits and texts < 2**31 and ((counts > 0) & (counts <= texts)).all()):
            raise InputError("The stored word counts do not fit the number of texts.")
        return cls(texts, hashes, counts)

    def shared_words(self, query: str, text: str, *, pieces: bool) -> list[str]:
        """The query's words that a text has, the most telling first. With `pieces`, also those
        that it has in another form or spelling.
        """
        asked = list(dict.fromkeys(words(query)))
        own, other = Grams.of(asked, pieces=pieces), Grams.of([text], pieces=pieces)
        shared, owners = np.isin(own.hashes, other.hashes), own.owners
        weights = np.bincount(owners, shared * self.rarities(self.places(own.hashes)))
        found = np.bincount(owners, shared) >= np.clip(
            _RECOGNISED * own.sizes, _FEWEST_RECOGNISED, own.sizes
        )
        return [asked[i] for i in np.argsort(-weights, kind="stable").tolist() if found[i]]
