"""Gower's similarity, the default, with a measure of content for texts, sets and vectors."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from cbr import registry
from cbr.cases import Attribute, CaseBase, Table
from cbr.errors import InputError, shown, unknown
from cbr.kernels.similarity.distances import ABSOLUTE, AROUND, GIVEN, MISMATCH, NEARLY, PRESENCE
from cbr.similarity.base import Missing, Similarity, checked_missing
from cbr.similarity.composite import Composite
from cbr.similarity.distances import Distance
from cbr.similarity.local.contents import suited_measure
from cbr.similarity.ranges import warn_of_outliers
from cbr.similarity.terms import Term, Terms

LocalMeasure = str | Callable[[Any, Any], float]


def _alone(measures: Any) -> dict[str, Composite]:
    if not isinstance(measures, Mapping) or any(
        isinstance(x, Composite) for x in measures.values()
    ):
        raise InputError(f"measures must map attributes to local measures, not {shown(measures)}.")
    return {name: Composite({name: measure}) for name, measure in measures.items()}


def _members(contents: Mapping[str, Composite]) -> dict[str, Any]:
    return {name: each.measures[name] for name, each in contents.items()}


class Gower(Distance):
    """One minus the weighted mean of local distances, over the attributes that both sides have.

    Numbers, dates and durations are divided by their fitted range, times of day go the shorter
    way round the clock, and ordinal levels are evenly spaced. Texts are compared by `local.Text`,
    sets by `local.Jaccard`, and vectors by `local.Distance`, or from 32 numbers on by
    `local.Cosine`. Other values are equal or not.

    Args:
        weights: by attribute; 1 unless given.
        asymmetric: booleans that are skipped when both sides are false.
        missing: "skip", or the local similarity that a gap scores.
        measures: by attribute, a local measure or its name, in place of the default.
        by_content: false to compare texts, sets and vectors by equality, as a model file of
            format 1 does.

    Raises:
        InputError: for a bad weight, measure or option.

    >>> import cbr
    >>> cases = cbr.CaseBase.from_table({"x": [0, 5, 10], "wood": ["oak", "oak", "elm"]})
    >>> cbr.Engine(cases, similarity=Gower()).similarities([{"x": 0, "wood": "oak"}]).values
    array([[1.  , 0.75, 0.  ]])
    """

    def __init__(
        self,
        weights: Mapping[str, float] | None = None,
        *,
        asymmetric: Iterable[str] = (),
        missing: Missing = "skip",
        measures: Mapping[str, LocalMeasure] | None = None,
        by_content: bool = True,
    ) -> None:
        super().__init__(weights)
        self.asymmetric = (asymmetric,) if isinstance(asymmetric, str) else tuple(asymmetric)
        self.missing, self._by_content = checked_missing(missing), bool(by_content)
        self._contents = _alone({} if measures is None else measures)
        self._named = tuple(self._contents)

    def get_args(self) -> dict[str, Any]:
        weights = self.weights or None
        arguments = {"weights": weights, "asymmetric": self.asymmetric, "missing": self.missing}
        if self._named:
            arguments["measures"] = _members({name: self._contents[name] for name in self._named})
        return arguments if self._by_content else arguments | {"by_content": False}

    def _fit(self, cases: CaseBase) -> None:
        if self.group in (*self._named, *self.asymmetric):
            self.group = None
        self._contents = {name: copy.deepcopy(self._contents[name]) for name in self._named}
        for each in self._contents.values():
            # At the first fit, a local measure that came fitted stays so.
            (each.fit if self.fitted else each.prepare)(cases)
        super()._fit(cases)

    def _fit_column(self, cases: CaseBase, column: int) -> None:
        attribute, floats = cases.schema.attributes[column], cases.situations.data[column]
        name = attribute.name
        if name in self.asymmetric and (
            attribute.coded or not np.isin(floats[~np.isnan(floats)], (0, 1)).all()
        ):
            raise InputError(
                f"The asymmetric attribute {name!r} must hold only true and false, "
                "or 0 and 1. Declare its kind as boolean."
            )
        super()._fit_column(cases, column)
        wanted = self._by_content and name not in self._named
        if wanted and (suited := suited_measure(cases.situations, column)):
            # So that a set can be asked for as the text "a, b".
            options = {"separator": ","} if suited == "jaccard" else {}
            measure = registry.create("local", suited, **options)
            self._contents[name] = Composite({name: measure}).fit(cases)

    def prepare(self, cases: CaseBase) -> Self:
        for each in self._contents.values() if self.fitted else ():
            each.prepare(cases)
        return super().prepare(cases)

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        names = [attribute.name for attribute in attributes]
        for name in self.asymmetric:
            if name not in names:
                raise unknown("asymmetric attribute", name, names)
        for each in self._contents.values():
            each._bind(attributes)
        super()._bind(attributes)
        self.symmetric = all(each.symmetric for each in self._terms.measures)
        self.compiled = all(each.compiled for each in self._terms.measures)

    def _spread(self, attribute: Attribute, values: np.ndarray) -> float:
        if self._weight(attribute.name) and attribute.name not in self._named:
            warn_of_outliers(attribute, values)
        return float(np.ptp(values))

    def _term(self, attribute: Attribute, spread: float | None) -> tuple[int, float]:
        if attribute.name in self._contents:
            return GIVEN, 1.0
        if attribute.name in self.asymmetric:
            return PRESENCE, 1.0
        if attribute.kind == "time":
            return AROUND, 1.0
        if attribute.kind == "ordinal":
            spread = len(attribute.levels) - 1
        if spread:
            return ABSOLUTE, 1 / spread
        return NEARLY if attribute.kind == "number" else MISMATCH, 1.0

    def _summed(self, terms: list[Term]) -> Terms:
        gap = math.nan if isinstance(self.missing, str) else 1.0 - self.missing
        return Terms(terms, mean=True, gap=gap)

    def encode(self, table: Table) -> Table:
        for each in self._terms.measures:
            each.encode(table)
        return table

    def vectors(self, points: Table) -> np.ndarray | None:
        terms = self._terms
        lone = len(terms.columns) == len(terms.measures) == 1 and self.missing == "skip"
        return terms.measures[0].vectors(points) if lone else None

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return np.maximum(1 + keys, 0.0)

    def usual_energy(self, cases: CaseBase) -> str:
        """A text's best matches are spread over many classes, and CoAT favours the smallest."""
        texts = self._by_content and "text" in (each.kind for each in cases.schema.attributes)
        return "kernel" if texts else "coat"

    def wording(self) -> tuple[Similarity, float] | None:
        terms = self._terms
        compared = [self._attributes[column] for column in terms.columns]
        texts = np.array([each.kind == "text" and each.name in self._contents for each in compared])
        if not texts.any():
            return None
        others = frozenset(each.name for each in itertools.compress(compared, ~texts))
        share = float(terms.weights[texts].sum() / terms.weights.sum())
        return self.for_query(others, {}) if others else self, share

    def takes_lists(self, name: str) -> bool:
        return any(each.takes_lists(name) for each in self._terms.measures)

    def stored_embeddings(self) -> set[tuple[str, str]]:
        return {pair for each in self._terms.measures for pair in each.stored_embeddings()}

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        found = super().matched_words(query, cases)
        for each in self._terms.measures:
            for row, words in zip(found, each.matched_words(query, cases), strict=True):
                row.update(words)
        return found

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if not self._by_content:
            return state
        chosen = {name: each for name, each in self._contents.items() if name not in self._named}
        return state | {"contents": _members(chosen)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._by_content = "contents" in state
        self._contents |= _alone(state.get("contents", {}))
        super().set_state(state)
