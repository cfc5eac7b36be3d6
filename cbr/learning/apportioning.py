"""The exact split of a learned distance by attribute."""

import abc
from itertools import compress, repeat
from typing import TypeVar

import numpy as np

from cbr.cases import Table
from cbr.learning.base import Ensemble
from cbr.similarity.terms import Terms

Name = TypeVar("Name")


def shares_of(strengths: np.ndarray) -> np.ndarray:
    """Scaled to sum to 1; equal, if all are 0."""
    total = strengths.sum()
    return strengths / total if total > 0 else np.full(len(strengths), 1 / len(strengths))


def ranked(names: list[Name], shares: np.ndarray) -> dict[Name, float]:
    """By name, the greatest first."""
    return dict(sorted(zip(names, shares.tolist(), strict=True), key=lambda pair: -pair[1]))


class Apportioned(Ensemble):
    """A measure whose key is minus a distance, of which each attribute has an exact share.

    Where the difference δ of two points is a sum of one δj for each attribute, d² = Σ ⟨δj, δ⟩. A
    share is then negative if an attribute makes up for the others.

    `_bind` sets the attributes' `_names`, and their `_columns` in the base.
    """

    _names: list[str]
    _columns: np.ndarray
    _terms: Terms

    @abc.abstractmethod
    def _strengths(self) -> np.ndarray:
        """(attributes,): how much each counts, in any unit."""

    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        """(attributes, cases): in proportion to the shares, from rows not encoded."""
        raise NotImplementedError("A measure defines this, or else _keys_and_shares.")

    @property
    def importances(self) -> dict[str, float]:
        """Each attribute's share of what the measure has learnt, the greatest first.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        return ranked(self._names, shares_of(self._strengths()))

    def _keys_and_shares(self, query: Table, cases: Table) -> tuple[np.ndarray, np.ndarray]:
        """The key of each case, and `_apportioned`."""
        return self.keys(self.encode(query), self.encode(cases))[0], self._apportioned(query, cases)

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        """The attributes, and (attributes, cases) each one's part of each case's key."""
        keys, amounts = self._keys_and_shares(query, cases)
        order, totals = self._columns.argsort(), amounts.sum(axis=0)
        parts = amounts[order] * (keys / np.where(totals > 0, totals, np.inf))
        return list(map(self._names.__getitem__, order.tolist())), parts

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        """A case's parts sum to its similarity. Each attribute that the query gives begins with
        its importance, and loses its share of 1 − similarity.

        Args:
            query: one row, not encoded.
            cases: a few rows, not encoded.

        Returns:
            For each case its parts by attribute, and the share of weight that was compared.
        """
        return self.parts_from(query, cases, *self.key_parts(query, cases))

    def parts_from(
        self, query: Table, cases: Table, names: list[str], parts: np.ndarray
    ) -> tuple[list[dict[str, float]], list[float]]:
        """`parts`, given the `key_parts`."""
        order = self._columns.argsort()
        asked = query.data[self._columns[order]]
        known = ~np.isnan(asked + cases.data[self._columns[order]])
        listed = (asked == asked) | (parts != 0)
        listed |= ~listed.any(axis=0)
        strengths = self._strengths()[order, None] * listed
        strengths += listed & ~strengths.any(axis=0)
        whole, keys = strengths / strengths.sum(axis=0), parts.sum(axis=0)
        left = whole - parts * ((1 - self.similarity_of(keys)) / np.where(keys, keys, 1))
        pairs = map(zip, repeat(names), left.T.tolist())
        found = map(dict, pairs if listed.all() else map(compress, pairs, listed.T.tolist()))
        return list(found), np.minimum((whole * known).sum(axis=0), 1).tolist()
