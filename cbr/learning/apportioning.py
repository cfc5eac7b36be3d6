"""The exact split of a learned distance by attribute."""

import abc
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

    @abc.abstractmethod
    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        """(attributes, cases): in proportion to the shares, from rows not encoded."""

    @property
    def importances(self) -> dict[str, float]:
        """Each attribute's share of what the measure has learnt, the greatest first.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        return ranked(self._names, shares_of(self._strengths()))

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        """The attributes, and (attributes, cases) each one's part of each case's key."""
        (keys,) = self.keys(self.encode(query), self.encode(cases))
        amounts, order = self._apportioned(query, cases), np.argsort(self._columns)
        totals = amounts.sum(axis=0)
        parts = amounts * np.divide(keys, totals, out=np.zeros_like(keys), where=totals > 0)
        return [self._names[j] for j in order], parts[order]

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        """A case's parts sum to its similarity. Each attribute that the query gives begins with
        its importance, and loses its share of 1 − similarity.

        Args:
            query: one row, not encoded.
            cases: a few rows, not encoded.

        Returns:
            For each case its parts by attribute, and the share of weight that was compared.
        """
        names, parts = self.key_parts(query, cases)
        order = np.argsort(self._columns)
        known = ~np.isnan(query.data + cases.data)[self._columns[order]]
        listed = ~np.isnan(query.data[self._columns[order], 0]) | parts.any(axis=1)
        listed |= not listed.any()
        whole, keys = shares_of(self._strengths()[order][listed]), parts.sum(axis=0)
        lost = (1 - self.similarity_of(keys)) * parts[listed] / np.where(keys, keys, 1)
        names = [name for name, shown in zip(names, listed, strict=True) if shown]
        found = [dict(zip(names, row, strict=True)) for row in (whole - lost.T).tolist()]
        return found, (whole @ known[listed]).clip(max=1).tolist()
