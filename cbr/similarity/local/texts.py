"""Measures of text: by spelling, and by words."""

import functools
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cbr import codec
from cbr.cases.words import spaced_words, words
from cbr.errors import InputError, check_choice, check_count
from cbr.similarity.local.base import Local, as_label, check_flag
from cbr.similarity.local.scorers import Scorer, blank
from cbr.similarity.local.sparse import Entries, Sparse

_METHODS = {
    "levenshtein": "Levenshtein",
    "damerau-levenshtein": "DamerauLevenshtein",
    "jaro": "Jaro",
    "jaro-winkler": "JaroWinkler",
    "indel": "Indel",
}


def _text(value: Any, *, fold: bool) -> str:
    text = unicodedata.normalize("NFC", as_label(value))
    return text.casefold() if fold else text


class _Spellings(Scorer):
    def __init__(self, measure: "String") -> None:
        from rapidfuzz import distance, process

        self._cdist = process.cdist
        self._metric = getattr(distance, _METHODS[measure.method]).normalized_similarity
        self._fold = measure.ignore_case
        self._texts: list[str] = []

    def add(self, values: Sequence[Any]) -> None:
        self._texts += [_text(value, fold=self._fold) for value in values]

    def _at(self, slots: np.ndarray) -> list[str]:
        return list(map(self._texts.__getitem__, slots.tolist()))

    def scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        out = blank(anchors, others)
        for group in range(len(out) if self._texts else 0):
            texts = self._at(anchors[group]), self._at(others[group])
            out[group] = self._cdist(*texts, scorer=self._metric, dtype=np.float64)
        return out


class String(Local):
    """Likeness of spelling, by an edit distance or by Jaro's measure.

    Args:
        method: "levenshtein", "damerau-levenshtein", "indel", "jaro" or "jaro-winkler".
        ignore_case: whether capitals equal small letters.

    Raises:
        InputError: if an argument is unusable.

    >>> String()("Golf", "wolf")
    0.75
    """

    def __init__(self, method: str = "levenshtein", *, ignore_case: bool = True) -> None:
        check_choice("method", method, _METHODS)
        self.method, self.ignore_case = method, check_flag("ignore_case", ignore_case)

    def _scorer(self) -> Scorer:
        return _Spellings(self)


class TfIdf(Local):
    """The cosine of two texts' word counts, in which rare words count for more.

    A word in d of the n fitted texts has the weight 1 + ln((1 + n) / (1 + d)).

    >>> notes = TfIdf().fit(["the pump leaks", "the fan rattles", "the belt slips"])
    >>> notes("the pump", "pump leaks") > notes("the pump", "the fan")
    True
    """

    def __init__(self) -> None:
        self.fitted = False
        self._texts = 0
        self._counts: dict[int, int] = {}  # by the digest of a word
        self._any_script = True

    def _counted(self, value: Any) -> Counter[str]:
        text = _text(value, fold=True)
        # Without a word, the whole text stands as one, so that it still equals itself.
        return Counter((words(text) if self._any_script else spaced_words(text)) or [text])

    def _rarity(self, word: str) -> float:
        found = self._counts.get(codec.digest(word), 0)
        return 1 + math.log(1 + self._texts) - math.log(1 + found)

    def _words(self, query_value: Any, case_value: Any) -> list[str]:
        held = self._counted(case_value)
        shared = [word for word in self._counted(query_value) if word in held]
        return sorted(shared, key=self._rarity, reverse=True)

    def fit(self, values: Iterable[Any]) -> Self:
        """Count in how many texts each word is.

        Args:
            values: the texts.

        Returns:
            The measure itself.
        """
        self._add_up([self._tally(list(map(as_label, values)))])
        return self

    def _tally(self, texts: list[str]) -> Any:
        """What `_add_up` needs of one part of the texts."""
        self._any_script = True
        counts: Counter[str] = Counter()
        for text, repeats in Counter(texts).items():
            counts.update(dict.fromkeys(self._counted(text), repeats))
        return len(texts), counts

    def _add_up(self, tallies: list[Any]) -> None:
        counts: Counter[str] = Counter()
        for _, some in tallies:
            counts.update(some)
        self._counts = dict(sorted((codec.digest(word), n) for word, n in counts.items()))
        self._texts, self.fitted = sum(texts for texts, _ in tallies), True
        self._any_script = True

    def get_state(self) -> dict[str, Any] | None:
        """What was fitted, as a model file holds it, or None if there is nothing."""
        counts = np.array(list(self._counts.items()), np.int64).reshape(-1, 2)
        state = {"texts": self._texts, "counts": counts, "any_script": self._any_script}
        return state if self.fitted else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        self._texts = check_count("The number of texts", state["texts"], least=0)
        counts = np.asarray(state["counts"], np.int64).reshape(-1, 2)
        if not ((counts[:, 1] > 0) & (counts[:, 1] <= self._texts) & (self._texts < 2**53)).all():
            raise InputError("The stored word counts do not fit the number of texts.")
        self._counts, self.fitted = dict(zip(*counts.T.tolist(), strict=True)), True
        self._any_script = state.get("any_script") is True

    def _scorer(self) -> Scorer:
        if not self.fitted:
            raise InputError("TfIdf() has no word counts yet. Call fit(texts) first.")
        rarity = functools.cache(self._rarity)

        def unit(value: Any) -> dict[str, float]:
            counts = self._counted(value)
            weights = {word: counts[word] * rarity(word) for word in sorted(counts)}
            length = math.hypot(*weights.values())
            return {word: weight / length for word, weight in weights.items()}

        return Sparse(lambda values: Entries.of(map(unit, values)))
