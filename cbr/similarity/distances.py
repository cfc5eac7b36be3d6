"""Similarities whose key is minus a sum over attributes: the base, k-Prototypes and Euclidean."""

import abc
import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.cases.schema import CONTINUOUS
from cbr.cases.values import rounding_noise
from cbr.errors import InputError, check_number
from cbr.kernels.rounding import FARTHEST
from cbr.kernels.similarity.distances import MISMATCH, SQUARED
from cbr.similarity.base import Similarity, checked_weights
from cbr.similarity.composite import Composite
from cbr.similarity.terms import Term, Terms

_MEASURED = (*CONTINUOUS, "ordinal")


class Distance(Similarity):
    """Keeps one spread for each measured attribute, and one term for each weighted one."""

    _terms: Terms

    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        self.weights = checked_weights(weights)
        self.spreads: dict[str, float] = {}
        # For each attribute that has a local measure, a composite of that alone.
        self._contents: dict[str, Composite] = {}

    @abc.abstractmethod
    def _spread(self, attribute: Attribute, values: np.ndarray) -> float:
        """Of a column's values: at least one, no gaps, and not all the same."""

    @abc.abstractmethod
    def _term(self, attribute: Attribute, spread: float | None) -> tuple[int, float]:
        """The form and the scale. `spread` is None for a category, and 0 for a constant."""

    @abc.abstractmethod
    def _summed(self, terms: list[Term]) -> Terms: ...

    def _fit(self, cases: CaseBase) -> None:
        self.spreads = {}
        names = cases.schema.names
        if len(self._without_group(names)) == len(names):
            self.group = None
        for column in range(len(cases.schema.attributes)):
            self._fit_column(cases, column)

    def _fit_column(self, cases: CaseBase, column: int) -> None:
        attribute, floats = cases.schema.attributes[column], cases.situations.data[column]
        if attribute.kind in _MEASURED:
            values = floats[~np.isnan(floats)] if cases.situations.gaps else floats
            constant = rounding_noise(values)
            self.spreads[attribute.name] = 0.0 if constant else self._spread(attribute, values)

    def widened(self, cases: CaseBase) -> Similarity:
        other = copy.deepcopy(self)
        other._fit_column(cases, len(cases.schema.attributes) - 1)
        return other.prepare(cases)

    def _weight(self, name: str) -> float:
        return self.weights.get(name, float(name != self.group))

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        checked_weights(self.weights, (attribute.name for attribute in attributes))
        terms = []
        for column, attribute in sorted(enumerate(attributes), key=lambda pair: pair[1].name):
            weight = self._weight(attribute.name)
            measured = attribute.kind in _MEASURED
            if weight and measured and attribute.name not in self.spreads:
                raise InputError(
                    f"This {type(self).__name__} was fitted on cases that do not measure "
                    f"{attribute.name!r}. Give the engine one that is not fitted."
                )
            if weight:
                spread = self.spreads[attribute.name] if measured else None
                form, scale = self._term(attribute, spread)
                given = self._contents.get(attribute.name)
                terms.append(Term(column, form, scale * weight, weight, given))
        if not terms:
            raise InputError("Every attribute to compare has weight 0.")
        self._attributes, self._terms = attributes, self._summed(terms)

    def _local_similarity(self, distances: np.ndarray) -> np.ndarray:
        return self.similarity_of(-distances)

    def _compared(self) -> tuple[np.ndarray, list[str]]:
        """The terms in the order of the columns, and their attributes."""
        order = np.argsort(self._terms.columns)
        return order, [self._attributes[column].name for column in self._terms.columns[order]]

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        distances = self._terms.locals(query, cases)[:, 0]
        order, names = self._compared()
        parts = [
            {name: part for name, part in zip(names, row, strict=True) if part == part}
            for row in self._local_similarity(distances[order]).T.tolist()
        ]
        return parts, self._terms.coverage(query, cases).tolist()

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        order, names = self._compared()
        return names, -self._terms.shares(query, cases)[order]

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        other = copy.copy(self)
        other.weights = {**self.weights, **weights, **dict.fromkeys(absent, 0.0)}
        other._bind(self._attributes)
        return other

    def _state(self) -> dict[str, Any]:
        return {"spreads": self.spreads} | ({"group": self.group} if self.group else {})

    def get_state(self) -> dict[str, Any] | None:
        """What was fitted, as a model file holds it, or None if there is nothing."""
        return self._state() if self.fitted else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        spreads = state["spreads"].items()
        self.spreads = {name: check_number("A spread", x, least=0) for name, x in spreads}
        self.group = str(state["group"]) if "group" in state else None
        self.fitted = True


class Squared(Distance):
    """Squared differences, in standard deviations if `standardize`."""

    def __init__(self, standardize: bool) -> None:
        super().__init__()
        self.standardize = bool(standardize)

    def _spread(self, attribute: Attribute, values: np.ndarray) -> float:
        return float(values.std())

    def _term(self, attribute: Attribute, spread: float | None) -> tuple[int, float]:
        return SQUARED, spread**-2 if self.standardize and spread else 1.0


class KPrototypes(Squared):
    """1 / (1 + d), where d is the squared Euclidean distance plus `gamma` for each mismatch.

    Gaps are skipped, and the rest is scaled up.

    Args:
        gamma: by default half the mean standard deviation of the numbers, or 1 without any.
        squared: false for the plain distance.
        standardize: whether numbers count in standard deviations.

    Raises:
        InputError: if an argument is unusable.
    """

    def __init__(
        self, gamma: float | None = None, *, squared: bool = True, standardize: bool = True
    ) -> None:
        super().__init__(standardize)
        self.gamma = None if gamma is None else check_number("gamma", gamma, least=0)
        self.squared = bool(squared)
        # The fitted gamma, once an added column has come among the spreads that it was taken from.
        self._kept_gamma: float | None = None

    def _fit(self, cases: CaseBase) -> None:
        self._kept_gamma = None
        super()._fit(cases)

    def widened(self, cases: CaseBase) -> Similarity:
        kept = copy.copy(self)
        kept._kept_gamma = self.gamma_
        return Squared.widened(kept, cases)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"gamma": self._kept_gamma}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        kept = state.get("gamma")
        self._kept_gamma = None if kept is None else check_number("gamma", kept, least=0)

    def get_args(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "squared": self.squared, "standardize": self.standardize}

    @property
    def gamma_(self) -> float:
        """The cost of a mismatch: as given, or as fitted."""
        if self.gamma is not None:
            return self.gamma
        if self._kept_gamma is not None:
            return self._kept_gamma
        spreads = [x for name, x in self.spreads.items() if self._weight(name)]
        spreads = [float(x > 0) for x in spreads] if self.standardize else spreads
        return math.fsum(spreads) / len(spreads) / 2 if any(spreads) else 1.0

    def _term(self, attribute: Attribute, spread: float | None) -> tuple[int, float]:
        return (MISMATCH, self.gamma_) if spread is None else super()._term(attribute, spread)

    def _summed(self, terms: list[Term]) -> Terms:
        squares = sum(term.form == SQUARED for term in terms)
        return Terms(terms, mean=False, rooted=0 if self.squared else squares)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return np.where(keys > FARTHEST, 1 / (1 - keys), 0.0)

    def _local_similarity(self, distances: np.ndarray) -> np.ndarray:
        rooted = (self._terms.forms == SQUARED)[:, None] & (not self.squared)
        return 1 / (1 + np.where(rooted, np.sqrt(distances), distances))


class Euclidean(Squared):
    """exp(−distance). A mismatch of categories adds 1 to the squared distance.

    Gaps are skipped, and the rest is scaled up.

    Args:
        standardize: whether numbers count in standard deviations.
    """

    def __init__(self, standardize: bool = False) -> None:
        super().__init__(standardize)

    def get_args(self) -> dict[str, Any]:
        return {"standardize": self.standardize}

    def _term(self, attribute: Attribute, spread: float | None) -> tuple[int, float]:
        return (MISMATCH, 1.0) if spread is None else super()._term(attribute, spread)

    def _summed(self, terms: list[Term]) -> Terms:
        return Terms(terms, mean=False, rooted=len(terms))

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return np.exp(keys)

    def _local_similarity(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-np.sqrt(distances))
