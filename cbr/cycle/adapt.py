"""Adaptation: moving each retrieved numeric outcome to what it would be for the query."""

import abc
import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbr import codec, registry
from cbr.cases import CaseBase, Table, values
from cbr.errors import InputError, PluginError, check_number, shown
from cbr.similarity.index import CaseIndex


class Adaptation(abc.ABC):
    """The energy is taken over the adapted outcomes, in place of the stored ones."""

    compiled = True

    @abc.abstractmethod
    def fitted_to(self, index: CaseIndex, *, anew: bool) -> "Adaptation":
        """This, or a fitted copy."""

    @abc.abstractmethod
    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        """The outcomes of the cases at `positions` (queries, k), each adapted to its query."""


class Rules(Adaptation):
    """The user's functions `(query, case) -> outcome`. Each sees the outcome that the last gave."""

    compiled = False

    def __init__(self, wrapped: Sequence[Any]) -> None:
        self.rules = list(wrapped)

    def fitted_to(self, index: CaseIndex, *, anew: bool) -> Adaptation:
        rules = []
        for rule in self.rules:
            if hasattr(rule, "fit") if anew else registry.needs_fit(rule):
                with registry.blaming(rule, "adaptation rule"):
                    rule = copy.deepcopy(rule)
                    rule.fit(index.cases)
            rules.append(rule)
        return Rules(rules)

    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        name = cases.outcome_column.name
        out = np.empty(positions.shape)
        for row, query in enumerate(queries.rows()):
            for slot, case in enumerate(cases.take(positions[row]).rows()):
                for rule in self.rules:
                    case[name] = _applied(rule, query, case)
                out[row, slot] = case[name]
        return out


def _applied(rule: Any, query: Mapping[str, Any], case: Mapping[str, Any]) -> float:
    with registry.blaming(rule, "adaptation rule"):
        outcome = rule(query, case)
    try:
        return values.to_number(outcome)
    except InputError as error:
        raise PluginError(
            f"The adaptation rule {registry.label(rule)}, on the case {shown(case)}: {error}."
        ) from None


_NEIGHBOURS = 25
_MOST_ANCHORS = 1000
_MOST_LEVELS = 20
_MOST_FEATURES = 200
_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 1e6)
_GLOBAL_PENALTY = 5.0


class Differences(Adaptation):
    """Learns how the outcome changes with the attributes, from pairs of neighbouring cases.

    One slope per number and per frequent category is fitted on the differences between cases and
    their neighbours. For each query, ridge regression on the retrieved cases then corrects those
    slopes, with a penalty chosen on cases left out. A gap makes no difference.
    """

    def __init__(self) -> None:
        # A feature is (attribute, the digest of a category or None, the unit of a difference).
        self.features: list[tuple[str, int | None, float]] = []
        self.slopes: np.ndarray | None = None
        self.penalty = _PENALTIES[-1]

    def __repr__(self) -> str:
        return "Differences()"

    def get_state(self) -> dict[str, Any] | None:
        if self.slopes is None:
            return None
        return {"features": self.features, "slopes": self.slopes, "penalty": self.penalty}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.features = [
            (
                str(name),
                None if level is None else int(level),
                check_number("A unit", unit, positive=True),
            )
            for name, level, unit in state["features"]
        ]
        self.slopes = np.array(state["slopes"], float).reshape(len(self.features))
        self.penalty = check_number("The penalty", state["penalty"], positive=True)

    def fitted_to(self, index: CaseIndex, *, anew: bool) -> Adaptation:
        if self.slopes is not None and not anew:
            return self
        fitted = Differences()
        fitted._fit(index)
        return fitted

    def _fit(self, index: CaseIndex) -> None:
        cases = index.cases
        self.features = _features(cases) if len(cases) > 2 else []
        self.slopes = np.zeros(len(self.features))
        if not self.features:
            return
        anchors = np.linspace(0, len(cases) - 1, min(len(cases), _MOST_ANCHORS)).astype(int)
        positions, _ = index.nearest(index.points.take(anchors), _NEIGHBOURS, anchors)
        steps = self._steps(cases, cases.situations.take(anchors), positions)
        outcomes, truth = cases.outcomes[positions], cases.outcomes[anchors]
        flat, changes = steps.reshape(-1, steps.shape[2]), (truth[:, None] - outcomes).ravel()
        # Reweighted least squares tends to the least absolute error, which outliers do not sway.
        weights = np.ones(len(flat))
        for _ in range(8):
            ridge = _GLOBAL_PENALTY * positions.shape[1] * np.eye(flat.shape[1])
            weighted = flat.T * weights
            self.slopes = np.linalg.solve(weighted @ flat + ridge, weighted @ changes)
            weights = _robust(changes - flat @ self.slopes)

        def error(penalty: float) -> float:
            adapted = self._moved(steps, outcomes, penalty)
            return float(np.abs(np.median(adapted, axis=1) - truth).mean())

        self.penalty = min(_PENALTIES, key=error)

    def _steps(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        """(queries, k, features): from each case to its query."""
        places = {name: column for column, name in enumerate(cases.schema.names)}
        found = cases.situations.take(positions.ravel())
        steps = np.zeros((*positions.shape, len(self.features)))
        digests: dict[str, list[np.ndarray]] = {}
        for at, (name, level, unit) in enumerate(self.features):
            if name not in places:
                raise InputError(f"The adaptation was fitted with {name!r}, which the cases lack.")
            column = places[name]
            to, start = queries.data[column], found.data[column]
            if level is not None:
                if name not in digests:
                    digests[name] = [_digests(table, column) for table in (queries, found)]
                to, start = (0 * x + (d == level) for x, d in zip((to, start), digests[name]))  # noqa: B905
            steps[:, :, at] = (to[:, None] - start.reshape(positions.shape)) / unit
        return np.nan_to_num(steps, copy=False)

    def _moved(self, steps: np.ndarray, outcomes: np.ndarray, penalty: float) -> np.ndarray:
        moved = outcomes + (steps * self.slopes).sum(axis=2)
        weights, local = np.ones(moved.shape), moved
        for _ in range(3):
            shares = (weights / weights.sum(axis=1, keepdims=True))[:, :, None]
            centred = steps - (shares * steps).sum(axis=1, keepdims=True)
            weighted = (centred * weights[:, :, None]).transpose(0, 2, 1)
            gram = weighted @ centred + penalty * np.eye(steps.shape[2])
            local = moved - (steps @ np.linalg.solve(gram, weighted @ moved[:, :, None]))[:, :, 0]
            weights = _robust(local - np.median(local, axis=1, keepdims=True))
        return local

    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        outcomes = cases.outcomes[positions]
        if not self.features:
            return outcomes
        return self._moved(self._steps(cases, queries, positions), outcomes, self.penalty)


def _robust(residuals: np.ndarray) -> np.ndarray:
    """Huber's weights along the last axis: 1 up to the median size, then falling as 1 ÷ size."""
    sizes = np.abs(residuals)
    usual = np.median(sizes, axis=-1, keepdims=True) + 1e-300
    return usual / np.maximum(sizes, usual)


def _digests(table: Table, column: int) -> np.ndarray:
    codes, inverse = np.unique(table.data[column], return_inverse=True)
    return np.array([codec.digest(table.value(column, code)) for code in codes])[inverse]


def _features(cases: CaseBase) -> list[tuple[str, int | None, float]]:
    table = cases.situations
    numbers: list[tuple[str, int | None, float]] = []
    levels: list[tuple[str, int | None, float]] = []
    for column, attribute in sorted(enumerate(table.attributes), key=lambda pair: pair[1].name):
        known = table.data[column][~np.isnan(table.data[column])]
        if attribute.kind == "category":
            codes, counts = np.unique(known, return_counts=True)
            for at in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
                if 3 <= counts[at] < len(known):
                    levels.append((attribute.name, codec.digest(table.value(column, codes[at])), 1))
        elif not attribute.coded and len(known) and known.std() > 1e-140:
            numbers.append((attribute.name, None, float(known.std())))
    return (numbers + levels)[:_MOST_FEATURES]


def as_adaptation(adapt: Any) -> Adaptation | None:
    """From None, a name, an object, a rule or a list of rules."""
    given = [] if adapt is None else adapt if isinstance(adapt, list | tuple) else [adapt]
    rules = [registry.resolve("adapt", rule) for rule in given]
    if len(rules) == 1 and isinstance(rules[0], Adaptation):
        return rules[0]
    if not all(map(callable, rules)):
        raise InputError(
            f"adapt must be 'differences', or functions of a query and a case, not {shown(adapt)}."
        )
    return Rules(rules) if rules else None
