"""Probabilities that fade to the class shares for a text that reads like no case's.

An energy sets the classes against each other, so the least bad of some poor matches can look
certain. The wording is the judge, since a learned measure gives any text some score.
"""

from collections.abc import Sequence

import numpy as np

from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.similarity.index import CaseIndex

# The shares of the left-out cases that may lie below the bar, the boldest first.
_BELOW = (0.1, 0.05, 0.02, 0.01, 0.005)
# Of a text's similarity to itself. Two ways to say one thing seldom score more, so a base of
# repeated texts must not ask for more.
_HIGHEST = 0.5


def applies(index: CaseIndex) -> bool:
    """Whether the outcome is a class, and the measure reads a text."""
    return index.outcome_type.categorical and _wording(index) is not None


def _wording(index: CaseIndex) -> tuple[CaseIndex, float] | None:
    """The cases under the measure of their texts alone, and the texts' share of the whole."""
    if "wording" not in index.cache:
        found = index.measure.wording()
        index.cache["wording"] = found and (CaseIndex(index.cases, found[0]), found[1])
    return index.cache["wording"]


def _closeness(near: Neighbourhoods) -> np.ndarray:
    """The similarity of each query's text to the one most like it; NaN if it has no text."""
    wording, queries = _wording(near.index), near.situations
    assert wording is not None and queries is not None
    texts, _ = wording
    if texts.measure is near.index.measure:
        keys = near.best_keys()
    else:
        keys = texts.nearest(texts.measure.encode(queries), 1, near.left_out)[1][:, 0]
    is_text = [attribute.kind == "text" for attribute in queries.attributes]
    silent = np.isnan(queries.data[is_text]).all(axis=0)
    return np.where(silent, np.nan, texts.measure.similarity_of(keys))


class Fading:
    """The probabilities (queries, classes) of a block, as they would be under any bar."""

    def __init__(self, near: Neighbourhoods, probabilities: np.ndarray, likeliest: np.ndarray):
        wording = _wording(near.index)
        assert wording is not None
        self.texts, self._text_share = wording
        self._near = near
        self.closeness = _closeness(near)
        self._probabilities = probabilities
        self._likeliest = likeliest

    def _class_shares(self) -> np.ndarray:
        index = self._near.index
        if self._near.stakes is not None:
            return self._near.stakes.shares
        return np.bincount(index.targets(), minlength=index.outcome_type.group_count) / len(index)

    def below(self, bar: float) -> np.ndarray:
        """A query that comes half way to the bar keeps half of what its text said."""
        rows = np.flatnonzero(self.closeness < bar)
        if not len(rows):
            return self._probabilities
        given = self._probabilities[rows]
        shares = self._class_shares()
        kept = 1 - self._text_share * (1 - self.closeness[rows] / bar)
        # It stops short of where a commoner class would overtake the likeliest: a few keywords
        # are far from every text, and still point to the right one.
        likeliest = self._likeliest[rows, None]
        leads = np.take_along_axis(given, likeliest, axis=1) - given
        lags = shares - shares[likeliest]
        level = np.divide(lags, lags + leads, out=np.zeros_like(lags), where=lags > 0)
        kept = kept.clip(level.max(axis=1) + 1e-9).clip(max=1)[:, None]
        faded = self._probabilities.copy()
        faded[rows] = kept * given + (1 - kept) * shares
        return faded


def fitted_bar(blocks: Sequence[Fading], truth: np.ndarray) -> float:
    """The highest bar that does not raise the log loss of left-out cases, or else a low one."""
    closeness = np.concatenate([block.closeness for block in blocks])
    if np.isnan(closeness).all():
        return 0.0
    texts = blocks[0].texts
    own = texts.measure.similarity_of(texts.own_keys(texts.points[: len(closeness)]))
    bars = np.nanquantile(closeness, _BELOW).clip(max=_HIGHEST * own.max()).tolist()

    def loss(bar: float) -> float:
        probabilities = np.vstack([block.below(bar) for block in blocks])
        right = probabilities[np.arange(len(truth)), truth][truth >= 0]
        return float(-np.log(right.clip(min=1e-12)).sum())

    unfaded = loss(0.0)
    return round(next((bar for bar in bars if loss(bar) <= unfaded), bars[-1]), 6)
