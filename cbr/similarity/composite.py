"""A similarity made of one local measure for each attribute."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from cbr import limits, registry
from cbr.cases import Attribute, CaseBase, Table
from cbr.cases.values import located
from cbr.errors import InputError, LimitError, check_choice, shown, unknown
from cbr.kernels.similarity import composite as kernels
from cbr.search.bounds import Bound
from cbr.similarity.base import Missing, Similarity, checked_missing, checked_weights
from cbr.similarity.bounding import bound_of_program
from cbr.similarity.local.base import Local, scores_itself
from cbr.similarity.local.lookup import Lookup
from cbr.similarity.local.numbers import Numeric
from cbr.similarity.program import Group, Leaf, Program
from cbr.similarity.ranges import warn_of_outliers

AGGREGATES = {
    "mean": kernels.MEAN,
    "euclidean": kernels.EUCLIDEAN,
    "geometric": kernels.GEOMETRIC,
    "min": kernels.MIN,
    "max": kernels.MAX,
}


def _member(name: Any, given: Any) -> Any:
    if not isinstance(name, str):
        raise InputError(f"The name of an attribute must be text, not {shown(name)}.")
    measure = registry.resolve("local", given)
    if not isinstance(measure, Composite) and not callable(measure):
        raise InputError(
            f"The measure of {name!r} must be a local measure, its name, a function of two values "
            f"or a Composite, not {shown(given)}."
        )
    return measure


def _is_symmetric(measure: Any) -> bool:
    if isinstance(measure, Local) and scores_itself(measure):
        return vars(type(measure)).get("symmetric") is True
    return getattr(measure, "symmetric", False) is True


def _fit_local(measure: Any, table: Table, column: int) -> None:
    attribute, floats = table.attributes[column], table.data[column]
    numeric = isinstance(measure, Numeric) and not scores_itself(measure)
    if numeric:
        measure.check_kind(attribute)
    if numeric and attribute.levels:
        values: Any = range(len(attribute.levels))
    elif numeric and not attribute.coded:
        values = floats[~np.isnan(floats)]
        if measure._needs_range:
            warn_of_outliers(attribute, values)
    else:
        values = [value for value in table.values(column) if value is not None]
    with registry.blaming(measure, "measure"):
        measure.fit(values)


class Composite(Similarity):
    """An aggregate of local similarities, over the attributes that both sides have.

    Args:
        measures: by attribute, a local measure, its registered name, or a function of the query's
            value and the case's; or another `Composite`, under a name for the group. Attributes
            that are not named are not compared.
        weights: by attribute or group; 1 unless given.
        aggregate: "mean", "euclidean" (the root of the mean square), "geometric", "min" or "max".
            The last two heed only whether a weight is 0.
        missing: "skip", or the local similarity that a gap on either side scores. A group that
            sets none takes that of the composite around it. An attribute that a query leaves out
            is never compared.
        learn: whether a fit learns from the outcomes each weight that `weights` does not give, at
            any depth. The learnt weights of attributes average 1, and a group's is the sum of its
            members'. They are learnt for a mean, whatever the aggregate.

    Raises:
        InputError: for an unknown measure, a name that is used twice, or a bad weight or option.

    >>> import cbr
    >>> from cbr.similarity import local
    >>> cases = cbr.CaseBase.from_table({"year": [2000, 2010], "fuel": ["gas", "diesel"]})
    >>> cars = Composite({"year": local.Linear(), "fuel": "equality"}, weights={"year": 3})
    >>> match = cbr.Engine(cases, similarity=cars).retrieve({"year": 2005, "fuel": "gas"})[0]
    >>> match.similarity, match.parts
    (0.625, {'year': 0.5, 'fuel': 1.0})
    """

    def __init__(
        self,
        measures: Mapping[str, Any],
        weights: Mapping[str, float] | None = None,
        aggregate: str = "mean",
        *,
        missing: Missing = "skip",
        learn: bool = False,
    ) -> None:
        if not isinstance(measures, Mapping) or not measures:
            raise InputError(f"measures must map attributes to measures, not {shown(measures)}.")
        check_choice("aggregate", aggregate, AGGREGATES)
        self.missing, self.learn = checked_missing(missing), bool(learn)
        self._learnt: dict[str, float] = {}
        if learn and aggregate in ("min", "max"):
            raise InputError(f"The aggregate {aggregate!r} has no weights to learn.")
        self.measures = {name: _member(name, given) for name, given in measures.items()}
        self.weights, self.aggregate = checked_weights(weights, self.measures), aggregate
        if not any(self.weights.get(name, 1.0) for name in self.measures):
            raise InputError("Every attribute to compare has weight 0.")
        members = self.measures.values()
        self._depth: int = 1 + max(x._depth if isinstance(x, Composite) else 0 for x in members)
        if self._depth > limits.NESTING:
            raise LimitError(f"Groups are nested more than {limits.NESTING} levels deep.")
        name, count = Counter(name for _, name, _ in self._walk()).most_common(1)[0]
        if count > 1:
            raise InputError(f"{name!r} is named twice. Name each attribute and group once.")
        if any(isinstance(each, Composite) and each.learn for each in members):
            raise InputError("Only the outermost composite can learn. It learns its groups' too.")
        self.symmetric = all(map(_is_symmetric, members))
        self._unfitted = {
            name
            for name, each in self.measures.items()
            if not isinstance(each, Composite) and registry.needs_fit(each)
        }
        self._attributes: tuple[Attribute, ...] | None = None

    def get_args(self) -> dict[str, Any]:
        weights = self.weights or None
        arguments: dict[str, Any] = {"measures": self.measures, "weights": weights}
        arguments["aggregate"] = self.aggregate
        arguments |= {"learn": True} if self.learn else {}
        return arguments if self.missing == "skip" else arguments | {"missing": self.missing}

    def get_state(self) -> dict[str, Any] | None:
        """The weights that were learnt, if any."""
        return {"weights": self._learnt} if self._learnt else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        self._learnt = checked_weights(state["weights"], (name for _, name, _ in self._walk()))
        self._attributes = None

    @property
    def importances(self) -> dict[str, float]:
        """Each attribute's share of the weight, the greatest first.

        Raises:
            InputError: the measure is not fitted.
        """
        if self._attributes is None:
            raise InputError("This measure is not fitted. An engine's is engine.similarity.")
        shares = {
            name: float(self._program.shares[at]) for name, at in self._program.leaves.items()
        }
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Functions are not copied, because they may be bound to the application."""
        other = self.__copy__()
        other.measures = {name: _member(name, each) for name, each in self.measures.items()}
        other.weights, other._unfitted = dict(self.weights), set(self._unfitted)
        other._attributes = None
        if self._attributes:
            other._bind(self._attributes)
        return other

    def _walk(self) -> Iterator[tuple["Composite", str, Any]]:
        """Each attribute and group at any depth: its owner, its name and its measure."""
        for name, measure in self.measures.items():
            yield self, name, measure
            if isinstance(measure, Composite):
                yield from measure._walk()

    def _columns(self, attributes: tuple[Attribute, ...]) -> dict[str, int]:
        columns = {attribute.name: column for column, attribute in enumerate(attributes)}
        for _, name, measure in self._walk():
            if name not in columns and not isinstance(measure, Composite):
                raise unknown("attribute", name, columns)
        return columns

    def _fit(self, cases: CaseBase) -> None:
        for owner, name, measure in self._walk():
            if hasattr(measure, "fit") and not isinstance(measure, Composite):
                owner._unfitted.add(name)
        self._learnt = {}
        self._fit_rest(cases)

    def _fit_rest(self, cases: CaseBase) -> None:
        columns = self._columns(cases.schema.attributes)
        for owner, name, measure in self._walk():
            if name in owner._unfitted:
                self._attributes = None
                try:
                    _fit_local(measure, cases.situations, columns[name])
                except InputError as error:
                    raise located(error, name, None) from error.__cause__
                owner._unfitted.remove(name)
        if self.learn and not self._learnt:
            self._learnt, self._attributes = self._learnt_from(cases), None

    def _learnt_from(self, cases: CaseBase) -> dict[str, float]:
        members = list(self._walk())
        given = {
            name: x for owner, name, _ in members if (x := owner.weights.get(name)) is not None
        }
        leaves = {name: each for _, name, each in members if not isinstance(each, Composite)}
        learner = registry.create(
            "similarity",
            "weights",
            measures=leaves,
            fixed={name: weight for name, weight in given.items() if name in leaves},
            exclude=[name for name in cases.schema.names if name not in leaves],
        )
        weights = learner.fit(cases).weights
        for _, name, each in reversed(members):
            if isinstance(each, Composite):
                weights[name] = given.get(name, sum(weights[key] for key in each.measures))
        return {name: weights[name] for _, name, _ in members}

    def prepare(self, cases: CaseBase) -> Self:
        self._fit_rest(cases)
        self._bind(cases.schema.attributes)
        self.fitted = True
        return self

    def _group(
        self, name: str | None, weight: float, columns: dict[str, tuple[int, Attribute]], gap: float
    ) -> Group:
        gap = gap if isinstance(self.missing, str) else self.missing
        members: list[Leaf | Group] = []
        for key, measure in self.measures.items():
            share = self.weights.get(key, 1.0)
            if isinstance(measure, Composite):
                members.append(measure._group(key, share, columns, gap))
                continue
            column, attribute = columns[key]
            try:
                curves = None if scores_itself(measure) else measure._curves(attribute)
            except InputError as error:
                raise located(error, key, None) from None
            scored = curves or Lookup(measure, attribute, column)
            members.append(Leaf(key, share, column, scored, gap))
        return Group(name, weight, AGGREGATES[self.aggregate], members)

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        if attributes != self._attributes:
            columns = {name: (j, attributes[j]) for name, j in self._columns(attributes).items()}
            program = Program(self._group(None, 1.0, columns, math.nan))
            self._run_by(program.for_query(frozenset(), self._learnt) if self._learnt else program)
            self._attributes = attributes

    def _run_by(self, program: Program) -> None:
        self._program = program
        self.compiled = all(lookup.compiled for lookup in program.lookups.values())

    def encode(self, table: Table) -> Table:
        for lookup in self._program.lookups.values():
            lookup.admit(table)
        return table

    def bound(self) -> Bound:
        return bound_of_program(self._program)

    def vectors(self, points: Table) -> np.ndarray | None:
        lookup = self._program.lone_lookup
        return lookup.vectors(points) if lookup else None

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        return self._program.grouped_keys(queries, cases, shape)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return np.maximum(keys, 0.0)

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        return self._program.parts(query, cases)

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        return self._program.key_parts(query, cases)

    def takes_lists(self, name: str) -> bool:
        lookups = self._program.lookups.values()
        return any(each.takes_lists for each in lookups if each.attribute.name == name)

    def stored_embeddings(self) -> set[tuple[str, str]]:
        lookups = self._program.lookups.values()
        return {(each.attribute.name, key) for each in lookups if (key := each.stored_as)}

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        return self._program.matched_words(query, cases)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        """`weights` may name groups too. Each weight counts within its own group."""
        program = self._program
        if not weights and absent.isdisjoint(program.leaves):
            return self
        checked = checked_weights(weights, [*program.leaves, *program.groups]) if weights else {}
        other = self.__copy__()
        other._run_by(program.for_query(absent, checked))
        return other
