"""A similarity of texts that is learnt from their outcomes."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.errors import InputError, check_number
from cbr.kernels.rounding import round_keys
from cbr.kernels.similarity.distances import SQUARED
from cbr.learning.apportioning import Apportioned
from cbr.learning.base import Membership
from cbr.learning.encoding.features import columns_of
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import State, check, parameters
from cbr.learning.text.scores import TextScores, texts_of
from cbr.learning.training import training_sample
from cbr.search import indexed
from cbr.search.base import Search
from cbr.search.capped import Capped
from cbr.search.scan import Scan
from cbr.similarity import Gower, Similarity
from cbr.similarity.terms import Term, Terms

MOST_ROWS = 50_000
_MOST_CHARACTERS = 10**7
# Scores are drawn in to a length below √2. Up to about this length they keep their proportions,
# and beyond it only their direction counts: how sure a model is says little about a text.
_SOFTNESS = 2.0
_ROWS_FOR_STRENGTHS = 500
# Scores tell cases of one class apart so little, that with few classes they rule out too few.
_FEWEST_SCORES = 3


def _lengths(scores: np.ndarray) -> np.ndarray:
    return np.sqrt((_SOFTNESS**2 + np.square(scores).sum(axis=1, keepdims=True)) / 2)


class Text(Apportioned):
    """Texts are alike if they point to the same outcomes, even in other words.

    A linear model of the words, pairs of words and character n-grams in the attributes of the kind
    "text" scores each outcome. The similarity is exp(−d), where d is the squared distance between
    two cases' scores plus `resemblance` × their Gower distance. Other attributes count only in the
    latter: if they bear on the outcome, use `Additive`, which learns from text too.

    Args:
        resemblance: how much the wording and the other attributes count beside the scores.
        random_state: the seed of the folds and of the order of learning.

    Raises:
        InputError: an argument is out of range or, at a fit, no attribute is text.

    Examples:
        >>> import cbr
        >>> team = {"jam": "printer", "toner": "printer", "wifi": "network", "cable": "network"}
        >>> rows = [{"note": f"{word} {n}", "team": team[word]} for word in team for n in range(5)]
        >>> cases = cbr.CaseBase.from_table(rows, outcome="team", kinds={"note": "text"})
        >>> matches = cbr.Engine(cases, "text").retrieve({"note": "toner"}, k=10)
        >>> [match.case["note"].split()[0] for match in matches[4:6]], matches[0].words
        (['toner', 'jam'], {'note': ['toner']})
    """

    _absent: frozenset[str] = frozenset()

    def __init__(self, *, resemblance: float = 0.6, random_state: int | None = 0) -> None:
        self.resemblance = check_number("resemblance", resemblance, least=0, most=1000)
        super().__init__(random_state=random_state)

    def _learn(self, cases: CaseBase, rng: np.random.Generator) -> State:
        attributes = cases.schema.attributes
        names = sorted(self._without_group(cases.schema.names))
        texts = sorted(x.name for x in attributes if x.kind == "text" and x.name in names)
        if not texts:
            raise InputError(
                'The similarity "text" learns from attributes of the kind text, and there is none. '
                'Declare one, as in kinds={"note": "text"}.'
            )
        columns = [cases.schema.names.index(name) for name in texts]
        taught = training_sample(cases, MOST_ROWS, rng)
        some = taught.situations[:_ROWS_FOR_STRENGTHS]
        letters = sum(len(x or "") for j in columns for x in texts_of(some, j)) / len(some)
        if len(taught) > (most := max(_ROWS_FOR_STRENGTHS, int(_MOST_CHARACTERS / (1 + letters)))):
            taught = training_sample(taught, most, rng)
        outcomes = Outcomes.of(taught, self.grouping)
        seen = outcomes.folds(rng)
        scores = TextScores.learn(
            [texts_of(taught.situations, j) for j in columns], outcomes, seen, rng
        )
        state = {
            "texts": texts,
            "names": names,
            "scores": scores.get_state(),
            "gower": Gower().fit(cases).get_state(),
            "strengths": np.ones(len(names)),
            **Membership.of(taught, seen)._asdict(),
        }
        self._load(state)
        self._bind(attributes)
        apart = [
            self._apportioned(some[i : i + 1], some).mean(axis=1) for i in range(min(4, len(some)))
        ]
        return state | {"strengths": np.maximum(sum(apart), 0)}

    def _load(self, state: Mapping[str, Any]) -> None:
        check(isinstance(state.get("gower"), Mapping), "gower")
        for part in ("texts", "names"):
            check(isinstance(state.get(part), list) and set(map(type, state[part])) == {str}, part)
        self._texts, self._names = state["texts"], state["names"]
        self._scores = TextScores(state.get("scores"))
        self._membership = Membership.from_state(state)
        check(self._scores.members == self._membership.members, "members")
        check(
            self._scores.attributes == len(self._texts) and {*self._texts} <= {*self._names},
            "texts",
        )
        self._attribute_strengths = parameters(state, "strengths", len(self._names))
        self._gower = Gower()
        self._gower.set_state(state["gower"])

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        kinds = {each.name: each.kind for each in attributes} | dict.fromkeys(self._texts, "text")
        self._columns = columns_of(
            [(name, kinds.get(name, "")) for name in self._names], attributes
        )
        # The group's column, and one that was added since the fit, play no part.
        self._gower.weights = {
            each.name: 0.0 for each in attributes if each.name not in self._names
        }
        self._gower._bind(attributes)
        # A point is the row itself, for Gower, and then its scores.
        first = len(attributes)
        places = range(first, first + self._scores.width)
        self._apart = Terms((Term(j, SQUARED, 1.0) for j in places), mean=False)

    def _columns_of(self, table: Table, only: str | None = None) -> list[list[str | None]]:
        return [
            texts_of(table, self._columns[self._names.index(name)])
            if name not in self._absent and only in (None, name)
            else [None] * len(table)
            for name in self._texts
        ]

    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        scores = self._scores(self._columns_of(table), seen)
        return table.like(np.vstack([table.data, (scores / _lengths(scores)).T]), table.gaps)

    def encode(self, table: Table) -> Table:
        return super().encode(self._gower.encode(table))

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        keys = self._apart.grouped_keys(queries, cases, shape)
        if self.resemblance:
            keys += self.rest_keys(queries, cases, shape)
        return round_keys(keys)

    def rest_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        """The part of `grouped_keys` that the wording and the other attributes give."""
        return self.resemblance * self._gower.grouped_keys(queries, cases, shape).clip(min=-1e3)

    def search(self, points: Table) -> Search:
        if len(points) < indexed.FEWEST_CASES or self._scores.width < _FEWEST_SCORES:
            return Scan(self, points)
        return Capped(Scan(self, points))

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return np.exp(keys)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        if weights:
            return super().for_query(absent, weights)
        other: Any = copy.copy(self)
        other._absent, other._gower = absent, self._gower.for_query(absent, {})
        return other

    def usual_energy(self, cases: CaseBase) -> str:
        return "kernel"

    def wording(self) -> tuple[Similarity, float] | None:
        found = self._gower.wording()
        return found and (found[0], 1.0)

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        return self._gower.matched_words(query, cases)

    def _strengths(self) -> np.ndarray:
        return self._attribute_strengths

    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        def by_attribute(table: Table) -> np.ndarray:
            each = np.stack([self._scores(self._columns_of(table, name)) for name in self._texts])
            return each / _lengths(each.sum(axis=0))

        squares = np.zeros((len(self._names), len(cases)))
        names, parts = self._gower.key_parts(query, cases)
        squares[list(map(self._names.index, names))] = -self.resemblance * parts
        apart = by_attribute(query) - by_attribute(cases)
        squares[list(map(self._names.index, self._texts))] += np.vecdot(apart, apart.sum(axis=0))
        return squares
