"""Measures of free text, by the words and the pieces of words that two texts share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cbr.errors import InputError, check_number
from cbr.similarity.local.base import Local, as_label
from cbr.similarity.local.grams import Frequencies, Grams, words_of
from cbr.similarity.local.scorers import Scorer
from cbr.similarity.local.sparse import Entries, Sparse


class _Counted(Local):
    """A measure that weighs a gram by the number of fitted texts that have it."""

    _pieces: bool
    _frequencies: Frequencies | None = None

    @property
    def fitted(self) -> bool:
        """Whether it has counted the words of some texts."""
        return self._frequencies is not None

    def fit(self, values: Iterable[Any]) -> Self:
        """Count in how many texts each word is. A word that is met later counts as a rare one.

        Args:
            values: the texts.

        Returns:
            The measure itself.
        """
        self._add_up([self._tally(list(map(as_label, values)))])
        return self

    def _tally(self, texts: list[str]) -> Any:
        """What `_add_up` needs of one part of the texts."""
        return Frequencies.of(texts, 1, pieces=self._pieces)

    def _add_up(self, tallies: list[Any]) -> None:
        self._frequencies = Frequencies.summed(tallies)

    def get_state(self) -> dict[str, Any] | None:
        """What `fit` found, as a model file holds it, or None before that."""
        return None if self._frequencies is None else self._frequencies.get_state()

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        self._frequencies = Frequencies.from_state(state)

    @property
    def _counted(self) -> Frequencies:
        if self._frequencies is None:
            raise InputError(f"{self!r} has no word counts yet. Call fit(texts) first.")
        return self._frequencies

    def _words(self, query_value: Any, case_value: Any) -> list[str]:
        texts = as_label(query_value), as_label(case_value)
        return self._counted.shared_words(*texts, pieces=self._pieces)


class Text(_Counted):
    """The default for text: the cosine of TF-IDF vectors of words and of character n-grams.

    The n-grams, of 3 to 5 characters, find a word in another form or misspelt. They count for
    half, and whole words for the other half.

    >>> notes = Text().fit(["the pump leaks", "the fan rattles", "the belt slips"])
    >>> notes("leaking pumps", "the pump leaks") > notes("leaking pumps", "the fan rattles")
    True
    """

    _pieces = True

    def _scorer(self) -> Scorer:
        counted = self._counted

        def entries(values: Sequence[Any]) -> Entries:
            grams = Grams.of(map(as_label, values))
            places = counted.places(grams.hashes)
            weights = grams.units(counted.rarities(places))
            return Entries(grams.sizes, grams.hashes, weights, places=places)

        return Sparse(entries, len(counted.hashes))


class BM25(_Counted):
    """Okapi BM25 on words, as a share of the most that any text could score for the query.

    It suits short queries on long texts. It is not symmetric, and no text reaches 1: one of
    average length that has each of the query's words once scores 1 / (1 + `k1`).

    Args:
        k1: how long the repeats of a word go on adding to the score; 0 ignores them.
        b: from 0 to 1, how far a long text's counts are scaled down.

    Raises:
        InputError: if an argument is out of its range.

    >>> notes = BM25(k1=1).fit(["pump leaks", "fan rattles", "belt slips"])
    >>> notes("pump", "pump leaks"), notes("pump", "fan rattles")
    (0.5, 0.0)
    """

    symmetric = _pieces = False

    def __init__(self, *, k1: float = 1.2, b: float = 0.75) -> None:
        self.k1 = check_number("k1", k1, least=0, most=1e6)
        self.b = check_number("b", b, least=0, most=1)
        self._length = 1.0

    def _tally(self, texts: list[str]) -> Any:
        return super()._tally(texts), sum(len(words_of(text)) for text in texts)

    def _add_up(self, tallies: list[Any]) -> None:
        super()._add_up([frequencies for frequencies, _ in tallies])
        texts = self._counted.texts
        self._length = sum(words for _, words in tallies) / texts if texts else 1.0

    def get_state(self) -> dict[str, Any] | None:
        state = super().get_state()
        return state and state | {"length": self._length}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._length = check_number("The mean length", state["length"], least=1)
        super().set_state(state)

    def _scorer(self) -> Scorer:
        counted = self._counted

        def entries(values: Sequence[Any]) -> Entries:
            grams = Grams.of(map(as_label, values), pieces=False)
            counts, owners = grams.counts, grams.owners
            lengths = np.bincount(owners, counts)[owners] / self._length
            held = counts / (counts + self.k1 * (1 - self.b + self.b * lengths))
            # Lucene's form of the inverse document frequency, which stays above 0.
            places = counted.places(grams.hashes)
            found = counted.found(places)
            asked = counts * np.log((max(1, counted.texts) + 1) / (found + 0.5))
            asked /= np.bincount(owners, asked)[owners]
            return Entries(grams.sizes, grams.hashes, held, asked, places)

        return Sparse(entries, len(counted.hashes))
